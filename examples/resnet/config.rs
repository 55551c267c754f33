//! The sizes and the classes of a model, in Hugging Face's `config.json`.

use std::collections::BTreeMap;
use std::path::Path;

use pretrained::{read_config, text};
use serde::{Deserialize, Serialize};
use serde_json::json;
use situ::{ErrorKind, Result};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Config {
    pub embedding_size: usize,
    pub hidden_sizes: Vec<usize>,
    pub depths: Vec<usize>,
    pub layer_type: LayerType,
    #[serde(default)]
    pub downsample_in_first_stage: bool,
    /// Its keys are the numbers from 0, without a gap.
    pub id2label: BTreeMap<usize, String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LayerType {
    Basic,
    Bottleneck,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let supported = json!({
            "model_type": "resnet",
            "hidden_act": "relu",
            "num_channels": 3,
            "downsample_in_bottleneck": false,
        });
        let config: Self = read_config(path, &supported)?;
        let cause = if config.hidden_sizes.len() != config.depths.len() || config.depths.contains(&0) {
            "each of `hidden_sizes` needs one of `depths`, of at least 1"
        } else if !config.id2label.keys().copied().eq(0..config.id2label.len()) {
            "`id2label` must number the classes from 0, without a gap"
        } else {
            return Ok(config);
        };
        Err(text::in_file(ErrorKind::Format, path, cause))
    }

    /// Writes a file that `transformers` reads too.
    pub fn write(&self, path: &Path) -> Result<()> {
        let mut json = json!(self);
        json["model_type"] = json!("resnet");
        json["architectures"] = json!(["ResNetForImageClassification"]);
        json["label2id"] = self.id2label.iter().map(|(&id, label)| (label.clone(), id)).collect();
        text::write(path, &format!("{json:#}\n"))
    }
}
