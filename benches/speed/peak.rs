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
        Work::Flop(_) => {
            let level = widest(options.avx2);
            total_rate(threads, || move || dispatch!(level, simd => multiply_add(simd)))
        }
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

fn widest(held_to_avx2: bool) -> Level {
    match Level::new() {
        #[cfg(target_arch = "x86_64")]
        level if held_to_avx2 => level.as_avx2().map_or(level, Level::Avx2),
        level => level,
    }
}

/// Fused multiply-adds that never leave the registers. Returns their FLOP.
#[inline(always)]
fn multiply_add<S: Simd>(simd: S) -> usize {
    /// Enough independent sums to hide the latency on every port, and few enough for AVX2's 16 registers.
    const SUMS: usize = 12;
    const STEPS: usize = 1 << 16;

    let [factor, term] = black_box([S::f32s::splat(simd, 0.5); 2]);
    let mut sums = black_box([term; SUMS]);
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    black_box(sums);
    2 * STEPS * SUMS * S::f32s::LEN
}
