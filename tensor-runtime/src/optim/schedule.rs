//! Learning rates that change over a run.

use std::f64::consts::PI;

/// The learning rate as a function of the step. It has no state, so a resumed run needs only the step's number.
///
/// ```
/// use situ::prelude::*;
///
/// let schedule = optim::Schedule::cosine(1e-3, 1000).warmup(100).min_rate(1e-4);
/// let mut optimizer = optim::AdamW::<Cpu>::new(0.0);
/// for step in 0..1000 {
///     optimizer.set_learning_rate(schedule.rate(step));
/// }
/// assert!((schedule.rate(550) - 5.5e-4).abs() < 1e-12);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Schedule {
    peak: f64,
    min_rate: f64,
    warmup: usize,
    fall: Fall,
}

/// How the rate falls from its peak. An `end` is the step at which it has come down to the least rate.
#[derive(Clone, Copy, Debug)]
enum Fall {
    None,
    Cosine { end: usize },
    Linear { end: usize },
    Stairs { period: usize, factor: f64 },
}

impl Schedule {
    /// The same rate at every step.
    pub fn constant(rate: f64) -> Self {
        Self { peak: rate, min_rate: 0.0, warmup: 0, fall: Fall::None }
    }

    /// Half a cosine wave from `peak` down to 0, which it reaches after `steps` and then keeps.
    pub fn cosine(peak: f64, steps: usize) -> Self {
        Self { fall: Fall::Cosine { end: steps }, ..Self::constant(peak) }
    }

    /// A straight line from `peak` down to 0, which it reaches after `steps` and then keeps.
    pub fn linear(peak: f64, steps: usize) -> Self {
        Self { fall: Fall::Linear { end: steps }, ..Self::constant(peak) }
    }

    /// From `peak`, it is multiplied by `factor` after every `period` steps. With a period of 0 that is never.
    pub fn step(peak: f64, period: usize, factor: f64) -> Self {
        Self { fall: Fall::Stairs { period, factor }, ..Self::constant(peak) }
    }

    /// The first `steps` rise in a straight line, from `peak / (steps + 1)`. They count towards the other steps.
    pub fn warmup(self, steps: usize) -> Self {
        Self { warmup: steps, ..self }
    }

    /// The rate at which a cosine or a line ends, and below which steps do not go.
    pub fn min_rate(self, min_rate: f64) -> Self {
        Self { min_rate, ..self }
    }

    /// The rate of step number `step`, counted from 0.
    pub fn rate(&self, step: usize) -> f64 {
        let progress = |end: usize| (step - self.warmup) as f64 / (end - self.warmup) as f64;
        let range = self.peak - self.min_rate;
        match self.fall {
            _ if step < self.warmup => self.peak * (step as f64 + 1.0) / (self.warmup as f64 + 1.0),
            Fall::None => self.peak,
            Fall::Cosine { end } | Fall::Linear { end } if step >= end => self.min_rate,
            Fall::Cosine { end } => self.min_rate + range * (1.0 + (PI * progress(end)).cos()) / 2.0,
            Fall::Linear { end } => self.min_rate + range * (1.0 - progress(end)),
            Fall::Stairs { period, factor } => {
                let rate = self.peak * factor.powf(step.checked_div(period).unwrap_or(0) as f64);
                // Unlike `max`, this keeps a NaN for the optimizer to refuse.
                if rate < self.min_rate { self.min_rate } else { rate }
            }
        }
    }
}
