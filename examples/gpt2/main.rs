//! Runs and fine-tunes pretrained GPT-2, on any device.

mod config;
mod finetune;
mod generate;
mod model;
#[path = "../shared/progress.rs"]
mod progress;
#[path = "../shared/tokenizer.rs"]
mod tokenizer;
mod weights;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use pretrained::text::{self, show};
use pretrained::{CONFIG, Files, TOKENIZER, WEIGHTS};
use situ::prelude::*;

use self::config::Config;
use self::finetune::{Step, Training, finetune};
use self::generate::{Sampling, generate};
use self::model::Gpt2;
use self::tokenizer::Tokenizer;

/// Runs and fine-tunes pretrained GPT-2.
#[derive(Parser)]
struct Options {
    /// A name on the Hugging Face Hub, such as openai-community/gpt2, or a folder.
    #[arg(long, global = true, default_value = "distilbert/distilgpt2")]
    model: String,
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long, global = true)]
    device: Option<DeviceId>,
    /// Decides the sampled tokens, the dropout and the order of the sequences.
    #[arg(long, global = true, default_value_t = 0)]
    seed: u64,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Continues a text.
    Generate {
        /// How the text starts.
        prompt: String,
        #[command(flatten)]
        sampling: Sampling,
    },
    /// Trains on a text file.
    Finetune {
        /// A file in UTF-8, or in UTF-16 with a byte order mark.
        text: PathBuf,
        /// The folder for the trained model, which --model and Python's transformers can load.
        #[arg(long)]
        output: PathBuf,
        /// The share of activations that are dropped after the embedding and after each sublayer.
        #[arg(long, default_value_t = 0.1)]
        dropout: f64,
        #[command(flatten)]
        training: Training,
    },
    /// Writes the logits after each token of a text.
    Logits {
        /// The text.
        prompt: String,
        /// The npy file to write.
        #[arg(long)]
        output: PathBuf,
    },
}

struct Pretrained<D: Device> {
    files: Files,
    tokenizer: Tokenizer,
    model: Gpt2<D>,
}

impl<D: Device> Pretrained<D> {
    fn load(name: &str, dropout: f64) -> Result<Self> {
        let (device, files) = (D::open()?, Files::find(name)?);
        let config = Config::read(&files.get(CONFIG)?)?;
        let tokenizer = Tokenizer::read(&files.get(TOKENIZER)?)?;
        let mut model = situ::without_init(|| Gpt2::new(config, dropout))?;
        weights::load(&mut model, &files.weights()?)?;
        eprintln!("{name} has {} parameters, and runs on {device}", model.parameter_count());
        Ok(Self { files, tokenizer, model })
    }
}

fn run<D: Device>(Options { model: name, seed, task, .. }: Options) -> Result<()> {
    situ::manual_seed(seed);
    match task {
        Task::Generate { prompt, sampling } => {
            let Pretrained { tokenizer, model, .. } = Pretrained::<D>::load(&name, 0.0)?;
            let mut decode = tokenizer.decoder();
            show(&prompt)?;
            let outcome =
                generate(&model, &tokenizer.encode(&prompt)?, sampling, |token| show(&decode(token)?));
            show("\n").and(outcome)
        }
        Task::Finetune { text, output, dropout, training } => {
            // A wrong path should show before the download, and before the training.
            let text = text::read(&text)?;
            let Pretrained { files, tokenizer, mut model } = Pretrained::<D>::load(&name, dropout)?;
            files.copy(&[CONFIG, TOKENIZER], &output)?;

            let bar = progress::bar("step", training.steps);
            finetune(&mut model, &tokenizer.encode(&text)?, training, seed, |Step { loss, was_skipped }| {
                bar.inc(1);
                let (step, note) = (bar.position(), if was_skipped { " (overflowed, skipped)" } else { "" });
                bar.suspend(|| println!("step {step}: loss {loss:.6}{note}"));
            })?;
            drop(bar);
            weights::save(&model, &output.join(WEIGHTS))?;
            show(&format!("wrote {}\n", output.display()))
        }
        Task::Logits { prompt, output } => {
            let Pretrained { tokenizer, model, .. } = Pretrained::<D>::load(&name, 0.0)?;
            let tokens = tokenizer.encode(&prompt)?;
            let tokens = Tensor::from_slice(&tokens, [1, tokens.len()])?;
            situ::io::write_npy(output, &situ::no_grad(|| model.logits(&tokens))?.squeeze(0)?)
        }
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(device) = options.device {
        Auto::select(device)?;
    }
    run::<Auto>(options)
}
