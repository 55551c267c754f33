//! All that a job needs to go on where it stopped. It is the same on every rank, so one writes it and all read it.

use std::fs;
use std::path::{Path, PathBuf};

use situ::StateDict;
use situ::prelude::*;

use crate::digits::{CLASSES, PIXELS};

const HIDDEN: usize = 128;
const LEARNING_RATE: f64 = 5e-3;
const PROGRESS: &str = "progress.safetensors";

pub struct Run {
    pub model: (nn::Linear<Auto>, nn::Relu<Auto>, nn::Linear<Auto>),
    pub optimizer: optim::AdamW<Auto>,
    /// How many are complete.
    pub epochs: u32,
}

impl Run {
    pub fn new() -> Result<Self> {
        let model = (nn::Linear::new(PIXELS, HIDDEN)?, nn::Relu::new(), nn::Linear::new(HIDDEN, CLASSES)?);
        Ok(Self { model, optimizer: optim::AdamW::new(LEARNING_RATE), epochs: 0 })
    }

    /// Goes on from the last checkpoint in `folder`, if there is one.
    pub fn resume(&mut self, folder: &Path) -> Result<()> {
        if folder.join(PROGRESS).try_exists()? {
            self.epochs = StateDict::<Cpu>::load(folder.join(PROGRESS))?.get("epochs")?.item()?;
            self.model.load(self.path(folder, "model"))?;
            self.optimizer.load(self.path(folder, "optimizer"))?;
        }
        Ok(())
    }

    /// The file that names the epoch is replaced last, so a job that is killed in between leaves the epoch before whole.
    pub fn save(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        self.model.save(self.path(folder, "model"))?;
        self.optimizer.save(self.path(folder, "optimizer"))?;
        let mut progress = StateDict::<Cpu>::new();
        progress.insert("epochs", Tensor::scalar(self.epochs)?);
        progress.save(folder.join(PROGRESS))
    }

    fn path(&self, folder: &Path, part: &str) -> PathBuf {
        folder.join(format!("{part}-{}.safetensors", self.epochs))
    }
}
