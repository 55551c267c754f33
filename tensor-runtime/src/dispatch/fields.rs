//! Field functions: those with a `Near` or a `Grid`.

use std::panic::Location;

use situ_kernels::builtin::float;
use situ_kernels::program::{FieldCode, FieldGradient, FieldKernel, Kind, Output};
use situ_kernels::{DType, Dims, Layout, Precision, Reducer};

use super::{Plan, Wanted, stored_type};
use crate::autograd::{Derivation, Saved, Site, Step};
use crate::backend::{Dense, Few, FieldCall, Input};
use crate::device::Place;
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, args, broadcast, checked_len};

/// The results of `kernel`, which have the types `dtypes`, and are differentiable in every float argument.
pub(crate) fn map_fields(
    kernel: &'static FieldKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    dtypes: &[DType],
) -> Result<Vec<Raw>> {
    let plan = Plan { place, precision, shape: result_shape(kernel, args)?, has_rows: false };
    let wanted: Few<_> =
        dtypes.iter().map(|&dtype| Wanted::stored_as(dtype, stored_type(args, &plan.shape, dtype))).collect();
    run_tracked(kernel.code(&plan.shape, &inputs(args)), &plan, args, &wanted)
}

fn inputs<'a>(args: &[Arg<'a>]) -> Few<Input<'a>> {
    args.iter().map(|arg| arg.input()).collect()
}

fn result_shape(kernel: &FieldKernel, args: &[Arg<'_>]) -> Result<Dims> {
    let mut shapes: Few<_> = args.iter().map(|arg| Dims::from_slice(arg.shape())).collect();
    let fields = |is_near: bool| {
        let fields =
            kernel.inputs.iter().enumerate().filter_map(|(input, kind)| Some((input, kind.field()?)));
        fields.filter(move |(_, field)| field.is_near == is_near).map(|(input, field)| (input, field.rank()))
    };
    let first_indexed = |what: &str, input: usize, rank: usize, shape: &[usize]| {
        let subject = format_args!("{}: argument {input} is a `{what}<{rank}>`", kernel.name);
        ensure!(
            shape.len() >= rank,
            Shape,
            "{subject}, which needs as many axes, but the shape is {shape:?}"
        );
        let fits = shape[shape.len() - rank..].iter().all(|&size| i32::try_from(size).is_ok());
        ensure!(fits, Shape, "{subject}, whose `i32` indices do not reach all of {shape:?}");
        Ok(shape.len() - rank)
    };
    for (input, rank) in fields(false) {
        let first = first_indexed("Grid", input, rank, &shapes[input])?;
        shapes[input][first..].fill(1);
    }
    let shape =
        broadcast(kernel.name, shapes.iter().map(|shape| &shape[..])).map_err(|error| {
            match fields(false).next() {
                Some(_) => error.with_hint("the indexed axes of a `Grid` count as size 1, and stand last"),
                None => error,
            }
        })?;
    checked_len(&shape)?;
    fields(true).try_for_each(|(input, rank)| first_indexed("Near", input, rank, &shape).map(drop))?;
    Ok(shape)
}

/// The untracked outputs of `code`.
fn run(code: &'static FieldCode, plan: &Plan, args: &[Arg<'_>], wanted: &[Wanted]) -> Result<Vec<Raw>> {
    let Plan { place, precision, ref shape, .. } = *plan;
    let (mut results, mut stand_ins) = (Vec::new(), Vec::new());
    let (is_empty, mut inputs) = (shape.contains(&0), inputs(args));
    for (&output, &wanted) in code.outputs.iter().zip(wanted) {
        let shape =
            if let Output::Gradient(input) = output { code.shape_of(input, shape, &inputs) } else { shape };
        // Of an empty call, only the gradient of a `Grid` has elements.
        let new = |stored| {
            if is_empty { Raw::zeros(place, shape, stored) } else { Raw::unset(place, shape, stored) }
        };
        results.push(match wanted {
            Wanted::Each(dtype) => new(dtype)?,
            Wanted::Narrow(half) => new(half)?.typed(DType::F32),
            Wanted::Summed | Wanted::Not => unreachable!("a field function is derived for what is wanted"),
        });
    }
    if is_empty {
        return Ok(results);
    }
    // A field is read from memory, so one without any gets a single number there.
    for (input, &arg) in args.iter().enumerate().filter(|&(input, _)| code.inputs[input].field().is_some()) {
        let value = match arg {
            Arg::Number(_) => arg,
            Arg::Tensor(tensor) if tensor.is_empty() => 0.0.into(),
            _ => continue,
        };
        let layout = Layout::strided(arg.shape(), &vec![0; arg.shape().len()], 0);
        stand_ins.push((input, value.to_tensor(place, precision.dtype())?.viewed(layout)));
    }
    stand_ins.iter().for_each(|(input, stand_in)| inputs[*input] = Input::View(stand_in.view()));
    let mut outputs: Few<Dense<'_>> = results.iter_mut().map(Raw::dense).collect();
    place.backend().map_fields(FieldCall { code, precision, shape, inputs: &inputs }, &mut outputs)?;
    drop(outputs);
    Ok(results)
}

