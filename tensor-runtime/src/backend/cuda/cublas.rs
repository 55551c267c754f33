//! cuBLAS as a library: its version, and the GPUs that it runs on.
#![allow(unsafe_code)]

use super::choice::{Addition, Misfit, Version, oldest_capability};
use super::libraries::{Binding, Missing, Opened};
use super::locate::{Candidate, Part, System};
use super::status::Symbol;

/// The first GPUs that need cuBLAS 12.8.
const BLACKWELL: Version = (10, 0);

#[rustfmt::skip]
pub(super) static BINDING: Binding = Binding::new(&[
    "cublasGetProperty", "cublasCreate_v2", "cublasDestroy_v2", "cublasSetStream_v2", "cublasSetMathMode",
    "cublasGemmStridedBatchedEx",
]);

/// What a copy of the library says of itself.
pub(super) struct Cublas {
    version: Version,
}

/// The major, minor and patch number that `cublasGetProperty` or `cublasLtGetProperty` gives.
fn release(opened: &Opened, getter: &'static str) -> [u32; 3] {
    [0, 1, 2].map(|property| {
        let mut value = 0;
        // SAFETY: Both take a `libraryPropertyType` and a pointer to an `int`. A failure leaves the zero.
        unsafe { Symbol::new(getter).get::<unsafe fn(i32, *mut i32)>(opened)(property, &mut value) };
        value.unsigned_abs()
    })
}

impl Addition for Cublas {
    const NAME: &str = "cuBLAS";
    const PART: Part = Part::Cublas;
    const WHEEL: &str = "nvidia-cublas";

    fn binding() -> &'static Binding {
        &BINDING
    }

    fn inspect(opened: &Opened) -> Result<Self, Missing> {
        let bound @ [major, minor, patch] = release(opened, "cublasGetProperty");
        if major == 0 {
            return Err(Missing::Defect("has no version, so it is a stub".into()));
        }
        // cuBLAS answers with the version of the cuBLASLt that the loader gave it, which may have been loaded earlier
        // or lie earlier on the library path. Its own version is that of the one beside it.
        let beside =
            opened.path.as_ref().map(|path| path.with_file_name(System::CURRENT.cublas_lt_name(major)));
        let getter = "cublasLtGetProperty";
        let companion = beside.and_then(|file| Opened::new(&Candidate::alone(file), &[getter]).ok());
        match companion.map(|companion| release(&companion, getter)) {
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
