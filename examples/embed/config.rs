//! The settings of a model, from the files of `transformers` and of `sentence-transformers`.

use pretrained::{CONFIG, Files, check_heads, read_config, text};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use situ::{ErrorKind, Result};

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub type_vocab_size: usize,
    pub max_position_embeddings: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub layer_norm_eps: f64,
}

impl Config {
    pub fn read(files: &Files) -> Result<Self> {
        let supported = json!({
            "model_type": "bert",
            "hidden_act": "gelu",
            "is_decoder": false,
            "position_embedding_type": "absolute",
        });
        let path = files.get(CONFIG)?;
        let config: Self = read_config(&path, &supported)?;
        check_heads(&path, config.hidden_size, config.num_attention_heads)?;
        Ok(config)
    }
}

/// The most tokens of a text that the model was made to read.
pub fn token_limit(files: &Files) -> Result<usize> {
    #[derive(Deserialize)]
    struct Reading {
        max_seq_length: usize,
    }
    let path = files.get("sentence_bert_config.json")?;
    Ok(read_config::<Reading>(&path, &json!({"do_lower_case": false}))?.max_seq_length)
}

/// Refuses a model that makes its embedding in another way than as the mean of its tokens' states.
pub fn check_pooling(files: &Files) -> Result<()> {
    #[derive(Deserialize)]
    struct Stage {
        #[serde(rename = "type")]
        class: String,
    }
    let path = files.get("modules.json")?;
    for Stage { class } in text::read_json(&path, |text| serde_json::from_str::<Vec<_>>(text))? {
        if !matches!(class.rsplit('.').next(), Some("Transformer" | "Pooling" | "Normalize")) {
            return Err(text::in_file(ErrorKind::Format, &path, format!("this example has no {class}")));
        }
    }
    let supported = json!({
        "pooling_mode": "mean",
        "pooling_mode_cls_token": false,
        "pooling_mode_lasttoken": false,
        "pooling_mode_max_tokens": false,
        "pooling_mode_mean_sqrt_len_tokens": false,
        "pooling_mode_mean_tokens": true,
        "pooling_mode_weightedmean_tokens": false,
    });
    read_config::<IgnoredAny>(&files.get("1_Pooling/config.json")?, &supported).map(drop)
}
