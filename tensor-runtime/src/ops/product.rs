//! Products along an axis. They only multiply, in pairs, so every derivative is right where a factor is 0.

use situ_kernels::DType;

use super::region::{Region, Span};
use super::{Binary, binary};
use crate::error::Result;
use crate::raw::{Raw, resized, spliced};

impl Raw {
    /// Floats are multiplied in `f64`. A product in another order would otherwise overflow where this one does not.
    fn product_with(&self, other: &Self) -> Result<Self> {
        let dtype = if self.dtype().is_float() { DType::F64 } else { self.dtype() };
        binary(Binary::Mul, self.place(), dtype, self.into(), other.into())
    }

    pub(crate) fn prod(&self, axis: isize) -> Result<Self> {
        self.along("prod", axis, |x, axis| {
            let shape = spliced(x.shape(), axis..axis + 1, &[]);
            if x.is_empty() {
                // The sum of no elements is 0, and has their gradient.
                return x
                    .sum_to(&resized(x.shape(), axis, 1))?
                    .binary(Binary::Add, 1)?
                    .cast(x.dtype())?
                    .reshape(&shape);
            }
            let (mut factors, mut left_over) = (x.clone(), Vec::new());
            while let len @ 2.. = factors.shape()[axis] {
                left_over.extend((len % 2 == 1).then(|| factors.part(axis, len - 1, 1)));
                factors =
                    factors.part(axis, 0, len / 2).product_with(&factors.part(axis, len / 2, len / 2))?;
            }
            let product =
                left_over.iter().try_fold(factors, |product, factor| product.product_with(factor))?;
            product.cast(x.dtype())?.reshape(&shape)
        })
    }

    pub(crate) fn cumprod(&self, axis: isize) -> Result<Self> {
        self.along("cumprod", axis, |x, axis| x.running_product(axis))
    }

    /// The running products of neighbouring pairs are those at the odd positions. One more factor gives the even ones.
    fn running_product(&self, axis: usize) -> Result<Self> {
        let (shape, len) = (self.shape(), self.shape()[axis]);
        if len == 1 || self.is_empty() {
            return Ok(self.clone());
        }
        let every_second = |start, len| Region::along(shape, axis, Span::Range { start, len, step: 2 });
        let (first, odd, even) =
            (every_second(0, 1), every_second(1, len / 2), every_second(2, (len - 1) / 2));
        let pairs = self.region(&every_second(0, len / 2)).product_with(&self.region(&odd))?;
        let at_odd = pairs.running_product(axis)?;
        let at_even = at_odd.part(axis, 0, (len - 1) / 2).product_with(&self.region(&even))?;
        let parts = [(first.clone(), self.region(&first)), (odd, at_odd), (even, at_even)];
        Self::unset(self.place(), shape, self.dtype())?.with_regions(&parts)
    }
}
