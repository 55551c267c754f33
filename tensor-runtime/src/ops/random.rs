//! Random tensors. Each gets a key from its thread's generator, and each element is a function of key and position.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;

use situ_kernels::builtin::random;
use situ_kernels::program::ElementKernel;
use situ_kernels::{DType, Dropout, Layout, Precision};

use crate::autograd::Derivation;
use crate::device::Place;
use crate::dispatch::{apply, compute, compute_as};
use crate::error::{Result, ensure};
use crate::raw::{Arg, Bounds, Raw, args, checked_len};
use crate::scope::{Replaced, narrowing, skips_init};

thread_local! {
    static GENERATOR: Cell<Option<Generator>> = const { Cell::new(None) };
}

/// Seeds the calling thread's random numbers. Without it, each thread starts from a seed of its own.
///
/// From one seed, `rand`, `randint` and dropout masks are the same on every device and for any number of
/// threads, and `randn` agrees to rounding.
///
/// ```
/// use situ::prelude::*;
///
/// situ::manual_seed(7);
/// let here = Tensor::<Cpu>::rand([3])?;
/// situ::manual_seed(7);
/// assert_eq!(Tensor::<Auto>::rand([3])?.to_vec()?, here.to_vec()?);
/// # Ok::<(), situ::Error>(())
/// ```
pub fn manual_seed(seed: u64) {
    GENERATOR.set(Some(Generator::new(seed)));
}

/// Where the calling thread's random numbers stand. Keep it beside a checkpoint, for [`set_random_state`].
///
/// ```
/// use situ::prelude::*;
///
/// let state = situ::random_state();
/// let drawn = Tensor::<Auto>::rand([3])?;
/// situ::set_random_state(state);
/// assert_eq!(Tensor::<Auto>::rand([3])?.to_vec()?, drawn.to_vec()?);
/// # Ok::<(), situ::Error>(())
/// ```
pub fn random_state() -> u128 {
    advance(|generator| u128::from(generator.key) << u64::BITS | u128::from(generator.position))
}

/// Lets the calling thread's random numbers go on from a [`random_state`], of any thread or process.
pub fn set_random_state(state: u128) {
    GENERATOR.set(Some(Generator { key: (state >> u64::BITS) as u64, position: state as u64 }));
}

/// Runs `work` with `generator` as this thread's, and then goes on with the one before.
pub(crate) fn with_generator<R>(generator: Generator, work: impl FnOnce() -> R) -> R {
    let _restore = Replaced::new(&GENERATOR, Some(generator));
    work()
}

/// The kernels' generator, stepped through on the host.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Generator {
    key: u64,
    position: u64,
}

impl Generator {
    /// Neighbouring seeds give unrelated sequences.
    pub(crate) fn new(seed: u64) -> Self {
        Self { key: random::bits(seed, 0), position: 0 }
    }

    /// A copy of this thread's.
    pub(crate) fn current() -> Self {
        advance(|generator| *generator)
    }

    pub(crate) fn next(&mut self) -> u64 {
        let bits = random::bits(self.key, self.position);
        self.position = self.position.wrapping_add(1);
        bits
    }
}

/// Lends this thread's generator, which gets a seed of its own if it has none yet.
fn advance<R>(draw: impl FnOnce(&mut Generator) -> R) -> R {
    let mut generator = GENERATOR.get().unwrap_or_else(|| Generator::new(RandomState::new().hash_one(())));
    let drawn = draw(&mut generator);
    GENERATOR.set(Some(generator));
    drawn
}

fn next_key() -> i64 {
    advance(Generator::next).cast_signed()
}

pub(crate) fn check_dropout(p: f64) -> Result<()> {
    ensure!(
        (0.0..=1.0).contains(&p),
        InvalidArgument,
        "dropout: the probability must be in 0..=1, but is {p}"
    );
    Ok(())
}

