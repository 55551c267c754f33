//! The files of a model, from a folder or from the Hugging Face Hub.

use std::fs;
use std::path::{Path, PathBuf};

use hub::Hub;
use situ::{Error, ErrorKind, Result};

use crate::text;

/// The file with a model's sizes.
pub const CONFIG: &str = "config.json";
/// The file with its tokenizer.
pub const TOKENIZER: &str = "tokenizer.json";
/// The file with its weights, unless they are in shards.
pub const WEIGHTS: &str = "model.safetensors";

/// Where the files of one model are.
pub struct Files {
    model: String,
    /// `None` if `model` is a folder.
    hub: Option<Hub>,
}

impl Files {
    /// `model` is a folder, or else a name on the Hub. Nothing is downloaded yet.
    pub fn find(model: &str) -> Result<Self> {
        let folder = Path::new(model);
        let hub = if folder.is_dir() {
            None
        } else if folder.has_root() || model.starts_with('.') {
            return Err(Error::new(ErrorKind::Io, format!("there is no folder {model}")));
        } else {
            Some(Hub::from_env()?)
        };
        Ok(Self { model: model.to_owned(), hub })
    }

    /// The path of the file `name`, after its download if it needs one.
    pub fn get(&self, name: &str) -> Result<PathBuf> {
        let Self { model, hub } = self;
        let Some(hub) = hub else { return Ok(Path::new(model).join(name)) };
        let failed = |error| format!("{model} is no folder, and downloading its {name} failed: {error}");
        hub.file(model, name).map_err(|error| Error::new(ErrorKind::Io, failed(error)))
    }

    /// What to give to `load`, which finds the weights or their shards in a folder by itself.
    pub fn weights(&self) -> Result<PathBuf> {
        if self.hub.is_some() { self.get(WEIGHTS) } else { Ok(self.model.clone().into()) }
    }

    /// Copies some of its text files into `folder`, which it makes if need be.
    pub fn copy(&self, names: &[&str], folder: &Path) -> Result<()> {
        create_folder(folder)?;
        // Python's JSON parser refuses a byte order mark, so this copies the text and not the bytes.
        names.iter().try_for_each(|name| text::write(&folder.join(name), &text::read(&self.get(name)?)?))
    }
}

/// Makes `folder` and its parents, unless they are there.
pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(|error| text::in_file(ErrorKind::Io, folder, error))
}
