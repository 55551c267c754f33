//! A Llama of SmolLM2-135M's sizes in `bf16`, as far as decoding needs it.

use situ::bf16;
use situ::options::{AttentionOptions, LinearOptions};
use situ::prelude::*;

pub const VOCABULARY: usize = 49_152;
pub const LAYERS: usize = 30;
const WIDTH: usize = 576;
const HIDDEN: usize = 1536;
pub const HEAD: usize = 64;
/// The heads of the keys and the values.
pub const GROUPS: usize = 3;

type Halves<D> = Tensor<D, bf16>;

#[device_fn]
fn rms_norm(x: Row, weight: Row) -> Row {
    x * ((x * x).mean() + 1e-5).sqrt().recip() * weight
}

#[device_fn]
fn swiglu(gate: f32, up: f32) -> f32 {
    gate / (1.0 + (-gate).exp()) * up
}

/// Turns the pair `(x, y)` by `position` times `frequency`.
#[device_fn]
fn turn(x: f32, y: f32, frequency: f32, position: f32) -> (f32, f32) {
    let angle = position * frequency;
    (x * angle.cos() - y * angle.sin(), y * angle.cos() + x * angle.sin())
}

#[derive(Module)]
struct Layer<D: Device> {
    norms: [Param<D, bf16>; 2],
    /// Of the queries, the keys, the values and the mixed values.
    attention: [nn::Linear<D, bf16>; 4],
    /// The gate, up and down.
    feed_forward: [nn::Linear<D, bf16>; 3],
}

impl<D: Device> Layer<D> {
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
        x: Halves<D>,
        [keys, values]: &mut [Halves<D>; 2],
        frequencies: &Halves<D>,
        position: usize,
    ) -> Result<Halves<D>> {
        let ([query, key, value, merge], [gate, up, down]) = (&self.attention, &self.feed_forward);
        let normal = rms_norm::map(&x, &self.norms[0])?;
        let heads = |layer: &nn::Linear<D, bf16>| {
            layer.forward(&normal)?.reshape([layer.weight.dim(0)? / HEAD, 1, HEAD])
        };
        let turned = |heads: Halves<D>| {
            let [first, second] = heads.chunks(-1)?;
            let (first, second) = turn::map(&first, &second, frequencies, position as f32)?;
            Tensor::concat(&[&first, &second], -1)
        };
        keys.assign(1, position, turned(heads(key)?)?)?;
        values.assign(1, position, heads(value)?)?;
        let [keys, values] = [keys, values].map(|all| all.narrow(1, 0, position + 1));
        let mixed = turned(heads(query)?)?.attention_with(keys, values, AttentionOptions::new())?;
        let x = (x + merge.forward(mixed.reshape([1, WIDTH])))?;
        let normal = rms_norm::map(&x, &self.norms[1])?;
        x + down.forward(swiglu::map(&gate.forward(&normal)?, &up.forward(&normal)?))
    }
}

#[derive(Module)]
pub struct Llama<D: Device> {
    tokens: nn::Embedding<D, bf16>,
    layers: Vec<Layer<D>>,
    norm: Param<D, bf16>,
    frequencies: Halves<D>,
}

impl<D: Device> Llama<D> {
    pub fn new() -> Result<Self> {
        Ok(Self {
            tokens: nn::Embedding::new(VOCABULARY, WIDTH)?,
            layers: (0..LAYERS).map(|_| Layer::new()).collect::<Result<_>>()?,
            norm: Param::new(Tensor::ones([WIDTH])?),
            frequencies: (Tensor::<D>::arange(HEAD / 2)? * (-2.0 * 1e5_f64.ln() / HEAD as f64))?
                .exp()?
                .cast()?,
        })
    }

    /// The logits after one `token` at `position`. The keys and values of each layer are `[GROUPS, capacity, HEAD]`.
    pub fn decode(
        &self,
        token: &Tensor<D, i64>,
        cache: &mut [[Halves<D>; 2]],
        position: usize,
    ) -> Result<Halves<D>> {
        let mut x = self.tokens.forward(token)?;
        for (layer, past) in self.layers.iter().zip(cache) {
            x = layer.forward(x, past, &self.frequencies, position)?;
        }
        rms_norm::map(&x, &self.norm)?.matmul(self.tokens.weight.transpose(0, 1))
    }
}
