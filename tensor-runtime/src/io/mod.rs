//! Tensors in files: safetensors, sharded safetensors, NumPy's npy and npz, and MNIST's idx. With the feature
//! `pytorch`, also the files of `torch.save`.
//!
//! Checkpoints are written by `save` of a [`Module`](crate::Module), a [`StateDict`](crate::StateDict) or an
//! [`Optimizer`](crate::Optimizer).
//!
//! ```
//! use situ::prelude::*;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("counts.npy");
//! situ::io::write_npy(&path, &Tensor::<Cpu, i64>::arange(3)?)?;
//! assert_eq!(situ::io::read_npy::<u8>(&path)?.to_vec()?, [0, 1, 2]);
//! # Ok::<(), situ::Error>(())
//! ```
//!
//! # Element types
//! Floats convert to the float type that is asked for, and integers of any width to any numeric type that holds
//! their actual values exactly. `bool` is read as `bool`.
//!
//! # Errors
//! Every error names the file. It is [`Io`](crate::ErrorKind::Io) if the system refuses the file, and
//! [`Format`](crate::ErrorKind::Format) if the file is damaged, is of another format, or holds elements that do not
//! convert. Memory is set aside only for data that is really there, whatever a header claims.

mod archive;
mod array;
pub(crate) mod checkpoint;
mod contents;
mod convert;
mod folder;
mod format;
mod idx;
mod impostor;
mod json;
mod npy;
mod npz;
#[cfg(feature = "pytorch")]
mod pytorch;
mod replace;
mod safetensors;
mod shards;
mod small_float;
mod source;
mod stored;
pub(crate) mod trace;

use std::panic::Location;
use std::path::Path;

pub use self::archive::Archive;
use self::format::Format;
use crate::error::{AtCaller, Result};
use crate::{Cpu, Device, Element, Tensor};

/// Reads a file of `numpy.save`, gzipped or not, in any header version, byte order and memory order.
///
/// Of several arrays that were saved to one open file it reads the first, as `numpy.load` does.
///
/// # Errors
/// See the [module](self#errors).
#[track_caller]
pub fn read_npy<E: Element>(path: impl AsRef<Path>) -> Result<Tensor<Cpu, E>> {
    Tensor::wrap(source::read_file(path.as_ref(), Format::Npy, npy::read_header, E::DTYPE))
}

/// Writes a file for `numpy.load`, replacing any old one atomically. NumPy has no `bf16`, so that is written as `f32`.
///
/// # Errors
/// [`Io`](crate::ErrorKind::Io) if the file cannot be written. The old one is then still whole.
#[track_caller]
pub fn write_npy<D: Device, E: Element>(path: impl AsRef<Path>, tensor: &Tensor<D, E>) -> Result<()> {
    npy::write(path.as_ref(), &tensor.raw(), Location::caller()).at_caller()
}

/// Reads a file in the idx format of MNIST, gzipped or not.
///
/// # Errors
/// See the [module](self#errors).
#[track_caller]
pub fn read_idx<E: Element>(path: impl AsRef<Path>) -> Result<Tensor<Cpu, E>> {
    Tensor::wrap(source::read_file(path.as_ref(), Format::Idx, idx::read_header, E::DTYPE))
}

/// Puts the name of a file before the message of an error.
pub(crate) trait InFile {
    fn in_file(self, path: &Path) -> Self;
}

impl<T> InFile for Result<T> {
    fn in_file(self, path: &Path) -> Self {
        self.map_err(|error| error.within(path.display()))
    }
}
