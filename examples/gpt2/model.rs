//! GPT-2. The fields have the names that its published weights have.

use situ::options::LayerNormOptions;
use situ::prelude::*;

use crate::config::Config;

#[derive(Module)]
pub struct Gpt2<D: Device> {
    pub config: Config,
    /// The embedding of tokens.
    wte: nn::Embedding<D>,
    /// The embedding of positions.
    wpe: nn::Embedding<D>,
    dropout: nn::Dropout<D>,
    h: Vec<Block<D>>,
    ln_f: nn::LayerNorm<D>,
    /// Its weight is tied to that of `wte`.
    lm_head: nn::Linear<D>,
}

impl<D: Device> Gpt2<D> {
    /// A model that is yet to get its weights.
    pub fn new(config: Config, dropout: f64) -> Result<Self> {
        let wte = nn::Embedding::new(config.vocabulary, config.width)?;
        Ok(Self {
            config,
            lm_head: nn::Linear::from_parts(wte.weight.tie(), None)?,
            wte,
            wpe: nn::Embedding::new(config.positions, config.width)?,
            dropout: nn::Dropout::new(dropout)?,
            h: (0..config.layers).map(|_| Block::new(&config, dropout)).collect::<Result<_>>()?,
            ln_f: layer_norm(&config)?,
        })
    }

    /// For `[batch, length]` tokens, the `[batch, length, vocabulary]` logits of the token after each.
    pub fn logits(&self, tokens: &Tensor<D, u32>) -> Result<Tensor<D>> {
        let mut x = self.embed(tokens, 0)?;
        for block in &self.h {
            x = block.forward(&x, None)?;
        }
        self.lm_head.forward(self.ln_f.forward(x))
    }

    /// The `[batch, vocabulary]` logits of the token after `tokens`, which go on from those that `cache` has seen.
    pub fn next_logits(&self, tokens: &Tensor<D, u32>, cache: &mut Cache<D>) -> Result<Tensor<D>> {
        let ([_, length], start) = (tokens.dims()?, cache.len);
        let mut x = self.embed(tokens, start)?;
        for (block, past) in self.h.iter().zip(&mut cache.layers) {
            x = block.forward(&x, Some((past, start)))?;
        }
        cache.len += length;
        self.lm_head.forward(self.ln_f.forward(x.narrow(1, length.saturating_sub(1), 1)?.squeeze(1)))
    }

    fn embed(&self, tokens: &Tensor<D, u32>, start: usize) -> Result<Tensor<D>> {
        let positions = self.wpe.weight.narrow(0, start, tokens.dim(1)?)?;
        self.dropout.forward(self.wte.forward(tokens)? + positions)
    }
}

fn layer_norm<D: Device>(config: &Config) -> Result<nn::LayerNorm<D>> {
    nn::LayerNorm::with(config.width, LayerNormOptions::new().eps(config.epsilon))
}

#[derive(Module)]
struct Block<D: Device> {
    ln_1: nn::LayerNorm<D>,
    attn: Attention<D>,
    ln_2: nn::LayerNorm<D>,
    mlp: Mlp<D>,
    dropout: nn::Dropout<D>,
}

impl<D: Device> Block<D> {
    fn new(config: &Config, dropout: f64) -> Result<Self> {
        let &Config { width, hidden, heads, .. } = config;
        let hidden = hidden.unwrap_or(4 * width);
        Ok(Self {
            ln_1: layer_norm(config)?,
            attn: Attention {
                heads,
                c_attn: nn::Linear::new(width, 3 * width)?,
                c_proj: nn::Linear::new(width, width)?,
            },
            ln_2: layer_norm(config)?,
            mlp: Mlp { c_fc: nn::Linear::new(width, hidden)?, c_proj: nn::Linear::new(hidden, width)? },
            dropout: nn::Dropout::new(dropout)?,
        })
    }

    fn forward(&self, x: &Tensor<D>, past: Option<(&mut Past<D>, usize)>) -> Result<Tensor<D>> {
        let x = (x + self.dropout.forward(self.attn.forward(&self.ln_1.forward(x)?, past))?)?;
        &x + self.dropout.forward(self.mlp.forward(&self.ln_2.forward(&x)?))?
    }
}

#[derive(Module)]
struct Attention<D: Device> {
    heads: usize,
    c_attn: nn::Linear<D>,
    c_proj: nn::Linear<D>,
}

impl<D: Device> Attention<D> {
    /// `past` comes with the position of the first token of `x`.
    fn forward(&self, x: &Tensor<D>, past: Option<(&mut Past<D>, usize)>) -> Result<Tensor<D>> {
        let [batch, length, width] = x.dims()?;
        let by_head = self.c_attn.forward(x)?.reshape([batch, length, 3 * self.heads, width / self.heads])?;
        let [queries, keys, values] = by_head.transpose(1, 2)?.chunks(1)?;
        let (keys, values) = match past {
            Some((past, start)) => {
                (extend(&mut past.keys, start, &keys)?, extend(&mut past.values, start, &values)?)
            }
            None => (keys, values),
        };
        let mixed = queries.causal_attention(&keys, &values)?;
        self.c_proj.forward(mixed.transpose(1, 2)?.reshape([batch, length, width]))
    }
}

#[derive(Module)]
struct Mlp<D: Device> {
    c_fc: nn::Linear<D>,
    c_proj: nn::Linear<D>,
}

impl<D: Device> Forward<D> for Mlp<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.c_proj.forward(self.c_fc.forward(x)?.gelu_tanh())
    }
}

/// The keys and values of the tokens so far, so that each new token costs the work of one position.
pub struct Cache<D> {
    layers: Vec<Past<D>>,
    len: usize,
}

/// Each is `[batch, heads, capacity, width of a head]`.
struct Past<D> {
    keys: Tensor<D>,
    values: Tensor<D>,
}

impl<D: Device> Cache<D> {
    pub fn new(config: &Config, batch: usize, capacity: usize) -> Result<Self> {
        let room = || Tensor::zeros([batch, config.heads, capacity, config.width / config.heads]);
        let layers = (0..config.layers).map(|_| Ok(Past { keys: room()?, values: room()? }));
        Ok(Self { layers: layers.collect::<Result<_>>()?, len: 0 })
    }
}

/// Writes `new` in place, and gives a view of everything up to its end.
fn extend<D: Device>(store: &mut Tensor<D>, start: usize, new: &Tensor<D>) -> Result<Tensor<D>> {
    store.assign(2, start, new)?;
    store.narrow(2, 0, start + new.dim(2)?)
}
