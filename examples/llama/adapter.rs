//! The LoRA matrices of a whole model, and their files as `peft` has them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;

use pretrained::{Files, read_config, text};
use serde::Deserialize;
use serde_json::json;
use situ::prelude::*;
use situ::{Error, ErrorKind};

use super::model::{Llama, PROJECTIONS};

const CONFIG: &str = "adapter_config.json";
const WEIGHTS: &str = "adapter_model.safetensors";

/// The form of an adapter.
#[derive(clap::Args, Clone, Deserialize)]
pub struct Adapter {
    /// The width between the two matrices.
    #[arg(long, default_value = "8")]
    #[serde(rename = "r")]
    pub rank: NonZeroUsize,
    /// Their product is multiplied by alpha / rank.
    #[arg(long, default_value_t = 16.0)]
    #[serde(rename = "lora_alpha")]
    pub alpha: f64,
    /// The layers to adapt in each block, with commas between them.
    #[arg(long, value_delimiter = ',', default_values = PROJECTIONS)]
    #[serde(rename = "target_modules")]
    pub targets: Vec<String>,
}

impl Adapter {
    /// Gives `model` new matrices, and freezes all else.
    pub fn attach<D: Device>(&self, model: &mut Llama<D>) -> Result<()> {
        if let Some(target) = self.targets.iter().find(|target| !PROJECTIONS.contains(&target.as_str())) {
            let message = format!("`{target}` cannot be adapted, but only {}", PROJECTIONS.join(", "));
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        for (name, projection) in model.projections() {
            if self.targets.iter().any(|target| target == name) {
                projection.adapt(self.rank.get(), self.alpha / self.rank.get() as f64)?;
            }
        }
        model.set_trainable_if(is_lora);
        Ok(())
    }

    /// Gives `model` the adapter in `files`.
    pub fn load<D: Device>(files: &Files, model: &mut Llama<D>) -> Result<Self> {
        let supported = json!({
            "peft_type": "LORA",
            "alora_invocation_tokens": null,
            "alpha_pattern": {},
            "bias": "none",
            // Some other starts change the base model's weights too.
            "init_lora_weights": true,
            "layer_replication": null,
            "rank_pattern": {},
            "use_dora": false,
            "use_rslora": false,
        });
        let adapter: Self = read_config(&files.get(CONFIG)?, &supported)?;
        adapter.attach(model)?;
        matrices(model).load(files.get(WEIGHTS)?)?;
        Ok(adapter)
    }

    /// Writes it into `folder`, with the matrices that `model` has. `base` is the name of the model without them.
    pub fn save<D: Device>(&self, model: &Llama<D>, base: &str, folder: &Path) -> Result<()> {
        let config = json!({
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            "base_model_name_or_path": base,
            "r": self.rank,
            "lora_alpha": self.alpha,
            "target_modules": self.targets,
        });
        text::write(&folder.join(CONFIG), &format!("{config:#}\n"))?;
        matrices(model).save(folder.join(WEIGHTS))
    }
}

fn is_lora(name: &str) -> bool {
    name.contains(".lora_")
}

/// Handles to the model's own matrices under the names of `peft`, as a module that saves and loads only those.
pub fn matrices<D: Device>(model: &Llama<D>) -> BTreeMap<String, Param<D>> {
    let matrices = model.parameters().into_iter().filter(|param| is_lora(param.name()));
    matrices
        .filter_map(|param| Some((format!("base_model.model.{}", param.name()), param.typed()?)))
        .collect()
}
