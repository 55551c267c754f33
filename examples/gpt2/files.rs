//! The files of a model, from a folder or from the Hugging Face Hub.

use std::fs;
use std::path::{Path, PathBuf};

use hub::Hub;
use situ::{Error, ErrorKind, Result};

use crate::text;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
const SHARD_INDEX: &str = "model.safetensors.index.json";
const PICKLE: &str = "pytorch_model.bin";

pub struct Files {
    pub config: PathBuf,
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

impl Files {
    /// `model` is a folder, or else a name on the Hub.
    pub fn find(model: &str) -> Result<Self> {
        let folder = Path::new(model);
        if folder.is_dir() {
            // A pickle is refused later, with the line of Python that converts it.
            let found = [WEIGHTS, SHARD_INDEX, PICKLE].into_iter().find(|name| folder.join(name).exists());
            let weights = folder.join(found.unwrap_or(WEIGHTS));
            return Ok(Self { config: folder.join(CONFIG), tokenizer: folder.join(TOKENIZER), weights });
        }
        if folder.has_root() || model.starts_with('.') {
            return Err(Error::new(ErrorKind::Io, format!("there is no folder {model}")));
        }
        let hub = Hub::from_env()?;
        let get = |name| {
            let failed = |error| format!("{model} is no folder, and downloading its {name} failed: {error}");
            hub.file(model, name).map_err(|error| Error::new(ErrorKind::Io, failed(error)))
        };
        Ok(Self { config: get(CONFIG)?, tokenizer: get(TOKENIZER)?, weights: get(WEIGHTS)? })
    }

    /// Makes `folder` hold this model, all but its weights.
    pub fn copy_description(&self, folder: &Path) -> Result<()> {
        let failed = |error| Error::new(ErrorKind::Io, format!("{}: {error}", folder.display()));
        fs::create_dir_all(folder).map_err(failed)?;
        for (from, name) in [(&self.config, CONFIG), (&self.tokenizer, TOKENIZER)] {
            // Python's JSON parser refuses a byte order mark, so this copies the text and not the bytes.
            let (text, to) = (text::read(from)?, folder.join(name));
            // The folder may be the model's own, whose files a full disk must not cost.
            if !fs::read(&to).is_ok_and(|bytes| bytes == text.as_bytes()) {
                fs::write(to, text).map_err(failed)?;
            }
        }
        Ok(())
    }
}
