//! Calls of row functions, built-in and users' alike.

use situ_kernels::program::{Kind, RowKernel, RowProgram};
use situ_kernels::{DType, Dims, Precision, Reduced, RowShape};

use super::elements::Wanted;
use super::graph::{Saved, record};
use super::shape::broadcast;
use super::{Arg, Raw, checked_len};
use crate::backend::{Buffer, Few, MapRows, RowOutput};
use crate::device::Place;
use crate::error::{Result, ensure};

/// What is the same for the forward and the backward pass.
#[derive(Clone)]
struct Call {
    place: Place,
    precision: Precision,
    /// The leading axes, then the width.
    shape: Dims,
}

impl Call {
    fn new(program: &RowProgram, place: Place, precision: Precision, args: &[Arg<'_>]) -> Result<Self> {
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
        ensure!(
            !is_undefined,
            Shape,
            "{name} gives a number for each row, but the rows of {shape:?} are empty"
        );
        Ok(Self { place, precision, shape })
    }

    fn leading(&self) -> &[usize] {
        &self.shape[..self.shape.len() - 1]
    }

    fn run(
        &self,
        program: &'static RowProgram,
        args: &[Arg<'_>],
        reduced: Reduced<&Buffer, &mut Buffer>,
        wanted: &[Wanted],
    ) -> Result<Vec<Raw>> {
        let Self { place, precision, ref shape } = *self;
        let (rows, width) = (self.leading().iter().product(), shape[shape.len() - 1]);
        let is_empty = rows == 0 || width == 0;
        let group = if is_empty {
            1
        } else {
            place.backend().row_group(rows, width, wanted.contains(&Wanted::Summed))
        };
        let new = if is_empty { Raw::zeros } else { Raw::unset };
        let allocate = |(&wanted, &kind)| match wanted {
            Wanted::Each(dtype) => {
                Some(new(place, if kind == Kind::Row { shape } else { self.leading() }, dtype))
            }
            Wanted::Summed => Some(new(place, &[rows.div_ceil(group), width], precision.dtype())),
            Wanted::Not => None,
        };
        let mut results =
            wanted.iter().zip(program.outputs).filter_map(allocate).collect::<Result<Vec<_>>>()?;
        if !is_empty {
            let mut dense = results.iter_mut().map(Raw::dense);
            let output =
                |wanted: &Wanted| match (wanted, (*wanted != Wanted::Not).then(|| dense.next()).flatten()) {
                    (Wanted::Summed, Some(sums)) => RowOutput::Summed(sums.memory),
                    (_, result) => result.map_or(RowOutput::Unwanted, RowOutput::Dense),
                };
            let (inputs, mut outputs): (Few<_>, Few<_>) =
                (args.iter().map(|arg| arg.input()).collect(), wanted.iter().map(output).collect());
            let call = MapRows { program, precision, shape: RowShape { shape, group }, inputs: &inputs };
            place.backend().map_rows(&call, reduced, &mut outputs)?;
        }
        Ok(results)
    }
}

/// The results of `kernel`, which have the type `dtype`, and are differentiable in every float argument.
pub(crate) fn map_rows(
    kernel: &'static RowKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    dtype: DType,
) -> Result<Vec<Raw>> {
    let (program, call) = (&kernel.forward, Call::new(&kernel.forward, place, precision, args)?);
    let results: Few<_> = program.outputs.iter().map(|_| Wanted::Each(dtype)).collect();
    let Some(backward) = kernel.backward.as_ref().filter(|_| args.iter().any(|arg| arg.tracked().is_some()))
    else {
        return call.run(program, args, Reduced::Forget, &results);
    };
    let rows = call.leading().iter().product();
    let mut reduced = Raw::unset(place, &[rows, program.reductions()], precision.dtype())?;
    let mut results = call.run(program, args, Reduced::Save(reduced.dense().memory), &results)?;

    let gradient = |(arg, &kind): (&Arg<'_>, &Kind)| match arg.tracked() {
        None => Wanted::Not,
        Some(x) if x.shape() == if kind == Kind::Row { &call.shape } else { call.leading() } => {
            Wanted::Each(x.dtype)
        }
        Some(x) if kind == Kind::Row && rows > 1 && x.shape().iter().rev().skip(1).all(|&size| size == 1) => {
            Wanted::Summed
        }
        Some(_) => Wanted::Each(precision.dtype()),
    };
    let wanted: Vec<_> = args.iter().zip(program.inputs).map(gradient).collect();
    let saved: Vec<_> = args.iter().copied().map(Saved::new).collect();
    let rule = move |grads: &[Option<Raw>]| {
        let upstream = grads.iter().map(|grad| Arg::from(grad.as_ref()));
        let args: Few<_> = saved.iter().map(Saved::arg).chain(upstream).collect();
        call.run(backward, &args, Reduced::Saved(&reduced.storage.buffer), &wanted)
    };
    record(&mut results, args.iter().filter_map(|arg| arg.tracked()), true, Box::new(rule));
    Ok(results)
}

impl Raw {
    /// A built-in row function with one result of this tensor's type, on its device.
    pub(super) fn apply_to_rows(&self, kernel: &'static RowKernel, args: &[Arg<'_>]) -> Result<Self> {
        Ok(map_rows(kernel, self.place, self.dtype.precision(), args, self.dtype)?.swap_remove(0))
    }
}
