//! The sizes of a model, from Hugging Face's `config.json`.

use std::num::NonZeroUsize;
use std::path::Path;

use pretrained::{check_heads, read_config};
use serde::Deserialize;
use serde_json::json;
use situ::Result;

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub num_key_value_heads: NonZeroUsize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f64,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    /// Where `transformers` 4 keeps the base of the rotations.
    rope_theta: Option<f32>,
    /// Where `transformers` 5 does.
    rope_parameters: Option<Rope>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Rope {
    rope_theta: f32,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let supported = json!({
            "model_type": "llama",
            "hidden_act": "silu",
            "attention_bias": false,
            "mlp_bias": false,
            "rope_interleaved": false,
            "rope_scaling": null,
            "rope_parameters/rope_type": "default",
        });
        let config: Self = read_config(path, &supported)?;
        check_heads(path, config.hidden_size, config.num_attention_heads)?;
        Ok(config)
    }

    pub fn head_dim(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }

    pub fn rope_theta(&self) -> f32 {
        self.rope_parameters.map(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0)
    }
}
