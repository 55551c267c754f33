//! One sequence: the tensors that it has made so far, the operands that it takes from them, and its checks.

use std::any::Any;
use std::fmt::Arguments;
use std::path::Path;

use situ::prelude::*;
use situ::{Element, Error, ErrorKind, Float, Integer, bf16, f16};

use super::draw::{Draw, VAST};

/// The start of the line that follows each step.
pub const OUTCOME: &str = "    -> ";
const STEPS: usize = 24;
/// The most elements of a tensor that a later call may have to read.
const MOST_READ: usize = 1 << 17;

pub type Array<E> = Tensor<Auto, E>;

/// Prints a call with the values of its arguments, which are plain names, and makes it.
macro_rules! call {
    ($sequence:ident, $receiver:ident.$method:ident$(::<$generic:tt>)?($($argument:ident),*)) => {{
        $sequence.say(format_args!("{:?}.{}{:?}", $receiver, stringify!($method), ($(&$argument,)*)));
        $receiver.$method$(::<$generic>)?($($argument),*)
    }};
    ($sequence:ident, $function:path: $($argument:ident),*) => {{
        $sequence.say(format_args!("{}{:?}", stringify!($function), ($(&$argument,)*)));
        $function($($argument),*)
    }};
}
pub(super) use call;

/// Evaluates one of the expressions.
macro_rules! one_of {
    ($sequence:ident; $($choice:expr),+ $(,)?) => {{
        let mut chosen = $sequence.draw.below([$(stringify!($choice)),+].len()) + 1;
        let mut is_next = || {
            chosen -= 1;
            chosen == 0
        };
        $(if is_next() { $choice } else)+ { unreachable!() }
    }};
}
pub(super) use one_of;

pub struct Sequence {
    pub draw: Draw,
    /// Results so far, each an [`Array`]. They are either small or vast.
    results: Vec<Box<dyn Any>>,
    /// Those operands and results whose gradient was asked for.
    leaves: Vec<Box<dyn Any>>,
    /// The bits of each result, and the kind of each error.
    outcomes: Vec<Result<Vec<u64>, ErrorKind>>,
    is_printed: bool,
}

impl Sequence {
    /// Plays the sequence of this seed, and returns its outcomes.
    pub fn play(seed: u64, is_printed: bool) -> Vec<Result<Vec<u64>, ErrorKind>> {
        situ::manual_seed(seed);
        let (draw, results, leaves, outcomes) = (Draw::new(seed), Vec::new(), Vec::new(), Vec::new());
        let mut sequence = Self { draw, results, leaves, outcomes, is_printed };
        let step = match seed % 5 {
            0 | 1 => Self::step::<f32, i64>,
            2 => Self::step::<f64, i32>,
            3 => Self::step::<f16, u32>,
            _ => Self::step::<bf16, u8>,
        };
        for _ in 0..STEPS {
            let outcome = match sequence.draw.below(20) {
                0 => situ::no_grad(|| step(&mut sequence)),
                1 => situ::autocast::<bf16, _>(|| step(&mut sequence)),
                2 => situ::mixed_precision::<bf16, _>(|| step(&mut sequence)),
                _ => step(&mut sequence),
            };
            if let Err(error) = outcome {
                sequence.check_error(&error);
            }
        }
        sequence.outcomes
    }

