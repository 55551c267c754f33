//! A GPT.

use situ::prelude::*;

#[derive(Module)]
pub struct Block<D: Device> {
    heads: usize,
    norms: [nn::LayerNorm<D>; 2],
    qkv: nn::Linear<D>,
    out: nn::Linear<D>,
    up: nn::Linear<D>,
    down: nn::Linear<D>,
}

impl<D: Device> Block<D> {
    pub fn new(width: usize, heads: usize) -> Result<Self> {
        Ok(Self {
            heads,
            norms: [nn::LayerNorm::new(width)?, nn::LayerNorm::new(width)?],
            qkv: nn::Linear::new(width, 3 * width)?,
            out: nn::Linear::new(width, width)?,
            up: nn::Linear::new(width, 4 * width)?,
            down: nn::Linear::new(4 * width, width)?,
        })
    }

    pub fn forward(&self, x: Tensor<D>) -> Result<Tensor<D>> {
        let [batch, length, width] = x.dims()?;
        let heads =
            |part: Tensor<D>| part.reshape([batch, length, self.heads, width / self.heads])?.transpose(1, 2);
        let [q, k, v] = self.qkv.forward(self.norms[0].forward(&x)?)?.chunks(-1)?.map(heads);
        let mixed = q?.causal_attention(k, v)?.transpose(1, 2)?.flatten(2, 3)?;
        let x = (x + self.out.forward(mixed))?;
        &x + self.down.forward(self.up.forward(self.norms[1].forward(&x)?)?.gelu_tanh()?)
    }
}

#[derive(Clone, Copy)]
pub struct Sizes {
    pub vocabulary: usize,
    pub context: usize,
    pub width: usize,
    pub heads: usize,
    pub layers: usize,
}

impl Sizes {
    /// GPT-2's smallest, with 124M parameters.
    pub const GPT2: Self = Self { vocabulary: 50_257, context: 1024, width: 768, heads: 12, layers: 12 };
}

/// Its logits come from the embedding of the tokens, as GPT-2's do.
#[derive(Module)]
pub struct Gpt<D: Device> {
    tokens: nn::Embedding<D>,
    positions: nn::Embedding<D>,
    blocks: Vec<Block<D>>,
    norm: nn::LayerNorm<D>,
}

impl<D: Device> Gpt<D> {
    pub fn new(Sizes { vocabulary, context, width, heads, layers }: Sizes) -> Result<Self> {
        let embedding = |count| {
            let mut table = nn::Embedding::new(count, width)?;
            table.weight.set(&table.weight * 0.02).map(|()| table)
        };
        Ok(Self {
            tokens: embedding(vocabulary)?,
            positions: embedding(context)?,
            blocks: (0..layers).map(|_| Block::new(width, heads)).collect::<Result<_>>()?,
            norm: nn::LayerNorm::new(width)?,
        })
    }
}

impl<D: Device> Forward<D, i64> for Gpt<D> {
    fn forward(&self, ids: &Tensor<D, i64>) -> Result<Tensor<D>> {
        let embedded = (self.tokens.forward(ids)? + self.positions.weight.narrow(0, 0, ids.dim(1)?))?;
        let x = self.blocks.iter().try_fold(embedded, |x, block| block.forward(x))?;
        self.norm.forward(x)?.matmul(self.tokens.weight.transpose(0, 1))
    }
}
