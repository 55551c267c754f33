//! The gradients of one module's parameters.

use std::panic::Location;

use situ_kernels::DType;
use situ_kernels::builtin::float;

use super::{Module, StateDict};
use crate::device::Place;
use crate::error::{AtCaller, Result};
use crate::raw::Raw;
use crate::tensor::Call;
use crate::{Device, Gradients, Tensor};

impl Gradients {
    /// The gradients of the parameters of `model` that have one on `D`, under their names.
    pub fn named<D: Device>(&self, model: &(impl Module<D> + ?Sized)) -> StateDict<D> {
        let parameters = model.parameters();
        let named = parameters
            .iter()
            .filter_map(|param| Some((param.name().to_owned(), self.of(&param.slot.get()).ok()??)));
        StateDict::from_raw(named.collect())
    }

    /// The joint Euclidean norm of the gradients of the parameters of `model`, as a scalar. It reads nothing back.
    ///
    /// A tied parameter counts once, and one without a gradient not at all.
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::ErrorKind::OutOfMemory) if there is no room for the sums.
    #[track_caller]
    pub fn norm<D: Device>(&self, model: &(impl Module<D> + ?Sized)) -> Result<Tensor<D>> {
        let _call = Call::start("norm");
        let squares = self.squared_norm(&self.keys_in(model)).at_caller()?;
        Tensor::wrap(root(squares.as_ref(), D::place().at_caller()?))
    }

    /// Scales the gradients of the parameters of `model` alike, so that their [`norm`](Self::norm) is at most `max`,
    /// and returns the norm that they had. Other gradients neither count nor change. It reads nothing back.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let (actor, critic) = (Param::new(Tensor::<Cpu>::scalar(100.0)?), Param::new(Tensor::scalar(0.5)?));
    /// let mut gradients = (&actor * &critic)?.backward()?;
    /// assert_eq!(gradients.clip_norm_of(&critic, 1.0)?.item()?, 100.0);
    /// assert_eq!((gradients.get(&actor)?.item()?, gradients.norm(&critic)?.round()?.item()?), (0.5, 1.0));
    /// # Ok::<(), situ::Error>(())
    /// ```
    ///
    /// # Errors
    /// Also [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `max` is negative.
    #[track_caller]
    pub fn clip_norm_of<D: Device>(
        &mut self,
        model: &(impl Module<D> + ?Sized),
        max: f64,
    ) -> Result<Tensor<D>> {
        let (keys, _call) = (self.keys_in(model), Call::start("clip_norm_of"));
        let squares = self.squared_norm(&keys).at_caller()?;
        let norm = root(squares.as_ref(), D::place().at_caller()?).at_caller()?;
        Tensor::wrap(self.clip(&keys, squares.as_ref(), max).map(|()| norm))
    }

    fn keys_in<D: Device>(&self, model: &(impl Module<D> + ?Sized)) -> Vec<u64> {
        self.keys_of(model.parameters().iter().map(|param| param.slot.get()))
    }
}

/// The `f32` norm on `place`, from a sum of squares that may have had no terms.
#[track_caller]
fn root(squares: Option<&Raw>, place: Place) -> Result<Raw> {
    match squares {
        Some(squares) => {
            squares.unary(float::sqrt::kernel())?.cast(DType::F32)?.to(place, Location::caller())
        }
        None => Raw::zeros(place, &[], DType::F32),
    }
}
