//! Llama, after `modeling_llama.py` of `transformers`. The fields have the names that the published weights have.

use pretrained::{CONFIG, Files};
use situ::activation::silu;
use situ::options::{AttentionOptions, RmsNormOptions};
use situ::prelude::*;
use situ::{INFER, s};

use super::config::Config;
use super::lora::{Projection, linear};

#[derive(Module)]
pub struct Llama<D: Device> {
    pub config: Config,
    #[module(rename = "model.embed_tokens")]
    embed_tokens: nn::Embedding<D>,
    #[module(rename = "model.layers")]
    layers: Vec<Layer<D>>,
    #[module(rename = "model.norm")]
    norm: nn::RmsNorm<D>,
    lm_head: nn::Linear<D>,
    /// The angle by which each pair in a head turns from one position to the next.
    #[module(unsaved)]
    inv_freq: Tensor<D>,
}

/// The keys and values of the tokens so far, so that each new token costs the work of one position.
pub struct Cache<D> {
    layers: Vec<Past<D>>,
    len: usize,
}

/// One layer's keys and values, each `[batch, heads, length, head_dim]`.
type Past<D> = Option<(Tensor<D>, Tensor<D>)>;

impl<D> Cache<D> {
    /// The number of tokens that it has seen.
    pub fn seen(&self) -> usize {
        self.len
    }
}

impl<D: Device> Llama<D> {
    pub fn load(files: &Files) -> Result<Self> {
        let config = Config::read(&files.get(CONFIG)?)?;
        let mut model = situ::without_init(|| Self::new(config))?;
        model.load(files.weights()?)?;
        Ok(model)
    }

    fn new(config: Config) -> Result<Self> {
        let (head_dim, theta) = (config.head_dim(), config.rope_theta());
        let embed_tokens = nn::Embedding::new(config.vocab_size, config.hidden_size)?;
        Ok(Self {
            config,
            lm_head: match config.tie_word_embeddings {
                true => nn::Linear::from_parts(embed_tokens.weight.tie(), None)?,
                false => linear(config.hidden_size, config.vocab_size)?,
            },
            embed_tokens,
            layers: (0..config.num_hidden_layers).map(|_| Layer::new(&config)).collect::<Result<_>>()?,
            norm: rms_norm(&config)?,
            inv_freq: Tensor::from_fn([head_dim / 2], |i| {
                theta.powf(2.0 * i[0] as f32 / head_dim as f32).recip()
            })?,
        })
    }

    pub fn empty_cache(&self) -> Cache<D> {
        Cache { layers: vec![None; self.layers.len()], len: 0 }
    }

    /// For `[batch, length]` tokens, the `[batch, length, vocabulary]` logits of the token after each.
    pub fn logits(&self, tokens: &Tensor<D, u32>) -> Result<Tensor<D>> {
        self.lm_head.forward(self.states(tokens, &mut self.empty_cache()))
    }

    /// The `[batch, vocabulary]` logits of the token after `tokens`, which go on from those that `cache` has seen.
    pub fn next_logits(&self, tokens: &Tensor<D, u32>, cache: &mut Cache<D>) -> Result<Tensor<D>> {
        self.lm_head.forward(self.states(tokens, cache)?.slice(s![.., -1]))
    }

    fn states(&self, tokens: &Tensor<D, u32>, cache: &mut Cache<D>) -> Result<Tensor<D>> {
        let [_, length] = tokens.dims()?;
        let positions = (Tensor::<D>::arange(length)? + cache.len as f64)?;
        let angles = (positions.unsqueeze(1)? * &self.inv_freq)?;
        let rotation = Rotation { cos: angles.cos()?, sin: angles.sin()? };
        let mut x = self.embed_tokens.forward(tokens)?;
        for (layer, past) in self.layers.iter().zip(&mut cache.layers) {
            x = layer.forward(&x, &rotation, past)?;
        }
        cache.len += length;
        self.norm.forward(x)
    }

    /// The linear layers inside the blocks, each with the name of its field.
    pub fn projections(&mut self) -> impl Iterator<Item = (&'static str, &mut Projection<D>)> {
        self.layers.iter_mut().flat_map(|Layer { self_attn, mlp, .. }| {
            let (Attention { q_proj, k_proj, v_proj, o_proj, .. }, Mlp { gate_proj, up_proj, down_proj }) =
                (self_attn, mlp);
            PROJECTIONS.into_iter().zip([q_proj, k_proj, v_proj, o_proj, gate_proj, up_proj, down_proj])
        })
    }
}

