//! What a lowered field function reads, and where a call has that.

use super::{FieldCode, Offset};
use crate::{Dims, Input, Layout, Precision, Scalar, View};

/// A call of a field function. No axis of its shape is empty.
#[derive(Clone, Copy, Debug)]
pub struct FieldCall<'a, M> {
    /// The function.
    pub code: &'static FieldCode,
    /// What it computes in.
    pub precision: Precision,
    /// What its arguments broadcast to.
    pub shape: &'a [usize],
    /// Its arguments. A field that is read is a view. If that is empty, its strides are 0 and its memory starts with a zero.
    pub inputs: &'a [Input<'a, M>],
}

/// An input of a lowered function. Axes count back from the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Port {
    Argument(usize),
    /// A `Near` at a constant offset, with its edge applied.
    Tap {
        input: usize,
        offset: Offset,
    },
    /// All the memory of a field.
    Memory(usize),
    /// Where that has the element whose indices are all 0.
    Origin(usize),
    /// The same in the gradient of a field, which is contiguous.
    TargetOrigin(usize),
    Stride {
        input: usize,
        axis: usize,
    },
    Size {
        input: usize,
        axis: usize,
    },
    Coordinate(usize),
}

pub(crate) enum Binding<'a, M> {
    Given(Input<'a, M>),
    Offsets(Layout),
    Memory(View<'a, M>),
}

impl<'a, M: Copy> FieldCall<'a, M> {
    /// The same call with these `inputs`, which are its own in another kind of memory.
    pub fn with_inputs<N>(self, inputs: &'a [Input<'a, N>]) -> FieldCall<'a, N> {
        FieldCall { code: self.code, precision: self.precision, shape: self.shape, inputs }
    }

    pub(crate) fn shape_of(&self, input: usize) -> &'a [usize] {
        self.code.shape_of(input, self.shape, self.inputs)
    }

    pub(crate) fn view(&self, input: usize) -> View<'a, M> {
        let Input::View(view) = self.inputs[input] else { unreachable!("a field that is read is stored") };
        view
    }

    /// The layout of a field in the shape in which it is indexed.
    pub(crate) fn layout(&self, input: usize) -> Layout {
        self.view(input).layout.broadcast_to(self.shape_of(input))
    }

    /// For each element of the call, where the indexed axes of a field begin, if that has this `layout`.
    pub(crate) fn origins(&self, input: usize, layout: &Layout) -> Layout {
        let mut leading = Dims::from_slice(layout.shape());
        leading[layout.rank() - self.code.field(input).rank()..].fill(1);
        Layout::strided(&leading, layout.strides(), layout.offset()).broadcast_to(self.shape)
    }

    pub(crate) fn bind(&self, port: Port) -> Binding<'a, M> {
        let from_the_end = |all: &[usize], axis: usize| {
            Binding::Given(Input::Number(Scalar::Int(all[all.len() - 1 - axis] as i64)))
        };
        match port {
            Port::Argument(input) => Binding::Given(self.inputs[input]),
            Port::Tap { input, .. } | Port::Memory(input) => Binding::Memory(self.view(input)),
            Port::Origin(input) => Binding::Offsets(self.origins(input, &self.layout(input))),
            Port::TargetOrigin(input) => {
                Binding::Offsets(self.origins(input, &Layout::contiguous(self.shape_of(input))))
            }
            Port::Stride { input, axis } => from_the_end(self.layout(input).strides(), axis),
            Port::Size { input, axis } => from_the_end(self.shape_of(input), axis),
            Port::Coordinate(axis) => {
                let strides: Dims = (0..self.shape.len()).rev().map(|own| usize::from(own == axis)).collect();
                Binding::Offsets(Layout::strided(self.shape, &strides, 0))
            }
        }
    }
}
