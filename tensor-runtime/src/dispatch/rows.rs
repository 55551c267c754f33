//! Row functions.

use situ_kernels::program::{ElementCode, Kind, RowKernel, RowProgram};
use situ_kernels::{DType, Dims, Layout, Precision, Reduced, RowShape, Scalar};

use super::elements::run_tracked;
use super::{Outputs, Plan, Wanted, backward_args, give_all, stored_type, tensors};
use crate::autograd::{Derivation, Saved, Step};
use crate::backend::{Allocation, Few, MapRows, RowOutput};
use crate::device::Place;
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, broadcast, checked_len};

fn plan(program: &RowProgram, place: Place, precision: Precision, args: &[Arg<'_>]) -> Result<Plan> {
    let name = program.name;
    let with_last_axis = |(arg, &kind): (&Arg<'_>, &Kind)| {
        arg.shape().iter().copied().chain((kind != Kind::Row).then_some(1)).collect()
    };
    let shapes: Few<Dims> = args.iter().zip(program.inputs).map(with_last_axis).collect();
    let has_row =
        shapes.iter().zip(program.inputs).any(|(shape, &kind)| kind == Kind::Row && !shape.is_empty());
    ensure!(
        has_row,
        Shape,
        "{name} works along the last axis, but no `Row` argument has one: their shapes are []"
    );
    let shape = broadcast(name, shapes.iter().map(|shape| &shape[..])).map_err(|error| {
            let given: Vec<_> = args.iter().map(|arg| arg.shape()).collect();
            error.with_hint(format!("the arguments are {given:?}; an `f32` parameter is one number for each row, so its tensor has no last axis"))
        })?;
    checked_len(&shape)?;
    let is_undefined = shape.last() == Some(&0) && program.outputs.contains(&Kind::Real);
    ensure!(!is_undefined, Shape, "{name} gives a number for each row, but the rows of {shape:?} are empty");
    Ok(Plan { place, precision, shape, has_rows: true })
}

/// The untracked outputs of `program`.
fn run(
    program: &'static RowProgram,
    plan: &Plan,
    args: &[Arg<'_>],
    reduced: Reduced<&Allocation, &mut Allocation>,
    wanted: &[Wanted],
) -> Result<Outputs> {
    let Plan { place, precision, ref shape, .. } = *plan;
    // Rows that were aligned for one product lead to rows for the next.
    let has_gaps = |x: &Raw| {
        x.is_rearranged()
            && x.shape() == &shape[..]
            && x.layout().span() > x.len()
            && x.chosen_order().is_none()
    };
    let alignment =
        if tensors(args).any(has_gaps) { place.backend().row_alignment(plan.rows(1)[1]) } else { 1 };
    let (mut results, group) = plan.outputs(program.outputs, wanted, 1, alignment)?;
    if !shape.contains(&0) {
        let inputs: Few<_> = args.iter().map(|arg| arg.input()).collect();
        let mut outputs: Few<_> = (results.iter_mut().zip(wanted))
            .map(|(result, wanted)| match (result.as_mut().map(Raw::dense), wanted) {
                (Some(sums), Wanted::Summed) => RowOutput::Summed(sums.memory),
                (result, _) => result.map_or(RowOutput::Unwanted, RowOutput::Dense),
            })
            .collect();
        let call =
            MapRows { program, precision, shape: RowShape { shape, group, alignment }, inputs: &inputs };
        place.backend().map_rows(&call, reduced, &mut outputs)?;
    }
    Ok(results)
}

/// The results of `kernel`, which have the type `dtype`, and are differentiable in every float argument.
pub(crate) fn map_rows(
    kernel: &'static RowKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    dtype: DType,
) -> Result<Vec<Raw>> {
    map_rows_as(kernel, place, precision, args, dtype, None)
}

/// `map_rows`, whose rows are stored as `stored`. Without that, the operands decide. A number for each row is never narrow.
pub(crate) fn map_rows_as(
    kernel: &'static RowKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    dtype: DType,
    stored: Option<DType>,
) -> Result<Vec<Raw>> {
    let (forward, plan) = (&kernel.forward, plan(&kernel.forward, place, precision, args)?);
    let rows = Wanted::stored_as(dtype, stored.unwrap_or_else(|| stored_type(args, &plan.shape, dtype)));
    let wanted: Few<_> = forward
        .outputs
        .iter()
        .map(|&kind| if kind == Kind::Row { rows } else { Wanted::Each(dtype) })
        .collect();
    if !args.iter().any(|arg| arg.is_tracked()) {
        return Ok(run(forward, &plan, args, Reduced::Forget, &wanted)?.into_iter().flatten().collect());
    }
    let Some(backward) = &kernel.backward else { return composed(forward, &plan, args, dtype) };
    let mut reduced = Raw::unset(place, &[plan.rows(1)[0], forward.reductions()], precision.dtype())?;
    let mut results = run(forward, &plan, args, Reduced::Save(reduced.dense().memory), &wanted)?;
    let rule = move |step: &mut Step<'_>| {
        if !step.is_tracked() || plan.shape.contains(&0) {
            return pull_back(forward, backward, &plan, step);
        }
        let args: Few<_> = step.saved[..forward.inputs.len()].iter().map(Saved::arg).collect();
        composed(forward, &plan, &args, dtype).map(|results| step.replay(&results))
    };
    let saved: Few<_> = args.iter().copied().chain([(&reduced).into()]).collect();
    Derivation::new().jointly(args, &saved, rule).of_all(results.iter_mut().map(Option::as_mut));
    Ok(results.into_iter().flatten().collect())
}

/// The results of `program` on rows that are not empty, by element functions and reductions. Those have derivatives
/// of every order, which the fused backward program has not.
fn composed(program: &RowProgram, plan: &Plan, args: &[Arg<'_>], dtype: DType) -> Result<Vec<Raw>> {
    let (plan, width) = (Plan { has_rows: false, ..plan.clone() }, plan.rows(1)[1]);
    let with_last_axis = |(&arg, &kind)| match arg {
        Arg::Tensor(_) | Arg::Offsets(_) if kind != Kind::Row => {
            Ok(Saved::Tensor(arg.to_tensor(plan.place, DType::I64)?.unsqueeze(-1)?))
        }
        _ => Ok(Saved::new(arg)),
    };
    let mut known: Vec<_> = args.iter().zip(program.inputs).map(with_last_axis).collect::<Result<_>>()?;
    known.extend([Saved::Number(Scalar::Real(width as f64)), Saved::Offsets(Layout::contiguous(&[width]))]);
    let call = |code: &'static ElementCode, known: &[Saved], dtype| {
        let args: Vec<_> = known.iter().map(Saved::arg).collect();
        run_tracked(code, None, &plan, &args, &vec![Wanted::Each(dtype); code.outputs.len()], 0)
    };
    for (code, reducer) in program.terms() {
        for terms in call(code, &known, plan.precision.dtype())?.into_iter().flatten() {
            known.push(Saved::Tensor(terms.reduce(program.name, reducer, -1)?.unsqueeze(-1)?));
        }
    }
    let result =
        |(all, &kind): (Raw, _)| if kind == Kind::Row { Ok(all) } else { all.narrow(-1, 0, 1)?.squeeze(-1) };
    call(program.results(), &known, dtype)?.into_iter().flatten().zip(program.outputs).map(result).collect()
}

fn pull_back(
    forward: &RowProgram,
    backward: &'static RowProgram,
    plan: &Plan,
    step: &mut Step<'_>,
) -> Result<()> {
    let (saved, reduced) = step.saved.split_at(forward.inputs.len());
    let gradient = |(input, &kind): (usize, &Kind)| {
        let is_one_row = |shape: &[usize]| shape.iter().rev().skip(1).all(|&size| size == 1);
        plan.gradient(step, input, kind, |shape| {
            kind == Kind::Row && plan.rows(1)[0] > 1 && is_one_row(shape)
        })
    };
    let wanted: Few<_> = forward.inputs.iter().enumerate().map(gradient).collect();
    let (args, reduced) =
        (backward_args(saved, step.upstream, forward.outputs), reduced[0].tensor().view().memory);
    give_all(step, 0.., run(backward, plan, &args, Reduced::Saved(reduced), &wanted)?);
    Ok(())
}

impl Raw {
    /// A built-in row function with one result of this tensor's type, on its device.
    pub(crate) fn apply_to_rows(&self, kernel: &'static RowKernel, args: &[Arg<'_>]) -> Result<Self> {
        Ok(map_rows(kernel, self.place(), self.dtype().precision(), args, self.dtype())?.swap_remove(0))
    }
}
