//! Copies of the same elements in another order, or several times over.

use situ_kernels::{Axis, DType, Dims, Layout};

use super::{Binary, binary};
use crate::autograd::Derivation;
use crate::error::Result;
use crate::raw::{Arg, Raw, checked_len, resized, spliced};

const SHORT_RUN: usize = 16;

impl Raw {
    pub(crate) fn flip(&self, axis: isize) -> Result<Self> {
        self.along("flip", axis, |x, resolved| {
            let len = x.shape()[resolved];
            if len == 1 || x.is_empty() {
                return Ok(x.clone());
            }
            let offsets = Arg::Offsets(&Layout::contiguous(&[len]));
            let ids = binary(Binary::Sub, x.place(), DType::I64, (len as i64 - 1).into(), offsets)?;
            let flipped = x.detach().gathered(resolved, &ids, false)?;
            Ok(Derivation::new().from(x, move |upstream| upstream.flip(axis)).of(flipped))
        })
    }

    pub(crate) fn roll(&self, shift: isize, axis: isize) -> Result<Self> {
        self.along("roll", axis, |x, resolved| {
            let len = x.shape()[resolved];
            let shift = shift.checked_rem_euclid(len.cast_signed()).unwrap_or(0);
            if shift == 0 {
                return Ok(x.clone());
            }
            let (values, cut) = (x.detach(), len - shift.cast_unsigned());
            let rolled = if x.picks_best(resolved, len) {
                let offsets = Arg::Offsets(&Layout::strided(&[len], &[1], cut));
                let ids = binary(Binary::Rem, x.place(), DType::I64, offsets, (len as i64).into())?;
                values.gathered(resolved, &ids, false)?
            } else {
                Self::concat(&[&values.part(resolved, cut, len - cut), &values.part(resolved, 0, cut)], axis)?
            };
            Ok(Derivation::new().from(x, move |upstream| upstream.roll(-shift, axis)).of(rolled))
        })
    }

    pub(crate) fn tile(&self, counts: &[usize]) -> Result<Self> {
        let rank = self.rank().max(counts.len());
        let [counts, sizes] =
            [counts, self.shape()].map(|list| spliced(list, 0..0, &vec![1; rank - list.len()]));
        let pairs = || counts.iter().copied().zip(sizes.iter().copied());
        self.repeated(
            &pairs().flat_map(|(_, size)| [1, size]).collect::<Dims>(),
            &pairs().flat_map(|(count, size)| [count, size]).collect::<Dims>(),
            &pairs().map(|(count, size)| count.saturating_mul(size)).collect::<Dims>(),
        )
    }

    pub(crate) fn repeat_interleave(&self, count: usize, axis: isize) -> Result<Self> {
        let (axis, shape) = (self.axis("repeat_interleave", axis)?, self.shape());
        let repeated = resized(shape, axis, shape[axis].saturating_mul(count));
        if checked_len(&repeated)? > 0 && self.picks_best(axis, count) {
            let picks = Layout::strided(&[shape[axis], count], &[1, 0], 0);
            let ids = Self::generated(self.place(), picks.shape(), DType::I64, Arg::Offsets(&picks))?;
            return self.gathered(axis, &ids.reshape(&[ids.len()])?, false);
        }
        let [once, often] = [1, count].map(|count| spliced(shape, axis + 1..axis + 1, &[count]));
        self.repeated(&once, &often, &repeated)
    }

    /// Whether runs of `count` slices along `axis` are better gathered. The processor is slow to copy and to sum short runs.
    fn picks_best(&self, axis: usize, count: usize) -> bool {
        self.place().is_host() && !self.is_empty() && count * Axis::of(self.shape(), axis).inner < SHORT_RUN
    }

    /// Takes the shape `once`, whose new axes have size 1, broadcasts those to `often`, and merges them into `shape`.
    fn repeated(&self, once: &[usize], often: &[usize], shape: &[usize]) -> Result<Self> {
        checked_len(shape)?;
        self.reshape(once)?.broadcast_to(often)?.reshape(shape)
    }
}
