//! The result of a backward pass.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::panic::Location;

use situ_kernels::builtin::{float, rows, update};
use situ_kernels::{DType, Precision, Reducer};

use crate::dispatch::{compute, compute_all, map_rows};
use crate::error::{AtCaller, Result, ensure, error};
use crate::ops::{Binary, binary};
use crate::raw::{Arg, Raw, args};
use crate::tensor::Call;
use crate::{Device, Float, Of, On, Tensor};

/// The gradients of parameters and of [`requires_grad`](Tensor::requires_grad) tensors, each on its own device.
///
/// A method that fails changes nothing.
///
/// ```
/// use situ::Gradients;
/// use situ::prelude::*;
///
/// let weight = Param::new(Tensor::<Cpu>::ones([2])?);
/// let mut gradients = Gradients::default();
/// for x in [[3.0, 0.0], [0.0, 4.0]] {
///     let loss = weight.mul(Tensor::from_slice(&x, [2]))?.sum_all()?;
///     gradients.accumulate(loss.backward()?)?;
/// }
/// assert_eq!(gradients.get(&weight)?.to_vec()?, [3.0, 4.0]);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "gradients do nothing until an optimizer steps with them"]
pub struct Gradients(Contents);

#[derive(Clone, Default)]
struct Contents {
    by_key: BTreeMap<u64, Raw>,
    /// The keys of those that are means over several ranks, and so the same on all.
    averaged: BTreeSet<u64>,
}

/// What the gradient of `tensor` is filed under.
fn key(tensor: &Raw) -> Result<u64> {
    tensor.key().ok_or_else(|| {
        error!(Autograd, "no gradient is kept for this {tensor:?}: it is neither a trainable parameter nor a result of `requires_grad`")
    })
}

impl Gradients {
    pub(crate) fn new(by_key: BTreeMap<u64, Raw>) -> Self {
        Self::from_parts(by_key, BTreeSet::new())
    }

    pub(crate) fn from_parts(by_key: BTreeMap<u64, Raw>, averaged: BTreeSet<u64>) -> Self {
        Self(Contents { by_key, averaged })
    }

    pub(crate) fn into_parts(self) -> (BTreeMap<u64, Raw>, BTreeSet<u64>) {
        (self.0.by_key, self.0.averaged)
    }

    /// The gradient of `tensor`, on its device. That of an `f16` tensor is `f32` once it has been scaled.
    #[track_caller]
    pub(crate) fn of(&self, tensor: &Raw) -> Result<Option<Raw>> {
        let (gradient, location) = (tensor.key().and_then(|key| self.0.by_key.get(&key)), Location::caller());
        // It is elsewhere only if `tensor` is a copy that `on` has made.
        gradient.map(|gradient| gradient.to(tensor.place(), location)).transpose()
    }

    pub(crate) fn contains(&self, tensor: &Raw) -> bool {
        tensor.key().is_some_and(|key| self.0.by_key.contains_key(&key))
    }

    /// The gradient of `tensor`, which may be a [`Param`](crate::Param).
    ///
    /// # Errors
    /// [`Autograd`](crate::ErrorKind::Autograd) if it is not tracked, or took no part in the result.
    #[track_caller]
    pub fn get<D: Device, E: Float>(&self, tensor: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        let missing = || error!(Autograd, "this {tensor:?} has no gradient: it took no part in the result");
        let raw = tensor.raw();
        key(&raw).at_caller()?;
        Tensor::wrap(self.of(&raw).and_then(|gradient| gradient.ok_or_else(missing)?.cast(E::DTYPE)))
    }

    /// Replaces the gradient of `tensor`, or gives it one.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) if the shapes differ, and [`Autograd`](crate::ErrorKind::Autograd) if
    /// `tensor` is not tracked.
    #[track_caller]
    pub fn set<D: Device, E: Float>(
        &mut self,
        tensor: &Tensor<D, E>,
        gradient: impl On<D> + Of<E>,
    ) -> Result<()> {
        let mut set = || {
            let (gradient, shape) =
                (Tensor::<D, E>::raw_operand(&gradient)?.detach().widened()?, tensor.shape());
            ensure!(
                gradient.shape() == shape,
                Shape,
                "a tensor of {shape:?} cannot have a gradient of {:?}",
                gradient.shape()
            );
            self.0.by_key.insert(key(&tensor.raw())?, gradient);
            Ok(())
        };
        set().at_caller()
    }