pub const PROJECTIONS: [&str; 7] =
    ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"];

fn rms_norm<D: Device>(config: &Config) -> Result<nn::RmsNorm<D>> {
    nn::RmsNorm::with(config.hidden_size, RmsNormOptions::new().eps(config.rms_norm_eps))
}

#[derive(Module)]
struct Layer<D: Device> {
    input_layernorm: nn::RmsNorm<D>,
    self_attn: Attention<D>,
    post_attention_layernorm: nn::RmsNorm<D>,
    mlp: Mlp<D>,
}

impl<D: Device> Layer<D> {
    fn new(config: &Config) -> Result<Self> {
        let (width, inner, head_dim) = (config.hidden_size, config.intermediate_size, config.head_dim());
        let shared_width = head_dim.saturating_mul(config.num_key_value_heads.get());
        Ok(Self {
            input_layernorm: rms_norm(config)?,
            self_attn: Attention {
                head_dim,
                q_proj: Projection::new(width, width)?,
                k_proj: Projection::new(width, shared_width)?,
                v_proj: Projection::new(width, shared_width)?,
                o_proj: Projection::new(width, width)?,
            },
            post_attention_layernorm: rms_norm(config)?,
            mlp: Mlp {
                gate_proj: Projection::new(width, inner)?,
                up_proj: Projection::new(width, inner)?,
                down_proj: Projection::new(inner, width)?,
            },
        })
    }

    fn forward(&self, x: &Tensor<D>, rotation: &Rotation<D>, past: &mut Past<D>) -> Result<Tensor<D>> {
        let x = (x + self.self_attn.forward(&self.input_layernorm.forward(x)?, rotation, past)?)?;
        &x + self.mlp.forward(&self.post_attention_layernorm.forward(&x)?)?
    }
}

#[derive(Module)]
struct Attention<D: Device> {
    head_dim: usize,
    q_proj: Projection<D>,
    k_proj: Projection<D>,
    v_proj: Projection<D>,
    o_proj: Projection<D>,
}

impl<D: Device> Attention<D> {
    fn forward(&self, x: &Tensor<D>, rotation: &Rotation<D>, past: &mut Past<D>) -> Result<Tensor<D>> {
        let [batch, length, _] = x.dims()?;
        let heads = |projection: &Projection<D>| {
            projection.forward(x)?.reshape([batch, length, INFER, self.head_dim])?.transpose(1, 2)
        };
        let queries = rotation.apply(&heads(&self.q_proj)?)?;
        let (mut keys, mut values) = (rotation.apply(&heads(&self.k_proj)?)?, heads(&self.v_proj)?);
        if let Some((past_keys, past_values)) = past {
            keys = Tensor::concat(&[past_keys, &keys], 2)?;
            values = Tensor::concat(&[past_values, &values], 2)?;
        }
        // Each head of the keys serves a group of the queries' heads, without being repeated.
        let mixed = queries.attention_with(&keys, &values, AttentionOptions::new().causal(true))?;
        *past = Some((keys, values));
        self.o_proj.forward(&mixed.transpose(1, 2)?.flatten(2, 3)?)
    }
}

/// The rotary embedding of some positions. Each part is `[length, head_dim / 2]`.
struct Rotation<D> {
    cos: Tensor<D>,
    sin: Tensor<D>,
}

impl<D: Device> Rotation<D> {
    /// Each element in the first half of a head makes a pair with its like in the second.
    fn apply(&self, heads: &Tensor<D>) -> Result<Tensor<D>> {
        let [x, y] = heads.chunks(-1)?;
        let (x, y) = rotate::map(&x, &y, &self.cos, &self.sin)?;
        Tensor::concat(&[&x, &y], -1)
    }
}

#[device_fn]
fn rotate(x: f32, y: f32, cos: f32, sin: f32) -> (f32, f32) {
    (x * cos - y * sin, y * cos + x * sin)
}

#[derive(Module)]
struct Mlp<D: Device> {
    gate_proj: Projection<D>,
    up_proj: Projection<D>,
    down_proj: Projection<D>,
}

impl<D: Device> Forward<D> for Mlp<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.down_proj.forward(&swiglu::map(self.gate_proj.forward(x), self.up_proj.forward(x))?)
    }
}

#[device_fn]
fn swiglu(gate: f32, up: f32) -> f32 {
    silu(gate) * up
}
