//! The calls of element, row and field functions, built-in and users' alike, and their gradients.

mod elements;
mod fields;
mod rows;
mod update;

use situ_kernels::program::Kind;
use situ_kernels::{DType, Dims, Layout, Precision};

pub(crate) use self::elements::{apply, compute, compute_all, compute_as, map_elements};
pub(crate) use self::fields::map_fields;
pub(crate) use self::rows::{map_rows, map_rows_as};
pub(crate) use self::update::Update;
use crate::autograd::{Saved, Step};
use crate::backend::{Few, Owned};
use crate::device::Place;
use crate::error::Result;
use crate::raw::{Arg, Raw, spliced};
use crate::scope::narrowing;

/// What a program should do with one of its outputs.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    Each(DType),
    /// `f32` that is stored as this half type.
    Narrow(DType),
    /// The sum over all rows, in a few parts.
    Summed,
    Not,
}

impl Wanted {
    fn stored_as(dtype: DType, stored: DType) -> Self {
        if stored == dtype { Self::Each(dtype) } else { Self::Narrow(stored) }
    }
}

/// What a result of `dtype` and `shape` is stored as. Inside `mixed_precision` it is narrow if its operands are, apart
/// from those that are broadcast. So what has nothing to do with a product, such as a schedule or an average of weights,
/// loses no digits.
fn stored_type(args: &[Arg<'_>], shape: &[usize], dtype: DType) -> DType {
    let Some(half) = narrowing().filter(|_| dtype == DType::F32) else { return dtype };
    let len = shape.iter().fold(1, |len: usize, &size| len.saturating_mul(size));
    let mut full = tensors(args).filter(|tensor| tensor.dtype() == dtype && tensor.len() == len).peekable();
    if full.peek().is_some() && full.all(|tensor| tensor.stored_type() == half) { half } else { dtype }
}

fn tensors<'a>(args: &[Arg<'a>]) -> impl Iterator<Item = &'a Raw> {
    args.iter().filter_map(|arg| arg.tensor())
}

/// For each output of a program, its values if they were wanted.
type Outputs = Vec<Option<Raw>>;

/// What is the same for the forward and the backward program of a call.
#[derive(Clone)]
struct Plan {
    place: Place,
    precision: Precision,
    /// What the arguments broadcast to.
    shape: Dims,
    /// Whether it is of a row function, whose numbers lack the last axis.
    has_rows: bool,
}

impl Plan {
    /// The rows of the call, if each is its last `axes` axes: how many there are, and their width.
    fn rows(&self, axes: usize) -> [usize; 2] {
        let (leading, row) = self.shape.split_at(self.shape.len() - axes);
        [leading, row].map(|axes| axes.iter().fold(1, |len, &size| size.saturating_mul(len)))
    }

    /// Room for outputs of these `kinds`, and the number of rows that make a part of a sum. A row has `axes` axes,
    /// and in the result of a row function begins at a multiple of `alignment`.
    fn outputs(
        &self,
        kinds: &[Kind],
        wanted: &[Wanted],
        axes: usize,
        alignment: usize,
    ) -> Result<(Outputs, usize)> {
        let ([rows, width], leading) = (self.rows(axes), self.shape.len() - axes);
        let (is_empty, is_summed) = (self.shape.contains(&0), wanted.contains(&Wanted::Summed));
        let group = if is_empty || !(is_summed || self.has_rows) {
            1
        } else {
            self.place.backend().row_group(rows, width, is_summed)
        };
        // Of an empty call, only sums have elements.
        let new = if is_empty { Raw::zeros } else { Raw::unset };
        let each = |kind, stored| match kind {
            Kind::Row if alignment > 1 => {
                let layout = Layout::in_order(&self.shape, 0..self.shape.len(), alignment);
                Owned::unset_as(self.place.backend(), layout, stored)
                    .map(|rows| Raw::owning(self.place, rows))
            }
            _ => new(self.place, self.shape_of(kind), stored),
        };
        let allocate = |(&wanted, &kind)| match wanted {
            Wanted::Each(dtype) => Some(each(kind, dtype)),
            Wanted::Narrow(half) => Some(each(kind, half).map(|halves| halves.typed(DType::F32))),
            Wanted::Summed => Some(new(
                self.place,
                &spliced(&self.shape, 0..leading, &[rows.div_ceil(group)]),
                self.precision.dtype(),
            )),
            Wanted::Not => None,
        };
        Ok((wanted.iter().zip(kinds).map(allocate).map(Option::transpose).collect::<Result<_>>()?, group))
    }

    /// The shape of an output, or of an input that is not broadcast.
    fn shape_of(&self, kind: Kind) -> &[usize] {
        &self.shape[..self.shape.len() - usize::from(self.has_rows && kind != Kind::Row)]
    }

    /// What to make of the gradient of the input with this number, which a row function or an element function takes as a `kind`.
    fn gradient(
        &self,
        step: &Step<'_>,
        input: usize,
        kind: Kind,
        repeats_a_row: impl Fn(&[usize]) -> bool,
    ) -> Wanted {
        let len = |shape: &[usize]| shape.iter().product::<usize>();
        match step.wanted(input) {
            None => Wanted::Not,
            Some(input) if len(&input.shape) == len(self.shape_of(kind)) => {
                Wanted::stored_as(input.dtype, step.stored_type(input))
            }
            Some(input) if repeats_a_row(&input.shape) => Wanted::Summed,
            // What is still to be summed over a broadcast stays wide.
            Some(_) => Wanted::Each(self.precision.dtype()),
        }
    }
}

/// The arguments of a backward program: those of the forward one, then the gradient of each float among its `outputs`.
fn backward_args<'a>(saved: &'a [Saved], upstream: &'a [Option<Raw>], outputs: &[Kind]) -> Few<Arg<'a>> {
    let of_floats = upstream.iter().zip(outputs).filter(|(_, kind)| kind.is_float());
    saved.iter().map(Saved::arg).chain(of_floats.map(|(gradient, _)| gradient.as_ref().into())).collect()
}

/// Hands over the `gradients` of the inputs with these numbers.
fn give_all(step: &mut Step<'_>, inputs: impl Iterator<Item = usize>, gradients: Outputs) {
    for (input, gradient) in inputs.zip(gradients).filter_map(|(input, gradient)| Some((input, gradient?))) {
        step.give(input, gradient);
    }
}
