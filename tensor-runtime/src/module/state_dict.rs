//! Tensors by name.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::path::Path;

use situ_kernels::DType;

use crate::error::{AtCaller, Error, Result, ensure, error};
use crate::io::checkpoint::{self, Checkpoint, Fingerprints};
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
    pub(super) tensors: Tensors,
    /// In an optimizer's state, what tells its parameters apart where their names do not.
    pub(crate) fingerprints: Fingerprints,
    device: PhantomData<D>,
}

/// Tensors by name. Each has a number instead of a place in a list, so that removing one moves no other.
#[derive(Clone, Default)]
pub(super) struct Tensors {
    by_name: HashMap<String, (u64, Raw)>,
    inserted: u64,
    /// A name that a model gave to two tensors, of which only one is here.
    shared_name: Option<String>,
}

impl Tensors {
    pub(super) fn get(&self, name: &str) -> Option<&Raw> {
        self.by_name.get(name).map(|(_, tensor)| tensor)
    }

    fn insert(&mut self, name: String, tensor: Raw) {
        self.inserted += 1;
        let number = self.by_name.get(&name).map_or(self.inserted, |&(number, _)| number);
        self.by_name.insert(name, (number, tensor));
    }

    pub(super) fn in_order(&self) -> Vec<(&str, &Raw)> {
        let mut all: Vec<_> = self.by_name.iter().collect();
        all.sort_unstable_by_key(|(_, (number, _))| number);
        all.into_iter().map(|(name, (_, tensor))| (name.as_str(), tensor)).collect()
    }

    /// Renames all that `new_name` has a name for, or changes nothing. Says whether there were any.
    fn rename(&mut self, new_name: &dyn Fn(&str) -> Option<String>) -> Result<bool> {
        let names = self.in_order().into_iter().map(|(name, _)| name);
        let changes: Vec<_> = names.filter_map(|name| Some((name.to_owned(), new_name(name)?))).collect();
        for (old, new) in &changes {
            let is_taken = self.by_name.contains_key(new) && new_name(new).is_none();
            ensure!(!is_taken, InvalidArgument, "cannot rename `{old}` to `{new}`, which exists");
        }
        let moved: Vec<_> =
            changes.into_iter().filter_map(|(old, new)| Some((new, self.by_name.remove(&old)?))).collect();
        let has_changed = !moved.is_empty();
        self.by_name.extend(moved);
        Ok(has_changed)
    }

    /// The tensor as `dtype`, if that changes no more than the rounding of any value of its type.
    fn get_as(&self, name: &str, dtype: DType) -> Result<Raw> {
        let count = self.by_name.len();
        let tensor = self.get(name);
        let tensor = tensor
            .ok_or_else(|| error!(Format, "there is no tensor `{name}` among the {count} of this state"))?;
        let own = tensor.dtype();
        ensure!(
            always_converts(own, dtype),
            Format,
            "`{name}` holds `{own}`, which does not convert to `{dtype}`"
        );
        tensor.cast(dtype)
    }
}

impl From<Vec<(String, Raw)>> for Tensors {
    fn from(list: Vec<(String, Raw)>) -> Self {
        let mut tensors = Self::default();
        for (name, tensor) in list {
            if tensors.get(&name).is_some() {
                tensors.shared_name = Some(name.clone());
            }
            tensors.insert(name, tensor);
        }
        tensors
    }
}

pub(super) fn shared_name(name: &str) -> Error {
    error!(InvalidArgument, "the model has two tensors that are both called `{name}`")
        .with_hint("rename a field or a key, or flatten fewer fields")
}

fn rename(tensors: &mut Tensors, fingerprints: &mut Fingerprints, from: &str, to: &str) -> Result<()> {
    let is_one = tensors.get(from).is_some();
    let [old, new] = [from, to].map(|path| match path.trim_end_matches('.') {
        "" => String::new(),
        path => format!("{path}."),
    });
    let new_name = |name: &str| match name.strip_prefix(&old) {
        _ if name == from => Some(to.to_owned()),
        rest => rest.filter(|_| !is_one).map(|rest| format!("{new}{rest}")),
    };
    ensure!(tensors.rename(&new_name)?, Format, "this state has no tensor `{from}`, and none under it");
    let renamed = |(name, fingerprint): (String, _)| (new_name(&name).unwrap_or(name), fingerprint);
    *fingerprints = std::mem::take(fingerprints).into_iter().map(renamed).collect();
    Ok(())
}

/// Whether a cast changes no more than the rounding of floats, whatever the values.
pub(super) fn always_converts(from: DType, to: DType) -> bool {
    let ranges = from.integer_range().zip(to.integer_range());
    from.is_float() && to.is_float() || ranges.is_some_and(|(from, to)| to.0 <= from.0 && from.1 <= to.1)
}

impl<D: Device> StateDict<D> {
    /// One without tensors.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tensors must be on `D`, and untracked.
    pub(crate) fn from_raw(tensors: Vec<(String, Raw)>) -> Self {
        Self { tensors: tensors.into(), ..Self::new() }
    }

    pub(crate) fn of(Checkpoint { tensors, fingerprints }: Checkpoint) -> Self {
        Self { fingerprints, ..Self::from_raw(tensors) }
    }

    pub(crate) fn entries(&self) -> Vec<(&str, &Raw)> {
        self.tensors.in_order()
    }

    pub(crate) fn raw(&self, name: &str, dtype: DType) -> Result<Raw> {
        self.tensors.get_as(name, dtype)
    }

    /// The names, in order.
    pub fn names(&self) -> Vec<String> {
        self.entries().into_iter().map(|(name, _)| name.to_owned()).collect()
    }

    /// The number of tensors.
    pub fn len(&self) -> usize {
        self.tensors.by_name.len()
    }

    /// Whether there are no tensors.
    pub fn is_empty(&self) -> bool {
        self.tensors.by_name.is_empty()
    }

    /// Whether there is a tensor of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.tensors.get(name).is_some()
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
        self.tensors.by_name.remove(name).is_some()
    }

    /// Renames the tensor `from`. If there is none, it renames all under that path: from `bert` to `encoder`,
    /// `bert.norm.weight` becomes `encoder.norm.weight`. The empty path is the root. The order stays.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) if that is no tensor at all, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if a new name is taken. Then nothing has changed.
    #[track_caller]
    pub fn rename(&mut self, from: impl AsRef<str>, to: impl AsRef<str>) -> Result<()> {
        rename(&mut self.tensors, &mut self.fingerprints, from.as_ref(), to.as_ref()).at_caller()
    }

    /// Writes a checkpoint: a safetensors file that names no device, and whose bytes depend only on names and values.
    ///
    /// The new file takes the place of an old one only once all of it is on the disk.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be written. The old one is then still whole.
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if it is of a model that has one name for two tensors.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        if let Some(name) = &self.tensors.shared_name {
            return Err(shared_name(name)).at_caller();
        }
        checkpoint::save(path.as_ref(), self.entries(), &self.fingerprints, Location::caller()).at_caller()
    }

    /// Reads a checkpoint, or anything else that [`Archive`](crate::io::Archive) opens, onto `D`, sorted by name.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be read, and [`Format`](crate::ErrorKind::Format) if it is
    /// damaged, of another format, or of a later version.
    #[track_caller]
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let location = Location::caller();
        let keep = &mut |name: &str| Some(name.to_owned());
        let tensors =
            D::place().and_then(|place| checkpoint::load(path.as_ref(), place, keep, &|_| None, location));
        tensors.map(Self::of).at_caller()
    }
}

impl<D> fmt::Debug for StateDict<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.tensors.in_order()).finish()
    }
}
