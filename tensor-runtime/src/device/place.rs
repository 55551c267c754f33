//! The device of a tensor in the untyped core.

use std::fmt;
use std::sync::Mutex;

use super::DeviceId;
use crate::Result;
use crate::backend::{Backend, CpuBackend, cuda};
use crate::sync::lock;

/// An open device. Two places are equal if their types are, so `Auto` differs from what it stands for.
// One word, so that a tensor is 128 bytes: the most that is moved without a call of `memcpy`.
#[derive(Clone, Copy)]
pub struct Place(&'static Open);

struct Open {
    id: DeviceId,
    is_auto: bool,
    backend: &'static dyn Backend,
}

impl Place {
    pub(crate) const CPU: Self = Self(&Open { id: DeviceId::Cpu, is_auto: false, backend: &CpuBackend });

    pub(crate) fn open(id: DeviceId) -> Result<Self> {
        static OPEN: Mutex<Vec<Place>> = Mutex::new(Vec::new());
        let DeviceId::Cuda(ordinal) = id else { return Ok(Self::CPU) };
        let mut open = lock(&OPEN);
        if let Some(&place) = open.iter().find(|place| place.id() == id) {
            return Ok(place);
        }
        let place = Self(Box::leak(Box::new(Open { id, is_auto: false, backend: cuda::open(ordinal)? })));
        open.push(place);
        Ok(place)
    }

    /// Only for the one choice of a process.
    pub(super) fn chosen_by_auto(self) -> Self {
        Self(Box::leak(Box::new(Open { is_auto: true, ..*self.0 })))
    }

    #[inline]
    pub(crate) fn id(self) -> DeviceId {
        self.0.id
    }

    /// Whether its memory is the program's own.
    #[inline]
    pub(crate) fn is_host(self) -> bool {
        self.id() == DeviceId::Cpu
    }

    #[inline]
    pub(crate) fn backend(self) -> &'static dyn Backend {
        self.0.backend
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        (self.id(), self.0.is_auto) == (other.id(), other.0.is_auto)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_auto { write!(f, "auto ({})", self.id()) } else { self.id().fmt(f) }
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
