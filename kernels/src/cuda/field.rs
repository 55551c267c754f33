//! Field functions. Each part of one is lowered to an element kernel, whose threads find what they read themselves.

use super::access::Operand;
use super::element::launch_singly;
use super::taps::Taps;
use super::{Address, Dense, Input, Plan, copy, scatter_add};
use crate::program::field::{Binding, Lowered, Part, Sink};
use crate::program::{FieldCall, FieldCode, FieldKernel, Kind};
use crate::{Axis, DType, Indexing, Layout, Precision, Scalar};

/// One of the steps in which a GPU runs a field function. Each has scratch memory of its own.
#[derive(Clone, Copy, Debug)]
pub struct FieldStep {
    part: Part,
    output: usize,
    /// Whether nothing has written that output yet.
    is_first: bool,
}

impl FieldStep {
    /// Those of `code`, in their order. A forward function has one, which is one launch.
    pub fn all(code: &FieldCode) -> Vec<Self> {
        let mut parts = code.parts();
        // The taps write their output, and the scatters add to it.
        parts.sort_by_key(|(part, _)| matches!(part, Part::Scatter(_)));
        let step = |(number, &(part, output)): (usize, &(Part, usize))| Self {
            part,
            output,
            is_first: parts[..number].iter().all(|&(_, written)| written != output),
        };
        parts.iter().enumerate().map(step).collect()
    }

    /// Adds its launches to `plan`.
    pub fn plan(self, plan: &mut Plan, call: &FieldCall<'_, Address>, outputs: &[Dense]) {
        let (lowered, target) = (call.lowered(self.part), outputs[self.output]);
        let launch = |outputs: &[Option<Dense>], taps| {
            launch_singly(&lowered.code, call.precision, call.shape, &operands(call, lowered, outputs), taps)
        };
        match self.part {
            Part::Whole | Part::Elements => {
                let to = |sink: &Sink| {
                    if let Sink::Element(output) = *sink { Some(outputs[output]) } else { None }
                };
                plan.push(launch(&Vec::from_iter(lowered.sinks.iter().map(to)), None));
            }
            Part::Taps(output) => {
                let offset = |sink: &Sink| if let Sink::Tap(_, offset) = *sink { Some(offset) } else { None };
                let offsets = lowered.sinks.iter().filter_map(offset).collect();
                let taps = Taps { field: call.code.field(call.code.target(output)), offsets };
                plan.push(launch(
                    &[vec![None; lowered.sinks.len()], vec![Some(target)]].concat(),
                    Some(taps),
                ));
            }
            Part::Scatter(_) => {
                let [count, len] = [call.shape, call.shape_of(call.code.target(self.output))]
                    .map(|shape| shape.iter().product());
                if self.is_first {
                    plan.push(copy(Input::Number(Scalar::Real(0.0)), &Layout::contiguous(&[len]), target));
                }
                let (terms, places) = (plan.scratch(count, target.dtype), plan.scratch(count, DType::I64));
                plan.push(launch(&[Some(terms), Some(places)], None));
                let (table, all) = (Axis { outer: 1, len, inner: 1 }, Layout::contiguous(&[count]));
                let indexing = Indexing { table, axis: 0, count, per_element: true, overwrites: false };
                scatter_add(plan, terms.view(&all), places.view(&all), indexing, target);
            }
        }
    }
}

fn operands(call: &FieldCall<'_, Address>, lowered: &Lowered, outputs: &[Option<Dense>]) -> Vec<Operand> {
    let operand = |input: &Input<'_>| Operand::input(input, |layout| layout.broadcast_to(call.shape));
    let inputs = lowered.ports.iter().map(|&port| match call.bind(port) {
        Binding::Given(input) => operand(&input),
        Binding::Offsets(layout) => operand(&Input::Offsets(&layout)),
        Binding::Memory(view) => operand(&Input::Number(Scalar::Int(view.memory.cast_signed()))),
    });
    let dense = Layout::contiguous(call.shape);
    let output =
        |to: &Option<Dense>| to.map_or(Operand::ABSENT, |to| Operand::memory(to.memory, to.dtype, &dense));
    inputs.chain(outputs.iter().map(output)).collect()
}

/// What `kernel` becomes for contiguous `f32`, `i32` and `bool` tensors, with sizes that no loop is written out for.
pub fn field_source(kernel: &FieldKernel) -> String {
    let rank = kernel.inputs.iter().filter_map(|kind| kind.field()).map(|field| field.rank()).max();
    let (shape, mut plan) = (vec![1 << 10; rank.unwrap_or(0)], Plan::new(None));
    let layout = Layout::contiguous(&shape);
    let dense = |kind: &Kind| Dense { memory: 0, dtype: super::element::typical_type(*kind) };
    let inputs: Vec<_> = kernel.inputs.iter().map(|kind| Input::View(dense(kind).view(&layout))).collect();
    let code = kernel.code(&shape, &inputs);
    let call = FieldCall { code, precision: Precision::Single, shape: &shape, inputs: &inputs };
    for step in FieldStep::all(code) {
        step.plan(&mut plan, &call, &Vec::from_iter(kernel.outputs.iter().map(dense)));
    }
    plan.launches.iter().map(|launch| launch.kernel.source()).collect()
}
