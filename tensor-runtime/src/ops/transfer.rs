//! Every way in which data crosses devices. Each goes through a [`Crossing`], which lists it.

use std::panic::Location;

use situ_kernels::{DType, Layout};

use crate::autograd::{Derivation, Site};
use crate::backend::{Allocation, Copying};
use crate::device::Place;
use crate::error::{Result, ensure};
use crate::raw::{Bounds, Raw, checked_len};
use crate::scope::Crossing;

type Caller = &'static Location<'static>;

/// A tensor on its way to another device.
pub(crate) struct Moving {
    /// A download is kept with its source, which must outlive it. This comes before `result`, so that a copy is dropped, and so ordered,
    /// before its memory is freed.
    copying: Option<(Box<dyn Copying>, Option<Raw>)>,
    result: Raw,
}

impl Moving {
    /// The result of an upload. It must not be used before `self` is finished or dropped.
    pub(crate) fn destination(&self) -> &Raw {
        &self.result
    }

    pub(crate) fn finish(mut self) -> Result<Raw> {
        if let Some((download, Some(_source))) = self.copying.take() {
            download.finish(self.result.dense().memory.host_mut())?;
        }
        Ok(self.result)
    }
}

impl Raw {
    fn crossing(&self, to: Place, location: Caller) -> Crossing {
        Crossing { from: self.place(), to, bytes: self.byte_len(), location }
    }

    /// A tensor on `place` of the elements in `bytes`, which is aligned for them.
    #[track_caller]
    pub(crate) fn from_bytes(place: Place, bytes: &[u8], shape: &[usize], dtype: DType) -> Result<Self> {
        let (len, given) = (checked_len(shape)?, bytes.len() / dtype.size());
        ensure!(len == given, Shape, "the shape {shape:?} has {len} elements, but {given} were given");
        Crossing { from: Place::CPU, to: place, bytes: bytes.len(), location: Location::caller() }.make(
            || {
                let mut result = Self::unset(place, shape, dtype)?;
                if !bytes.is_empty() {
                    place.backend().upload(bytes, result.dense().memory)?;
                }
                Ok(result.holding(Bounds::of_bytes(bytes, dtype)))
            },
        )
    }

    /// Copies the elements, in row-major order, to `to`, which has their size and alignment.
    #[track_caller]
    pub(crate) fn read_into(&self, to: &mut [u8]) -> Result<()> {
        self.crossing(Place::CPU, Location::caller()).make(|| match self.place().is_host() {
            _ if self.is_empty() => Ok(()),
            true if !self.is_narrow() => self.backend().download(self.view(), to),
            false if !self.is_narrow() && self.layout().is_contiguous() => {
                self.backend().download(self.view(), to)
            }
            _ => self.backend().download(self.copied(self.dtype())?.view(), to),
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
        let _site = (place != self.place()).then(|| Site::new("to", location).enter(false));
        self.tracked_move(place, overlapped, location)
    }

    fn tracked_move(&self, place: Place, overlapped: bool, location: Caller) -> Result<Moving> {
        if place == self.place() {
            return Ok(Moving { copying: None, result: self.clone() });
        }
        let (Moving { copying, result }, home) =
            (self.crossing(place, location).make(|| self.send(place, overlapped))?, self.place());
        let rule = move |upstream: &Self| upstream.tracked_move(home, false, location)?.finish();
        Ok(Moving { copying, result: Derivation::new().from(self, rule).of(result) })
    }

    fn send(&self, place: Place, overlapped: bool) -> Result<Moving> {
        // What situ has chosen for its own speed does not leave the device.
        if self.is_narrow()
            || self.is_rearranged() && !self.layout().is_contiguous() && place.id() != self.place().id()
        {
            return self.copied(self.dtype())?.send(place, overlapped);
        }
        if place.id() == self.place().id() {
            return Ok(Moving { copying: None, result: self.renamed(place) });
        }
        // A transposed or broadcast view moves as it is stored. One with gaps is packed first.
        let source =
            if self.layout().span() <= self.len() { self.detach() } else { self.copied(self.dtype())? };
        let (layout, span) = (source.layout().starting_at(0), source.layout().span());
        let stored = source.viewed(Layout::strided(&[span], &[1], source.layout().offset()));
        let mut copy = Self::unset(place, &[span], self.dtype())?.holding(self.bounds());
        let copying =
            if span == 0 { None } else { stored.send_into(place, copy.dense().memory, overlapped)? };
        let result = { copy }.viewed(layout);
        Ok(Moving { copying: copying.map(|copying| (copying, place.is_host().then_some(stored))), result })
    }

    /// Copies contiguous elements to memory on `place`, or starts to.
    fn send_into(
        &self,
        place: Place,
        to: &mut Allocation,
        overlapped: bool,
    ) -> Result<Option<Box<dyn Copying>>> {
        let (here, there) = (self.backend(), place.backend());
        match (self.host_bytes(), place.is_host()) {
            (Some(bytes), _) if overlapped => return there.start_upload(bytes, to),
            (None, true) if overlapped => return here.start_download(self.view(), to.host_mut()),
            (Some(bytes), _) => there.upload(bytes, to)?,
            (None, true) => here.download(self.view(), to.host_mut())?,
            (None, false) => {
                if there.copy_from(here, self.view(), to)?.is_none() {
                    self.send(Place::CPU, false)?.finish()?.send_into(place, to, false)?;
                }
            }
        }
        Ok(None)
    }
}
