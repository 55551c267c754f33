//! Running field functions: the interpreter gets taps as rows of their tensor, and its results are stored or added.

mod sharing;
mod taps;
mod worker;

use bytemuck::{cast_slice, cast_slice_mut};

use self::sharing::{Share, Sharing};
use self::taps::{Plane, Source};
use self::worker::{Target, Worker};
use super::interpreter::{Room, chunk_len};
use super::machine::threads;
use super::reader::Reader;
use super::vector::Compute;
use super::{Dense, Input, View, pieces};
use crate::Precision;
use crate::program::field::{Binding, Lowered, Part, Port, Sink};
use crate::program::{FieldCall, Output};

/// A call of a field function, with the way in which it will be walked.
pub struct FieldMap<'a> {
    call: FieldCall<'a, &'a [u8]>,
    lowered: &'static Lowered,
    /// For each port: its elements, and whether it is read once for all repeats.
    readers: Vec<Option<Reader<'a>>>,
    is_hoisted: Vec<bool>,
    /// For each port that is loaded from, its memory, and how far one repeat lies from the next in it.
    tables: Vec<Option<(View<'a>, usize)>>,
    /// The same distance for each output that is added to at computed places.
    target_steps: Vec<usize>,
    /// For each input that has taps.
    sources: Vec<Option<Source<'a>>>,
    /// For each output that is a field.
    planes: Vec<Option<Plane>>,
    /// Whether any are read or added to.
    has_taps: bool,
    repeats: Option<Repeats>,
    sharing: Sharing,
}

/// Consecutive planes for which some arguments are the same, as the coordinates of a sampler are for all channels. A chunk
/// is taken through all of them. Its places are computed once, for the first, and the memory moves on beneath them.
#[derive(Clone, Copy)]
struct Repeats {
    count: usize,
    plane: usize,
}

impl<'a> FieldMap<'a> {
    /// Plans `call`.
    pub fn new(call: FieldCall<'a, &'a [u8]>) -> Self {
        let (lowered, code, shape) = (call.lowered(Part::Whole), call.code, call.shape);
        let bindings: Vec<_> = lowered.ports.iter().map(|&port| call.bind(port)).collect();
        let reader = |binding: &Binding<'a, &'a [u8]>| match binding {
            Binding::Given(input) => Some(Reader::new(input, shape)),
            Binding::Offsets(layout) => Some(Reader::of_offsets(layout, shape)),
            Binding::Memory(_) => None,
        };
        let readers: Vec<_> = bindings.iter().map(reader).collect();
        let is_uniform = |(port, reader): (&Port, &Option<Reader<'_>>)| match *port {
            // What is loaded then varies as its place does.
            Port::Memory(_) => true,
            _ => reader.as_ref().is_some_and(|reader| reader.period() == 1),
        };
        let is_uniform: Vec<_> = lowered.ports.iter().zip(&readers).map(is_uniform).collect();

        let rank =
            code.inputs.iter().filter_map(|kind| kind.field()).map(|field| field.rank()).max().unwrap_or(0);
        let (leading, indexed) = shape.split_at(shape.len() - rank);
        let axis = leading.iter().rposition(|&size| size > 1);
        let step = |binding: &Binding<'_, _>| match (binding, axis) {
            (&Binding::Given(Input::View(View { layout, .. })) | Binding::Offsets(layout), Some(axis)) => {
                layout.broadcast_to(shape).strides()[axis]
            }
            _ => 0,
        };
        let steps: Vec<_> = bindings.iter().map(step).collect();
        let step_of = |port: Port| lowered.ports.iter().position(|&own| own == port).map(|own| steps[own]);
        let is_repeated = |(port, &step): (&Port, &usize)| match *port {
            Port::Tap { .. } => false,
            Port::Memory(input) => step_of(Port::Origin(input)) == Some(0),
            Port::Origin(_) | Port::TargetOrigin(_) => true,
            _ => step == 0,
        };
        let is_repeated: Vec<_> = lowered.ports.iter().zip(&steps).map(is_repeated).collect();
        let gains = |port: usize| readers[port].is_some() && steps[port] == 0 && !is_uniform[port];
        let repeats = axis
            .map(|axis| Repeats { count: shape[axis], plane: indexed.iter().product() })
            .filter(|repeats| repeats.plane >= chunk_len::<f32>() / 2 && (0..readers.len()).any(gains));

