//! Questions about this machine's NVIDIA GPUs. None of them opens a CUDA context.
//!
//! ```
//! for ordinal in 0..situ::cuda::device_count() {
//!     let gpu = situ::cuda::properties(ordinal)?;
//!     println!("cuda:{ordinal} is a {}, with {} bytes", gpu.name, gpu.total_memory);
//! }
//! # Ok::<(), situ::Error>(())
//! ```

use std::sync::atomic::Ordering;

use crate::backend::cuda as backend;
pub use crate::backend::cuda::Properties;
use crate::error::{AtCaller, Result};

/// Whether `Cuda<0>` can be used: there is a GPU, its driver is new enough, and an NVRTC and a cuBLAS suit both.
///
/// If not, [`diagnose`](crate::diagnose) says why.
pub fn is_available() -> bool {
    backend::usable(0).is_ok()
}

/// The number of GPUs that the driver sees, and 0 without a driver.
pub fn device_count() -> usize {
    backend::device_count()
}

/// What GPU number `ordinal` says of itself.
///
/// # Errors
/// [`DeviceUnavailable`](crate::ErrorKind::DeviceUnavailable) if there is no such GPU.
#[track_caller]
pub fn properties(ordinal: usize) -> Result<Properties> {
    backend::properties(ordinal).at_caller()
}

/// Lets `f32` matmul, convolution and attention on all GPUs round their operands to TF32, or stops that.
///
/// TF32 keeps 11 of the 24 significant bits, and uses the tensor cores of compute capability 8.0 and later.
/// It is off until this is called.
pub fn allow_tf32(allowed: bool) {
    backend::ALLOW_TF32.store(allowed, Ordering::Relaxed);
}