/// One with the next key, unless it would drop nothing.
pub(super) fn draw_dropout(p: f64) -> Result<Option<Dropout>> {
    check_dropout(p).map(|()| (p != 0.0).then(|| Dropout::new(next_key().cast_unsigned(), p)))
}

impl Raw {
    /// What `draw` gives, unless this thread is inside `without_init`.
    pub(crate) fn drawn(
        place: Place,
        shape: &[usize],
        dtype: DType,
        draw: impl FnOnce(Place, &[usize], DType) -> Result<Self>,
    ) -> Result<Self> {
        if skips_init() {
            Self::zeros(place, &[], dtype)?.broadcast_to(shape)
        } else {
            draw(place, shape, dtype)
        }
    }

    fn random(
        kernel: &'static ElementKernel,
        place: Place,
        shape: &[usize],
        dtype: DType,
        digits: u32,
    ) -> Result<Self> {
        checked_len(shape)?;
        apply(
            kernel,
            place,
            dtype,
            args![next_key(), Arg::Offsets(&Layout::contiguous(shape)), i64::from(digits)],
        )
    }

    pub(crate) fn rand(place: Place, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::random(random::uniform::kernel(), place, shape, dtype, dtype.mantissa_digits())
    }

    pub(crate) fn randn(place: Place, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::random(
            random::normal::kernel(),
            place,
            shape,
            dtype,
            dtype.precision().dtype().mantissa_digits(),
        )
    }

    /// Normal numbers of `f32`, as if each were drawn again until it lies in `range`.
    pub(crate) fn truncated_normal(
        place: Place,
        shape: &[usize],
        [mean, deviation]: [f64; 2],
        range: RangeInclusive<f64>,
    ) -> Result<Self> {
        checked_len(shape)?;
        let (positions, (low, high)) = (Layout::contiguous(shape), range.into_inner());
        let args = args![next_key(), Arg::Offsets(&positions), mean, deviation, low, high];
        compute(random::truncated_normal::kernel(), place, Precision::Double, &args, DType::F32)
    }

    pub(crate) fn randint(
        place: Place,
        range: RangeInclusive<i128>,
        shape: &[usize],
        dtype: DType,
    ) -> Result<Self> {
        let ((low, high), (min, max)) = (range.into_inner(), dtype.integer_range().unwrap_or_default());
        ensure!(low <= high, InvalidArgument, "randint: the range {low}..{} is empty", high + 1);
        let fits = i128::from(min) <= low && high <= i128::from(max) && high - low < u64::MAX.into();
        ensure!(fits, InvalidArgument, "randint: the range {low}..={high} is too wide for `{dtype}`");
        checked_len(shape)?;
        let positions = Layout::contiguous(shape);
        let args = args![next_key(), Arg::Offsets(&positions), low as i64, (high - low + 1) as i64];
        Ok(compute(random::integer::kernel(), place, Precision::Single, &args, dtype)?
            .bounded(Bounds::of_range(low as i64..=high as i64)))
    }

    /// Zeroes each element with probability `p`, and scales the others to keep the mean.
    pub(crate) fn dropout(&self, p: f64) -> Result<Self> {
        let Some(dropout) = draw_dropout(p)? else { return Ok(self.clone()) };
        let stored = if narrowing() == Some(self.stored_type()) { self.stored_type() } else { self.dtype() };
        self.drop_out(dropout, Layout::contiguous(self.shape()), stored)
    }

    /// Dropout of elements that have these `positions` in their sequence of random numbers.
    pub(super) fn drop_out(&self, dropout: Dropout, positions: Layout, stored: DType) -> Result<Self> {
        let Dropout { key, threshold, scale, .. } = dropout;
        let args = args![self, key.cast_signed(), Arg::Offsets(&positions), threshold.cast_signed(), scale];
        let dropped = compute_as(random::dropout::kernel(), self, &args, stored)?;
        let rule = move |upstream: &Self, []: [&Self; 0], stored| {
            upstream.drop_out(dropout, positions.clone(), stored)
        };
        Ok(Derivation::new().storing(self, [], rule).of(dropped))
    }
}
