//! Calls of element functions, built-in and users' alike.

use situ_kernels::program::{ElementCode, ElementKernel};
use situ_kernels::{DType, Dims, Precision, Summing};

use super::graph::{Saved, record};
use super::shape::{broadcast, spliced};
use super::{Arg, Raw, checked_len};
use crate::Result;
use crate::backend::{Dense, Few, Map};
use crate::device::Place;

/// What a program should do with one of its outputs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Each(DType),
    /// The sum over all rows.
    Summed,
    Not,
}

/// The untracked outputs of `code` that are wanted. The rows of a summed one are the last `row_axes` axes.
fn run(
    code: &'static ElementCode,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    wanted: &[Wanted],
    row_axes: usize,
) -> Result<Vec<Raw>> {
    let shape = broadcast(code.name, args.iter().map(|arg| arg.shape()))?;
    let (leading, row) = shape.split_at(shape.len() - row_axes);
    let [rows, width] = [leading, row].map(|axes| axes.iter().fold(1, |len, &size| size.saturating_mul(len)));
    let outputs =
        wanted.iter().rev().fold(0, |bits, &wanted| bits << 1 | u32::from(wanted == Wanted::Summed));
    let summing = (outputs != 0).then(|| Summing {
        outputs,
        width,
        group: place.backend().row_group(rows, width, true),
    });
    let allocate = |wanted: &Wanted| match (*wanted, summing) {
        (Wanted::Each(dtype), _) => Some(Raw::unset(place, &shape, dtype)),
        (Wanted::Summed, Some(Summing { group, .. })) => Some(Raw::unset(
            place,
            &spliced(&shape, 0..leading.len(), &[rows.div_ceil(group)]),
            precision.dtype(),
        )),
        _ => None,
    };
    let mut results = wanted.iter().filter_map(allocate).collect::<Result<Vec<_>>>()?;
    if !shape.contains(&0) {
        let (inputs, mut dense): (Few<_>, _) =
            (args.iter().map(|arg| arg.input()).collect(), results.iter_mut().map(Raw::dense));
        let mut outputs: Few<_> =
            wanted.iter().map(|&wanted| (wanted != Wanted::Not).then(|| dense.next()).flatten()).collect();
        place
            .backend()
            .map(&Map { code, precision, shape: &shape, inputs: &inputs, summing }, &mut outputs)?;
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
    let (first, broadcast_shape) = (args[0].shape(), &mut Dims::new());
    let fits = |arg: &Arg<'_>| arg.shape().is_empty() || arg.shape().iter().eq(first);
    let shape = if args[1..].iter().all(fits) {
        first
    } else {
        *broadcast_shape = broadcast(kernel.forward.name, args.iter().map(|arg| arg.shape()))?;
        broadcast_shape
    };
    let len = checked_len(shape)?;
    let mut buffer = place.backend().allocate(len, dtype)?;
    if len != 0 {
        let call =
            Map { code: &kernel.forward, precision, shape, inputs: &args.map(Arg::input), summing: None };
        place.backend().map(&call, &mut [Some(Dense { memory: &mut buffer, dtype })])?;
    }
    Ok(Raw::over(buffer, place, shape, dtype))
}

/// The results of `kernel`, which have the types `dtypes`, and are differentiable in every float argument.
pub(crate) fn map_elements(
    kernel: &'static ElementKernel,
    place: Place,
    precision: Precision,
    args: &[Arg<'_>],
    dtypes: &[DType],
) -> Result<Vec<Raw>> {
    let wanted: Few<_> = dtypes.iter().copied().map(Wanted::Each).collect();
    let mut results = run(&kernel.forward, place, precision, args, &wanted, 0)?;
    differentiate(kernel, precision, args, args, &mut results);
    Ok(results)
}

/// Records the backward pass of `kernel`, which will be given `saved` in place of `args`.
fn differentiate(
    kernel: &'static ElementKernel,
    precision: Precision,
    args: &[Arg<'_>],
    saved: &[Arg<'_>],
    results: &mut [Raw],
) {
    let Some(backward) = kernel.backward.as_ref().filter(|_| args.iter().any(|arg| arg.tracked().is_some()))
    else {
        return;
    };
    let (place, len) = (results[0].place, results[0].len());
    let floats = args
        .iter()
        .zip(kernel.forward.inputs)
        .filter(|(_, kind)| kind.is_float())
        .map(|(arg, _)| arg.tracked());
    let row_axes_of = |x: &Raw| repeated_row(x.shape(), results[0].shape());
    let row_axes = floats.clone().flatten().find_map(row_axes_of);
    let gradient = |x: Option<&Raw>| match x {
        None => Wanted::Not,
        Some(x) if x.len() == len => Wanted::Each(x.dtype),
        Some(x) if row_axes.is_some() && row_axes_of(x) == row_axes => Wanted::Summed,
        // What is still to be summed over a broadcast stays wide.
        Some(_) => Wanted::Each(precision.dtype()),
    };
    let wanted: Vec<_> = floats.clone().map(gradient).collect();
    let saved: Vec<_> = saved.iter().copied().map(Saved::new).collect();
    let rule = move |grads: &[Option<Raw>]| {
        let of_floats = grads.iter().zip(kernel.forward.outputs).filter(|(_, kind)| kind.is_float());
        let upstream = of_floats.map(|(grad, _)| Arg::from(grad.as_ref()));
        let args: Few<_> = saved.iter().map(Saved::arg).chain(upstream).collect();
        run(backward, place, precision, &args, &wanted, row_axes.unwrap_or(0))
    };
    record(results, floats.flatten(), true, Box::new(rule));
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
        apply(kernel, self.place, self.dtype, args)
    }

    /// `apply`, for a function whose slope at its result is the same as at its argument. Keeping the result,
    /// which the next operation keeps anyway, lets the argument be freed.
    pub(super) fn apply_idempotent(&self, kernel: &'static ElementKernel) -> Result<Self> {
        let (precision, args) = (self.dtype.precision(), [self.into()]);
        let mut results = [compute(kernel, self.place, precision, &args, self.dtype)?];
        if self.is_tracked() {
            differentiate(kernel, precision, &args, &[(&results[0].clone()).into()], &mut results);
        }
        let [result] = results;
        Ok(result)
    }
}

#[inline]
pub(super) fn apply<const N: usize>(
    kernel: &'static ElementKernel,
    place: Place,
    dtype: DType,
    args: [Arg<'_>; N],
) -> Result<Raw> {
    let mut result = compute(kernel, place, dtype.precision(), &args, dtype)?;
    differentiate(kernel, dtype.precision(), &args, &args, std::slice::from_mut(&mut result));
    Ok(result)
}
