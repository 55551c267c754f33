//! The most that this processor can do, measured without situ.

use std::convert::Infallible;
use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::case::Work;
use crate::options::Options;
use crate::timing;

const TURN: Duration = Duration::from_millis(30);

/// A copy of more bytes than this is no slower, as no cache holds it.
const LARGEST_COPY: usize = 512 << 20;

/// The FLOP or bytes a second that bound `work`, on all of the benchmark's threads.
///
/// Bytes are those read plus those written by a copy of the same size as the work, which fits the same caches.
pub fn rate(work: Work, options: &Options) -> f64 {
    let threads = options.threads();
    match work {
        Work::Flop(_) => total_rate(threads, || widest_loop(options.avx2)),
        Work::Bytes(bytes) => total_rate(threads, || {
            let source = vec![1_u8; bytes.min(LARGEST_COPY) / 2 / threads];
            let mut destination = source.clone();
            move || {
                black_box(&mut destination).copy_from_slice(&source);
                2 * source.len()
            }
        }),
    }
}

/// Each thread repeats a piece of work of its own, which returns its amount.
fn total_rate<Piece: FnMut() -> usize>(threads: usize, new_piece: impl Fn() -> Piece + Sync) -> f64 {
    let start = Barrier::new(threads);
    let own_rate = || {
        let mut piece = new_piece();
        let amount = piece();
        start.wait();
        let Ok(seconds) = timing::median_seconds(TURN, || {
            black_box(piece());
            Ok::<_, Infallible>(())
        });
        amount as f64 / seconds
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(own_rate)).collect();
        running.into_iter().map(|thread| thread.join().expect("the loop does not panic")).sum()
    })
}

/// The independent sums that hide the latency on every port, and are few enough for AVX2's 16 registers.
const SUMS: usize = 12;
const STEPS: usize = 1 << 16;

/// A loop of fused multiply-adds that never leave the registers, which returns their FLOP.
#[allow(unsafe_code)]
fn widest_loop(held_to_avx2: bool) -> Box<dyn Fn() -> usize> {
    let level = Level::new();
    #[cfg(target_arch = "x86_64")]
    let level = level.as_avx2().map_or(level, Level::Avx2);
    // `fearless_simd` passes over the AVX-512 of processors before Ice Lake.
    #[cfg(target_arch = "x86_64")]
    if !held_to_avx2 && is_x86_feature_detected!("avx512f") {
        // SAFETY: The processor has the instructions.
        return Box::new(|| unsafe { multiply_add_512() });
    }
    _ = held_to_avx2;
    Box::new(move || dispatch!(level, simd => multiply_add(simd)))
}

#[inline(always)]
fn multiply_add<S: Simd>(simd: S) -> usize {
    repeat(
        S::f32s::splat(simd, 0.5),
        #[inline(always)]
        |a, b, c| a.mul_add(b, c),
    ) * S::f32s::LEN
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn multiply_add_512() -> usize {
    use std::arch::x86_64::{_mm512_fmadd_ps, _mm512_set1_ps};
    repeat(_mm512_set1_ps(0.5), |a, b, c| _mm512_fmadd_ps(a, b, c)) * 16
}

/// Returns the FLOP in each lane.
#[inline(always)]
fn repeat<V: Copy>(half: V, mul_add: impl Fn(V, V, V) -> V) -> usize {
    let [factor, term] = black_box([half; 2]);
    let mut sums = black_box([term; SUMS]);
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = mul_add(*sum, factor, term);
        }
    }
    black_box(sums);
    2 * STEPS * SUMS
}
