//! What all test programs share: running one test body on every device.
#![allow(dead_code, unused_imports, unused_macros, reason = "each test program uses a part")]

pub mod process;

use std::io::Write;
use std::path::PathBuf;

use situ::Device;

/// Whether `D` can be used. If not, the test says that it was skipped, or fails where CUDA is required.
///
/// `tests/with-cuda` sets the variable. A real machine with one GPU may still skip the tests of a second.
pub fn is_present<D: Device>() -> bool {
    let Err(error) = D::open() else { return true };
    let lacks_only_a_second_gpu = situ::cuda::is_available() && stand_in_control::StandIn::find().is_none();
    assert!(
        std::env::var_os("SITU_REQUIRE_CUDA").is_none() || lacks_only_a_second_gpu,
        "CUDA is required: {error}"
    );
    report_skip("no such GPU; run it under tests/with-cuda");
    false
}

/// The installation of MPI that `tests/with-mpi` has put in `variable`. Without it, the test says that it was skipped, or
/// fails where MPI is required.
pub fn mpi_prefix(variable: &str) -> Option<PathBuf> {
    let prefix = std::env::var_os(variable).map(PathBuf::from);
    if prefix.is_none() {
        assert!(std::env::var_os("SITU_REQUIRE_MPI").is_none(), "MPI is required, but {variable} is not set");
        report_skip("no MPI; run it under tests/with-mpi");
    }
    prefix
}

/// Says that the current test did nothing. It writes past the test harness, which hides the output of passing tests.
pub fn report_skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    writeln!(std::io::stderr(), "skipped {test}: {reason}").expect("standard error is writable");
}

/// For each `fn name<D: Device>() -> Result<()>`, the tests `name::cpu` and `name::cuda`.
macro_rules! on_every_device {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn cpu() -> situ::Result<()> {
                super::$name::<situ::Cpu>()
            }

            #[test]
            fn cuda() -> situ::Result<()> {
                if crate::support::is_present::<situ::Cuda<0>>() { super::$name::<situ::Cuda<0>>() } else { Ok(()) }
            }
        }
    )*};
}
pub(crate) use on_every_device;