    fn step<F: Float, I: Integer>(&mut self) -> Result<()> {
        match self.draw.below(44) {
            0 => self.make::<F, I>(),
            1..4 => self.view::<F>(),
            4 => one_of!(self; self.view::<I>(), self.view::<bool>()),
            5 | 6 => one_of!(self; self.join::<F>(), self.join::<F>(), self.join::<I>(), self.join::<bool>()),
            7 => one_of!(self; self.convert::<F>(), self.convert::<I>(), self.convert::<bool>()),
            8 | 9 => one_of!(self; self.arithmetic::<F>(), self.arithmetic::<F>(), self.arithmetic::<I>()),
            10 => one_of!(self; self.compare::<F>(), self.compare::<I>(), self.logic()),
            11 | 12 => one_of!(self; self.curve::<F>(), self.own_function::<F>()),
            13..16 => one_of!(self; self.reduce::<F>(), self.reduce::<I>(), self.statistics::<F>()),
            16 | 17 => one_of!(self; self.index::<F, I>(), self.index::<F, I>(), self.index::<I, I>()),
            18..21 => {
                one_of!(self; self.matmul::<F>(), self.matmul::<F>(), self.matmul::<F>(), self.matmul::<I>())
            }
            21 | 22 => self.convolve::<F>(),
            23 => one_of!(self; self.max_pool::<F>(), self.max_pool::<I>(), self.average_pool::<F>()),
            24 | 25 => self.attend::<F>(),
            26 | 27 => one_of!(self; self.normalize::<F>(), self.loss::<F, I>()),
            28 | 29 => self.layer::<F, I>(),
            30 | 31 => one_of!(self; self.cut::<F>(), self.cut::<F>(), self.cut::<I>()),
            32 | 33 => one_of!(self; self.rearrange::<F>(), self.rearrange::<F>(), self.rearrange::<I>()),
            34 => self.resample::<F>(),
            35 | 36 => self.reduce_over::<F>(),
            37 => one_of!(self; self.search::<F, I>(), self.search::<I, I>()),
            38 => self.einsum::<F>(),
            39 => self.convolve_otherwise::<F>(),
            40 | 41 => self.sequence_layer::<F>(),
            _ => self.differentiate::<F>(),
        }
    }

    pub fn say(&self, line: Arguments<'_>) {
        if self.is_printed {
            println!("{line}");
        }
    }

    fn check_error(&mut self, error: &Error) {
        self.say(format_args!("{OUTCOME}{:?}", error.kind()));
        self.outcomes.push(Err(error.kind()));
        assert!(!matches!(error.kind(), ErrorKind::Driver | ErrorKind::DeviceUnavailable), "{error}");
        assert!(Path::new(error.location().file()).starts_with("tests"), "the caller is not named: {error}");
    }

    /// Reads a result, and keeps it for later calls.
    pub fn keep<E: Element>(&mut self, result: Array<E>) -> Result<()> {
        if result.len() <= MOST_READ {
            let values = result.detach().cpu()?.cast::<f64>()?.to_vec()?;
            self.outcomes.push(Ok(values.into_iter().map(f64::to_bits).collect()));
        }
        self.say(format_args!("{OUTCOME}{:?}", result.shape()));
        if !(MOST_READ + 1..VAST).contains(&result.len()) {
            self.results.push(Box::new(result));
        }
        Ok(())
    }

    /// Keeps the result of an operation, and mostly runs its backward pass at once.
    pub fn keep_float<F: Float>(&mut self, result: Array<F>) -> Result<()> {
        if self.draw.one_in(3) {
            return self.keep(result);
        }
        // A graph serves one backward pass, so later calls get a new leaf.
        let leaf = self.track(&result.detach());
        self.keep(leaf)?;
        self.backward(result)
    }

    /// [`keep_float`](Self::keep_float) if `E` is a float, and otherwise [`keep`](Self::keep).
    pub fn keep_any<E: Element>(&mut self, result: Array<E>) -> Result<()> {
        macro_rules! try_as {
            ($($float:ty),*) => {$(
                if let Some(result) = (&result as &dyn Any).downcast_ref::<Array<$float>>() {
                    return self.keep_float(result.clone());
                }
            )*};
        }
        try_as!(f32, f64, f16, bf16);
        self.keep(result)
    }

    /// An earlier result, or a new tensor of any shape. It may be vast.
    pub fn subject<E: Element>(&mut self) -> Result<Array<E>> {
        match self.earlier().filter(|_| !self.draw.one_in(3)) {
            Some(earlier) => Ok(earlier),
            None => {
                let shape = self.draw.shape();
                self.fresh(&shape)
            }
        }
    }

    /// Mostly a new tensor of `shape`. It may be vast.
    pub fn operand<E: Element>(&mut self, shape: &[usize]) -> Result<Array<E>> {
        if self.draw.one_in(24) {
            return self.subject();
        }
        let shape = self.draw.shape_or(shape);
        self.fresh(&shape)
    }

    /// Mostly ids of `shape` below `end`.
    pub fn ids<I: Integer>(&mut self, shape: &[usize], end: usize) -> Result<Array<I>> {
        if self.draw.one_in(12) {
            return readable(self.subject()?);
        }
        let shape = self.draw.shape_or(shape);
        let ids = readable(self.laid_out(&shape, |draw, len| draw.ids(len, end))?)?;
        // Arithmetic makes the library forget their bounds.
        if self.draw.one_in(3) { ids.add(0) } else { Ok(ids) }
    }

