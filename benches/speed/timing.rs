//! One turn of one side. candle's side includes this file, and PyTorch's follows the same rule.

use std::time::{Duration, Instant};

const LEAST_SAMPLES: usize = 3;

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// The median seconds of `call`, repeated for the length of a `turn`.
///
/// One call comes first and does not count, since another side has just had the caches.
pub fn median_seconds<E>(turn: Duration, mut call: impl FnMut() -> Result<(), E>) -> Result<f64, E> {
    call()?;
    let (turn_began, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < LEAST_SAMPLES || turn_began.elapsed() < turn {
        let began = Instant::now();
        call()?;
        samples.push(began.elapsed().as_secs_f64());
    }
    Ok(median(&samples))
}
