//! LoRA: a linear layer stays as it is, and the product of two thin matrices learns what to add to it.

use situ::options::LinearOptions;
use situ::prelude::*;

/// Llama has no biases.
pub fn linear<D: Device>(inputs: usize, outputs: usize) -> Result<nn::Linear<D>> {
    nn::Linear::with(inputs, outputs, LinearOptions::new().bias(false))
}

/// A linear layer that can be adapted.
#[derive(Module)]
pub struct Projection<D: Device> {
    #[module(flatten)]
    base: nn::Linear<D>,
    #[module(flatten)]
    lora: Option<Lora<D>>,
}

#[derive(Module)]
struct Lora<D: Device> {
    #[module(rename = "lora_A")]
    down: nn::Linear<D>,
    #[module(rename = "lora_B")]
    up: nn::Linear<D>,
    scale: f64,
}

impl<D: Device> Projection<D> {
    pub fn new(inputs: usize, outputs: usize) -> Result<Self> {
        Ok(Self { base: linear(inputs, outputs)?, lora: None })
    }

    /// Adds the two matrices. The second starts as zeros, so the layer's results do not change yet.
    pub fn adapt(&mut self, rank: usize, scale: f64) -> Result<()> {
        let [outputs, inputs] = self.base.weight.dims()?;
        let up = nn::Linear::from_parts(Param::new(Tensor::zeros([outputs, rank])?), None)?;
        self.lora = Some(Lora { down: linear(inputs, rank)?, up, scale });
        Ok(())
    }
}

impl<D: Device> Forward<D> for Projection<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        let y = self.base.forward(x)?;
        match &self.lora {
            Some(Lora { down, up, scale }) => y + up.forward(down.forward(x)? * *scale)?,
            None => Ok(y),
        }
    }
}
