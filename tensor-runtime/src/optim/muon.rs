//! Momentum whose updates are orthogonalised.

use std::marker::PhantomData;

use situ_kernels::builtin::{float, update};
use situ_kernels::program::ElementKernel;
use situ_kernels::{DType, Reducer};

use super::engine::{Engine, Formula, optimizer};
use crate::Device;
use crate::error::{Result, error};
use crate::ops::Binary;
use crate::options::{Common, MuonOptions};
use crate::raw::{Arg, Raw, args};

/// Moves each matrix along its mean gradient, after bringing all singular values of that near 1.
///
/// It is for the hidden layers' weights. As in PyTorch, a parameter that has a gradient and is no matrix is an error, so
/// step the others with a second optimizer:
///
/// ```
/// use situ::prelude::*;
///
/// let model = (nn::Linear::<Cpu>::new(4, 8)?, nn::Relu::new(), nn::Linear::new(8, 2)?);
/// let all = model.parameters().into_iter().filter_map(|param| param.typed::<f32>());
/// let (mut matrices, mut others): (Vec<_>, Vec<_>) = all.partition(|param| param.rank() == 2);
/// let (mut muon, mut adamw) = (optim::Muon::new(0.02), optim::AdamW::new(3e-4));
///
/// let gradients = model.forward(&Tensor::randn([16, 4])?)?.mean_all()?.backward()?;
/// muon.step(&mut matrices, &gradients)?;
/// adamw.step(&mut others, &gradients)?;
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Debug)]
pub struct Muon<D> {
    engine: Engine,
    options: MuonOptions,
    device: PhantomData<D>,
}

impl<D: Device> Muon<D> {
    /// With the defaults of [`MuonOptions::new`].
    pub fn new(learning_rate: f64) -> Self {
        Self::with(learning_rate, MuonOptions::new())
    }

    /// [`new`](Self::new) with options.
    pub fn with(learning_rate: f64, options: MuonOptions) -> Self {
        Self { engine: Engine::new(learning_rate), options, device: PhantomData }
    }
}

optimizer!(Muon);

impl Formula for MuonOptions {
    fn common(&self) -> &Common {
        &self.common
    }

    fn moments(&self) -> &'static [&'static str] {
        &["momentum_buffer"]
    }

    fn options(&self) -> Vec<(&'static str, f64, f64)> {
        vec![
            ("the momentum", self.momentum, f64::INFINITY),
            ("the number of iterations", self.iterations as f64, 100.0),
            ("the weight decay", self.decay.rate, f64::INFINITY),
        ]
    }

    fn direction(&self, name: &str, gradient: &Raw, moments: &[Raw]) -> Result<Option<Raw>> {
        if gradient.rank() != 2 {
            let error = error!(Shape, "Muon steps only matrices, but `{name}` is {:?}", gradient.shape());
            return Err(error.with_hint(
                "collect `param.typed::<f32>()` of the matrices among `parameters()` in a `Vec`, and step the others with `AdamW`",
            ));
        }
        // Looking ahead blends the gradient into the mean a second time.
        let kept = self.momentum.powi(if self.nesterov { 2 } else { 1 });
        let fresh = gradient.detach().cast(DType::F32)?.into_binary(Binary::Mul, 1.0 - kept)?;
        let mean = fresh.plus(&moments[0].cast(DType::F32)?.binary(Binary::Mul, kept)?)?;
        // All directions are held until the step is made, so they are kept small.
        orthogonalised(mean, self.iterations)?.cast(DType::BF16).map(Some)
    }

    fn update(
        &self,
        rate: f64,
        name: &str,
        shape: &[usize],
        _: u64,
    ) -> (&'static ElementKernel, Vec<Arg<'static>>) {
        let [rows, columns] = [shape[0], shape[1]].map(|size| size as f64);
        let scale = if self.matches_adamw {
            0.2 * rows.max(columns).sqrt()
        } else {
            (rows / columns).max(1.0).sqrt()
        };
        let retained = 1.0 - rate * self.decay.of(name, shape);
        (update::muon::kernel(), args![retained, 1.0 - self.momentum, rate * scale].into())
    }
}

/// The Newton-Schulz iteration with Keller Jordan's coefficients. As in PyTorch, its factors are rounded to `bf16`.
fn orthogonalised(matrix: Raw, iterations: usize) -> Result<Raw> {
    const COEFFICIENTS: [f64; 3] = [3.4445, -4.7750, 2.0315];
    const LEAST_NORM: f64 = 1e-7;
    // The Gram matrix of the shorter side is the smaller one.
    if matrix.shape()[0] > matrix.shape()[1] {
        return Ok(orthogonalised(matrix.transposed(), iterations)?.transposed());
    }
    let squares = matrix.binary(Binary::Mul, &matrix)?.reduce_all("step", Reducer::Sum)?;
    let norm = squares.unary(float::sqrt::kernel())?.binary(Binary::Maximum, LEAST_NORM)?;
    let ([a, b, c], product) =
        (COEFFICIENTS, |left: &Raw, right: &Raw| left.multiply(right, None, Some(DType::BF16), DType::F32));
    (0..iterations).try_fold(matrix.into_binary(Binary::Div, &norm)?, |x, _| {
        let gram = product(&x, &x.transposed())?;
        let polynomial =
            product(&gram, &gram)?.into_binary(Binary::Mul, c)?.plus(&gram.into_binary(Binary::Mul, b)?)?;
        product(&polynomial, &x)?.plus(&x.into_binary(Binary::Mul, a)?)
    })
}
