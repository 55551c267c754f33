//! Classifies pictures with a pretrained ResNet and fine-tunes it, on any device.

mod config;
mod finetune;
mod folder;
mod model;
mod picture;
mod preprocessor;
#[path = "../shared/progress.rs"]
mod progress;
mod resize;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use pretrained::Files;
use pretrained::text::show;
use situ::data::Dataset;
use situ::prelude::*;

use self::finetune::{Step, Training, finetune};
use self::folder::Folder;
use self::model::ResNet;
use self::preprocessor::{PREPROCESSOR, Preprocessor};

/// Classifies pictures with a pretrained ResNet, and fine-tunes it.
#[derive(Parser)]
struct Options {
    /// A name on the Hugging Face Hub, such as microsoft/resnet-50, or a folder.
    #[arg(long, global = true, default_value = "microsoft/resnet-18")]
    model: String,
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long, global = true)]
    device: Option<DeviceId>,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Prints the likeliest classes of each picture.
    Classify {
        /// JPEG, PNG, WebP, GIF or BMP files.
        #[arg(required = true)]
        pictures: Vec<PathBuf>,
        /// How many classes to print.
        #[arg(long, default_value = "5")]
        top: NonZeroUsize,
    },
    /// Trains on your own classes.
    Finetune {
        /// A folder with a folder of pictures for each class.
        folder: PathBuf,
        /// The folder for the trained model, which --model and Python's transformers can load.
        #[arg(long)]
        output: PathBuf,
        /// Train on the middle of each picture, instead of on random parts that may be mirrored.
        #[arg(long)]
        no_augmentation: bool,
        /// Decides the start of the last layer, and the order and the parts of the pictures.
        #[arg(long, default_value_t = 0)]
        seed: u64,
        #[command(flatten)]
        training: Training,
    },
    /// Writes the logits of a picture.
    Logits {
        /// A JPEG, PNG, WebP, GIF or BMP file.
        picture: PathBuf,
        /// The npy file to write.
        #[arg(long)]
        output: PathBuf,
    },
}

fn logits<D: Device>(model: &ResNet<D>, preprocessor: &Preprocessor, path: &Path) -> Result<Tensor<D>> {
    let image = preprocessor.centre(&picture::read(path)?)?.unsqueeze(0)?.to()?;
    situ::no_grad(|| model.forward(&image))?.squeeze(0)
}

fn run<D: Device>(Options { model: name, task, .. }: Options) -> Result<()> {
    let (device, files) = (D::open()?, Files::find(&name)?);
    let preprocessor = Preprocessor::read(&files.get(PREPROCESSOR)?)?;
    let mut model = ResNet::<D>::load(&files)?;
    eprintln!("{name} has {} parameters, and runs on {device}", model.parameter_count());
    match task {
        Task::Classify { pictures, top } => pictures.iter().try_for_each(|path| {
            let chances = logits(&model, &preprocessor, path)?.softmax(-1)?;
            let (chances, classes) = chances.topk(top.get().min(chances.len()), -1)?;
            show(&format!("{}\n", path.display()))?;
            chances.into_vec()?.into_iter().zip(classes.into_vec()?).try_for_each(|(chance, class)| {
                show(&format!("{:6.1}%  {}\n", 100.0 * chance, model.config.id2label[&(class as usize)]))
            })
        }),
        Task::Finetune { folder, output, no_augmentation, seed, training } => {
            let folder = Folder::read(&folder, preprocessor, !no_augmentation)?;
            eprintln!("training on {} pictures of {} classes", folder.len(), folder.classes.len());
            if let [first, ..] = &folder.skipped[..] {
                eprintln!("skipping {} other entries, such as {}", folder.skipped.len(), first.display());
            }
            // A wrong path should show before the training.
            files.copy(&[PREPROCESSOR], &output)?;

            situ::manual_seed(seed);
            let steps = training.epochs.saturating_mul(folder.len().div_ceil(training.batch.get()));
            let bar = progress::bar("step", steps);
            finetune(&mut model, folder, training, seed, |Step { epoch, epoch_loss }| {
                bar.inc(1);
                let Some(loss) = epoch_loss else { return Ok(()) };
                bar.suspend(|| show(&format!("epoch {}: loss {loss:.6}\n", epoch + 1)))
            })?;
            drop(bar);
            model.save_to(&output)?;
            show(&format!("wrote {}\n", output.display()))
        }
        Task::Logits { picture, output } => {
            situ::io::write_npy(output, &logits(&model, &preprocessor, &picture)?)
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