        let has_taps = |input| {
            lowered.ports.iter().any(|port| matches!(port, Port::Tap { input: own, .. } if *own == input))
        };
        let plane = |output: &Output| match *output {
            Output::Gradient(input) => Some(Plane::contiguous(code.field(input), call.shape_of(input))),
            Output::Element(_) => None,
        };
        let table = |(port, binding): (&Port, &Binding<'a, _>)| match (port, binding) {
            (&Port::Memory(input), &Binding::Memory(view)) => Some((view, step_of(Port::Origin(input))?)),
            _ => None,
        };
        let target_step = |output: &Output| match *output {
            Output::Gradient(input) => step_of(Port::TargetOrigin(input)).unwrap_or(0),
            Output::Element(_) => 0,
        };
        Self {
            lowered,
            readers,
            tables: lowered.ports.iter().zip(&bindings).map(table).collect(),
            target_steps: code.outputs.iter().map(target_step).collect(),
            is_hoisted: if repeats.is_some() { is_repeated } else { is_uniform },
            sources: (0..code.inputs.len())
                .map(|input| has_taps(input).then(|| Source::new(&call, input)))
                .collect(),
            planes: code.outputs.iter().map(plane).collect(),
            has_taps: (0..code.inputs.len()).any(has_taps)
                || lowered.sinks.iter().any(|sink| matches!(sink, Sink::Tap(..))),
            repeats,
            sharing: Sharing::new(&call, lowered, repeats),
            call,
        }
    }

    /// The elements that `run` needs as `spare`, in the precision of the call.
    pub fn spare_len(&self) -> usize {
        let shared = |share: &Share| if let Share::Copy { len } = *share { len } else { 0 };
        (self.sharing.tasks - 1) * self.sharing.shares.iter().map(shared).sum::<usize>()
    }

    /// Writes all of `outputs`. Those that are fields have the precision of the call.
    pub fn run(&self, outputs: &mut [Dense<'_>], spare: &mut [u8]) {
        match self.call.precision {
            Precision::Single => self.run_in::<f32>(outputs, spare),
            Precision::Double => self.run_in::<f64>(outputs, spare),
        }
    }

    fn run_in<T: Compute>(&self, outputs: &mut [Dense<'_>], spare: &mut [u8]) {
        let Sharing { per_task, ref shares, .. } = self.sharing;
        let mut rests = Vec::from_iter(outputs.iter_mut().map(Dense::reborrow));
        let mut unused = Dense { memory: &mut *spare, dtype: T::DTYPE };
        let mut tasks = Vec::new();
        for own in pieces(self.call.shape.iter().product(), per_task) {
            let mut targets = Vec::new();
            for (rest, share) in rests.iter_mut().zip(shares) {
                let (to, first) = match *share {
                    Share::Part { span, len } => (rest.take(own.len() / span * len), own.start / span * len),
                    Share::Copy { len } if own.start == 0 => (rest.take(len), 0),
                    Share::Copy { len } => (unused.take(len), 0),
                };
                targets.push(Target { to, first });
            }
            tasks.push((own, targets));
        }
        threads::hand_out(tasks.into_iter(), |tasks| {
            let mut room = Room::new();
            let mut worker = Worker::<T>::new(self, self.call.code.is_backward, &mut room);
            for (own, mut targets) in tasks {
                if !worker.run(own.clone(), &mut targets) {
                    Worker::<T>::new(self, false, &mut Room::new()).run(own, &mut targets);
                }
            }
        });

        let mut copies = cast_slice::<_, T>(spare);
        for _ in 1..self.sharing.tasks {
            for (output, _) in
                outputs.iter_mut().zip(shares).filter(|(_, share)| matches!(share, Share::Copy { .. }))
            {
                let sums = cast_slice_mut::<_, T>(output.memory);
                taps::add(copies.split_off(..sums.len()).expect("each task has its copies"), sums);
            }
        }
    }
}
