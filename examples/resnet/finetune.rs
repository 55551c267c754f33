//! Training on a folder of pictures.

use std::num::NonZeroUsize;

use situ::data::Loader;
use situ::options::AdamWOptions;
use situ::prelude::*;
use situ::{Error, ErrorKind};

use super::folder::Folder;
use super::model::ResNet;

/// The last layer starts from nothing, while the others need only a nudge.
const CLASSIFIER_RATE_FACTOR: f64 = 10.0;
/// Threads that decode and augment pictures while the model trains.
const WORKERS: usize = 2;

/// How to train.
#[derive(clap::Args, Clone, Copy)]
pub struct Training {
    /// Passes over the pictures.
    #[arg(long, default_value_t = 5)]
    pub epochs: usize,
    /// Pictures in an update.
    #[arg(long, default_value = "16")]
    pub batch: NonZeroUsize,
    /// AdamW's first learning rate, which falls to 0 in a line. The last layer has ten times as much.
    #[arg(long, default_value_t = 1e-4)]
    pub learning_rate: f64,
}

/// What became of one update.
pub struct Step {
    /// From 0.
    pub epoch: usize,
    /// The mean loss of the epoch's pictures, if this was its last update.
    pub epoch_loss: Option<f32>,
}

/// Trains `model` to tell the classes of `folder` apart, reports each step, and leaves it ready to evaluate.
pub fn finetune<D: Device>(
    model: &mut ResNet<D>,
    folder: Folder,
    training: Training,
    seed: u64,
    mut report: impl FnMut(Step) -> Result<()>,
) -> Result<()> {
    model.set_classes(&folder.classes)?;
    model.set_training(true);
    let loader = Loader::new(folder, training.batch.get()).shuffle(seed).workers(WORKERS);
    let schedule =
        optim::Schedule::linear(training.learning_rate, training.epochs.saturating_mul(loader.len()));
    let factor = |name: &str| if name.starts_with("classifier.") { CLASSIFIER_RATE_FACTOR } else { 1.0 };
    let mut optimizer =
        optim::AdamW::<D>::with(training.learning_rate, AdamWOptions::new().rate_factor(factor));
    for epoch in 0..training.epochs {
        let (mut total, mut count) = (0.0, 0.0);
        for (number, batch) in loader.epoch::<D>(epoch).enumerate() {
            let (images, labels) = batch?;
            let loss = model.forward(&images)?.cross_entropy(&labels)?;
            optimizer.set_learning_rate(schedule.rate(epoch * loader.len() + number));
            optimizer.step(model, &loss.backward()?)?;
            total += loss.item()? * labels.len() as f32;
            count += labels.len() as f32;
            if !total.is_finite() {
                let message = format!("epoch {} has diverged; try a lower learning rate", epoch + 1);
                return Err(Error::new(ErrorKind::NotANumber, message));
            }
            report(Step { epoch, epoch_loss: (number + 1 == loader.len()).then(|| total / count) })?;
        }
    }
    model.set_training(false);
    Ok(())
}
