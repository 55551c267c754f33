//! Between a module and a state dict. A load checks and converts everything before it changes anything.

use std::collections::{HashMap, HashSet};
use std::panic::Location;
use std::sync::Arc;

use indexmap::IndexMap;
use situ_kernels::Fold;

use super::visitor::{Part, Visit, parts};
use super::{Leaf, Module, StateDict, Visitor};
use crate::Device;
use crate::error::{Result, ensure, listed};
use crate::raw::{Binary, Comparison, Raw, compare};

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

pub(super) fn state_of(visit: &mut Visit<'_>) -> IndexMap<String, Raw> {
    tied_groups(parts(visit)).iter().map(|group| (group[0].name.clone(), group[0].value.detach())).collect()
}

#[track_caller]
pub(super) fn load<D: Device>(
    module: &mut (impl Module<D> + ?Sized),
    state: &StateDict<D>,
    needs_all: bool,
) -> Result<()> {
    let tensors =
        set_slots(&mut |visitor| module.visit(visitor), &state.tensors, needs_all, Location::caller())?;
    set_tensors(&mut |visitor| module.visit_mut(visitor), tensors);
    Ok(())
}

/// Gives parameters and buffers their new values, and returns those of the plain tensors.
fn set_slots(
    visit: &mut Visit<'_>,
    state: &IndexMap<String, Raw>,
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
    state: &IndexMap<String, Raw>,
    needs_all: bool,
    location: &'static Location<'static>,
) -> Result<Vec<(Part, Raw)>> {
    let known: HashSet<_> = parts.iter().map(|part| part.name.clone()).collect();
    let groups = tied_groups(parts);
    let is_given = |part: &Part| state.contains_key(part.name.as_str());
    let missing: Vec<_> = groups
        .iter()
        .filter(|group| needs_all && !group.iter().any(is_given))
        .map(|group| group[0].name.as_str())
        .collect();
    let mut unknown: Vec<_> =
        state.keys().map(String::as_str).filter(|&name| !known.contains(name)).collect();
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
        let mut given = group
            .into_iter()
            .filter(is_given)
            .map(|part| converted(&part, &state[part.name.as_str()]).map(|value| (part, value)));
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

fn converted(Part { name, value: own, .. }: &Part, given: &Raw) -> Result<Raw> {
    ensure!(
        given.shape() == own.shape(),
        Shape,
        "`{name}` is {:?} in the model, but {:?} in the state",
        own.shape(),
        given.shape()
    );
    super::state_dict::as_type(name, given, own.dtype())?.contiguous()
}

/// Whether tied values agree. NaN agrees with NaN.
fn are_equal(a: &Raw, b: &Raw, location: &'static Location<'static>) -> Result<bool> {
    if a.is_empty() {
        return Ok(true);
    }
    let test = |comparison, a: &Raw, b: &Raw| compare(comparison, a.place(), a.dtype(), a.into(), b.into());
    let both_nan =
        test(Comparison::NotEqual, a, a)?.binary(Binary::Minimum, &test(Comparison::NotEqual, b, b)?)?;
    let verdict =
        test(Comparison::Equal, a, b)?.binary(Binary::Maximum, &both_nan)?.reduce_all("load", Fold::Min)?;
    Ok(verdict.inspect(location)?.host_bytes() == Some(&[1]))
}
