//! Copies in another type or order.

use situ_kernels::DType;

use crate::autograd::Derivation;
use crate::error::Result;
use crate::raw::Raw;

impl Raw {
    pub(crate) fn contiguous(&self) -> Result<Self> {
        if self.layout().is_contiguous() { Ok(self.clone()) } else { self.copied_and_tracked(self.dtype()) }
    }

    pub(crate) fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self.clone()) } else { self.copied_and_tracked(dtype) }
    }

    fn copied_and_tracked(&self, dtype: DType) -> Result<Self> {
        Ok(Derivation::new().passing_to(self).of(self.copied(dtype)?))
    }
}
