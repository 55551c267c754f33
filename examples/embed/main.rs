//! Searches lines of text by meaning with a pretrained BERT, on any device.

mod config;
mod encoder;
mod lines;
mod model;
#[path = "../shared/progress.rs"]
mod progress;
#[path = "../shared/tokenizer.rs"]
mod tokenizer;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use pretrained::Files;
use pretrained::text::{self, show};
use situ::prelude::*;

use self::encoder::{Encoder, closest};
use self::lines::Line;

/// Searches lines of text by meaning.
///
/// The model reads only the start of a long line: the default one reads 256 tokens.
#[derive(Parser)]
struct Options {
    /// A name on the Hugging Face Hub, or a folder.
    #[arg(long, global = true, default_value = "sentence-transformers/all-MiniLM-L6-v2")]
    model: String,
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long, global = true)]
    device: Option<DeviceId>,
    /// Lines that go through the model together.
    #[arg(long, global = true, default_value = "32")]
    batch: NonZeroUsize,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Prints the lines that are closest to a query, or else to each line that you type.
    Search {
        /// A file in UTF-8, or in UTF-16 with a byte order mark.
        file: PathBuf,
        /// What to look for.
        query: Option<String>,
        /// How many lines to print.
        #[arg(long, default_value = "5")]
        top: NonZeroUsize,
    },
    /// Writes a vector of length 1 for each line that is not blank.
    Vectors {
        /// A file in UTF-8, or in UTF-16 with a byte order mark.
        file: PathBuf,
        /// The npy file to write.
        #[arg(long)]
        output: PathBuf,
    },
}

fn run<D: Device>(Options { model, batch, task, .. }: Options) -> Result<()> {
    let (Task::Search { file, .. } | Task::Vectors { file, .. }) = &task;
    let (device, lines) = (D::open()?, lines::read(file)?);
    let encoder = Encoder::<D>::load(&Files::find(&model)?)?;
    eprintln!("{model} reads {} lines on {device}", lines.len());

    let bar = progress::bar("line", lines.len());
    let texts: Vec<_> = lines.iter().map(|line| line.text.as_str()).collect();
    let vectors = encoder.embed(&texts, batch, |count| bar.inc(count as u64))?;
    drop(bar);

    match task {
        Task::Search { query, top, .. } => {
            let search = |query: &str| {
                for (row, cosine) in closest(&vectors, &encoder.embed(&[query], batch, drop)?, top.get())? {
                    let Line { number, text } = &lines[row];
                    show(&format!("{cosine:6.3}  {number}: {text}\n"))?;
                }
                Ok(())
            };
            match query {
                Some(query) => search(&query),
                None => text::typed_lines().try_for_each(|query| search(&query?)),
            }
        }
        Task::Vectors { output, .. } => situ::io::write_npy(output, &vectors),
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(device) = options.device {
        Auto::select(device)?;
    }
    run::<Auto>(options)
}
