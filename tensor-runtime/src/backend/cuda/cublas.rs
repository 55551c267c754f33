//! cuBLAS as a library: its version, and the GPUs that it runs on.
#![allow(unsafe_code)]

use std::path::PathBuf;

use super::choice::{Chosen, Library, Misfit, Version, oldest_capability};
use super::sys::{Status, cublas as sys, cublas_lt};
use crate::backend::libraries::locate::{Candidate, Part, System};
use crate::backend::libraries::{Binding, Missing, Opened};

/// The first GPUs that need cuBLAS 12.8.
const BLACKWELL: Version = (10, 0);

pub(super) static BINDING: Binding = Binding::new(sys::SYMBOLS);
pub(super) static LT_BINDING: Binding = Binding::new(cublas_lt::SYMBOLS);

/// What a copy of the library says of itself.
pub(super) struct Cublas {
    version: Version,
}

/// The major, minor and patch number that `get_property` gives. A failure leaves zeros.
pub(super) fn release(get_property: impl Fn(i32, &mut i32) -> Status) -> [u32; 3] {
    [sys::MAJOR_VERSION, sys::MINOR_VERSION, sys::PATCH_LEVEL].map(|property| {
        let mut value = 0;
        get_property(property, &mut value);
        value.unsigned_abs()
    })
}

/// The release of the cuBLASLt in `file`, if there is one.
fn release_of_companion(file: PathBuf) -> Option<[u32; 3]> {
    let opened = Opened::new(&Candidate::alone(file), &["cublasLtGetProperty"]).ok()?;
    // SAFETY: The pointer is to an integer.
    Some(release(|property, value| unsafe { cublas_lt::cublasLtGetProperty(&opened, property, value) }))
}

impl Chosen<Cublas> {
    /// Lets calls go to the cuBLASLt that it is bound to, which is the one beside it if there is any.
    pub(super) fn open_companion(&self) -> Result<(), Missing> {
        let name = System::CURRENT.cublas_lt_name(self.library.version.0);
        let beside = self.path.as_ref().map(|path| path.with_file_name(&name)).filter(|file| file.exists());
        LT_BINDING
            .open(&Candidate::alone(beside.unwrap_or(name.into())))
            .map(|opened| LT_BINDING.keep(opened))
    }
}

impl Library for Cublas {
    const NAME: &str = "cuBLAS";
    const PART: Part = Part::Cublas;
    const WHEEL: &str = "nvidia-cublas";

    fn binding() -> &'static Binding {
        &BINDING
    }

    fn inspect(opened: &Opened) -> Result<Self, Missing> {
        // SAFETY: The pointer is to an integer.
        let bound @ [major, minor, patch] =
            release(|property, value| unsafe { sys::cublasGetProperty(opened, property, value) });
        if major == 0 {
            return Err(Missing::Defect("has no version, so it is a stub".into()));
        }
        // cuBLAS answers with the version of the cuBLASLt that the loader gave it, which may have been loaded earlier
        // or lie earlier on the library path. Its own version is that of the one beside it.
        let beside =
            opened.path.as_ref().map(|path| path.with_file_name(System::CURRENT.cublas_lt_name(major)));
        match beside.and_then(release_of_companion) {
            Some(own @ [a, b, c]) if own != bound => Err(Missing::Defect(format!(
                "is {a}.{b}.{c}, but is bound to cuBLASLt {major}.{minor}.{patch}"
            ))),
            _ => Ok(Self { version: (major, minor) }),
        }
    }

    fn version(&self) -> Version {
        self.version
    }

    fn misfit_with_gpu(&self, _: Version, capability: Version) -> Option<Misfit> {
        let is_too_old = capability >= BLACKWELL && self.version < (12, 8);
        (is_too_old || capability < oldest_capability(self.version.0)).then_some(Misfit::Gpu)
    }
}
