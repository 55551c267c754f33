//! The elements that follow a header, which are laid out alike in every format.

use std::io::{Read, Write};
use std::panic::Location;

use situ_kernels::DType;

use super::convert::{are_convertible, check_values};
use super::source::fill;
use super::stored::Stored;
use crate::device::Place;
use crate::error::{Error, Result, ensure, error};
use crate::raw::{Raw, checked_len};

/// NumPy's own limit.
const MAX_RANK: usize = 64;
/// Weights are converted as they are read, so that a large one is never in memory in both types.
const CONVERTED_AT_ONCE: usize = 1 << 18;
const HOST_IS_BIG_ENDIAN: bool = cfg!(target_endian = "big");

/// What a header says about its elements.
#[derive(Clone, Debug)]
pub(super) struct Array {
    stored: Stored,
    shape: Vec<usize>,
    byte_len: usize,
    pub is_big_endian: bool,
    pub is_column_major: bool,
}

impl Array {
    /// A little-endian, row-major array, if the shape is one that a file may have.
    pub(super) fn new(stored: Stored, shape: Vec<usize>) -> Result<Self> {
        let rank = shape.len();
        ensure!(rank <= MAX_RANK, Format, "it has {rank} axes, and the limit is {MAX_RANK}");
        let byte_len = checked_len(&shape).ok().and_then(|len| stored.byte_len(len));
        let byte_len = byte_len.ok_or_else(|| error!(Format, "the shape {shape:?} is too large"))?;
        Ok(Self { stored, shape, byte_len, is_big_endian: false, is_column_major: false })
    }

    pub(super) fn byte_len(&self) -> u64 {
        self.byte_len as u64
    }

    /// Checks the header's word against the bytes that are there. Call it before [`read`](Self::read).
    pub(super) fn check_len(&self, present: u64) -> Result<()> {
        let (shape, stored, needed) = (&self.shape, self.stored.name(), self.byte_len());
        let claim = format_args!("the header describes {shape:?} of `{stored}`, which is {needed} bytes");
        ensure!(present >= needed, Format, "{claim}, but there are only {present}: it is cut off or damaged");
        ensure!(present == needed, Format, "{claim}, but there are more: it is damaged");
        Ok(())
    }

    /// Reads the elements as `dtype`, or else as the type that is closest to their own.
    pub(super) fn read(&self, reader: &mut dyn Read, dtype: Option<DType>) -> Result<Raw> {
        let holder = self.stored.holder();
        let dtype = dtype.unwrap_or(holder);
        let refusal = format_args!("`{}` does not convert to `{dtype}`", self.stored.name());
        ensure!(are_convertible(holder, dtype), Format, "{refusal}");
        let explained = |error: Error| error.within(refusal);

        let mut shape = self.shape.clone();
        if self.is_column_major {
            shape.reverse();
        }
        let tensor = if self.stored == Stored::Native(holder) && holder.is_float() && holder != dtype {
            let piece =
                |_, len| Raw::on_host(&[len], holder, |bytes| self.read_bytes(reader, bytes))?.cast(dtype);
            Raw::in_pieces(0, self.byte_len / holder.size(), CONVERTED_AT_ONCE, piece)?.reshape(&shape)?
        } else if let Stored::Native(_) = self.stored {
            Raw::on_host(&shape, holder, |bytes| self.read_bytes(reader, bytes))?
        } else {
            let stored = Raw::on_host(&[self.byte_len], DType::U8, |bytes| self.read_bytes(reader, bytes))?;
            let stored = stored.host_bytes().expect("it has just been read");
            Raw::on_host(&shape, holder, |bytes| self.stored.widen(stored, bytes).map_err(explained))?
        };
        check_values(&tensor, dtype).map_err(explained)?;
        let tensor = tensor.cast(dtype)?;
        if !self.is_column_major {
            return Ok(tensor);
        }
        let reversed: Vec<_> = (0..shape.len() as isize).rev().collect();
        tensor.permute(&reversed)?.contiguous()
    }

    fn read_bytes(&self, reader: &mut dyn Read, bytes: &mut [u8]) -> Result<()> {
        fill(reader, bytes)?;
        if self.is_big_endian != HOST_IS_BIG_ENDIAN {
            swap_bytes(bytes, self.stored.size());
        }
        if self.stored == Stored::Native(DType::Bool) {
            // NumPy takes any other byte than 0 for true. In Rust such a `bool` is undefined behaviour.
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    }
}

/// Writes the elements of a tensor on any device, little-endian and row-major.
pub(super) fn write_elements(
    writer: &mut dyn Write,
    tensor: &Raw,
    location: &'static Location<'static>,
) -> Result<()> {
    let tensor = tensor.detach().to(Place::CPU, location)?.widened()?.contiguous()?;
    let bytes = tensor.host_bytes().expect("it is contiguous and on the CPU");
    let written = if HOST_IS_BIG_ENDIAN {
        let mut bytes = bytes.to_vec();
        swap_bytes(&mut bytes, tensor.dtype().size());
        writer.write_all(&bytes)
    } else {
        writer.write_all(bytes)
    };
    written.map_err(Error::of_io)
}

fn swap_bytes(bytes: &mut [u8], element_size: usize) {
    if element_size > 1 {
        bytes.chunks_exact_mut(element_size).for_each(<[u8]>::reverse);
    }
}
