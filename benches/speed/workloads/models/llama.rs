//! A Llama of SmolLM2-135M's sizes, as far as generating text needs it.

use situ::options::{AttentionOptions, LinearOptions};
use situ::prelude::*;
use situ::{Float, INFER, s};

pub const VOCABULARY: usize = 49_152;
pub const LAYERS: usize = 30;
const WIDTH: usize = 576;
const HIDDEN: usize = 1536;
pub const HEAD: usize = 64;
/// The heads of the keys and the values.
pub const GROUPS: usize = 3;

/// One layer's keys and values, each `[batch, GROUPS, capacity, HEAD]`.
pub type Past<D, E> = [Tensor<D, E>; 2];

#[device_fn]
fn rms_norm(x: Row, weight: Row) -> Row {
    x * ((x * x).mean() + 1e-5).sqrt().recip() * weight
}

#[device_fn]
fn swiglu(gate: f32, up: f32) -> f32 {
    gate / (1.0 + (-gate).exp()) * up
}

#[device_fn]
fn turn(x: f32, y: f32, cos: f32, sin: f32) -> (f32, f32) {
    (x * cos - y * sin, y * cos + x * sin)
}

/// Where the tokens of a call stand in their text.
struct Positions<D, E> {
    first: usize,
    /// Those of the angles by which the pairs of a head turn: `[length, HEAD / 2]`.
    cos: Tensor<D, E>,
    sin: Tensor<D, E>,
}

#[derive(Module)]
struct Layer<D: Device, E: Float> {
    norms: [Param<D, E>; 2],
    /// Of the queries, the keys, the values and the mixed values.
    attention: [nn::Linear<D, E>; 4],
    /// The gate, up and down.
    feed_forward: [nn::Linear<D, E>; 3],
}

impl<D: Device, E: Float> Layer<D, E> {
    fn new() -> Result<Self> {
        let linear = |inputs, outputs| nn::Linear::with(inputs, outputs, LinearOptions::new().bias(false));
        let shared = || linear(WIDTH, GROUPS * HEAD);
        Ok(Self {
            norms: [Param::new(Tensor::ones([WIDTH])?), Param::new(Tensor::ones([WIDTH])?)],
            attention: [linear(WIDTH, WIDTH)?, shared()?, shared()?, linear(WIDTH, WIDTH)?],
            feed_forward: [linear(WIDTH, HIDDEN)?, linear(WIDTH, HIDDEN)?, linear(HIDDEN, WIDTH)?],
        })
    }

    fn forward(
        &self,
        x: Tensor<D, E>,
        [keys, values]: &mut Past<D, E>,
        Positions { first, cos, sin }: &Positions<D, E>,
    ) -> Result<Tensor<D, E>> {
        let ([query, key, value, merge], [gate, up, down]) = (&self.attention, &self.feed_forward);
        let ([batch, length, _], normal) = (x.dims()?, rms_norm::map(&x, &self.norms[0])?);
        let heads = |layer: &nn::Linear<D, E>| {
            layer.forward(&normal)?.reshape([batch, length, INFER, HEAD])?.transpose(1, 2)
        };
        let turned = |heads: Tensor<D, E>| {
            let [x, y] = heads.chunks(-1)?;
            let (x, y) = turn::map(&x, &y, cos, sin)?;
            Tensor::concat(&[&x, &y], -1)
        };
        keys.assign(2, *first, turned(heads(key)?)?)?;
        values.assign(2, *first, heads(value)?)?;
        let [keys, values] = [keys, values].map(|all| all.narrow(2, 0, first + length));
        let mixed =
            turned(heads(query)?)?.attention_with(keys, values, AttentionOptions::new().causal(true))?;
        let x = (x + merge.forward(mixed.transpose(1, 2)?.flatten(2, 3)))?;
        let normal = rms_norm::map(&x, &self.norms[1])?;
        x + down.forward(swiglu::map(&gate.forward(&normal)?, &up.forward(&normal)?))
    }
}

#[derive(Module)]
pub struct Llama<D: Device, E: Float> {
    tokens: nn::Embedding<D, E>,
    layers: Vec<Layer<D, E>>,
    norm: Param<D, E>,
    #[module(unsaved)]
    frequencies: Tensor<D>,
}

impl<D: Device, E: Float> Llama<D, E> {
    pub fn new() -> Result<Self> {
        Ok(Self {
            tokens: nn::Embedding::new(VOCABULARY, WIDTH)?,
            layers: (0..LAYERS).map(|_| Layer::new()).collect::<Result<_>>()?,
            norm: Param::new(Tensor::ones([WIDTH])?),
            frequencies: (Tensor::<D>::arange(HEAD / 2)? * (-2.0 * 1e5_f64.ln() / HEAD as f64))?.exp()?,
        })
    }

    /// The `[batch, VOCABULARY]` logits after `[batch, length]` tokens, which follow the `first` ones in `cache`.
    pub fn next_logits(
        &self,
        tokens: &Tensor<D, i64>,
        cache: &mut [Past<D, E>],
        first: usize,
    ) -> Result<Tensor<D, E>> {
        let numbers = (Tensor::<D>::arange(tokens.dim(1)?)? + first as f64)?;
        let angles = (numbers.unsqueeze(1)? * &self.frequencies)?;
        let positions = Positions { first, cos: angles.cos()?.cast()?, sin: angles.sin()?.cast()? };
        let mut x = self.tokens.forward(tokens)?;
        for (layer, past) in self.layers.iter().zip(cache) {
            x = layer.forward(x, past, &positions)?;
        }
        rms_norm::map(&x.slice(s![.., -1])?, &self.norm)?.matmul(self.tokens.weight.transpose(0, 1))
    }
}
