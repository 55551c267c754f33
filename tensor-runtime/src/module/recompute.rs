//! Trading time for memory: a part of a model whose activations are computed again in the backward pass.

use std::sync::Arc;

use situ_kernels::Dims;

use super::visitor::Visit;
use super::{Leaf, Module, MoveTo, Mover, Visitor};
use crate::autograd::{Derivation, Epoch, Site, Step};
use crate::error::{AtCaller, Result, ensure, error};
use crate::ops::{Generator, with_generator};
use crate::raw::{Arg, Raw};
use crate::scope::{Arithmetic, records_gradients, with_gradients};
use crate::tensor::Slot;
use crate::{Device, Param, Tensor};

/// One or more tensors, which say what device a call is on.
#[diagnostic::on_unimplemented(
    message = "`recompute` takes a tensor, or a tuple, array or `Vec` of tensors, but this is a `{Self}`"
)]
pub trait Tensors {
    /// That of the first.
    type Device: Device;
}

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty => $device:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Tensors for $type {
            type Device = $device;
        }
    )*};
}

tensors! {
    [D: Device, E] Tensor<D, E> => D;
    [D: Device, E] Param<D, E> => D;
    [T: Tensors + ?Sized] &T => T::Device;
    [T: Tensors] [T] => T::Device;
    [T: Tensors] Vec<T> => T::Device;
    [T: Tensors, const N: usize] [T; N] => T::Device;
    [T: Tensors] (T,) => T::Device;
    [T: Tensors, A] (T, A) => T::Device;
    [T: Tensors, A, B] (T, A, B) => T::Device;
    [T: Tensors, A, B, C] (T, A, B, C) => T::Device;
    [T: Tensors, A, B, C, D] (T, A, B, C, D) => T::Device;
    [T: Tensors, A, B, C, D, E] (T, A, B, C, D, E) => T::Device;
    [T: Tensors, A, B, C, D, E, F] (T, A, B, C, D, E, F) => T::Device;
    [T: Tensors, A, B, C, D, E, F, G] (T, A, B, C, D, E, F, G) => T::Device;
}

/// Calls `forward(model, x)`, but keeps only `x` for the backward pass, which calls it again.
///
/// So the activations inside take no memory meanwhile, for the time of a second forward pass. Results and gradients
/// have the bits of a plain call: dropout draws the same masks, `autocast` and `mixed_precision` apply again, and
/// buffers such as running statistics are updated once.
///
/// `model` is a reference to anything that is [`ToDevice`](trait@crate::ToDevice), or `()`. `x` and the result are tensors
/// or tuples of them. The closure is given a snapshot of both, which shares their memory.
///
/// ```
/// use situ::prelude::*;
///
/// let layers = [nn::Linear::<Auto>::new(8, 32)?, nn::Linear::new(32, 8)?];
/// let x = Tensor::<Auto>::randn([4, 8])?;
/// let y = situ::recompute(&layers, &x, |[up, down], x| down.forward(up.forward(x)?.gelu()?.dropout(0.1)?))?;
/// assert_eq!(y.sum_all()?.backward()?.get(&layers[0].weight)?.shape(), [32, 8]);
/// # Ok::<(), situ::Error>(())
/// ```
///
/// # Errors
/// [`Autograd`](crate::ErrorKind::Autograd) if the result depends on a tracked tensor that the closure has captured:
/// pass that in `model` or `x`. In the backward pass, the same if the closure gives other shapes than it did.
#[track_caller]
pub fn recompute<M, X, Y>(
    model: M,
    x: X,
    forward: impl Fn(&M::Moved, &X::Moved) -> Result<Y> + Send + Sync + 'static,
) -> Result<Y>
where
    M: MoveTo<X::Device, Moved: Send + 'static>,
    X: Tensors + MoveTo<X::Device, Moved: Send + 'static>,
    Y: Module<X::Device>,
{
    let mut mover = Mover::for_snapshot();
    let (model, x) = (model.move_with(&mut mover)?, x.move_with(&mut mover)?);
    let (start, result) = (Start::new(&mut mover), forward(&model, &x));
    mover.for_results()?;
    let mut result = result?;
    let again =
        move || forward(&model, &x).map(|mut result| tensors_in(&mut |visitor| result.visit_mut(visitor)));
    start.record(&mut |visitor| result.visit_mut(visitor), Box::new(again))?;
    Ok(result)
}

fn for_each_tensor(visit: &mut Visit<'_>, mut each: impl FnMut(&mut Raw)) {
    visit(&mut Visitor::new(&mut |_, leaf| {
        if let Leaf::TensorMut(tensor) = leaf {
            each(tensor);
        }
    }));
}

fn tensors_in(visit: &mut Visit<'_>) -> Vec<Raw> {
    let mut tensors = Vec::new();
    for_each_tensor(visit, |tensor| tensors.push(tensor.clone()));
    tensors
}

/// All that the closure could see before its first call.
struct Start {
    site: Site,
    epoch: Epoch,
    inputs: Vec<Raw>,
    /// The parameters and buffers of the snapshot, with their values.
    slots: Vec<(Arc<Slot>, Raw)>,
    generator: Generator,
    arithmetic: Arithmetic,
}

impl Start {
    fn new(mover: &mut Mover) -> Self {
        Self {
            site: Site::new("recompute", mover.location),
            epoch: Epoch::now(),
            inputs: std::mem::take(&mut mover.met),
            slots: mover.copies().map(|slot| (Arc::clone(slot), slot.get())).collect(),
            generator: Generator::current(),
            arithmetic: Arithmetic::current(),
        }
    }

    /// Gives the results that `visit` shows one node in place of their history, whose rule calls `again`.
    fn record(self, visit: &mut Visit<'_>, again: Box<dyn Fn() -> Result<Vec<Raw>> + Send>) -> Result<()> {
        if !records_gradients() {
            return Ok(());
        }
        let Self { site, epoch, inputs, slots, generator, arithmetic } = self;
        let (_site, location, mut results) = (site.enter(false), site.location, tensors_in(visit));
        if let Some(shape) = epoch.unlisted_input(&results, &inputs) {
            let error = error!(Autograd, "recompute: the closure has captured a tracked tensor of {shape:?}");
            return Err(
                error.with_hint("pass it as a part of the model or of the input, as in `(&x, &other)`")
            )
            .at(location);
        }
        let expected = outline(&results);
        let rule = move |step: &mut Step<'_>| {
            slots.iter().for_each(|(slot, value)| *slot.lock() = value.clone());
            let results = with_gradients(|| arithmetic.enter(|| with_generator(generator, &again)))?;
            check_outline(&results, &expected).at(location).map(|()| step.replay(&results))
        };
        let inputs: Vec<_> = inputs.iter().map(Arg::Tensor).collect();
        let tracked = results.iter_mut().map(|result| result.is_tracked().then_some(result));
        Derivation::new().jointly(&inputs, &[], rule).holding_tensors().of_all(tracked);
        let mut results = results.into_iter();
        for_each_tensor(visit, |tensor| *tensor = results.next().expect("it shows the same tensors again"));
        Ok(())
    }
}

/// The shape of each result, and whether it is tracked.
fn outline(results: &[Raw]) -> Vec<(Dims, bool)> {
    results.iter().map(|result| (result.shape().into(), result.origin().is_some())).collect()
}

fn check_outline(results: &[Raw], expected: &[(Dims, bool)]) -> Result<()> {
    ensure!(
        outline(results) == expected,
        Autograd,
        "recompute: the closure must do the same each time, but its results have other shapes in the backward pass, or are no longer tracked"
    );
    Ok(())
}
