//! Element functions.

use situ_kernels::program::{ElementCode, ElementKernel, Kind};
use situ_kernels::{DType, Dims, Layout, Precision, Summing};

use super::{Outputs, Plan, Wanted, backward_args, give_all, stored_type, tensors};
use crate::autograd::{Derivation, Saved, Step};
use crate::backend::{Dense, Few, Map, map_pair};
use crate::device::Place;
use crate::error::Result;
use crate::raw::{Arg, Raw, args, broadcast, checked_len};

/// The untracked outputs of `code`. The rows of a summed one are the last `row_axes` axes.
fn run(
    code: &'static ElementCode,
    plan: &Plan,
    args: &[Arg<'_>],
    wanted: &[Wanted],
    row_axes: usize,
) -> Result<Outputs> {
    match order_of_results(plan, args).filter(|_| !wanted.contains(&Wanted::Summed)) {
        Some(order) => run_in_order(code, plan, args, wanted, &order),
        None => run_as_given(code, plan, args, wanted, row_axes),
    }
}

/// The order in memory of the axes of the results, unless it is row-major.
fn order_of_results(plan: &Plan, args: &[Arg<'_>]) -> Option<Dims> {
    let mut whole = tensors(args).filter(|tensor| tensor.shape() == &plan.shape[..]);
    if !plan.place.is_host() {
        return whole.find_map(Raw::chosen_order);
    }
    // Turning an operand takes several times as long as most functions. But where one must be turned anyway, row-major order
    // wins, or a single transpose would stay in the sum of a whole residual network.
    let order = whole.map(Raw::layout).filter(|layout| layout.is_turned()).find_map(Layout::permutation)?;
    tensors(args).all(|tensor| tensor.layout().broadcast_to(&plan.shape).follows(&order)).then_some(order)
}

/// `run`, with results whose axes lie in memory as in `order`. So the channels stay innermost from one convolution to the next.
fn run_in_order(
    code: &'static ElementCode,
    plan: &Plan,
    args: &[Arg<'_>],
    wanted: &[Wanted],
    order: &[usize],
) -> Result<Outputs> {
    let turn = |layout: &Layout| layout.broadcast_to(&plan.shape).select_axes(order.iter().copied());
    let turned = |&arg| match arg {
        Arg::Tensor(tensor) => Saved::Tensor(tensor.viewed(turn(tensor.layout()))),
        Arg::Offsets(layout) => Saved::Offsets(turn(layout)),
        Arg::Number(number) => Saved::Number(number),
    };
    let (turned, layout): (Few<_>, _) =
        (args.iter().map(turned).collect(), Layout::in_order(&plan.shape, order.iter().copied(), 1));
    let plan = Plan { shape: turn(&layout).shape().into(), ..*plan };
    let results = run_as_given(code, &plan, &turned.iter().map(Saved::arg).collect::<Few<_>>(), wanted, 0)?;
    Ok(results.into_iter().map(|result| result.map(|result| result.rearranged(layout.clone()))).collect())
}

fn run_as_given(
    code: &'static ElementCode,
    plan: &Plan,
    args: &[Arg<'_>],
    wanted: &[Wanted],
    row_axes: usize,
) -> Result<Outputs> {
    let Plan { place, precision, ref shape, .. } = *plan;
    let (mut results, group) = plan.outputs(code.outputs, wanted, row_axes, 1)?;
    if !shape.contains(&0) {
        let summed =
            wanted.iter().rev().fold(0, |bits, &wanted| bits << 1 | u32::from(wanted == Wanted::Summed));
        let summing =
            (summed != 0).then(|| Summing { outputs: summed, width: plan.rows(row_axes)[1], group });
        let inputs: Few<_> = args.iter().map(|arg| arg.input()).collect();
        let mut outputs: Few<_> = results.iter_mut().map(|result| result.as_mut().map(Raw::dense)).collect();
        place.backend().map(&Map { code, precision, shape, inputs: &inputs, summing }, &mut outputs)?;
    }
    Ok(results)
}

/// The single result of `kernel`, untracked. It is `run` without the lists, which cost small tensors dearly.
#[inline(always)]
pub(crate) fn compute<const N: usize>(
    kernel: &'static ElementKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>; N],
    dtype: DType,
) -> Result<Raw> {
    if tensors(args).any(|tensor| tensor.is_narrow() || tensor.is_rearranged() || tensor.layout().is_turned())
    {
        return compute_one(kernel, place, precision, args, dtype, None);
    }
    let (first, broadcast_shape) = (args[0].shape(), &mut Dims::new());
    let fits = |arg: &Arg<'_>| arg.shape().is_empty() || arg.shape().iter().eq(first);
    let shape = if args[1..].iter().all(fits) {
        first
    } else {
        *broadcast_shape = broadcast(kernel.forward.name, args.iter().map(|arg| arg.shape()))?;
        broadcast_shape
    };
    let len = checked_len(shape)?;
    if let &[Arg::Tensor(a), Arg::Tensor(b)] = args.as_slice()
        && place.is_host()
        && let Some(result) = map_pair(&kernel.forward, precision, [a.view(), b.view()], len, dtype)?
    {
        return Ok(Raw::over(result, place, shape, dtype));
    }
    let mut allocation = place.backend().allocate(len, dtype)?;
    if len != 0 {
        let call =
            Map { code: &kernel.forward, precision, shape, inputs: &args.map(Arg::input), summing: None };
        place.backend().map(&call, &mut [Some(Dense { memory: &mut allocation, dtype })])?;
    }
    Ok(Raw::over(allocation, place, shape, dtype))
}

/// `compute` by `run`. Without `stored`, the operands decide.
#[inline(never)]
fn compute_one(
    kernel: &'static ElementKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    dtype: DType,
    stored: Option<DType>,
) -> Result<Raw> {
    let shape = broadcast(kernel.forward.name, args.iter().map(|arg| arg.shape()))?;
    let wanted = Wanted::stored_as(dtype, stored.unwrap_or_else(|| stored_type(args, &shape, dtype)));
    let result =
        run(&kernel.forward, &Plan { place, precision, shape, has_rows: false }, args, &[wanted], 0)?.pop();
    Ok(result.flatten().expect("it was wanted"))
}

/// The untracked result of `kernel` on the device and in the type of `like`, which is stored as `stored`.
pub(crate) fn compute_as(
    kernel: &'static ElementKernel,
    like: &Raw,
    args: &[Arg<'_>],
    stored: DType,
) -> Result<Raw> {
    compute_one(kernel, like.place(), like.dtype().precision(), args, like.dtype(), Some(stored))
}

/// The untracked result of `kernel` for each of `calls`, which a GPU makes in few launches. A call has the shape of its first
/// argument, and comes with the type of its result.
pub(crate) fn compute_all<const N: usize>(
    kernel: &'static ElementKernel,
    place: Place,
    calls: &[([Arg<'_>; N], DType)],
) -> Result<Vec<Raw>> {
    let mut results = calls
        .iter()
        .map(|(args, dtype)| Raw::unset(place, args[0].shape(), *dtype))
        .collect::<Result<Vec<_>>>()?;
    let inputs: Vec<_> = calls.iter().map(|(args, _)| args.map(Arg::input)).collect();
    let mut maps = Vec::new();
    for ((result, (args, dtype)), inputs) in
        results.iter_mut().zip(calls).zip(&inputs).filter(|((result, _), _)| !result.is_empty())
    {
        let map = Map {
            code: &kernel.forward,
            precision: dtype.precision(),
            shape: args[0].shape(),
            inputs,
            summing: None,
        };
        maps.push((map, [Some(result.dense())].into_iter().collect()));
    }
    place.backend().map_all(&mut maps)?;
    drop(maps);
    Ok(results)
}

/// The results of `kernel`, which have the types `dtypes`, and are differentiable in every float argument.
pub(crate) fn map_elements(
    kernel: &'static ElementKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    dtypes: &[DType],
) -> Result<Vec<Raw>> {
    let shape = broadcast(kernel.forward.name, args.iter().map(|arg| arg.shape()))?;
    let plan = Plan { place, precision, shape, has_rows: false };
    let wanted: Few<_> =
        dtypes.iter().map(|&dtype| Wanted::stored_as(dtype, stored_type(args, &plan.shape, dtype))).collect();
    Ok(run_tracked(&kernel.forward, kernel.backward.as_ref(), &plan, args, &wanted, 0)?
        .into_iter()
        .flatten()
        .collect())
}

/// `run`, with a gradient: by `backward` if that has been compiled, and otherwise by what is derived from the trace.
pub(super) fn run_tracked(
    code: &'static ElementCode,
    backward: Option<&'static ElementCode>,
    plan: &Plan,
    args: &[Arg<'_>],
    wanted: &[Wanted],
    row_axes: usize,
) -> Result<Outputs> {
    let mut results = run(code, plan, args, wanted, row_axes)?;
    if args.iter().any(|arg| arg.is_tracked()) {
        derivation(code, backward, plan.clone(), args).of_all(results.iter_mut().map(Option::as_mut));
    }
    Ok(results)
}

fn derivation(
    code: &'static ElementCode,
    backward: Option<&'static ElementCode>,
    plan: Plan,
    args: &[Arg<'_>],
) -> Derivation {
    Derivation::new().jointly(args, args, move |step| {
        let floats = (0..code.inputs.len()).filter(|&input| code.inputs[input].is_float());
        if let Some(backward) = backward {
            let args = backward_args(step.saved, step.upstream, code.outputs);
            return pull_back(backward, &floats.collect::<Few<_>>(), &plan, &args, step);
        }
        let inputs: Vec<_> = floats.filter(|&input| step.wanted(input).is_some()).collect();
        let outputs = (0..code.outputs.len()).filter(|&output| step.upstream[output].is_some()).collect();
        let gradients = code.gradients(inputs.clone(), outputs);
        let is_flat = |input: &usize| gradients.iter().all(|gradient| !gradient.inputs.contains(input));
        inputs.into_iter().filter(is_flat).for_each(|input| step.give_zero(input));
        let args: Few<_> = step
            .saved
            .iter()
            .map(Saved::arg)
            .chain(step.upstream.iter().flatten().map(Arg::Tensor))
            .collect();
        gradients
            .iter()
            .try_for_each(|gradient| pull_back(&gradient.code, &gradient.inputs, &plan, &args, step))
    })
}

/// Runs `code`, whose outputs are the gradients of the `inputs` with these numbers.
fn pull_back(
    code: &'static ElementCode,
    inputs: &[usize],
    plan: &Plan,
    args: &[Arg<'_>],
    step: &mut Step<'_>,
) -> Result<()> {
    // A sum that a kernel makes as it goes has no gradient of its own.
    let row_axes_of = |shape: &[usize]| repeated_row(shape, &plan.shape).filter(|_| !step.is_tracked());
    let row_axes = inputs.iter().find_map(|&input| row_axes_of(&step.wanted(input)?.shape));
    let repeats_a_row = |shape: &[usize]| row_axes.is_some() && row_axes_of(shape) == row_axes;
    let wanted: Few<_> =
        inputs.iter().map(|&input| plan.gradient(step, input, Kind::Real, repeats_a_row)).collect();
    give_all(
        step,
        inputs.iter().copied(),
        run_tracked(code, None, plan, args, &wanted, row_axes.unwrap_or(0))?,
    );
    Ok(())
}

/// If `shape` repeats an argument of shape `own` as a row that is worth summing as such, the axes of that row.
fn repeated_row(own: &[usize], shape: &[usize]) -> Option<usize> {
    const LEAST_WIDTH: usize = 8;
    let row = &own[own.iter().take_while(|&&size| size == 1).count()..];
    let leading = shape.strip_suffix(row)?;
    (leading.iter().product::<usize>() > 1 && row.iter().product::<usize>() >= LEAST_WIDTH)
        .then_some(row.len())
}

impl Raw {
    /// A built-in function with one result of this tensor's type, on its device.
    pub(crate) fn apply<const N: usize>(
        &self,
        kernel: &'static ElementKernel,
        args: [Arg<'_>; N],
    ) -> Result<Self> {
        apply(kernel, self.place(), self.dtype(), args)
    }

    /// `apply`, whose result is stored as `stored`.
    pub(crate) fn apply_as(
        &self,
        kernel: &'static ElementKernel,
        args: &[Arg<'_>],
        stored: DType,
    ) -> Result<Self> {
        let result = compute_as(kernel, self, args, stored)?;
        Ok(if args.iter().any(|arg| arg.is_tracked()) { tracked(kernel, args, result) } else { result })
    }

    /// `apply`, untracked.
    pub(crate) fn computed<const N: usize>(
        &self,
        kernel: &'static ElementKernel,
        args: [Arg<'_>; N],
    ) -> Result<Self> {
        compute(kernel, self.place(), self.dtype().precision(), &args, self.dtype())
    }

    /// `apply`, for a function whose slope is that of `at_result` at its result. Keeping the result, which the next
    /// operation keeps anyway, lets the argument be freed, and no derivative computes the function again.
    pub(crate) fn apply_keeping_result(
        &self,
        kernel: &'static ElementKernel,
        at_result: &'static ElementKernel,
    ) -> Result<Self> {
        let result = self.computed(kernel, args![self])?;
        let derivation = Derivation::new().jointly(&args![self], &args![&result], |step| {
            let backward = at_result.backward.as_ref().expect("a built-in with a slope is named here");
            let (result, upstream) = (step.result(step.saved[0].tensor()), step.upstream[0].as_ref());
            pull_back(backward, &[0], &plan_of(&result), &args![&result, upstream], step)
        });
        Ok(derivation.of(result))
    }
}

/// The single result of `kernel`, which is differentiable in every float argument.
#[inline]
pub(crate) fn apply<const N: usize>(
    kernel: &'static ElementKernel,
    place: Place,
    dtype: DType,
    args: [Arg<'_>; N],
) -> Result<Raw> {
    let result = compute(kernel, place, dtype.precision(), &args, dtype)?;
    Ok(if args.iter().any(|arg| arg.is_tracked()) { tracked(kernel, &args, result) } else { result })
}

fn tracked(kernel: &'static ElementKernel, args: &[Arg<'_>], result: Raw) -> Raw {
    derivation(&kernel.forward, kernel.backward.as_ref(), plan_of(&result), args).of(result)
}

fn plan_of(result: &Raw) -> Plan {
    let (place, precision) = (result.place(), result.dtype().precision());
    Plan { place, precision, shape: result.shape().into(), has_rows: false }
}
