//! Keeping small gradients from vanishing in `f16`.

use std::ops::RangeInclusive;

use crate::error::{AtCaller, Result, ensure, error};
use crate::options::LossScalerOptions;
use crate::{Cpu, Device, Float, Gradients, StateDict, Tensor};

/// The factors that `f32` can multiply and divide by.
const FACTORS: RangeInclusive<f64> = f32::MIN_POSITIVE as f64..=1.0 / f32::MIN_POSITIVE as f64;
const SCALE: &str = "scale";
const GOOD_STEPS: &str = "growth_tracker";

/// Multiplies the loss by as large a factor as it can, so that small gradients survive `f16` arithmetic.
///
/// A step whose gradients overflow is skipped, and halves the factor. A run of good steps doubles it. `bf16` has
/// the range of `f32`, and needs no scaler.
///
/// ```
/// use situ::prelude::*;
///
/// let (mut model, x) = (nn::Linear::<Cpu>::new(4, 1)?, Tensor::<Cpu>::ones([8, 4])?);
/// let (mut optimizer, mut scaler) = (optim::AdamW::new(1e-3), optim::LossScaler::new());
///
/// let loss = situ::autocast::<situ::f16, _>(|| model.forward(&x))?.mean_all()?;
/// let scaled = scaler.scale(&loss)?.backward()?;
/// if let Some(mut gradients) = scaler.unscale(scaled)? {
///     gradients.clip_norm_of(&model, 1.0)?;
///     optimizer.step(&mut model, &gradients)?;
/// }
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LossScaler {
    factor: f64,
    growth_interval: u32,
    /// Since the factor last changed.
    good_steps: u32,
}

impl LossScaler {
    /// With the defaults of [`LossScalerOptions::new`].
    pub fn new() -> Self {
        Self::with(LossScalerOptions::new())
    }

    /// [`new`](Self::new) with options.
    pub fn with(options: LossScalerOptions) -> Self {
        Self { factor: options.init_scale, growth_interval: options.growth_interval, good_steps: 0 }
    }

    /// What the next loss is multiplied by.
    pub fn factor(&self) -> f64 {
        self.factor
    }

    /// `loss` times the factor. Call `backward` on this.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an option out of range.
    #[track_caller]
    pub fn scale<D: Device, E: Float>(&self, loss: &Tensor<D, E>) -> Result<Tensor<D, E>> {
        self.check().at_caller()?;
        loss.mul(self.factor)
    }

    /// The true gradients, or `None` if they overflowed and the step must be skipped. This also adjusts the factor,
    /// so call it once for each step, after any accumulation. It reads one value back from each device.
    ///
    /// In a [`World`](crate::distributed::World) the averaged gradients decide, so that all ranks skip alike. If only a
    /// rank's own overflow, the result lacks those.
    ///
    /// # Errors
    /// As for [`scale`](Self::scale). After an error the scaler has not changed.
    #[track_caller]
    pub fn unscale(&mut self, mut gradients: Gradients) -> Result<Option<Gradients>> {
        self.check().at_caller()?;
        gradients.scale(self.factor.recip())?;
        let is_finite = gradients.drop_overflows()?;
        self.good_steps = self.good_steps.saturating_add(1);
        if !is_finite || self.good_steps >= self.growth_interval {
            let factor = self.factor * if is_finite { 2.0 } else { 0.5 };
            (self.factor, self.good_steps) = (factor.clamp(*FACTORS.start(), *FACTORS.end()), 0);
        }
        Ok(is_finite.then_some(gradients))
    }

    /// The factor and the count of good steps, for a checkpoint.
    #[track_caller]
    pub fn state_dict(&self) -> Result<StateDict<Cpu>> {
        let mut state = StateDict::new();
        state.insert(SCALE, Tensor::scalar(self.factor)?);
        state.insert(GOOD_STEPS, Tensor::scalar(self.good_steps)?);
        Ok(state)
    }

    /// Goes on from `state`. The options are not part of it.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) if it is not the state of a scaler. Then nothing changes.
    #[track_caller]
    pub fn load_state_dict(&mut self, state: &StateDict<Cpu>) -> Result<()> {
        let (factor, good_steps) = (state.get::<f64>(SCALE)?.item()?, state.get::<u32>(GOOD_STEPS)?.item()?);
        if !FACTORS.contains(&factor) {
            return Err(error!(Format, "`{SCALE}` must be a positive `f32`, but is {factor}")).at_caller();
        }
        (self.factor, self.good_steps) = (factor, good_steps);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let factor = self.factor;
        ensure!(
            FACTORS.contains(&factor),
            InvalidArgument,
            "the loss scale must be a positive `f32`, but is {factor}"
        );
        ensure!(
            self.growth_interval > 0,
            InvalidArgument,
            "the growth interval must be at least 1 step, but is 0"
        );
        Ok(())
    }
}

impl Default for LossScaler {
    fn default() -> Self {
        Self::new()
    }
}