    fn earlier<E: Element>(&mut self) -> Option<Array<E>> {
        let typed: Vec<_> =
            self.results.iter().filter_map(|result| result.downcast_ref::<Array<E>>()).collect();
        typed.get(self.draw.below(typed.len())).copied().cloned()
    }

    fn fresh<E: Element>(&mut self, shape: &[usize]) -> Result<Array<E>> {
        let mut tensor = self.laid_out(shape, Draw::values)?;
        macro_rules! track_as {
            ($($float:ty),*) => {$(
                if let Some(tensor) = (&mut tensor as &mut dyn Any).downcast_mut::<Array<$float>>() {
                    *tensor = self.track(tensor);
                }
            )*};
        }
        if !self.draw.one_in(4) {
            track_as!(f32, f64, f16, bf16);
        }
        Ok(tensor)
    }

    pub fn track<F: Float>(&mut self, tensor: &Array<F>) -> Array<F> {
        let leaf = tensor.requires_grad();
        self.leaves.push(Box::new(leaf.clone()));
        leaf
    }

    pub fn leaves<F: Float>(&self) -> Vec<Array<F>> {
        self.leaves.iter().filter_map(|leaf| leaf.downcast_ref().cloned()).collect()
    }

    /// A tensor of `shape` that is contiguous, permuted, a part of a larger one, or broadcast.
    fn laid_out<E: Element, V: Element>(
        &mut self,
        shape: &[usize],
        values: impl FnOnce(&mut Draw, usize) -> Vec<V>,
    ) -> Result<Array<E>> {
        self.say(format_args!("  (a new operand of {shape:?})"));
        let stored = |draw: &mut Draw, shape: &[usize]| {
            let len = Tensor::<Cpu, bool>::scalar(false)?.broadcast_to(shape)?.len();
            if len > MOST_READ {
                return Err(too_slow());
            }
            Tensor::<Cpu, V>::from_vec(values(draw, len), shape)?.cast::<E>()?.to::<Auto>()
        };
        let (draw, rank) = (&mut self.draw, shape.len());
        if !shape.contains(&0) && shape.iter().any(|&size| size >= VAST) {
            let small: Vec<_> = shape.iter().map(|&size| if size >= VAST { 1 } else { size }).collect();
            return stored(draw, &small)?.broadcast_to(shape);
        }
        let tensor = match draw.below(8) {
            0 | 1 => {
                let order = draw.permutation(rank);
                let mut unpermuted = vec![0; rank];
                order.iter().zip(shape).for_each(|(&axis, &size)| unpermuted[axis] = size);
                stored(draw, &unpermuted)?
                    .permute(Vec::from_iter(order.into_iter().map(usize::cast_signed)))?
            }
            2 if rank > 0 => {
                let (mut larger, axis) = (shape.to_vec(), draw.below(rank));
                larger[axis] = larger[axis].saturating_add(3);
                stored(draw, &larger)?.narrow(axis.cast_signed(), 1, shape[axis])?
            }
            3 => {
                let smaller = draw.within(shape);
                stored(draw, &smaller)?.broadcast_to(shape)?
            }
            _ => stored(draw, shape)?,
        };
        readable(tensor)
    }
}

/// Ends a step whose call would have to read all of a vast tensor. That is no hang, but it looks like one.
pub fn readable<E: Element>(tensor: Array<E>) -> Result<Array<E>> {
    if tensor.len() <= MOST_READ { Ok(tensor) } else { Err(too_slow()) }
}

fn too_slow() -> Error {
    Error::new(ErrorKind::InvalidArgument, "this step would be too slow")
}

/// The size of an axis, and 1 if there is none.
pub fn size_at(shape: &[usize], index: usize) -> usize {
    shape.get(index).copied().unwrap_or(1)
}

/// `shape` with `size` along an axis, if it has that.
pub fn resized(shape: &[usize], index: usize, size: usize) -> Vec<usize> {
    shape.iter().enumerate().map(|(axis, &own)| if axis == index { size } else { own }).collect()
}
