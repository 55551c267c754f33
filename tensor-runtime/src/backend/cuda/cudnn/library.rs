//! cuDNN as a library: its version, and the GPUs that it runs on.

use super::super::choice::{Library, Misfit, Version, oldest_capability};
use super::super::cublas::release;
use super::super::sys::cudnn as sys;
use crate::backend::libraries::locate::Part;
use crate::backend::libraries::{Binding, Missing, Opened};

pub(super) static BINDING: Binding = Binding::new(sys::SYMBOLS);

/// What a copy of the library says of itself.
pub(in crate::backend::cuda) struct Cudnn {
    version: Version,
    major: u32,
}

impl Library for Cudnn {
    const NAME: &str = "cuDNN";
    const PART: Part = Part::Cudnn;
    const WHEEL: &str = "nvidia-cudnn";
    const ALWAYS_HAS_SUFFIX: bool = true;

    fn binding() -> &'static Binding {
        &BINDING
    }

    fn inspect(opened: &Opened) -> Result<Self, Missing> {
        // SAFETY: The pointer is to an integer.
        let [major, minor, _] =
            release(|property, value| unsafe { sys::cudnnGetProperty(opened, property, value) });
        // SAFETY: It takes no arguments.
        let cuda = unsafe { sys::cudnnGetCudartVersion(opened) };
        Ok(Self { version: (major, minor), major: (cuda / 1000) as u32 })
    }

    fn version(&self) -> Version {
        self.version
    }

    fn major(&self) -> u32 {
        self.major
    }

    fn misfit_with_gpu(&self, _: Version, capability: Version) -> Option<Misfit> {
        (capability < oldest_capability(self.major)).then_some(Misfit::Gpu)
    }
}
