//! BERT, after `modeling_bert.py` of `transformers`. The fields have the names that the published weights have.
//!
//! It is never trained here, so it has no dropout.

use pretrained::Files;
use situ::options::LayerNormOptions;
use situ::prelude::*;
use situ::{INFER, s};

use super::config::Config;

#[derive(Module)]
pub struct Bert<D: Device> {
    pub config: Config,
    embeddings: Embeddings<D>,
    #[module(rename = "encoder.layer")]
    layers: Vec<Layer<D>>,
}

impl<D: Device> Bert<D> {
    pub fn load(files: &Files) -> Result<Self> {
        let config = Config::read(files)?;
        let mut model = situ::without_init(|| Self::new(config))?;
        // The pooler serves classifiers, and older files also hold the numbers of the positions.
        let is_unused = |name: &str| name.starts_with("pooler.") || name == "embeddings.position_ids";
        model.load_with(files.weights()?, |name| (!is_unused(name)).then(|| name.to_owned()))?;
        Ok(model)
    }

    fn new(config: Config) -> Result<Self> {
        let table = |count| nn::Embedding::new(count, config.hidden_size);
        let embeddings = Embeddings {
            word_embeddings: table(config.vocab_size)?,
            position_embeddings: table(config.max_position_embeddings)?,
            token_type_embeddings: table(config.type_vocab_size)?,
            norm: layer_norm(&config)?,
        };
        let layers = (0..config.num_hidden_layers).map(|_| Layer::new(&config)).collect::<Result<_>>()?;
        Ok(Self { config, embeddings, layers })
    }

    /// From `[batch, length]` tokens to their `[batch, length, width]` states. `is_real` is `false` for padding.
    pub fn forward(&self, tokens: &Tensor<D, u32>, is_real: &Tensor<D, bool>) -> Result<Tensor<D>> {
        // It is the same for each head and each query.
        let mask = is_real.unsqueeze(1)?.unsqueeze(1)?;
        self.layers.iter().try_fold(self.embeddings.forward(tokens)?, |x, layer| layer.forward(&x, &mask))
    }
}

fn layer_norm<D: Device>(config: &Config) -> Result<nn::LayerNorm<D>> {
    nn::LayerNorm::with(config.hidden_size, LayerNormOptions::new().eps(config.layer_norm_eps))
}

#[derive(Module)]
struct Embeddings<D: Device> {
    word_embeddings: nn::Embedding<D>,
    position_embeddings: nn::Embedding<D>,
    token_type_embeddings: nn::Embedding<D>,
    #[module(rename = "LayerNorm")]
    norm: nn::LayerNorm<D>,
}

impl<D: Device> Forward<D, u32> for Embeddings<D> {
    fn forward(&self, tokens: &Tensor<D, u32>) -> Result<Tensor<D>> {
        let positions = self.position_embeddings.weight.slice(s![..tokens.dim(1)?])?;
        // Only the second text of a pair has another type.
        let first_type = self.token_type_embeddings.weight.slice(s![0])?;
        self.norm.forward(self.word_embeddings.forward(tokens)? + first_type + positions)
    }
}

#[derive(Module)]
struct Layer<D: Device> {
    #[module(rename = "attention.self")]
    attention: SelfAttention<D>,
    #[module(rename = "attention.output")]
    attention_output: Output<D>,
    #[module(rename = "intermediate.dense")]
    intermediate: nn::Linear<D>,
    output: Output<D>,
}

impl<D: Device> Layer<D> {
    fn new(config: &Config) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let square = || nn::Linear::new(width, width);
        let heads = config.num_attention_heads;
        Ok(Self {
            attention: SelfAttention { heads, query: square()?, key: square()?, value: square()? },
            attention_output: Output { dense: square()?, norm: layer_norm(config)? },
            intermediate: nn::Linear::new(width, inner)?,
            output: Output { dense: nn::Linear::new(inner, width)?, norm: layer_norm(config)? },
        })
    }

    fn forward(&self, x: &Tensor<D>, mask: &Tensor<D, bool>) -> Result<Tensor<D>> {
        let x = self.attention_output.forward(&self.attention.forward(x, mask)?, x)?;
        self.output.forward(&self.intermediate.forward(&x)?.gelu()?, &x)
    }
}

#[derive(Module)]
struct SelfAttention<D: Device> {
    heads: usize,
    query: nn::Linear<D>,
    key: nn::Linear<D>,
    value: nn::Linear<D>,
}

impl<D: Device> SelfAttention<D> {
    fn forward(&self, x: &Tensor<D>, mask: &Tensor<D, bool>) -> Result<Tensor<D>> {
        let [batch, length, _] = x.dims()?;
        let heads = |layer: &nn::Linear<D>| {
            layer.forward(x)?.reshape([batch, length, self.heads, INFER])?.transpose(1, 2)
        };
        let mixed = heads(&self.query)?.masked_attention(heads(&self.key), heads(&self.value), mask)?;
        mixed.transpose(1, 2)?.flatten(2, 3)
    }
}

#[derive(Module)]
struct Output<D: Device> {
    dense: nn::Linear<D>,
    #[module(rename = "LayerNorm")]
    norm: nn::LayerNorm<D>,
}

impl<D: Device> Output<D> {
    fn forward(&self, x: &Tensor<D>, residual: &Tensor<D>) -> Result<Tensor<D>> {
        self.norm.forward(self.dense.forward(x)? + residual)
    }
}