/// `run`, with a gradient. Of an argument whose values that does not need, as in a linear stencil, only the shape is kept.
fn run_tracked(
    code: &'static FieldCode,
    plan: &Plan,
    args: &[Arg<'_>],
    wanted: &[Wanted],
) -> Result<Vec<Raw>> {
    let mut results = run(code, plan, args, wanted)?;
    if !args.iter().any(|arg| arg.is_tracked()) {
        return Ok(results);
    }
    let is_float = |output: &usize| !matches!(code.outputs[*output], Output::Element(Kind::Int | Kind::Bool));
    let tracked = (0..args.len()).filter(|&input| args[input].is_tracked()).collect();
    let gradients = code.gradients(tracked, (0..code.outputs.len()).filter(is_float).collect());
    let codes = || gradients.iter().flat_map(|gradient| gradient.turns.iter().chain([&gradient.code]));
    let kept = args.iter().enumerate().map(|(input, &arg)| match arg {
        Arg::Tensor(tensor) if codes().all(|code| !code.is_read[input]) => Arg::Offsets(tensor.layout()),
        _ => arg,
    });
    let plan = plan.clone();
    let derivation =
        Derivation::new().jointly(args, &kept.collect::<Few<_>>(), move |step| pull_back(code, &plan, step));
    derivation.of_all(results.iter_mut().map(Some));
    Ok(results)
}

fn pull_back(code: &'static FieldCode, plan: &Plan, step: &mut Step<'_>) -> Result<()> {
    let args: Few<_> =
        step.saved.iter().map(Saved::arg).chain(step.upstream.iter().flatten().map(Arg::Tensor)).collect();
    let wanted: Few<_> = (0..code.inputs.len()).filter(|&input| step.wanted(input).is_some()).collect();
    let inputs = wanted.iter().copied().filter(|&input| !args[input].shape().contains(&0)).collect();
    let outputs = (0..code.outputs.len()).filter(|&output| step.upstream[output].is_some()).collect();
    let mut given = Few::new();
    for gradient in code.gradients(inputs, outputs) {
        let kind = |&input: &usize| match code.inputs[input] {
            Kind::Field(_) => Wanted::Each(plan.precision.dtype()),
            kind => plan.gradient(step, input, kind, |_| false),
        };
        let results = match &gradient.turns {
            Some(count) => Vec::from_iter(in_turns(gradient, count, plan, &args)?),
            None => run_tracked(
                &gradient.code,
                plan,
                &args,
                &gradient.inputs.iter().map(kind).collect::<Few<_>>(),
            )?,
        };
        for (&input, result) in gradient.inputs.iter().zip(results) {
            step.give(input, result);
            given.push(input);
        }
    }
    wanted.into_iter().filter(|input| !given.contains(input)).for_each(|input| step.give_zero(input));
    Ok(())
}

/// The gradient through the reads in loops: a pass for each read of the element that makes the most, if any makes one.
fn in_turns(
    gradient: &'static FieldGradient,
    count: &'static FieldCode,
    plan: &Plan,
    args: &[Arg<'_>],
) -> Result<Option<Raw>> {
    if plan.shape.contains(&0) {
        return Ok(None);
    }
    let counts = run(count, plan, args, &[Wanted::Each(DType::I64)])?.swap_remove(0);
    let location = Site::current().map_or(Location::caller(), |site| site.location);
    let most = counts.reduced(Reducer::Max, 0..counts.rank(), DType::I64)?.read_number(location)? as i64;
    (0..most).try_fold(None, |sum: Option<Raw>, turn| {
        let args: Few<_> = args.iter().copied().chain([turn.into()]).collect();
        let term =
            run_tracked(&gradient.code, plan, &args, &[Wanted::Each(plan.precision.dtype())])?.swap_remove(0);
        sum.map_or(Ok(term.clone()), |sum| plus(&sum, &term)).map(Some)
    })
}

fn plus(a: &Raw, b: &Raw) -> Result<Raw> {
    Ok(Derivation::new().passing_to(a).passing_to(b).of(a.computed(float::add::kernel(), args![a, b])?))
}
