//! The part of generated code that is the same for all functions.
#![allow(missing_docs, reason = "only generated code calls these")]

use situ_kernels::DType;
use situ_kernels::program::{ElementKernel, FieldKernel, RowKernel};

use crate::backend::Few;
use crate::device::Place;
use crate::error::{AtCaller, Result};
use crate::module::Mover;
use crate::operand::Operand;
use crate::raw::{Arg, Raw};
use crate::tensor::Call;
use crate::{Device, Element, Float, MoveTo, Tensor, dispatch};

/// `MoveTo<T, Moved = M>` as a single bound, so that a type which cannot move is one error and not two.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot move to another device",
    label = "no `ToDevice`",
    note = "if it is your own type, give it a `D: Device` parameter and add `#[derive(ToDevice)]` or `#[derive(Module)]`",
    note = "of maps, only a `BTreeMap<String, _>` can move"
)]
pub trait Becomes<T: Device, M>: MoveTo<T, Moved = M> {
    fn moved(&self, mover: &mut Mover) -> Result<M> {
        self.move_with(mover)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Device, M, S: MoveTo<T, Moved = M> + ?Sized> Becomes<T, M> for S {}

/// A result of `map_elements` or its kin.
#[derive(Debug)]
pub struct Untyped(Raw);

pub fn dtype<E: Element>() -> DType {
    E::DTYPE
}

pub fn typed<D: Device, E: Element>(result: Untyped) -> Tensor<D, E> {
    debug_assert_eq!(result.0.dtype(), E::DTYPE);
    Tensor::new(result.0)
}

#[track_caller]
pub fn map_elements<D: Device, E: Float, const INPUTS: usize, const OUTPUTS: usize>(
    kernel: &'static ElementKernel,
    operands: [Result<Operand<'_>>; INPUTS],
    dtypes: [DType; OUTPUTS],
) -> Result<[Untyped; OUTPUTS]> {
    let _call = Call::start(kernel.forward.name);
    let run =
        |place, args: &[Arg<'_>]| dispatch::map_elements(kernel, place, E::DTYPE.precision(), args, &dtypes);
    call(D::place(), &operands, &run).map(into_array).at_caller()
}

#[track_caller]
pub fn map_rows<D: Device, E: Float, const INPUTS: usize, const OUTPUTS: usize>(
    kernel: &'static RowKernel,
    operands: [Result<Operand<'_>>; INPUTS],
    _: [DType; OUTPUTS],
) -> Result<[Untyped; OUTPUTS]> {
    let _call = Call::start(kernel.forward.name);
    let run =
        |place, args: &[Arg<'_>]| dispatch::map_rows(kernel, place, E::DTYPE.precision(), args, E::DTYPE);
    call(D::place(), &operands, &run).map(into_array).at_caller()
}

#[track_caller]
pub fn map_fields<D: Device, E: Float, const INPUTS: usize, const OUTPUTS: usize>(
    kernel: &'static FieldKernel,
    operands: [Result<Operand<'_>>; INPUTS],
    dtypes: [DType; OUTPUTS],
) -> Result<[Untyped; OUTPUTS]> {
    let _call = Call::start(kernel.name);
    let run =
        |place, args: &[Arg<'_>]| dispatch::map_fields(kernel, place, E::DTYPE.precision(), args, &dtypes);
    call(D::place(), &operands, &run).map(into_array).at_caller()
}

type Run<'a> = dyn Fn(Place, &[Arg<'_>]) -> Result<Vec<Raw>> + 'a;

fn call(place: Result<Place>, operands: &[Result<Operand<'_>>], run: &Run<'_>) -> Result<Vec<Untyped>> {
    let args = operands
        .iter()
        .map(|operand| operand.as_ref().map(Operand::arg).map_err(Clone::clone))
        .collect::<Result<Few<_>>>()?;
    run(place?, &args)?
        .into_iter()
        .map(|result| result.check_for_nan(&args).map(|()| Untyped(result)))
        .collect()
}

fn into_array<const N: usize>(results: Vec<Untyped>) -> [Untyped; N] {
    results.try_into().expect("the macro names a type for each result")
}
