//! The device of a tensor in the untyped core.

use std::fmt;

use super::DeviceId;
use crate::Result;
use crate::backend::cuda::Gpu;
use crate::backend::{Backend, CpuBackend};

/// An open device. Two places are equal if their types are, so `Auto` differs from what it stands for.
#[derive(Clone, Copy)]
// Without its padding a tensor is 128 bytes, the most that is moved without a call of `memcpy`.
#[repr(Rust, packed)]
pub struct Place {
    gpu: Option<&'static Gpu>,
    is_auto: bool,
}

impl Place {
    pub(crate) const CPU: Self = Self { gpu: None, is_auto: false };

    pub(crate) fn open(id: DeviceId) -> Result<Self> {
        match id {
            DeviceId::Cpu => Ok(Self::CPU),
            DeviceId::Cuda(ordinal) => Ok(Self { gpu: Some(Gpu::open(ordinal)?), is_auto: false }),
        }
    }

    pub(super) fn chosen_by_auto(self) -> Self {
        Self { is_auto: true, ..self }
    }

    pub(crate) fn id(self) -> DeviceId {
        self.gpu.map_or(DeviceId::Cpu, |gpu| DeviceId::Cuda(gpu.ordinal()))
    }

    pub(crate) fn gpu(self) -> Option<&'static Gpu> {
        self.gpu
    }

    #[inline]
    pub(crate) fn backend(self) -> &'static dyn Backend {
        match self.gpu {
            Some(gpu) => gpu,
            None => &CpuBackend,
        }
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        (self.id(), self.is_auto) == (other.id(), other.is_auto)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_auto { write!(f, "auto ({})", self.id()) } else { self.id().fmt(f) }
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
