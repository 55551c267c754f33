//! A BERT of all-MiniLM-L6-v2's sizes.

use situ::prelude::*;
use situ::{INFER, s};

pub const VOCABULARY: usize = 30_522;
const LAYERS: usize = 6;
const WIDTH: usize = 384;
const HIDDEN: usize = 1536;
const HEADS: usize = 12;

/// The multiply-adds for one text.
pub fn multiply_adds(length: usize) -> usize {
    LAYERS * length * WIDTH * (4 * WIDTH + 2 * HIDDEN + 2 * length)
}

#[derive(Module)]
struct Layer<D: Device> {
    /// Of the queries, the keys, the values and the mixed values.
    attention: [nn::Linear<D>; 4],
    up: nn::Linear<D>,
    down: nn::Linear<D>,
    norms: [nn::LayerNorm<D>; 2],
}

impl<D: Device> Layer<D> {
    fn new() -> Result<Self> {
        let square = || nn::Linear::new(WIDTH, WIDTH);
        Ok(Self {
            attention: [square()?, square()?, square()?, square()?],
            up: nn::Linear::new(WIDTH, HIDDEN)?,
            down: nn::Linear::new(HIDDEN, WIDTH)?,
            norms: [nn::LayerNorm::new(WIDTH)?, nn::LayerNorm::new(WIDTH)?],
        })
    }

    fn forward(&self, x: Tensor<D>, mask: &Tensor<D, bool>) -> Result<Tensor<D>> {
        let ([query, key, value, merge], [batch, length, _]) = (&self.attention, x.dims()?);
        let heads = |layer: &nn::Linear<D>| {
            layer.forward(&x)?.reshape([batch, length, HEADS, INFER])?.transpose(1, 2)
        };
        let mixed = heads(query)?.masked_attention(heads(key), heads(value), mask)?;
        let x = self.norms[0].forward(merge.forward(mixed.transpose(1, 2)?.flatten(2, 3))? + &x)?;
        self.norms[1].forward(self.down.forward(self.up.forward(&x)?.gelu())? + &x)
    }
}

#[derive(Module)]
pub struct Bert<D: Device> {
    tokens: nn::Embedding<D>,
    positions: nn::Embedding<D>,
    norm: nn::LayerNorm<D>,
    layers: Vec<Layer<D>>,
}

impl<D: Device> Bert<D> {
    pub fn new() -> Result<Self> {
        Ok(Self {
            tokens: nn::Embedding::new(VOCABULARY, WIDTH)?,
            positions: nn::Embedding::new(512, WIDTH)?,
            norm: nn::LayerNorm::new(WIDTH)?,
            layers: (0..LAYERS).map(|_| Layer::new()).collect::<Result<_>>()?,
        })
    }

    /// From `[batch, length]` tokens to their states. `is_real` is `false` for padding.
    pub fn forward(&self, tokens: &Tensor<D, i64>, is_real: &Tensor<D, bool>) -> Result<Tensor<D>> {
        let positions = self.positions.weight.slice(s![..tokens.dim(1)?])?;
        let x = self.norm.forward(self.tokens.forward(tokens)? + positions)?;
        let mask = is_real.unsqueeze(1)?.unsqueeze(1)?;
        self.layers.iter().try_fold(x, |x, layer| layer.forward(x, &mask))
    }
}
