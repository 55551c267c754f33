//! Finding the weights in the folder of a model from the Hugging Face Hub.

use std::path::{Path, PathBuf};

use crate::error::{Result, error};

/// What `transformers`, `diffusers` and `peft` call their weights. Many folders have them in both formats.
const NAMES: [&str; 4] = [
    "model.safetensors",
    "diffusion_pytorch_model.safetensors",
    "adapter_model.safetensors",
    "pytorch_model.bin",
];

/// The file of weights, or the index of its shards.
pub(super) fn weights(folder: &Path) -> Result<PathBuf> {
    let names = NAMES.into_iter().flat_map(|name| [name.to_owned(), format!("{name}.index.json")]);
    // A broken link is chosen too, and then reported: the next name may have other weights.
    names.map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok()).ok_or_else(|| {
        error!(Io, "it is a folder without `{}`, an index of its shards, or `{}`", NAMES[0], NAMES[3])
            .with_hint("name the file of weights itself")
    })
}
