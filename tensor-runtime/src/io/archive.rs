//! Files of many tensors.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use situ_kernels::DType;

use super::contents::{Contents, open_pickle};
use super::format::Format;
use super::npz::Npz;
use super::source::Opened;
use super::{InFile, folder, safetensors, shards};
use crate::error::{AtCaller, Error, Result, error, listed};
use crate::raw::Raw;
use crate::{Cpu, Element, Tensor};

/// Named tensors in a safetensors file, in the shards of an index, or in an npz file. With the feature `pytorch`, also in
/// a file of `torch.save`, where the keys of nested dictionaries are joined by dots.
///
/// Only the headers are read at first, and each tensor when it is asked for. The files stay open meanwhile.
///
/// ```
/// use situ::prelude::*;
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("model.safetensors");
/// nn::Linear::<Cpu>::new(3, 2)?.save(&path)?;
///
/// let archive = situ::io::Archive::open(&path)?;
/// assert_eq!(archive.names(), ["bias", "weight"]);
/// assert_eq!(archive.get::<f64>("weight")?.shape(), [2, 3]);
/// # Ok::<(), situ::Error>(())
/// ```
pub struct Archive {
    path: PathBuf,
    tensors: Tensors,
}

enum Tensors {
    Weights(Contents),
    Npz(Npz, BTreeMap<String, usize>),
}

impl Tensors {
    fn open(path: &Path) -> Result<Self> {
        let opened = Opened::new(path)?;
        match opened.format {
            Format::Safetensors => safetensors::open(opened).map(Self::Weights),
            Format::Json => shards::open(opened, path).map(Self::Weights),
            Format::Pickle => open_pickle(path).map(Self::Weights),
            Format::Zip => match Npz::open(opened)? {
                Some((npz, members)) => Ok(Self::Npz(npz, members)),
                None => open_pickle(path).map(Self::Weights),
            },
            other => Err(other.instead_of("safetensors, an index of shards or npz")),
        }
    }
}

impl Archive {
    /// Opens a file, whose format is recognised by its content.
    ///
    /// A hub model's folder stands for its weights: `model.safetensors`, or else its shards, or the same of
    /// `diffusion_pytorch_model.safetensors`, `adapter_model.safetensors` or `pytorch_model.bin`.
    ///
    /// # Errors
    /// See the [module](super#errors). Without the feature, a PyTorch pickle is refused, with the line of Python that
    /// converts it.
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_unlocated(path.as_ref()).at_caller()
    }

    pub(super) fn open_unlocated(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { folder::weights(path).in_file(path)? } else { path.to_owned() };
        Ok(Self { tensors: Tensors::open(&path).in_file(&path)?, path })
    }

    /// The names of its tensors, sorted. Those of an npz file are without `.npy`.
    pub fn names(&self) -> Vec<String> {
        match &self.tensors {
            Tensors::Weights(contents) => contents.entries.keys().cloned().collect(),
            Tensors::Npz(_, members) => members.keys().cloned().collect(),
        }
    }

    /// Whether it has a tensor of this name.
    pub fn contains(&self, name: &str) -> bool {
        match &self.tensors {
            Tensors::Weights(contents) => contents.entries.contains_key(name),
            Tensors::Npz(_, members) => members.contains_key(name),
        }
    }

    /// The text that a safetensors file has under `key` in its metadata.
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.all_metadata().find_map(|(own, text)| (own == key).then_some(text))
    }

    pub(super) fn all_metadata(&self) -> impl Iterator<Item = (&str, &str)> {
        let metadata = match &self.tensors {
            Tensors::Weights(contents) => Some(&contents.metadata),
            Tensors::Npz(..) => None,
        };
        metadata.into_iter().flatten().map(|(key, text)| (key.as_str(), text.as_str()))
    }

    /// Reads the tensor of this name, [converted](super#element-types) to `E`.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) if there is none, or if it is damaged or does not convert.
    /// The other tensors can still be read.
    #[track_caller]
    pub fn get<E: Element>(&self, name: &str) -> Result<Tensor<Cpu, E>> {
        Tensor::wrap(self.read(name, Some(E::DTYPE)))
    }

    /// The tensor as `dtype`, or else as the type that is closest to its own.
    pub(super) fn read(&self, name: &str, dtype: Option<DType>) -> Result<Raw> {
        let tensor = match &self.tensors {
            Tensors::Weights(contents) => contents.entries.get(name).map(|entry| entry.read(dtype)),
            Tensors::Npz(npz, members) => members.get(name).map(|&index| npz.read(index, dtype)),
        };
        let explained = |error: Error| match dtype {
            Some(dtype) => error.within(format_args!("reading `{name}` as `{dtype}`")),
            None => error.within(format_args!("reading `{name}`")),
        };
        tensor
            .ok_or_else(|| self.lacks(name))
            .and_then(|tensor| tensor.map_err(explained))
            .in_file(&self.path)
    }

    fn lacks(&self, name: &str) -> Error {
        let names = self.names();
        let present = if names.is_empty() { "none".to_owned() } else { listed(&names) };
        error!(Format, "there is no tensor `{name}`: it has {present}")
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("path", &self.path).field("names", &self.names()).finish()
    }
}
