//! Options of optimizers. A value out of range is reported by the first step.

use std::fmt;
use std::sync::Arc;

type Chooser = dyn Fn(&str, &[usize]) -> bool + Send + Sync;

/// How much weights decay, and which do.
#[derive(Clone, Default)]
pub(crate) struct Decay {
    pub rate: f64,
    applies: Option<Arc<Chooser>>,
}

impl Decay {
    pub(crate) fn of(&self, name: &str, shape: &[usize]) -> f64 {
        if self.applies.as_ref().is_none_or(|applies| applies(name, shape)) { self.rate } else { 0.0 }
    }
}

impl fmt::Debug for Decay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.rate, if self.applies.is_some() { " for some parameters" } else { "" })
    }
}

type Factor = dyn Fn(&str) -> f64 + Send + Sync;

/// What every optimizer's options have.
#[derive(Clone, Default)]
pub(crate) struct Common {
    factor: Option<Arc<Factor>>,
    pub has_masters: bool,
}

impl Common {
    pub(crate) fn rate_factor(&self, name: &str) -> f64 {
        self.factor.as_ref().map_or(1.0, |factor| factor(name))
    }
}

impl fmt::Debug for Common {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Common");
        fields
            .field("rate_factor", &self.factor.is_some())
            .field("master_weights", &self.has_masters)
            .finish()
    }
}

macro_rules! common_options {
    ($($type:ident),*) => {$(
        impl $type {
            /// Multiplies the learning rate of each parameter by `factor` of its name, as PyTorch's parameter groups
            /// do. A tied parameter goes by its first name.
            pub fn rate_factor(mut self, factor: impl Fn(&str) -> f64 + Send + Sync + 'static) -> Self {
                self.common.factor = Some(Arc::new(factor));
                self
            }

            /// Whether to step an `f32` copy of each parameter of halves, and round that into the parameter. Updates
            /// that are too small for a half then add up. The copies are part of the optimizer's state.
            pub fn master_weights(mut self, master_weights: bool) -> Self {
                self.common.has_masters = master_weights;
                self
            }
        }
    )*};
}
common_options!(SgdOptions, AdamWOptions, MuonOptions);

/// For [`Sgd::with`](crate::optim::Sgd::with).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct SgdOptions {
    pub(crate) momentum: f64,
    pub(crate) nesterov: bool,
    pub(crate) decay: Decay,
    pub(crate) common: Common,
}

impl SgdOptions {
    /// No momentum and no weight decay.
    pub fn new() -> Self {
        Self::default()
    }

    /// The share of the last step's velocity that is kept, typically 0.9.
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Whether to look ahead along the velocity, by Nesterov's method.
    pub fn nesterov(self, nesterov: bool) -> Self {
        Self { nesterov, ..self }
    }

    /// Adds this multiple of each weight to its gradient.
    pub fn weight_decay(mut self, rate: f64) -> Self {
        self.decay.rate = rate;
        self
    }

    /// Lets only those parameters decay whose name and shape pass `test`.
    pub fn decay_if(mut self, test: impl Fn(&str, &[usize]) -> bool + Send + Sync + 'static) -> Self {
        self.decay.applies = Some(Arc::new(test));
        self
    }
}

/// For [`AdamW::with`](crate::optim::AdamW::with).
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct AdamWOptions {
    pub(crate) betas: (f64, f64),
    pub(crate) eps: f64,
    pub(crate) decay: Decay,
    pub(crate) common: Common,
}

impl AdamWOptions {
    /// Betas of 0.9 and 0.999, an eps of 1e-8, and a weight decay of 0.01 for all parameters.
    pub fn new() -> Self {
        Self {
            betas: (0.9, 0.999),
            eps: 1e-8,
            decay: Decay { rate: 0.01, applies: None },
            common: Common::default(),
        }
    }

    /// The shares of the running mean of the gradient, and of its square, that each step keeps.
    pub fn betas(self, mean: f64, square: f64) -> Self {
        Self { betas: (mean, square), ..self }
    }

    /// What is added to the divisor.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Each step shrinks a weight by this times the learning rate.
    pub fn weight_decay(mut self, rate: f64) -> Self {
        self.decay.rate = rate;
        self
    }

    /// Lets only those parameters decay whose name and shape pass `test`.
    ///
    /// ```
    /// // Matrices decay; biases and norms do not.
    /// let options = situ::options::AdamWOptions::new().decay_if(|_, shape| shape.len() > 1);
    /// ```
    pub fn decay_if(mut self, test: impl Fn(&str, &[usize]) -> bool + Send + Sync + 'static) -> Self {
        self.decay.applies = Some(Arc::new(test));
        self
    }
}

impl Default for AdamWOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`Muon::with`](crate::optim::Muon::with).
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct MuonOptions {
    pub(crate) momentum: f64,
    pub(crate) nesterov: bool,
    pub(crate) iterations: usize,
    pub(crate) matches_adamw: bool,
    pub(crate) decay: Decay,
    pub(crate) common: Common,
}

impl MuonOptions {
    /// Nesterov's momentum of 0.95, five iterations, and a weight decay of 0.1 for all parameters.
    pub fn new() -> Self {
        let (decay, common) = (Decay { rate: 0.1, applies: None }, Common::default());
        Self { momentum: 0.95, nesterov: true, iterations: 5, matches_adamw: false, decay, common }
    }

    /// The share of the running mean of the gradient that each step keeps.
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// Whether to look ahead along that mean, by Nesterov's method.
    pub fn nesterov(self, nesterov: bool) -> Self {
        Self { nesterov, ..self }
    }

    /// The number of Newton-Schulz iterations, below 100.
    pub fn ns_steps(self, steps: usize) -> Self {
        Self { iterations: steps, ..self }
    }

    /// Whether to scale updates to the size of AdamW's, so that its learning rate can be kept: by
    /// 0.2 · √max(rows, columns), in place of √max(1, rows / columns).
    pub fn match_rms_adamw(self, matches: bool) -> Self {
        Self { matches_adamw: matches, ..self }
    }

    /// Each step shrinks a weight by this times the learning rate.
    pub fn weight_decay(mut self, rate: f64) -> Self {
        self.decay.rate = rate;
        self
    }

    /// Lets only those parameters decay whose name and shape pass `test`.
    pub fn decay_if(mut self, test: impl Fn(&str, &[usize]) -> bool + Send + Sync + 'static) -> Self {
        self.decay.applies = Some(Arc::new(test));
        self
    }
}

impl Default for MuonOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`LossScaler::with`](crate::optim::LossScaler::with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct LossScalerOptions {
    pub(crate) init_scale: f64,
    pub(crate) growth_interval: u32,
}

impl LossScalerOptions {
    /// A factor that starts at 65,536, and doubles after 2,000 steps without overflow.
    pub fn new() -> Self {
        Self { init_scale: 65_536.0, growth_interval: 2000 }
    }

    /// The first factor. A power of two changes no rounding.
    pub fn init_scale(self, init_scale: f64) -> Self {
        Self { init_scale, ..self }
    }

    /// The number of steps in a row without overflow after which the factor doubles.
    pub fn growth_interval(self, steps: u32) -> Self {
        Self { growth_interval: steps, ..self }
    }
}

impl Default for LossScalerOptions {
    fn default() -> Self {
        Self::new()
    }
}
