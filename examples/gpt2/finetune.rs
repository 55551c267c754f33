//! Training on a text, with accumulated gradients and mixed precision.

use std::num::NonZeroUsize;

use situ::data::Loader;
use situ::prelude::*;
use situ::{Error, ErrorKind, Gradients, bf16, f16, mixed_precision};

use crate::model::Gpt2;

const MAX_GRADIENT_NORM: f64 = 1.0;

/// The type of the activations and of the factors of products. The weights stay `f32`.
#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    F32,
    Bf16,
    F16,
}

/// How to train.
#[derive(clap::Args, Clone, Copy)]
pub struct Training {
    /// Updates of the weights.
    #[arg(long, default_value_t = 100)]
    pub steps: usize,
    /// Tokens in a sequence.
    #[arg(long, default_value = "128")]
    pub length: NonZeroUsize,
    /// Sequences in a batch.
    #[arg(long, default_value = "2")]
    pub batch: NonZeroUsize,
    /// Batches whose gradients are averaged for one update.
    #[arg(long, default_value = "4")]
    pub accumulate: NonZeroUsize,
    /// AdamW's learning rate.
    #[arg(long, default_value_t = 5e-5)]
    pub learning_rate: f64,
    /// The type of the activations and of the factors of products.
    #[arg(long, value_enum, default_value_t = Precision::F32)]
    pub precision: Precision,
    /// Take the sequences in the order of the text, instead of shuffled.
    #[arg(long)]
    pub in_order: bool,
}

/// What became of one update.
pub struct Step {
    /// Before the update.
    pub loss: f32,
    /// Whether the update was left out, because `f16` overflowed.
    pub was_skipped: bool,
}

/// Cuts the text into sequences, each with the same sequence one token later as its target.
fn sequences(
    tokens: &[u32],
    training: &Training,
    positions: usize,
) -> Result<(Tensor<Cpu, u32>, Tensor<Cpu, u32>)> {
    let (length, batch) = (training.length.get(), training.batch.get());
    let count = tokens.len().saturating_sub(1) / length;
    let refusal = if length > positions {
        format!("a length of {length} does not fit the model's {positions} positions")
    } else if count < batch {
        format!("the text has {} tokens, too few for a batch of {batch} sequences of {length}", tokens.len())
    } else {
        let from = |start: usize| Tensor::from_slice(&tokens[start..][..count * length], [count, length]);
        return Ok((from(0)?, from(1)?));
    };
    Err(Error::new(ErrorKind::InvalidArgument, refusal))
}

/// Trains `model` to predict `tokens`, going through them as often as the steps need, and reports each step.
pub fn finetune<D: Device>(
    model: &mut Gpt2<D>,
    tokens: &[u32],
    training: Training,
    seed: u64,
    mut report: impl FnMut(Step),
) -> Result<()> {
    let sequences = sequences(tokens, &training, model.config.positions)?;
    let loader = Loader::new(sequences, training.batch.get()).drop_last(true);
    let loader = if training.in_order { loader } else { loader.shuffle(seed) };
    let mut batches = (0..).flat_map(|epoch| loader.epoch::<D>(epoch));

    let mut optimizer = optim::AdamW::<D>::new(training.learning_rate);
    // Only `f16` has so narrow a range that small gradients vanish.
    let mut scaler = (training.precision == Precision::F16).then(optim::LossScaler::new);
    for _ in 0..training.steps {
        let (mut gradients, mut mean_loss) = (Gradients::default(), Tensor::<D>::zeros([])?);
        for batch in batches.by_ref().take(training.accumulate.get()) {
            let (inputs, targets) = batch?;
            let logits = match training.precision {
                Precision::F32 => model.logits(&inputs),
                Precision::Bf16 => mixed_precision::<bf16, _>(|| model.logits(&inputs)),
                Precision::F16 => mixed_precision::<f16, _>(|| model.logits(&inputs)),
            };
            let loss = (logits?.cross_entropy(&targets)? / training.accumulate.get() as f64)?;
            mean_loss = (mean_loss + loss.detach())?;
            let loss = if let Some(scaler) = &scaler { scaler.scale(&loss)? } else { loss };
            gradients.accumulate(loss.backward()?)?;
        }
        let gradients =
            if let Some(scaler) = &mut scaler { scaler.unscale(gradients)? } else { Some(gradients) };
        let was_skipped = gradients.is_none();
        if let Some(mut gradients) = gradients {
            _ = gradients.clip_norm_of(model, MAX_GRADIENT_NORM)?;
            optimizer.step(model, &gradients)?;
        }
        report(Step { loss: mean_loss.item()?, was_skipped });
    }
    Ok(())
}
