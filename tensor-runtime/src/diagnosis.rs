//! The report on this machine.

use std::fmt::Display;

use crate::backend::{cuda, mpi};

/// What situ finds on this machine: the versions, what is missing, and how to get it.
///
/// It loads the optional libraries too, to ask for their versions.
///
/// ```
/// println!("{}", situ::diagnose());
/// ```
pub fn diagnose() -> impl Display {
    let (version, instructions) = (env!("CARGO_PKG_VERSION"), situ_kernels::cpu::instruction_set());
    let (mpi, cuda) = (mpi::diagnosis(), cuda::diagnosis());
    format!("situ {version}\ncpu:    ready, with {instructions}\nMPI:    {mpi}\n{cuda}")
}
