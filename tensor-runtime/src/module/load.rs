//! Between a module and a state dict. A load checks and converts everything before it changes anything.

use std::collections::{HashMap, HashSet};
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use situ_kernels::{DType, Reducer};

use super::state_dict::{Tensors, always_converts, shared_name};
use super::visitor::{Part, Visit, parts};
use super::{Leaf, Module, Visitor};
use crate::Device;
use crate::device::Place;
use crate::error::{Result, ensure, listed};
use crate::io::InFile;
use crate::io::checkpoint::{self, Rename};
use crate::ops::{Binary, Comparison};
use crate::raw::Raw;

/// Batch norm's counter. Weights from before PyTorch had it lack it, and load there all the same.
const OPTIONAL: &str = "num_batches_tracked";

/// The saved parts, with those that are tied to each other together.
fn tied_groups(parts: Vec<Part>) -> Vec<Vec<Part>> {
    let (mut groups, mut by_slot): (Vec<Vec<Part>>, _) = (Vec::new(), HashMap::new());
    for part in parts.into_iter().filter(|part| part.is_saved) {
        let index = part
            .slot
            .as_ref()
            .map_or(groups.len(), |slot| *by_slot.entry(Arc::as_ptr(slot)).or_insert(groups.len()));
        match groups.get_mut(index) {
            Some(group) => group.push(part),
            None => groups.push(vec![part]),
        }
    }
    groups
}

pub(super) fn state_of(visit: &mut Visit<'_>) -> Vec<(String, Raw)> {
    tied_groups(parts(visit)).iter().map(|group| (group[0].name.clone(), group[0].value.detach())).collect()
}

#[track_caller]
pub(super) fn load<D: Device>(
    module: &mut (impl Module<D> + ?Sized),
    state: &Tensors,
    needs_all: bool,
) -> Result<()> {
    let tensors = set_slots(&mut |visitor| module.visit(visitor), state, needs_all, Location::caller())?;
    set_tensors(&mut |visitor| module.visit_mut(visitor), tensors);
    Ok(())
}

#[track_caller]
pub(super) fn load_file<D: Device>(
    module: &mut impl Module<D>,
    path: &Path,
    rename: &mut Rename<'_>,
) -> Result<()> {
    let place = D::place()?;
    let state = read_for(&mut |visitor| module.visit(visitor), path, rename, place, Location::caller())?;
    load(module, &{ state }, true).in_file(path)?;
    // Nothing will want the blocks of the old weights again.
    [place, Place::CPU].into_iter().try_for_each(|place| place.backend().pool().empty_cache())
}

/// The tensors of a file, with floats in the types of the module's own.
fn read_for(
    visit: &mut Visit<'_>,
    path: &Path,
    rename: &mut Rename<'_>,
    place: Place,
    location: &'static Location<'static>,
) -> Result<Tensors> {
    let types: HashMap<_, _> = parts(visit).into_iter().map(|part| (part.name, part.value.dtype())).collect();
    let wanted = |name: &str| types.get(name).copied().filter(|dtype| dtype.is_float());
    Ok(checkpoint::load(path, place, rename, &wanted, location)?.tensors.into())
}

/// Gives parameters and buffers their new values, and returns those of the plain tensors.
fn set_slots(
    visit: &mut Visit<'_>,
    state: &Tensors,
    needs_all: bool,
    location: &'static Location<'static>,
) -> Result<HashMap<String, Raw>> {
    let mut tensors = HashMap::new();
    for (part, value) in plan(parts(visit), state, needs_all, location)? {
        match part.slot {
            Some(slot) => slot.set(&value)?,
            None => _ = tensors.insert(part.name, value),
        }
    }
    Ok(tensors)
}

fn set_tensors(visit_mut: &mut Visit<'_>, mut tensors: HashMap<String, Raw>) {
    visit_mut(&mut Visitor::new(&mut |path, leaf| {
        if let (Leaf::TensorMut(tensor), Some(value)) = (leaf, tensors.remove(&path.name)) {
            *tensor = value;
        }
    }));
}

