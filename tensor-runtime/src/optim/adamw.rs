//! Adam with decoupled weight decay.

use std::marker::PhantomData;

use situ_kernels::builtin::update;
use situ_kernels::program::ElementKernel;

use super::engine::{Engine, Formula, optimizer};
use crate::Device;
use crate::options::{AdamWOptions, Common};
use crate::raw::{Arg, args};

/// Adam with decoupled weight decay. It keeps two numbers for each weight, in `f32` if the weights are halves.
///
/// The [module](super) has an example.
#[derive(Debug)]
pub struct AdamW<D> {
    engine: Engine,
    options: AdamWOptions,
    device: PhantomData<D>,
}

impl<D: Device> AdamW<D> {
    /// With the defaults of [`AdamWOptions::new`].
    pub fn new(learning_rate: f64) -> Self {
        Self::with(learning_rate, AdamWOptions::new())
    }

    /// [`new`](Self::new) with options.
    pub fn with(learning_rate: f64, options: AdamWOptions) -> Self {
        Self { engine: Engine::new(learning_rate), options, device: PhantomData }
    }
}

optimizer!(AdamW);

impl Formula for AdamWOptions {
    fn common(&self) -> &Common {
        &self.common
    }

    fn moments(&self) -> &'static [&'static str] {
        &["exp_avg", "exp_avg_sq"]
    }

    fn options(&self) -> Vec<(&'static str, f64, f64)> {
        vec![
            ("the first beta", self.betas.0, 1.0),
            ("the second beta", self.betas.1, 1.0),
            ("eps", self.eps, f64::INFINITY),
            ("the weight decay", self.decay.rate, f64::INFINITY),
        ]
    }

    fn update(
        &self,
        rate: f64,
        name: &str,
        shape: &[usize],
        step: u64,
    ) -> (&'static ElementKernel, Vec<Arg<'static>>) {
        let (mean, square) = self.betas;
        // The moments start from 0, so after `step` steps they have only reached this share of their size.
        let reached = |beta: f64| 1.0 - beta.powf(step as f64);
        let retained = 1.0 - rate * self.decay.of(name, shape);
        let args = args![
            retained,
            1.0 - mean,
            1.0 - square,
            rate / reached(mean),
            reached(square).sqrt().recip(),
            self.eps
        ];
        (update::adamw::kernel(), args.into())
    }
}
