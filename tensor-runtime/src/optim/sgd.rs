//! Stochastic gradient descent.

use std::marker::PhantomData;

use situ_kernels::builtin::update;
use situ_kernels::program::ElementKernel;

use super::engine::{Engine, Formula, optimizer};
use crate::Device;
use crate::options::{Common, SgdOptions};
use crate::raw::{Arg, args};

/// Stochastic gradient descent, with momentum and weight decay as options.
///
/// ```
/// use situ::prelude::*;
///
/// let mut weight = Param::new(Tensor::<Cpu>::scalar(1.0)?);
/// let gradients = (&weight * &weight)?.backward()?;
/// optim::Sgd::new(0.25).step(&mut weight, &gradients)?;
/// assert_eq!(weight.item()?, 0.5);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Debug)]
pub struct Sgd<D> {
    engine: Engine,
    options: SgdOptions,
    device: PhantomData<D>,
}

impl<D: Device> Sgd<D> {
    /// Each step subtracts `learning_rate` times the gradient.
    pub fn new(learning_rate: f64) -> Self {
        Self::with(learning_rate, SgdOptions::new())
    }

    /// [`new`](Self::new) with options.
    pub fn with(learning_rate: f64, options: SgdOptions) -> Self {
        Self { engine: Engine::new(learning_rate), options, device: PhantomData }
    }
}

optimizer!(Sgd);

impl Formula for SgdOptions {
    fn common(&self) -> &Common {
        &self.common
    }

    fn moments(&self) -> &'static [&'static str] {
        if self.momentum == 0.0 { &[] } else { &["momentum_buffer"] }
    }

    fn options(&self) -> Vec<(&'static str, f64, f64)> {
        vec![
            ("the momentum", self.momentum, f64::INFINITY),
            ("the weight decay", self.decay.rate, f64::INFINITY),
        ]
    }

    fn update(
        &self,
        rate: f64,
        name: &str,
        shape: &[usize],
        _: u64,
    ) -> (&'static ElementKernel, Vec<Arg<'static>>) {
        let decay = self.decay.of(name, shape);
        if self.momentum == 0.0 {
            (update::sgd::kernel(), args![rate, decay].into())
        } else {
            (update::sgd_with_momentum::kernel(), args![rate, decay, self.momentum, self.nesterov].into())
        }
    }
}