    /// Adds `more`, to train on a batch in several parts.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room for the sums.
    #[track_caller]
    pub fn accumulate(&mut self, more: impl std::borrow::Borrow<Self>) -> Result<()> {
        let (mut sums, _call) = (self.0.by_key.clone(), Call::start("accumulate"));
        for (&key, term) in &more.borrow().0.by_key {
            match sums.entry(key) {
                Entry::Occupied(mut sum) => {
                    let (place, wider) = (
                        sum.get().place(),
                        std::cmp::max_by_key(sum.get().dtype(), term.dtype(), |dtype| dtype.size()),
                    );
                    let term = term.to(place, Location::caller()).at_caller()?;
                    let [a, b] = args![sum.get(), &term];
                    let total = binary(Binary::Add, place, wider, a, b).at_caller()?;
                    total.check_for_nan(&[a, b])?;
                    sum.insert(total);
                }
                Entry::Vacant(place) => _ = place.insert(term.clone()),
            }
        }
        self.0.by_key = sums;
        self.0.averaged.extend(&more.borrow().0.averaged);
        Ok(())
    }

    /// Multiplies every gradient by `factor`.
    ///
    /// Gradients of `f16` are then kept in `f32`, where small ones survive. That is what an optimizer sees, and
    /// [`named`](Self::named); [`get`](Self::get) rounds them.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room for the products.
    #[track_caller]
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        let _call = Call::start("scale");
        let scaled = self
            .by_device(&self.keys())
            .iter()
            .map(|group| scaled(group, factor.into()))
            .collect::<Result<Vec<_>>>();
        self.0.by_key.extend(scaled.at_caller()?.into_iter().flatten());
        Ok(())
    }

    fn keys(&self) -> Vec<u64> {
        self.0.by_key.keys().copied().collect()
    }

    /// Those under `keys`, in a group for each device.
    fn by_device(&self, keys: &[u64]) -> Vec<Group<'_>> {
        let mut groups: Vec<Group<'_>> = Vec::new();
        for (key, gradient) in keys.iter().map(|key| (*key, &self.0.by_key[key])) {
            match groups.iter_mut().find(|group| group[0].1.place() == gradient.place()) {
                Some(group) => group.push((key, gradient)),
                None => groups.push(vec![(key, gradient)]),
            }
        }
        groups
    }

    /// The same without the empty ones.
    fn filled_by_device(&self, keys: &[u64]) -> Vec<Group<'_>> {
        self.by_device(&keys.iter().copied().filter(|key| !self.0.by_key[key].is_empty()).collect::<Vec<_>>())
    }

    /// Scales all gradients alike, so that their joint Euclidean norm is at most `max`.
    ///
    /// That is all that the loss came from: other models too, and inputs that require a gradient. For the parameters
    /// of one model, use [`clip_norm_of`](Self::clip_norm_of).
    ///
    /// It reads nothing back. If the gradients are on several devices, one number travels to and from each.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `max` is negative.
    #[track_caller]
    pub fn clip_norm(&mut self, max: f64) -> Result<()> {
        let (keys, _call) = (self.keys(), Call::start("clip_norm"));
        self.squared_norm(&keys).and_then(|squares| self.clip(&keys, squares.as_ref(), max)).at_caller()
    }

    /// The keys of those of `tensors` that have a gradient.
    pub(crate) fn keys_of(&self, tensors: impl Iterator<Item = Raw>) -> Vec<u64> {
        tensors.filter(|tensor| self.contains(tensor)).filter_map(|tensor| tensor.key()).collect()
    }

    /// The sum of the squares under `keys`, as an `f64`, unless they have no elements.
    #[track_caller]
    pub(crate) fn squared_norm(&self, keys: &[u64]) -> Result<Option<Raw>> {
        let sums = self.filled_by_device(keys).iter().map(sum_of_squares).collect::<Result<Vec<_>>>()?;
        let location = Location::caller();
        let Some((first, others)) = sums.split_first() else { return Ok(None) };
        let add = |total: Raw, sum: &Raw| total.binary(Binary::Add, &sum.to(first.place(), location)?);
        others.iter().try_fold(first.clone(), add).map(Some)
    }

    /// Brings the gradients under `keys`, whose `squared_norm` is `squares`, down to the norm `max`.
    #[track_caller]
    pub(crate) fn clip(&mut self, keys: &[u64], squares: Option<&Raw>, max: f64) -> Result<()> {
        ensure!(max >= 0.0, InvalidArgument, "clip_norm: the norm must not be negative, but is {max}");
        let Some(squares) = squares else { return Ok(()) };
        let (factor, mut all) =
            (squares.apply(update::clip_factor::kernel(), args![squares, max])?, Vec::new());
        for group in self.filled_by_device(keys) {
            all.extend(scaled(&group, (&factor.to(group[0].1.place(), Location::caller())?).into())?);
        }
        self.0.by_key.extend(all);
        Ok(())
    }

    /// Whether no gradient holds an infinity or NaN. This reads one value back from each device.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room for the test.
    #[track_caller]
    pub fn all_finite(&self) -> Result<bool> {
        self.are_all_finite(&self.keys())
    }

    /// Whether a step can be taken with them. All ranks must decide alike, so only the averaged ones count if there are any.
    /// This rank's own are then dropped if one is not finite.
    #[track_caller]
    pub(crate) fn drop_overflows(&mut self) -> Result<bool> {
        let is_shared = |key: &u64| self.0.averaged.is_empty() || self.0.averaged.contains(key);
        let (shared, own): (Vec<_>, Vec<_>) = self.keys().into_iter().partition(is_shared);
        if !self.are_all_finite(&own)? {
            self.0.by_key.retain(|key, _| self.0.averaged.contains(key));
        }
        self.are_all_finite(&shared)
    }

    #[track_caller]
    fn are_all_finite(&self, keys: &[u64]) -> Result<bool> {
        let _call = Call::start("all_finite");
        for group in self.filled_by_device(keys) {
            let mut flag = [0];
            are_finite(&group).at_caller()?.read_into(&mut flag).at_caller()?;
            if flag == [0] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Some gradients on one device, at least one, with their keys.
type Group<'a> = Vec<(u64, &'a Raw)>;

/// `f16` has too little range for what is scaled down, so that becomes `f32`.
fn scaled(group: &Group<'_>, factor: Arg<'_>) -> Result<Vec<(u64, Raw)>> {
    let dtype = |gradient: &Raw| if gradient.dtype() == DType::F16 { DType::F32 } else { gradient.dtype() };
    let calls: Vec<_> =
        group.iter().map(|&(_, gradient)| (args![gradient, factor], dtype(gradient))).collect();
    let products = match calls.iter().any(|(args, _)| args.iter().any(|arg| arg.is_tracked())) {
        true => calls
            .iter()
            .map(|&([a, b], dtype)| binary(Binary::Mul, group[0].1.place(), dtype, a, b))
            .collect(),
        false => compute_all(float::mul::kernel(), group[0].1.place(), &calls),
    }?;
    products.iter().zip(&calls).try_for_each(|(product, (args, _))| product.check_for_nan(args))?;
    Ok(group.iter().map(|&(key, _)| key).zip(products).collect())
}

/// One scalar: `measure` of each gradient, joined by `join`.
fn joined(group: &Group<'_>, join: Binary, measure: impl Fn(&Raw) -> Result<Raw>) -> Result<Raw> {
    group[1..]
        .iter()
        .try_fold(measure(group[0].1)?, |total, (_, gradient)| total.binary(join, &measure(gradient)?))
}

/// As an `f64`, without a temporary of any gradient's size.
fn sum_of_squares(group: &Group<'_>) -> Result<Raw> {
    if let Some(sum) = sum_of_squares_at_once(group)? {
        return Ok(sum);
    }
    joined(group, Binary::Add, |x| {
        let rows = if x.rank() < 2 { x.flatten(0, -1)? } else { x.flatten(1, -1)? };
        let sums = map_rows(
            rows::sum_of_squares::kernel(),
            x.place(),
            Precision::Double,
            &args![&rows],
            DType::F64,
        )?;
        sums[0].reduce_all("clip_norm", Reducer::Sum)
    })
}

/// By the device's kernel for many tensors, if it has one. That has no gradient.
fn sum_of_squares_at_once(group: &Group<'_>) -> Result<Option<Raw>> {
    if group.iter().any(|(_, gradient)| gradient.is_tracked() || !gradient.layout().is_contiguous()) {
        return Ok(None);
    }
    let (place, views): (_, Vec<_>) =
        (group[0].1.place(), group.iter().map(|(_, gradient)| gradient.view()).collect());
    Ok(place.backend().sum_of_squares(&views)?.map(|sum| Raw::owning(place, sum)))
}

/// As a `bool` scalar.
fn are_finite(group: &Group<'_>) -> Result<Raw> {
    let is_finite = |x: &Raw| {
        compute(float::is_finite::kernel(), x.place(), x.dtype().precision(), &args![x], DType::Bool)
    };
    // The squares of finite numbers of a narrower type cannot overflow an `f64`.
    if group.iter().all(|(_, gradient)| gradient.dtype() != DType::F64)
        && let Some(sum) = sum_of_squares_at_once(group)?
    {
        return is_finite(&sum);
    }
    joined(group, Binary::Minimum, |x| is_finite(x)?.reduce_all("all_finite", Reducer::Min))
}

impl fmt::Debug for Gradients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gradients")?;
        f.debug_list().entries(self.0.by_key.values()).finish()
    }
}
