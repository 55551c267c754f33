//! NumPy's npy format, whose header is a Python dictionary:
//! `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.

use std::io::Read;
use std::panic::Location;
use std::path::Path;

use situ_kernels::DType;

use super::InFile;
use super::array::{Array, write_elements};
use super::replace::replace;
use super::source::{header_text, next_bytes};
use super::stored::Stored;
use crate::error::{Error, Result, ensure, error};
use crate::raw::Raw;

pub(super) const MAGIC: &[u8; 6] = b"\x93NUMPY";
const MAX_HEADER: u64 = 1 << 20;
/// The elements start at a multiple of this.
const ALIGNMENT: usize = 64;

/// NumPy's code for a type, without the byte order.
fn code(stored: Stored) -> Option<String> {
    let kind = match stored {
        Stored::Native(DType::BF16) | Stored::Small(_) => return None,
        // The others' names start with NumPy's letter for their kind.
        _ => &stored.name()[..1],
    };
    Some(format!("{kind}{}", stored.size()))
}

pub(super) fn read_header(reader: &mut dyn Read) -> Result<Array> {
    let [magic @ .., major, minor] = next_bytes::<8>(reader)?;
    ensure!(&magic == MAGIC, Format, "it is not npy");
    let len = match major {
        1 => u16::from_le_bytes(next_bytes(reader)?).into(),
        2 | 3 => u32::from_le_bytes(next_bytes(reader)?).into(),
        _ => return Err(error!(Format, "it is npy of version {major}.{minor}, and situ reads 1 to 3")),
    };
    let text = header_text(reader, len, MAX_HEADER)?;
    let text = String::from_utf8_lossy(&text);
    let Some(Fields { descr, is_column_major, shape }) = Fields::parse(&text) else {
        ensure!(!text.contains("'descr': ["), Format, "it holds records, which do not convert to a tensor");
        return Err(error!(Format, "its header is damaged: {:?}", format!("{:.200}", text.trim_end())));
    };

    let wanted = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let stored = Stored::all().find(|&stored| code(stored).is_some_and(|code| code == wanted));
    let mut array = Array::new(stored.ok_or_else(|| unsupported(descr, wanted))?, shape)?;
    array.is_big_endian = descr.starts_with('>') || !descr.starts_with('<') && cfg!(target_endian = "big");
    array.is_column_major = is_column_major;
    Ok(array)
}

fn unsupported(descr: &str, code: &str) -> Error {
    let kind = match code.chars().next() {
        Some('O') => "pickled objects",
        Some('c') => "complex numbers",
        Some('U' | 'S') => "strings",
        Some('M' | 'm') => "times",
        Some('V') => "raw bytes",
        Some('f') => "long doubles",
        _ => "elements",
    };
    let error =
        error!(Format, "it holds {kind} of NumPy's type `{descr:.20}`, which do not convert to a tensor");
    match code {
        "V1" | "V2" => {
            error.with_hint("NumPy saves bfloat16 and float8 without their type; use safetensors for them")
        }
        "f12" | "f16" => error.with_hint("their format depends on the machine; save `array.astype(\"f8\")`"),
        _ => error,
    }
}

struct Fields<'a> {
    descr: &'a str,
    is_column_major: bool,
    shape: Vec<usize>,
}

impl<'a> Fields<'a> {
    /// Other writers than NumPy differ in the order of keys, in quotes, spaces and final commas.
    fn parse(text: &'a str) -> Option<Self> {
        let (mut text, mut descr, mut is_column_major, mut shape) = (Text(text), None, None, None);
        text.take("{")?;
        while text.take("}").is_none() {
            let key = text.string()?;
            text.take(":")?;
            match key {
                "descr" => descr = Some(text.string()?),
                "fortran_order" => is_column_major = Some(text.boolean()?),
                "shape" => shape = Some(text.sizes()?),
                _ => return None,
            }
            text.take(",");
        }
        text.0.trim().is_empty().then_some(Self {
            descr: descr?,
            is_column_major: is_column_major?,
            shape: shape?,
        })
    }
}

/// What is left of a header.
struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    fn take(&mut self, token: &str) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(token)?;
        Some(())
    }

    fn between(&mut self, open: &str, close: &str) -> Option<&'a str> {
        let (inside, rest) = self.0.trim_start().strip_prefix(open)?.split_once(close)?;
        self.0 = rest;
        Some(inside)
    }

    fn string(&mut self) -> Option<&'a str> {
        self.between("'", "'").or_else(|| self.between("\"", "\""))
    }

    fn boolean(&mut self) -> Option<bool> {
        self.take("True").map(|()| true).or_else(|| self.take("False").map(|()| false))
    }

    fn sizes(&mut self) -> Option<Vec<usize>> {
        // Python 2 wrote long integers as `3L`.
        let size = |text: &str| text.trim().trim_end_matches('L').parse().ok();
        self.between("(", ")")?.trim().split_terminator(',').map(size).collect()
    }
}

pub(super) fn write(path: &Path, tensor: &Raw, location: &'static Location<'static>) -> Result<()> {
    let dtype = if tensor.dtype() == DType::BF16 { DType::F32 } else { tensor.dtype() };
    replace(path, |file| {
        file.write_all(&header(dtype, tensor.shape())?).map_err(Error::of_io)?;
        write_elements(file, &tensor.detach().cast(dtype)?, location)
    })
    .in_file(path)
}

/// A header of version 1.0.
fn header(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    // What could not be read back is not written.
    Array::new(Stored::Native(dtype), shape.to_vec())?;
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let code = code(Stored::Native(dtype)).expect("NumPy has every type but `bf16`");
    let sizes = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let comma = if shape.len() == 1 { "," } else { "" };
    let text = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({sizes}{comma}), }}");

    let start = [&MAGIC[..], &[1, 0]].concat();
    let before = start.len() + size_of::<u16>();
    let len = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let len_bytes = u16::try_from(len).expect("the rank is limited").to_le_bytes();
    Ok([&start[..], &len_bytes, format!("{text:0$}\n", len - 1).as_bytes()].concat())
}
