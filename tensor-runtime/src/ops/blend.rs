//! Weighted sums of a few positions along an axis, on a device that has a kernel for them.

use crate::autograd::Derivation;
use crate::error::Result;
use crate::raw::{Raw, checked_len, resized};

impl Raw {
    /// Position `i` along `axis` is the sum of `weights[tap, i]` times position `ids[tap, i]`, of which a negative one is no
    /// tap. Nothing is empty, and the result has the type of the weights.
    pub(super) fn blended(&self, axis: usize, ids: &Self, weights: &Self) -> Result<Self> {
        self.blend([axis, ids.shape()[1]], [&ids.contiguous()?, &weights.contiguous()?], false)
    }

    /// That, or its transpose. Each is the gradient of the other.
    fn blend(&self, [axis, len]: [usize; 2], taps: [&Self; 2], is_transposed: bool) -> Result<Self> {
        checked_len(&resized(self.shape(), axis, len))?;
        let sums = self.backend().blend(self.view(), [axis, len], taps.map(Self::view), is_transposed)?;
        let back = [axis, self.shape()[axis]];
        let derivation = Derivation::new()
            .needing(self, taps, move |upstream, taps| upstream.blend(back, taps, !is_transposed));
        Ok(derivation.of(Self::owning(self.place(), sums.expect("it has said that it blends"))))
    }
}
