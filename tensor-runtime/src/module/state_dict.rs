//! Tensors by name.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::path::Path;

use indexmap::IndexMap;
use situ_kernels::DType;

use crate::error::{AtCaller, Result, ensure, error};
use crate::io::checkpoint;
use crate::raw::Raw;
use crate::{Device, Element, Tensor};

/// Tensors of any element types on the device `D`, by name, in the order of their insertion.
///
/// It is the state of a model or an optimizer, and the way in for weights that have other names or layouts.
///
/// ```
/// use situ::StateDict;
/// use situ::prelude::*;
///
/// // This source calls the weight `kernel`, and stores it as `[inputs, outputs]`.
/// let kernel = Tensor::<Cpu>::arange(6)?.reshape([3, 2])?;
/// let mut state = StateDict::new();
/// state.insert("weight", kernel.transpose(0, 1)?);
///
/// let mut layer = nn::Linear::<Cpu>::new(3, 2)?;
/// layer.assign(&state)?; // the bias stays as it is
/// assert_eq!(layer.weight.to_vec()?, [0.0, 2.0, 4.0, 1.0, 3.0, 5.0]);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct StateDict<D> {
    pub(super) tensors: IndexMap<String, Raw>,
    pub(super) device: PhantomData<D>,
}

/// `tensor` as `dtype`, if that changes no more than the rounding.
pub(super) fn as_type(name: &str, tensor: &Raw, dtype: DType) -> Result<Raw> {
    let own = tensor.dtype();
    let widens = own
        .integer_range()
        .zip(dtype.integer_range())
        .is_some_and(|(own, to)| to.0 <= own.0 && own.1 <= to.1);
    ensure!(
        own.is_float() && dtype.is_float() || widens,
        Format,
        "`{name}` holds `{own}`, which does not convert to `{dtype}`"
    );
    tensor.cast(dtype)
}

impl<D: Device> StateDict<D> {
    /// One without tensors.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tensors must be on `D`, and untracked.
    pub(crate) fn from_raw(tensors: impl IntoIterator<Item = (String, Raw)>) -> Self {
        Self { tensors: tensors.into_iter().collect(), device: PhantomData }
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Raw)> {
        self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor))
    }

    pub(crate) fn raw(&self, name: &str, dtype: DType) -> Result<Raw> {
        as_type(
            name,
            self.tensors.get(name).ok_or_else(|| {
                error!(Format, "there is no tensor `{name}` among the {} of this state", self.len())
            })?,
            dtype,
        )
    }

    /// The names, in order.
    pub fn names(&self) -> Vec<String> {
        self.tensors.keys().cloned().collect()
    }

    /// The number of tensors.
    pub fn len(&self) -> usize {
        self.tensors.len()
    }

    /// Whether there are no tensors.
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    /// Whether there is a tensor of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// The tensor of this name. Floats convert to any float type, and integers to a wider integer type.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) if there is none, or it holds another kind of element.
    #[track_caller]
    pub fn get<E: Element>(&self, name: &str) -> Result<Tensor<D, E>> {
        Tensor::wrap(self.raw(name, E::DTYPE))
    }

    /// Adds the values of `tensor` under `name`, in place of any that were there.
    pub fn insert<E: Element>(
        &mut self,
        name: impl Into<String>,
        tensor: impl std::borrow::Borrow<Tensor<D, E>>,
    ) {
        self.tensors.insert(name.into(), tensor.borrow().raw().detach());
    }

    /// Removes the tensor of this name, and says whether there was one.
    pub fn remove(&mut self, name: &str) -> bool {
        self.tensors.shift_remove(name).is_some()
    }

    /// Writes a checkpoint: a safetensors file that names no device, and whose bytes depend only on names and values.
    ///
    /// The new file takes the place of an old one only once all of it is on the disk.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be written. The old one is then still whole.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        checkpoint::save(path.as_ref(), self.entries().collect(), Location::caller()).at_caller()
    }

    /// Reads a checkpoint, or anything else that [`Archive`](crate::io::Archive) opens, onto `D`, sorted by name.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be read, and [`Format`](crate::ErrorKind::Format) if it is
    /// damaged, of another format, or of a later version.
    #[track_caller]
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let location = Location::caller();
        let tensors = D::place().and_then(|place| checkpoint::load(path.as_ref(), place, location));
        tensors.map(Self::from_raw).at_caller()
    }
}

impl<D> fmt::Debug for StateDict<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.tensors.fmt(f)
    }
}
