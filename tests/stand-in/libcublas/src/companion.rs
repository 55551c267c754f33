//! The cuBLASLt that this cuBLAS is bound to.

use libloading::Library;
use stand_in_library::Result;
use stand_in_library::blas::status::NOT_INITIALIZED;
use stand_in_library::blas::version;

pub fn check() -> Result {
    let own @ [major, minor, _] = version::get();
    match self::version() {
        Some(found) if found == own => Ok(()),
        found => {
            Err(NOT_INITIALIZED.because(format!("cuBLAS {major}.{minor} is bound to cuBLASLt {found:?}")))
        }
    }
}

/// NVIDIA's cuBLAS asks the loader for its cuBLASLt by bare name, and so does this one.
pub fn version() -> Option<[u32; 3]> {
    let [major, ..] = version::get();
    // SAFETY: a cuBLASLt may be loaded at any time, and this is the function's signature.
    unsafe {
        let library = Library::new(format!("libcublasLt.so.{major}")).ok()?;
        let get = library.get::<extern "C" fn(u32, &mut u32) -> u32>("cublasLtGetProperty").ok()?;
        Some([0, 1, 2].map(|property| {
            let mut value = 0;
            get(property, &mut value);
            value
        }))
    }
}
