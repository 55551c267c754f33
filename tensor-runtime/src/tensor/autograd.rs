//! Asking for gradients.

use std::panic::Location;

use super::{Call, Tensor};
use crate::error::{AtCaller, Result};
use crate::{Device, Element, Float, Gradients, Of, On};

/// # Gradients
///
/// ```
/// use situ::prelude::*;
///
/// let x = Tensor::<Cpu>::from_slice(&[1.0, 2.0], [2])?.requires_grad();
/// let grads = (&x * &x)?.sum_all()?.backward()?;
/// assert_eq!(grads.get(&x)?.to_vec()?, [2.0, 4.0]);
/// # Ok::<(), situ::Error>(())
/// ```
impl<D: Device, E: Element> Tensor<D, E> {
    /// The same values, as a tensor whose gradient [`backward`](Self::backward) will give.
    ///
    /// This works on a computed tensor too, and then the gradient also flows on to its inputs.
    pub fn requires_grad(&self) -> Self
    where
        E: Float,
    {
        Self::new(self.raw().requires_grad())
    }

    /// The same values, through which no gradient flows.
    pub fn detach(&self) -> Self {
        Self::new(self.raw().detach())
    }

    /// The gradients of this single value by every parameter and [`requires_grad`](Self::requires_grad) tensor that
    /// it came from, on whichever device. It frees what the computation saved for it.
    ///
    /// # Errors
    /// [`Autograd`](crate::ErrorKind::Autograd) if nothing that it came from is tracked, or on a second call.
    #[track_caller]
    pub fn backward(&self) -> Result<Gradients>
    where
        E: Float,
    {
        self.raw().backward().map(Gradients::new).at_caller()
    }

    /// [`backward`](Self::backward) for a tensor of any shape, whose own gradient is `upstream`.
    #[track_caller]
    pub fn backward_with(&self, upstream: impl On<D> + Of<E>) -> Result<Gradients>
    where
        E: Float,
    {
        Self::raw_operand(&upstream)
            .and_then(|upstream| self.raw().backward_with(&upstream))
            .map(Gradients::new)
            .at_caller()
    }

    /// The gradient of this single value by `input`, as a tracked tensor that can be differentiated again.
    ///
    /// `input` is any tracked tensor or [`Param`](crate::Param) that the value came from, on whichever device. Nothing
    /// is freed, so the value stays usable, and no other gradient is computed.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let x = Tensor::<Cpu>::from_slice(&[1.0, 2.0], [2])?.requires_grad();
    /// let slope = x.pow(3)?.sum_all()?.grad(&x)?;
    /// let curvature = slope.sum_all()?.grad(&x)?;
    /// assert_eq!((slope.to_vec()?, curvature.to_vec()?), (vec![3.0, 12.0], vec![6.0, 12.0]));
    /// # Ok::<(), situ::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Autograd`](crate::ErrorKind::Autograd) if `input` is not tracked or took no part, if
    /// [`backward`](Self::backward) has freed the way to it, or if that way has no such derivative.
    #[track_caller]
    pub fn grad<T: Device, F: Float>(&self, input: &Tensor<T, F>) -> Result<Tensor<T, F>>
    where
        E: Float,
    {
        Tensor::wrap(self.raw().grad(&input.raw()))
    }

    /// [`grad`](Self::grad) for all that [`backward`](Self::backward) gives a gradient. Those of `backward` are
    /// constants, so a loss that is built from them has no gradient through them.
    #[track_caller]
    pub fn backward_tracked(&self) -> Result<Gradients>
    where
        E: Float,
    {
        self.raw().backward_tracked().map(Gradients::new).at_caller()
    }

    /// These values as a function of `inputs`, with `rule` as its gradient. Any history that they had is dropped.
    ///
    /// So they may have been computed by any means, such as a solver of your own. In the backward pass, `rule` is given
    /// their gradient, and returns that of each input, in its shape.
    ///
    /// ```
    /// use situ::prelude::*;
    ///
    /// let x = Tensor::<Cpu>::from_slice(&[4.0, 16.0], [2])?.requires_grad();
    /// let roots = Tensor::from_vec(x.to_vec()?.into_iter().map(f32::sqrt).collect(), [2])?;
    /// let twice = (2.0 * &roots)?;
    /// let y = roots.with_gradient([&x], move |upstream| Ok([upstream.div(&twice)?]))?;
    /// assert_eq!(y.sum_all()?.backward()?.get(&x)?.to_vec()?, [0.25, 0.125]);
    /// # Ok::<(), situ::Error>(())
    /// ```
    ///
    /// # Errors
    /// They come from a backward pass, and name this line: [`Shape`](crate::ErrorKind::Shape) for a gradient of another
    /// shape than its input, and [`Autograd`](crate::ErrorKind::Autograd) for a second derivative.
    #[track_caller]
    pub fn with_gradient<const N: usize>(
        &self,
        inputs: [&Self; N],
        rule: impl Fn(&Self) -> Result<[Self; N]> + Send + 'static,
    ) -> Result<Self>
    where
        E: Float,
    {
        let untyped = |tensor: &Self| tensor.raw().into_owned();
        let rule = Box::new(move |upstream| Ok(rule(&Self::new(upstream))?.iter().map(untyped).collect()));
        Call::start("with_gradient")
            .computes(&[], Ok(self.raw().with_gradient(&inputs.map(untyped), rule, Location::caller())))
    }
}
