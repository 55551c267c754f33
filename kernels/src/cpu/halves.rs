//! `f16` and `bf16` to and from `f32`, a vector at a time.

use half::{bf16, f16};

use super::machine::cache::{CACHE_LINE, prefetch};
use super::machine::isa::{Vectorized, dispatch};
use super::machine::simd::{Flags, MAX_LANES, Numbers, Reals, Simd};
use super::native::Native;

/// The halves by which a conversion asks ahead. It is a tile of the element loop, whose next one then arrives while
/// this one is worked on.
const AHEAD: usize = 2048;

/// The halves in a cache line.
pub(super) const LINE: usize = CACHE_LINE / size_of::<f16>();

/// A float of 16 bits. The slices are as long as the vectors.
pub(super) trait Half: Native {
    fn load<S: Simd>(simd: S, from: &[Self]) -> S::F32s;
    fn store<S: Simd>(simd: S, x: S::F32s, to: &mut [Self]);
}

impl Half for f16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[Self]) -> S::F32s {
        simd.load_f16s(from)
    }

    #[inline(always)]
    fn store<S: Simd>(simd: S, x: S::F32s, to: &mut [Self]) {
        simd.store_f16s(x, to);
    }
}

// The compiler turns these loops into a few instructions each.
impl Half for bf16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, from: &[Self]) -> S::F32s {
        let mut bits = [0; MAX_LANES];
        for lane in 0..S::F32s::LEN {
            bits[lane] = from[lane].to_bits().into();
        }
        S::from_bits(S::I32s::load(simd, &bits[..S::F32s::LEN]) << 16)
    }

    #[inline(always)]
    fn store<S: Simd>(simd: S, x: S::F32s, to: &mut [Self]) {
        let (bits, [one, quiet]) =
            (S::to_bits(x), [S::I32s::splat(simd, 1), S::I32s::splat(simd, 0x40_0000)]);
        let rounded_to_even = bits + 0x7fff + ((bits >> 16) & one);
        let halves = (x.is_nan().select(bits | quiet, rounded_to_even) >> 16).to_array();
        for lane in 0..S::F32s::LEN {
            to[lane] = bf16::from_bits(halves[lane] as u16);
        }
    }
}

/// The slices of these two have equal lengths.
pub(super) fn widen<H: Half>(from: &[H], to: &mut [f32]) {
    dispatch(Widening(from, to));
}

pub(super) fn narrow<H: Half>(from: &[f32], to: &mut [H]) {
    dispatch(Narrowing(from, to));
}

struct Widening<'a, H>(&'a [H], &'a mut [f32]);
struct Narrowing<'a, H>(&'a [f32], &'a mut [H]);

impl<H: Half> Vectorized for Widening<'_, H> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        convert_all(
            (self.0, self.1),
            S::F32s::LEN,
            #[inline(always)]
            |from, _| prefetch(from.as_ptr().wrapping_add(AHEAD)),
            #[inline(always)]
            |from, to| H::load(simd, from).store(to),
            H::to_f32,
        );
    }
}

impl<H: Half> Vectorized for Narrowing<'_, H> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        convert_all(
            (self.0, self.1),
            S::F32s::LEN,
            #[inline(always)]
            |_, to| prefetch(to.as_ptr().wrapping_add(AHEAD)),
            #[inline(always)]
            |from, to| H::store(simd, S::F32s::load(simd, from), to),
            H::from_f32,
        );
    }
}

/// Converts by the line, asking ahead once for each; what is left by the vector; and the rest one by one.
#[inline(always)]
fn convert_all<A: Copy, B>(
    (from, to): (&[A], &mut [B]),
    lanes: usize,
    ask_ahead: impl Fn(&[A], &[B]),
    convert_vector: impl Fn(&[A], &mut [B]),
    convert_one: impl Fn(A) -> B,
) {
    let ((from_lines, from), (to_lines, to)) = (from.as_chunks::<LINE>(), to.as_chunks_mut::<LINE>());
    for (from, to) in from_lines.iter().zip(to_lines) {
        ask_ahead(from, to);
        for at in (0..LINE / lanes).map(|vector| vector * lanes) {
            convert_vector(&from[at..at + lanes], &mut to[at..at + lanes]);
        }
    }
    let (from, mut to) = (from.chunks_exact(lanes), to.chunks_exact_mut(lanes));
    let rest = from.remainder();
    for (from, to) in from.zip(&mut to) {
        convert_vector(from, to);
    }
    to.into_remainder().iter_mut().zip(rest).for_each(|(to, &from)| *to = convert_one(from));
}
