//! Training on the assistant's answers.

use std::num::NonZeroUsize;

use situ::data::Loader;
use situ::options::CrossEntropyOptions;
use situ::prelude::*;
use situ::{Error, ErrorKind};

use super::conversations::{Conversations, IGNORED};
use super::model::Llama;

const MAX_GRADIENT_NORM: f64 = 1.0;

/// How to train.
#[derive(clap::Args, Clone, Copy)]
pub struct Training {
    /// Updates of the adapter.
    #[arg(long, default_value_t = 60)]
    pub steps: usize,
    /// Conversations in an update.
    #[arg(long, default_value = "4")]
    pub batch: NonZeroUsize,
    /// AdamW's first learning rate, which falls to 0 in a line.
    #[arg(long, default_value_t = 5e-4)]
    pub learning_rate: f64,
}

/// Trains what is not frozen in `model`, going through the conversations as often as the steps need, and reports each
/// step's loss.
pub fn finetune<D: Device>(
    model: &mut Llama<D>,
    conversations: Conversations,
    training: Training,
    seed: u64,
    mut report: impl FnMut(f32) -> Result<()>,
) -> Result<()> {
    let loader = Loader::new(conversations, training.batch.get()).shuffle(seed);
    let batches = (0..).flat_map(|epoch| loader.epoch::<D>(epoch));
    let schedule = optim::Schedule::linear(training.learning_rate, training.steps);
    let mut optimizer = optim::AdamW::<D>::new(training.learning_rate);
    for (step, batch) in (0..training.steps).zip(batches) {
        let (tokens, labels) = batch?;
        let options = CrossEntropyOptions::new().ignore_index(IGNORED);
        let loss = model.logits(&tokens)?.cross_entropy_with(&labels, options)?;
        let mut gradients = loss.backward()?;
        if !gradients.clip_norm_of(model, MAX_GRADIENT_NORM)?.item()?.is_finite() {
            let message = format!("step {} has diverged; try a lower learning rate", step + 1);
            return Err(Error::new(ErrorKind::NotANumber, message));
        }
        optimizer.set_learning_rate(schedule.rate(step));
        optimizer.step(model, &gradients)?;
        report(loss.item()?)?;
    }
    Ok(())
}
