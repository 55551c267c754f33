//! The transforms of Winograd's F(2×2, 3×3). Each is one rule for a line of a tile, applied down and then across.

use crate::cpu::machine::isa::{Vectorized, dispatch};
use crate::cpu::machine::simd::{Numbers, Simd};

/// The numbers in a transformed tile.
pub(super) const TILE: usize = 16;

/// From `N` vectors to `M`.
pub(super) trait Rule<const N: usize, const M: usize> {
    fn line<S: Simd>(line: [S::F32s; N]) -> [S::F32s; M];
}

macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident: $n:literal => $m:literal, |$line:pat_param| $result:expr;)*) => {$(
        $(#[$doc])*
        pub(super) struct $name;

        impl Rule<$n, $m> for $name {
            #[inline(always)]
            fn line<S: Simd>($line: [S::F32s; $n]) -> [S::F32s; $m] {
                $result
            }
        }
    )*};
}

rules! {
    /// The pixels under two windows.
    Pixels: 4 => 4, |[a, b, c, d]| [a - c, b + c, c - b, b - d];
    Filter: 3 => 4, |[a, b, c]| [a, (a + c + b) * 0.5, (a + c - b) * 0.5, c];
    FlippedFilter: 3 => 4, |[a, b, c]| Filter::line::<S>([c, b, a]);
    /// From the products of those two to the results.
    Results: 4 => 2, |[a, b, c, d]| [a + b + c, b - c - d];
    /// The transpose of `Results`.
    Upstream: 2 => 4, |[a, b]| [a, a + b, a - b, -b];
    /// The transpose of `Filter`.
    FilterGradient: 4 => 3, |[a, b, c, d]| [a + (b + c) * 0.5, (b - c) * 0.5, d + (b + c) * 0.5];
}

/// Memory that holds tiles, with the distances between the rows and between the columns of one.
pub(super) struct Places<M> {
    memory: M,
    steps: [usize; 2],
}

impl<M> Places<M> {
    pub(super) fn new(memory: M, steps: [usize; 2]) -> Self {
        Self { memory, steps }
    }

    /// For transformed tiles, whose numbers are all `step` apart.
    pub(super) fn apart(memory: M, step: usize) -> Self {
        Self::new(memory, [4 * step, step])
    }
}

/// Transforms the tile at each first of `corners` in `from` to one at the second in `to`, for vectors that cover `channels`.
pub(super) fn transform<const N: usize, const M: usize>(
    rule: impl Rule<N, M>,
    from: Places<&[f32]>,
    to: Places<&mut [f32]>,
    channels: usize,
    corners: impl Iterator<Item = [usize; 2]>,
) {
    dispatch(Transform::<_, _, N, M> { _rule: rule, from, to, channels, corners });
}

struct Transform<'a, R, I, const N: usize, const M: usize> {
    _rule: R,
    from: Places<&'a [f32]>,
    to: Places<&'a mut [f32]>,
    channels: usize,
    corners: I,
}

impl<R: Rule<N, M>, I: Iterator<Item = [usize; 2]>, const N: usize, const M: usize> Vectorized
    for Transform<'_, R, I, N, M>
{
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let (Self { from, to, channels, corners, .. }, lanes, zero) =
            (self, S::F32s::LEN, S::F32s::splat(simd, 0.0));
        for [source, target] in corners {
            for channel in (0..channels.div_ceil(lanes)).map(|vector| vector * lanes) {
                let mut rows = [[zero; N]; M];
                for column in 0..N {
                    let mut line = [zero; N];
                    for (row, vector) in line.iter_mut().enumerate() {
                        let at = source + channel + row * from.steps[0] + column * from.steps[1];
                        *vector = S::F32s::load(simd, &from.memory[at..][..lanes]);
                    }
                    for (row, vector) in rows.iter_mut().zip(R::line::<S>(line)) {
                        row[column] = vector;
                    }
                }
                for (row, line) in rows.into_iter().enumerate() {
                    for (column, vector) in R::line::<S>(line).into_iter().enumerate() {
                        let at = target + channel + row * to.steps[0] + column * to.steps[1];
                        vector.store(&mut to.memory[at..][..lanes]);
                    }
                }
            }
        }
    }
}
