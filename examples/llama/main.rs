//! Chats with a pretrained Llama and fine-tunes it with LoRA, on any device.

mod adapter;
mod chat;
mod chatml;
mod config;
mod conversations;
mod finetune;
mod lora;
mod model;
#[path = "../shared/progress.rs"]
mod progress;
mod sampling;
#[path = "../shared/tokenizer.rs"]
mod tokenizer;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use pretrained::text::{self, show};
use pretrained::{Files, TOKENIZER};
use situ::prelude::*;

use self::adapter::Adapter;
use self::chat::{Chat, Ending};
use self::chatml::{ChatMl, Role};
use self::conversations::Conversations;
use self::finetune::{Training, finetune};
use self::model::Llama;
use self::sampling::Sampling;

/// What the chat template of SmolLM2 puts first.
const SYSTEM: &str = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";

/// Chats with a pretrained Llama, and fine-tunes it with LoRA.
#[derive(Parser)]
struct Options {
    /// A name on the Hugging Face Hub, or a folder.
    #[arg(long, global = true, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// What the model is told before the conversation.
    #[arg(long, global = true, default_value = SYSTEM)]
    system: String,
    /// cpu, cuda or cuda:N. Without it: SITU_DEVICE, else the first GPU if there is one, else the CPU.
    #[arg(long, global = true)]
    device: Option<DeviceId>,
    /// Decides the sampled tokens, the start of an adapter and the order of the conversations.
    #[arg(long, global = true, default_value_t = 0)]
    seed: u64,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Answers a question, or else each line that you type.
    Chat {
        /// The question.
        question: Option<String>,
        /// The folder that finetune or Python's peft wrote, or a name on the Hub.
        #[arg(long)]
        adapter: Option<String>,
        #[command(flatten)]
        sampling: Sampling,
    },
    /// Trains an adapter to give the assistant's answers in some conversations.
    Finetune {
        /// A file with one conversation on each line: {"messages": [{"role": "user", "content": "Hi"}, ..]}
        conversations: PathBuf,
        /// The folder for the adapter, which --adapter and Python's peft can load.
        #[arg(long)]
        output: PathBuf,
        #[command(flatten)]
        adapter: Adapter,
        #[command(flatten)]
        training: Training,
    },
    /// Writes the logits after each token of a conversation, up to where the answer starts.
    Logits {
        /// The question.
        question: String,
        /// The folder that finetune or Python's peft wrote, or a name on the Hub.
        #[arg(long)]
        adapter: Option<String>,
        /// The npy file to write.
        #[arg(long)]
        output: PathBuf,
    },
}

fn load<D: Device>(options: &Options, adapter: Option<&str>) -> Result<(ChatMl, Llama<D>)> {
    let (device, files) = (D::open()?, Files::find(&options.model)?);
    let format = ChatMl::read(&files.get(TOKENIZER)?, &options.system)?;
    let mut model = Llama::load(&files)?;
    if let Some(adapter) = adapter {
        Adapter::load(&Files::find(adapter)?, &mut model)?;
    }
    eprintln!("{} has {} parameters, and runs on {device}", options.model, model.parameter_count());
    Ok((format, model))
}

fn run<D: Device>(options: &Options) -> Result<()> {
    situ::manual_seed(options.seed);
    match &options.task {
        Task::Chat { question, adapter, sampling } => {
            let (format, model) = load::<D>(options, adapter.as_deref())?;
            let mut chat = Chat::new(&model, &format, *sampling)?;
            let mut answer = |question: &str| {
                let mut decode = format.tokenizer.decoder();
                let ending = chat.answer(question, |token| show(&decode(token)?))?;
                show("\n")?;
                if ending == Ending::CutOff {
                    eprintln!("(cut off by --tokens, or by the model's last position)");
                }
                Ok(())
            };
            match question {
                Some(question) => answer(question),
                None => text::typed_lines().try_for_each(|question| answer(&question?)),
            }
        }
        Task::Finetune { conversations, output, adapter, training } => {
            let (format, mut model) = load::<D>(options, None)?;
            let positions = model.config.max_position_embeddings;
            let conversations = Conversations::read(conversations, &format, positions)?;
            adapter.attach(&mut model)?;
            // A wrong path should show before the training.
            pretrained::create_folder(output)?;
            eprintln!("training {} parameters", adapter::matrices(&model).parameter_count());

            let bar = progress::bar("step", training.steps);
            finetune(&mut model, conversations, *training, options.seed, |loss| {
                bar.inc(1);
                let step = bar.position();
                bar.suspend(|| show(&format!("step {step}: loss {loss:.6}\n")))
            })?;
            drop(bar);
            adapter.save(&model, &options.model, output)?;
            show(&format!("wrote {}\n", output.display()))
        }
        Task::Logits { question, adapter, output } => {
            let (format, model) = load::<D>(options, adapter.as_deref())?;
            let system = format.message(Role::System, &format.system)?;
            let tokens = [system, format.message(Role::User, question)?, format.before_answer()?].concat();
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
    run::<Auto>(&options)
}
