//! The compiled loop of one pass, over a block of rows that lies in the cache.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use crate::cpu::machine::cache::{CACHE_LINE, prefetch};
use crate::cpu::machine::isa::{Vectorized, dispatch_body};
use crate::cpu::machine::simd::{Flags, MAX_LANES, Numbers, Reals, Simd};
use crate::cpu::vector::{Compute, Floats, Vector};
use crate::lanes::Lanes;
use crate::program::loops::Block;
use crate::program::{Kind, MAX_PORTS, Pass, RowPorts, RowReducer, Sink};

pub(crate) fn run_block<P: Pass, T: Compute>(block: &Block<'_, T>, sinks: &mut [&mut [T]], memory: &mut [T]) {
    dispatch_body::<T, _>(BlockLoop::<P, T> { block, sinks, memory, pass: PhantomData });
}

struct BlockLoop<'a, 'b, P, T> {
    block: &'a Block<'a, T>,
    sinks: &'a mut [&'b mut [T]],
    memory: &'a mut [T],
    pass: PhantomData<P>,
}

impl<P: Pass, T: Compute> Vectorized for BlockLoop<'_, '_, P, T> {
    const IS_COSTLY: bool = P::IS_COSTLY;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (lanes, block) = (Vector::<S, T>::new(simd), *self.block);
        assert!(block.pitch >= block.len.max(Vector::<S, T>::LANES));
        let walks_the_row = P::SINKS.iter().any(|&sink| sink != Sink::Once);
        let last = if walks_the_row { block.len.saturating_sub(Vector::<S, T>::LANES) } else { 0 };
        for row in 0..block.rows {
            let ahead = block.ahead.map(|ahead| ahead.wrapping_add(row * block.len));
            let mut ports = Row::<P, S, T>::new(Vector::new(simd), block, row, self.sinks, self.memory);
            let mut start = 0;
            // A loop of one kind of step is tighter, but is a second copy of the body. Narrow vectors do without.
            if const { Vector::<S, T>::LANES >= 8 } {
                while start + STRIDE <= last {
                    for line in (start..start + STRIDE).step_by(CACHE_LINE / size_of::<T>()) {
                        ahead.into_iter().for_each(|ahead| prefetch(ahead.wrapping_add(line)));
                    }
                    for _ in 0..STRIDE / Vector::<S, T>::LANES {
                        ports.at = start;
                        P::run(lanes, &mut ports);
                        ports.accumulate_latest();
                        start += Vector::<S, T>::LANES;
                    }
                    ports.carry_means();
                }
            }
            loop {
                // The last vector ends with the row, and so may overlap the one before it.
                ports.at = start.min(last);
                P::run(lanes, &mut ports);
                if start >= last {
                    break ports.finish(start);
                }
                ports.accumulate_latest();
                ports.carry_means();
                start += Vector::<S, T>::LANES;
            }
        }
    }
}

/// The elements of one step of the loop. The compiler unrolls it for a short body, and then the chains turn for free.
const STRIDE: usize = 2 * MAX_LANES;

/// The vectors that a reduction keeps apart, so that no addition waits for the one before it.
const CHAINS: usize = 4;

/// What the chains of a reduction start from. Those of a mean start often, and the compiler drops an addition of -0.
const fn start_of(reduction: RowReducer) -> f64 {
    if matches!(reduction, RowReducer::Mean) { -0.0 } else { reduction.identity() }
}

