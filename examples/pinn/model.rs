//! The network, and how far it is from solving Burgers' equation.

use std::f64::consts::PI;

use situ::prelude::*;

/// A solution `u(x, t)` for `x` from -1 to 1, which starts as `-sin(πx)` and is 0 at both ends.
#[derive(Module)]
pub struct Solution<D: Device> {
    hidden: Vec<nn::Linear<D>>,
    out: nn::Linear<D>,
}

impl<D: Device> Solution<D> {
    pub fn new(depth: usize, width: usize) -> Result<Self> {
        let layer = |number| nn::Linear::new(if number == 0 { 2 } else { width }, width);
        Ok(Self { hidden: (0..depth).map(layer).collect::<Result<_>>()?, out: nn::Linear::new(width, 1)? })
    }

    /// `u` at `points`, which are rows of `x` and `t`.
    pub fn at(&self, points: &Tensor<D>) -> Result<Tensor<D>> {
        let features =
            self.hidden.iter().try_fold(points.clone(), |features, layer| layer.forward(features)?.tanh())?;
        let [x, t] = points.chunks(1)?;
        // The network's part vanishes at the start and at the ends, so the equation is all that there is to learn.
        (1.0 - x.pow(2)?)? * t * self.out.forward(features)? - x.mul(PI)?.sin()?
    }

    /// `u_t + u u_x - viscosity u_xx`, which is 0 wherever the equation holds.
    pub fn residual(&self, points: &Tensor<D>, viscosity: f64) -> Result<Tensor<D>> {
        let points = points.requires_grad();
        let u = self.at(&points)?;
        // Each `u` depends on its own point alone, so the gradient of their sum has the slopes of each.
        let [u_x, u_t] = u.sum_all()?.grad(&points)?.chunks(1)?;
        let u_xx = u_x.sum_all()?.grad(&points)?.narrow(1, 0, 1)?;
        u * u_x + u_t - u_xx.mul(viscosity)?
    }
}
