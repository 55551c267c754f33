//! Optimizers. Their formulas and defaults are PyTorch's.
//!
//! ```
//! use situ::options::AdamWOptions;
//! use situ::prelude::*;
//!
//! let mut weight = Param::new(Tensor::<Auto>::scalar(0.0)?);
//! let mut optimizer = optim::AdamW::with(0.1, AdamWOptions::new().weight_decay(0.0));
//! for _ in 0..200 {
//!     let gradients = weight.mse(3.0)?.backward()?;
//!     optimizer.step(&mut weight, &gradients)?;
//! }
//! assert!((weight.item()? - 3.0).abs() < 0.01);
//! # Ok::<(), situ::Error>(())
//! ```

mod adamw;
mod engine;
pub(crate) mod fingerprint;
mod ledger;
mod loss_scaler;
mod master;
mod muon;
mod schedule;
mod search;
mod sgd;
mod state;

use std::path::Path;

pub use self::adamw::AdamW;
pub use self::loss_scaler::LossScaler;
pub use self::muon::Muon;
pub use self::schedule::Schedule;
pub use self::sgd::Sgd;
use crate::io::InFile;
use crate::{Device, Gradients, Module, Result, StateDict};

/// Changes the parameters of models on the device `D` by their gradients.
///
/// To write your own, go through [`Module::parameters`]:
///
/// ```
/// use situ::prelude::*;
/// use situ::{Gradients, StateDict};
///
/// /// Moves each weight by a fixed amount.
/// struct SignDescent(f64);
///
/// impl<D: Device> Optimizer<D> for SignDescent {
///     fn step(&mut self, model: &mut dyn Module<D>, grads: &Gradients) -> Result<()> {
///         for mut param in model.parameters().iter().filter_map(|param| param.typed::<f32>()) {
///             if let Ok(grad) = grads.get(&param) {
///                 param.set(param.detach() - grad.sign()? * self.0)?;
///             }
///         }
///         Ok(())
///     }
///     fn learning_rate(&self) -> f64 { self.0 }
///     fn set_learning_rate(&mut self, rate: f64) { self.0 = rate }
///     fn state_dict(&self) -> Result<StateDict<D>> { Ok(StateDict::new()) }
///     fn load_state_dict(&mut self, _: &StateDict<D>) -> Result<()> { Ok(()) }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an optimizer on `{D}`",
    label = "not an optimizer on `{D}`",
    note = "make it for that device, or move it with `.to::<{D}>()?`"
)]
pub trait Optimizer<D: Device> {
    /// Updates each trainable parameter of `model` that has a gradient.
    ///
    /// It reads nothing back from the device, except a few values of each parameter in its first step after a load
    /// or a move. A parameter that has replaced another in its model starts afresh.
    ///
    /// The update is in place, unless a tensor elsewhere shares the parameter's storage.
    ///
    /// # Errors
    /// [`Autograd`](crate::ErrorKind::Autograd) if no parameter has a gradient, and
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for an option out of range, and for a loaded state that
    /// would be lost or may be another model's.
    /// After an error nothing has changed.
    #[track_caller]
    fn step(&mut self, model: &mut dyn Module<D>, gradients: &Gradients) -> Result<()>;

    /// The rate of the next step.
    fn learning_rate(&self) -> f64;

    /// Sets the rate, typically from a schedule.
    fn set_learning_rate(&mut self, rate: f64);

    /// The learning rate and what it remembers of each parameter, by the parameter's name.
    ///
    /// The built-in ones read a few values of each parameter, by which they know it again.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room for its counters. Unlike a model's
    /// values, they have to be made into tensors first.
    #[track_caller]
    fn state_dict(&self) -> Result<StateDict<D>>;

    /// Goes on from `state`. The options are not part of it.
    ///
    /// # Errors
    /// [`Format`](crate::ErrorKind::Format) if it is not the state of this kind of optimizer. Then nothing changes.
    #[track_caller]
    fn load_state_dict(&mut self, state: &StateDict<D>) -> Result<()>;

    /// Writes its [`state_dict`](Self::state_dict) as a checkpoint. See [`StateDict::save`].
    ///
    /// A `Box<dyn Optimizer<D>>` and a `&mut dyn Optimizer<D>` have this method too. For a `&dyn Optimizer<D>`, save
    /// its `state_dict()`.
    ///
    /// # Errors
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be written. The old one is then still whole.
    #[track_caller]
    fn save(&self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        self.state_dict()?.save(path)
    }

    /// Goes on from a file that was saved on any device. Parameters are matched by name.
    ///
    /// For a `&mut dyn Optimizer<D>`, write `Optimizer::load(&mut optimizer, path)`.
    ///
    /// # Errors
    /// Those of [`StateDict::load`] and [`load_state_dict`](Self::load_state_dict). Then nothing has changed.
    #[track_caller]
    fn load(&mut self, path: impl AsRef<Path>) -> Result<()>
    where
        Self: Sized,
    {
        self.load_state_dict(&StateDict::load(path.as_ref())?).in_file(path.as_ref())
    }
}

macro_rules! pointers {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<D: Device, O: Optimizer<D> + ?Sized> Optimizer<D> for $type {
            #[track_caller]
            fn step(&mut self, model: &mut dyn Module<D>, gradients: &Gradients) -> Result<()> {
                (**self).step(model, gradients)
            }

            fn learning_rate(&self) -> f64 {
                (**self).learning_rate()
            }

            fn set_learning_rate(&mut self, rate: f64) {
                (**self).set_learning_rate(rate);
            }

            #[track_caller]
            fn state_dict(&self) -> Result<StateDict<D>> {
                (**self).state_dict()
            }

            #[track_caller]
            fn load_state_dict(&mut self, state: &StateDict<D>) -> Result<()> {
                (**self).load_state_dict(state)
            }
        }
    )*};
}
pointers!(Box<O>, &mut O);