/// One row. What is the same along it is copied here, where the compiler can see that no store changes
/// it, and so lifts its square roots and divisions out of the loop.
struct Row<'a, P, S: Simd, T: Compute> {
    lanes: Vector<S, T>,
    block: Block<'a, T>,
    /// A whole vector from here lies inside `block.pitch` whenever the pass runs.
    at: usize,
    inputs: [&'a [T]; 2 * MAX_PORTS],
    numbers: [T; 2 * MAX_PORTS],
    reduced: [T; MAX_PORTS],
    cotangents: [T; MAX_PORTS],
    /// What each sink was given last.
    latest: [Floats<S, T>; MAX_PORTS],
    chains: [[Floats<S, T>; CHAINS]; MAX_PORTS],
    /// The total so far, if the pass is a mean. That is always its only sink.
    total: [S::F64s; 2],
    /// Whether a `max` or `min` has met NaN, which its instruction may drop.
    met_nan: <Vector<S, T> as Lanes>::Mask,
    /// This row of each `Sink::Row`, and this row's number in the others.
    sinks: [&'a mut [T]; MAX_PORTS],
    memory: Option<&'a mut [T]>,
    pass: PhantomData<P>,
}

impl<'a, P: Pass, S: Simd, T: Compute> Row<'a, P, S, T> {
    #[inline(always)]
    fn new(
        lanes: Vector<S, T>,
        block: Block<'a, T>,
        row: usize,
        all_sinks: &'a mut [&mut [T]],
        memory: &'a mut [T],
    ) -> Self {
        let (mut inputs, mut numbers) = ([&[][..]; _], [T::ZERO; _]);
        for i in 0..P::INPUTS.len() {
            let (elements, pitch) = block.inputs[i];
            match P::INPUTS[i] {
                Kind::Row => inputs[i] = &elements[row * pitch..][..block.pitch],
                _ => numbers[i] = elements[row * pitch],
            }
        }
        let (mut reduced, mut cotangents) = ([T::ZERO; _], [T::ZERO; _]);
        for i in 0..P::REDUCTIONS {
            reduced[i] = block.reduced[row * block.reductions + i];
            cotangents[i] = block.cotangents[row * block.reductions + i];
        }
        let zero = lanes.real(0.0);
        let (mut latest, mut chains, mut sinks) =
            ([zero; _], [[zero; _]; _], <[&mut [T]; MAX_PORTS]>::default());
        for (i, sink) in all_sinks[..P::SINKS.len()].iter_mut().enumerate() {
            sinks[i] = match P::SINKS[i] {
                Sink::Row if block.summed >> i & 1 == 1 => &mut sink[..block.pitch],
                Sink::Row => &mut sink[row * block.pitch..][..block.pitch],
                _ => &mut sink[row..=row],
            };
            if let Sink::Reduce(reduction) = P::SINKS[i] {
                latest[i] = lanes.real(start_of(reduction));
                chains[i] = [latest[i]; _];
            }
        }
        let (met_nan, memory) =
            (lanes.mask(false), memory.get_mut(row * block.pitch..(row + 1) * block.pitch));
        Self {
            lanes,
            block,
            at: 0,
            inputs,
            numbers,
            reduced,
            cotangents,
            latest,
            chains,
            total: [S::F64s::splat(lanes.0, 0.0); 2],
            met_nan,
            sinks,
            memory,
            pass: PhantomData,
        }
    }

    #[inline(always)]
    fn combine(&mut self, reduction: RowReducer, a: Floats<S, T>, b: Floats<S, T>) -> Floats<S, T> {
        if reduction.is_extreme() {
            self.met_nan = self.met_nan | b.is_nan();
        }
        match reduction {
            RowReducer::Sum | RowReducer::Mean => a + b,
            RowReducer::Max => a.max(b),
            RowReducer::Min => a.min(b),
        }
    }

    #[inline(always)]
    fn accumulate_latest(&mut self) {
        for i in 0..P::SINKS.len() {
            if let Sink::Reduce(reduction) = P::SINKS[i] {
                let [a, b, c, d] = self.chains[i];
                let next = self.combine(reduction, a, self.latest[i]);
                // The widest vectors arrive so slowly that two chains are enough.
                self.chains[i] = if const { Vector::<S, T>::LANES == MAX_LANES } {
                    [b, next, c, d]
                } else {
                    [b, c, d, next]
                };
            }
        }
    }

    /// Moves the chains of a mean, which hold at most a vector each, to its total. Equal elements add up exactly in
    /// pairs, and widening each vector would take longer than the rest of the pass.
    #[inline(always)]
    fn carry_means(&mut self) {
        if const { matches!(P::SINKS, [Sink::Reduce(RowReducer::Mean)]) } {
            let [a, b, c, d] = self.chains[0];
            self.add_to_total((a + b) + (c + d));
            self.chains[0] = [self.lanes.real(start_of(RowReducer::Mean)); CHAINS];
        }
    }

    #[inline(always)]
    fn add_to_total(&mut self, terms: Floats<S, T>) {
        let [low, high] = T::widen::<S>(terms);
        self.total[0] = self.total[0] + low;
        if const { Vector::<S, T>::LANES > S::F64s::LEN } {
            self.total[1] = self.total[1] + high;
        }
    }

    #[inline(always)]
    fn here(&self) -> Range<usize> {
        self.at..self.at + Vector::<S, T>::LANES
    }

    /// The index of each lane in the block's part of the row.
    #[inline(always)]
    fn columns(&self) -> Floats<S, T> {
        self.lanes.lane_numbers() + T::from_i64(self.at as i64)
    }

    /// Of the last vector, only the columns from `fresh` on count.
    #[inline(always)]
    fn finish(mut self, fresh: usize) {
        let [first, end] = [fresh, self.block.len].map(|column| column as f64);
        let is_element =
            self.lanes.real(first).is_at_most(self.columns()) & self.columns().is_below(self.lanes.real(end));
        for i in 0..P::SINKS.len() {
            self.sinks[i][0] = match P::SINKS[i] {
                Sink::Row => continue,
                Sink::Once => self.latest[i].to_array()[0],
                Sink::Reduce(RowReducer::Mean) => {
                    self.add_to_total(is_element.select(self.latest[i], self.lanes.real(0.0)));
                    T::from_f64((self.total[0] + self.total[1]).reduce_sum() / end)
                }
                Sink::Reduce(reduction) => {
                    let last = is_element.select(self.latest[i], self.lanes.real(reduction.identity()));
                    let [a, b, c, d] = self.chains[i];
                    let (early, late) = (self.combine(reduction, a, b), self.combine(reduction, c, d));
                    let all = self.combine(reduction, early, late);
                    let all = self.combine(reduction, all, last);
                    match reduction {
                        RowReducer::Sum | RowReducer::Mean => all.reduce_sum(),
                        _ if self.met_nan.any() => T::from_f64(f64::NAN),
                        RowReducer::Max => all.reduce_max(),
                        RowReducer::Min => all.reduce_min(),
                    }
                }
            };
        }
    }
}

impl<P: Pass, S: Simd, T: Compute> RowPorts<Vector<S, T>> for Row<'_, P, S, T> {
    #[inline(always)]
    fn input(&mut self, index: usize) -> Floats<S, T> {
        if P::INPUTS[index] == Kind::Row {
            // SAFETY: `new` cut each input that is a row to `block.pitch` elements.
            Numbers::load(self.lanes.0, unsafe { self.inputs[index].get_unchecked(self.here()) })
        } else {
            Numbers::splat(self.lanes.0, self.numbers[index])
        }
    }

    #[inline(always)]
    fn reduced(&mut self, index: usize) -> Floats<S, T> {
        Numbers::splat(self.lanes.0, self.reduced[index])
    }

    #[inline(always)]
    fn cotangent(&mut self, index: usize) -> Floats<S, T> {
        Numbers::splat(self.lanes.0, self.cotangents[index])
    }

    #[inline(always)]
    fn width(&mut self) -> Floats<S, T> {
        self.lanes.real(self.block.width as f64)
    }

    #[inline(always)]
    fn position(&mut self) -> Floats<S, T> {
        self.columns() + self.lanes.real(self.block.first_column as f64)
    }

    #[inline(always)]
    fn write(&mut self, sink: usize, value: Floats<S, T>) {
        if P::SINKS[sink] != Sink::Row {
            self.latest[sink] = value;
            return;
        }
        let here = self.here();
        // SAFETY: `new` cut each `Sink::Row` to `block.pitch` elements.
        let out = unsafe { self.sinks[sink].get_unchecked_mut(here) };
        let is_summed = P::IS_BACKWARD && self.block.summed >> sink & 1 == 1;
        if is_summed { value + Floats::<S, T>::load(self.lanes.0, out) } else { value }.store(out);
    }

    #[inline(always)]
    fn remember(&mut self, value: Floats<S, T>) {
        let here = self.here();
        if let Some(memory) = &mut self.memory {
            // SAFETY: `new` cut it to `block.pitch` elements.
            value.store(unsafe { memory.get_unchecked_mut(here) });
        }
    }

    #[inline(always)]
    fn recall(&mut self) -> Option<Floats<S, T>> {
        // SAFETY: As in `remember`.
        Some(Numbers::load(self.lanes.0, unsafe { self.memory.as_ref()?.get_unchecked(self.here()) }))
    }
}
