//! The sizes of a model, from Hugging Face's `config.json`.

use std::path::Path;

use serde_json::{Value, json};
use situ::Result;

use crate::text;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub vocabulary: usize,
    /// The most tokens that the model can see.
    pub positions: usize,
    pub width: usize,
    pub hidden: usize,
    pub layers: usize,
    pub heads: usize,
    pub epsilon: f64,
    pub end_of_text: u32,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        text::read_json(path, |text| {
            Self::from_json(&serde_json::from_str(text).map_err(|error| error.to_string())?)
        })
    }

    fn from_json(json: &Value) -> Result<Self, String> {
        // With other values the weights would still load, but the answers would be wrong.
        for (key, supported) in [
            ("model_type", json!("gpt2")),
            ("activation_function", json!("gelu_new")),
            ("scale_attn_weights", json!(true)),
            ("scale_attn_by_inverse_layer_idx", json!(false)),
        ] {
            if let Some(value) = json.get(key).filter(|&value| *value != supported) {
                return Err(format!("`{key}` is {value}, and this example has only {supported}"));
            }
        }
        let number = |key: &str| {
            let number = json[key].as_u64().and_then(|number| u32::try_from(number).ok());
            number.ok_or_else(|| format!("`{key}` must be a whole number, but is {}", json[key]))
        };
        let size = |key| number(key).map(|number| number as usize);
        let (width, heads) = (size("n_embd")?, size("n_head")?);
        if width.checked_rem(heads) != Some(0) {
            return Err(format!("a width of {width} does not divide into {heads} heads"));
        }
        Ok(Self {
            vocabulary: size("vocab_size")?,
            positions: size("n_positions")?,
            width,
            hidden: if json["n_inner"].is_null() { 4 * width } else { size("n_inner")? },
            layers: size("n_layer")?,
            heads,
            epsilon: json["layer_norm_epsilon"].as_f64().unwrap_or(1e-5),
            end_of_text: number("eos_token_id")?,
        })
    }
}
