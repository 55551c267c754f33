//! Every way in which data crosses devices. Each goes through a [`Crossing`], which lists it.

use std::panic::Location;

use situ_kernels::{DType, Layout, cpu};

use super::bounds::Bounds;
use super::{Raw, checked_len};
use crate::backend::Buffer;
use crate::backend::cuda::{Download, Upload};
use crate::device::Place;
use crate::error::{Result, ensure};
use crate::scope::Crossing;

type Caller = &'static Location<'static>;

enum Progress {
    Done,
    Uploading(#[allow(dead_code, reason = "it acts when dropped")] Upload),
    /// The source must outlive the copy.
    Downloading(Download, #[allow(dead_code, reason = "it is only kept alive")] Raw),
}

/// A tensor on its way to another device.
pub(crate) struct Moving {
    // Before `result`, so that a copy is dropped, and so ordered, before its buffer is freed.
    progress: Progress,
    result: Raw,
}

impl Moving {
    /// The result of an upload. It must not be used before `self` is finished or dropped.
    pub(crate) fn destination(&self) -> &Raw {
        &self.result
    }

    pub(crate) fn finish(self) -> Result<Raw> {
        let Self { progress, mut result } = self;
        if let Progress::Downloading(download, _source) = progress {
            download.finish(result.dense().memory.host_mut())?;
        }
        Ok(result)
    }
}

impl Raw {
    fn crossing(&self, to: Place, location: Caller) -> Crossing {
        Crossing { from: self.place, to, bytes: self.byte_len(), location }
    }

    /// A tensor on `place` of the elements in `bytes`, which is aligned for them.
    #[track_caller]
    pub(crate) fn from_bytes(place: Place, bytes: &[u8], shape: &[usize], dtype: DType) -> Result<Self> {
        let (len, given) = (checked_len(shape)?, bytes.len() / dtype.size());
        ensure!(len == given, Shape, "the shape {shape:?} has {len} elements, but {given} were given");
        Crossing { from: Place::CPU, to: place, bytes: bytes.len(), location: Location::caller() }.make(
            || {
                let mut result = Self::unset(place, shape, dtype)?;
                match (place.gpu(), result.dense().memory) {
                    (None, buffer) => buffer.host_mut().copy_from_slice(bytes),
                    (Some(_), _) if bytes.is_empty() => {}
                    (Some(gpu), buffer) => gpu.upload(bytes, buffer.address())?,
                }
                Ok(result.holding(Bounds::of_bytes(bytes, dtype)))
            },
        )
    }

    /// Copies the elements, in row-major order, to `to`, which has their size and alignment.
    #[track_caller]
    pub(crate) fn read_into(&self, to: &mut [u8]) -> Result<()> {
        self.crossing(Place::CPU, Location::caller()).make(|| match self.place.gpu() {
            _ if self.is_empty() => Ok(()),
            Some(gpu) => gpu.download(self.detach().contiguous()?.address(), to),
            None => {
                let from = situ_kernels::Input::View(self.view().with_memory(Buffer::host));
                cpu::copy(
                    from,
                    &Layout::contiguous(self.shape()),
                    situ_kernels::Dense { memory: to, dtype: self.dtype },
                );
                Ok(())
            }
        })
    }

    /// The untracked values on the CPU, for printing or an index check. This is listed, but never refused.
    pub(crate) fn inspect(&self, location: Caller) -> Result<Self> {
        self.crossing(Place::CPU, location).make_anyway(|| self.send(Place::CPU, false)?.finish())
    }

    /// The tensor on `place`. Its gradient comes back the same way.
    pub(crate) fn to(&self, place: Place, location: Caller) -> Result<Self> {
        self.start_move(place, false, location)?.finish()
    }

    /// With `overlapped`, a copy between the host and a GPU runs beside the GPU's other work.
    pub(crate) fn start_move(&self, place: Place, overlapped: bool, location: Caller) -> Result<Moving> {
        if place == self.place {
            return Ok(Moving { progress: Progress::Done, result: self.clone() });
        }
        let (Moving { progress, result }, home) =
            (self.crossing(place, location).make(|| self.send(place, overlapped))?, self.place);
        Ok(Moving {
            progress,
            result: result.derived().from(self, move |upstream| upstream.to(home, location)).done(),
        })
    }

    fn send(&self, place: Place, overlapped: bool) -> Result<Moving> {
        if place.id() == self.place.id() {
            return Ok(Moving { progress: Progress::Done, result: Self { place, ..self.detach() } });
        }
        // A transposed or broadcast view moves as it is stored. One with gaps is packed first.
        let source = if self.layout.span() <= self.len() { self.detach() } else { self.copied(self.dtype)? };
        let bytes = source.layout.span() * self.dtype.size();
        let mut result = Self::unset(place, &[source.layout.span()], self.dtype)?.holding(self.bounds());
        result.layout = source.layout.starting_at(0);
        let (to, stored) = (result.dense().memory, || {
            &source.storage.buffer.host()[source.layout.offset() * self.dtype.size()..][..bytes]
        });
        let progress = match (self.place.gpu(), place.gpu()) {
            _ if bytes == 0 => Progress::Done,
            (None, Some(gpu)) if overlapped => Progress::Uploading(gpu.start_upload(stored(), to.address())?),
            (Some(gpu), None) if overlapped => {
                Progress::Downloading(gpu.start_download(source.address(), bytes)?, source)
            }
            (None, Some(gpu)) => gpu.upload(stored(), to.address()).map(|()| Progress::Done)?,
            (Some(gpu), None) => gpu.download(source.address(), to.host_mut()).map(|()| Progress::Done)?,
            (Some(from), Some(gpu)) => {
                gpu.copy_from(from, source.address(), to.address(), bytes).map(|()| Progress::Done)?
            }
            (None, None) => unreachable!("there is one CPU"),
        };
        Ok(Moving { progress, result })
    }

    /// Where the first element of a tensor on a GPU lies.
    fn address(&self) -> u64 {
        self.view().with_memory(Buffer::address).first()
    }
}
