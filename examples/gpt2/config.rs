//! The sizes of a model, from Hugging Face's `config.json`.

use std::path::Path;

use pretrained::{check_heads, read_config};
use serde::Deserialize;
use serde_json::json;
use situ::Result;

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Config {
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    /// The most tokens that the model can see.
    #[serde(rename = "n_positions")]
    pub positions: usize,
    #[serde(rename = "n_embd")]
    pub width: usize,
    /// Without it, four times the width.
    #[serde(rename = "n_inner")]
    pub hidden: Option<usize>,
    #[serde(rename = "n_layer")]
    pub layers: usize,
    #[serde(rename = "n_head")]
    pub heads: usize,
    #[serde(rename = "layer_norm_epsilon", default = "usual_epsilon")]
    pub epsilon: f64,
    #[serde(rename = "eos_token_id")]
    pub end_of_text: u32,
}

fn usual_epsilon() -> f64 {
    1e-5
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let supported = json!({
            "model_type": "gpt2",
            "activation_function": "gelu_new",
            "scale_attn_weights": true,
            "scale_attn_by_inverse_layer_idx": false,
        });
        let config: Self = read_config(path, &supported)?;
        check_heads(path, config.width, config.heads)?;
        Ok(config)
    }
}