/// The new value of each part that gets one.
fn plan(
    parts: Vec<Part>,
    state: &Tensors,
    needs_all: bool,
    location: &'static Location<'static>,
) -> Result<Vec<(Part, Raw)>> {
    let known: HashSet<_> = parts.iter().map(|part| part.name.clone()).collect();
    let groups = tied_groups(parts);
    check_names_differ(&groups)?;
    let is_given = |part: &Part| state.get(&part.name).is_some();
    let is_optional = |part: &Part| !part.is_parameter && part.name.rsplit('.').next() == Some(OPTIONAL);
    let missing: Vec<_> = groups
        .iter()
        .filter(|group| needs_all && !group.iter().any(|part| is_given(part) || is_optional(part)))
        .map(|group| group[0].name.as_str())
        .collect();
    let mut unknown: Vec<_> =
        state.in_order().into_iter().map(|(name, _)| name).filter(|&name| !known.contains(name)).collect();
    unknown.sort_unstable();
    let complaints = [("the state lacks", missing), ("the model has no", unknown)];
    let complaints: Vec<_> = complaints
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(text, names)| format!("{text} {}", listed(names)))
        .collect();
    ensure!(complaints.is_empty(), Format, "{}", complaints.join(", and "));

    let mut values = Vec::new();
    for group in groups {
        let mut given = group.into_iter().filter_map(|part| {
            Some(converted(&part, state.get(&part.name)?, location).map(|value| (part, value)))
        });
        let Some((first, value)) = given.next().transpose()? else { continue };
        for tied in given {
            let (other, other_value) = tied?;
            ensure!(
                are_equal(&value, &other_value, location)?,
                Format,
                "`{}` and `{}` are tied in the model, but their values differ",
                first.name,
                other.name
            );
        }
        values.push((first, value));
    }
    Ok(values)
}

/// Renamed and flattened fields, and the keys of a map, can spell one name for parts that are not tied.
fn check_names_differ(groups: &[Vec<Part>]) -> Result<()> {
    let mut owners = HashMap::new();
    for (number, group) in groups.iter().enumerate() {
        if let Some(part) = group.iter().find(|part| *owners.entry(&part.name).or_insert(number) != number) {
            return Err(shared_name(&part.name));
        }
    }
    Ok(())
}

/// `given` in the shape and the type of the part. Any type will do, as in PyTorch, but no integer may be lost.
fn converted(
    Part { name, value: own, .. }: &Part,
    given: &Raw,
    location: &'static Location<'static>,
) -> Result<Raw> {
    // Old versions of PyTorch stored a scalar with one axis.
    ensure!(
        given.shape() == own.shape() || (given.shape(), own.shape()) == (&[1], &[]),
        Shape,
        "`{name}` is {:?} in the model, but {:?} in the state",
        own.shape(),
        given.shape()
    );
    let (from, to) = (given.dtype(), own.dtype());
    let value = given.cast(to)?;
    ensure!(
        to.is_float()
            || always_converts(from, to)
            || are_equal(&given.cast(DType::F64)?, &value.cast(DType::F64)?, location)?,
        Format,
        "`{name}` holds `{from}`, with a value that `{to}` cannot hold"
    );
    value.reshape(own.shape())?.contiguous()
}

/// Whether all values agree. NaN agrees with NaN.
fn are_equal(a: &Raw, b: &Raw, location: &'static Location<'static>) -> Result<bool> {
    if a.is_empty() {
        return Ok(true);
    }
    let is_nan = |x: &Raw| x.compared(Comparison::NotEqual, x);
    let both_nan = is_nan(a)?.binary(Binary::Minimum, &is_nan(b)?)?;
    let verdict = a
        .compared(Comparison::Equal, b)?
        .binary(Binary::Maximum, &both_nan)?
        .reduce_all("load", Reducer::Min)?;
    Ok(verdict.inspect(location)?.host_bytes() == Some(&[1]))
}
