//! The `llama` example, beside `transformers` and `peft`.

#[path = "../../examples/llama/adapter.rs"]
mod adapter;
#[path = "../../examples/llama/chat.rs"]
mod chat;
#[path = "../../examples/llama/chatml.rs"]
mod chatml;
#[path = "../../examples/llama/config.rs"]
mod config;
#[path = "../../examples/llama/conversations.rs"]
mod conversations;
#[path = "../../examples/llama/finetune.rs"]
mod finetune;
#[path = "../../examples/llama/lora.rs"]
mod lora;
#[path = "../../examples/llama/model.rs"]
mod model;
#[path = "../../examples/llama/sampling.rs"]
mod sampling;

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use situ::data::Dataset;
use situ::io::Archive;
use situ::prelude::*;
use situ::s;

use self::adapter::Adapter;
use self::chat::{Chat, Ending};
use self::chatml::ChatMl;
use self::conversations::Conversations;
use self::finetune::{Training, finetune};
use self::model::{Llama, PROJECTIONS};
use self::sampling::Sampling;
use crate::fixtures::{as_windows_saves, assert_close, assert_refused, edited, expected, files, tiny};
use crate::support::on_every_device;

on_every_device!(
    logits_match_with_and_without_tied_weights,
    greedy_answers_from_the_cache_match,
    top_p_draws_what_transformers_keeps_and_as_often,
    an_adapter_of_peft_gives_its_logits_and_is_saved_as_it_was,
    lora_follows_the_losses_of_peft_and_leaves_the_rest_alone,
);

const TOLERANCE: f32 = 5e-5;
const GREEDY: Sampling = Sampling { tokens: 8, temperature: 0.0, top_p: 1.0 };
const TWO: NonZeroUsize = NonZeroUsize::new(2).unwrap();
const TRAINING: Training = Training { steps: 4, batch: TWO, learning_rate: 1e-2 };

fn load<D: Device>(folder: impl AsRef<Path>) -> Result<Llama<D>> {
    Llama::load(&files(&folder)?)
}

fn adapted<D: Device>(folder: impl AsRef<Path>) -> Result<(Llama<D>, Adapter)> {
    let mut model = load(tiny("llama"))?;
    let adapter = Adapter::load(&files(&folder)?, &mut model)?;
    Ok((model, adapter))
}

fn format() -> Result<ChatMl> {
    ChatMl::read(&tiny("llama/tokenizer.json"), "be kind")
}

fn conversations(path: impl AsRef<Path>) -> Result<Conversations> {
    Conversations::read(path.as_ref(), &format()?, 96)
}

fn assert_logits<D: Device>(model: &Llama<D>, name: &str) -> Result<()> {
    let prompt = expected::<u32>("llama", "prompt")?.unsqueeze(0)?.to()?;
    assert_close(&model.logits(&prompt)?.squeeze(0)?, &expected("llama", name)?, TOLERANCE)
}

fn answer<D: Device>(chat: &mut Chat<D>, question: &str) -> Result<(Vec<u32>, Ending)> {
    let mut tokens = Vec::new();
    let ending = chat.answer(question, |token| {
        tokens.push(token);
        Ok(())
    })?;
    Ok((tokens, ending))
}

fn logits_match_with_and_without_tied_weights<D: Device>() -> Result<()> {
    assert_logits(&load::<D>(tiny("llama"))?, "logits")?;
    assert_logits(&load::<D>(tiny("llama-untied"))?, "untied")
}

#[test]
fn the_base_of_the_rotations_may_stand_where_transformers_4_puts_it() -> Result<()> {
    let folder = edited("llama", "config.json", "\"rope_parameters\"", "\"rope_theta\": 50, \"unused\"")?;
    assert_logits(&load::<Cpu>(folder)?, "logits")
}

fn greedy_answers_from_the_cache_match<D: Device>() -> Result<()> {
    let (model, format) = (load::<D>(tiny("llama"))?, format()?);
    let mut chat = Chat::new(&model, &format, GREEDY)?;
    for (question, tokens) in ["why", "and so"].into_iter().zip(expected("llama", "answers")?.unbind(0)?) {
        assert_eq!(answer(&mut chat, question)?, (tokens.to_vec()?, Ending::CutOff));
    }
    Ok(())
}

#[test]
fn an_answer_stops_before_the_end_token() -> Result<()> {
    let (model, greedy) = (load::<Cpu>(tiny("llama"))?, expected::<u32>("llama", "answers")?.to_vec()?);
    let end = greedy.iter().position(|&token| token != greedy[0]).expect("the tokens vary");
    let format = ChatMl { end: greedy[end], ..format()? };
    let mut chat = Chat::new(&model, &format, GREEDY)?;
    assert_eq!(answer(&mut chat, "why")?, (greedy[..end].to_vec(), Ending::Complete));
    Ok(())
}

fn top_p_draws_what_transformers_keeps_and_as_often<D: Device>() -> Result<()> {
    let (last, chances) = (expected::<f32>("llama", "logits")?.slice(s![-1])?, expected("llama", "top_p")?);
    let logits = last.to::<D>()?.broadcast_to([400, last.len()])?;
    situ::manual_seed(0);
    let drawn = Sampling { temperature: 2.0, top_p: 0.4, ..GREEDY }.choose(&logits)?;
    let shares = drawn.cpu()?.one_hot(last.len())?.cast::<f32>()?.mean(0)?;
    assert_eq!(shares.gt(0.0)?.to_vec()?, chances.gt(0.0)?.to_vec()?);
    assert_close(&shares, &chances, 0.06)
}

fn an_adapter_of_peft_gives_its_logits_and_is_saved_as_it_was<D: Device>() -> Result<()> {
    let ((model, adapter), folder) = (adapted::<D>(tiny("adapter"))?, tempfile::tempdir()?);
    assert_logits(&model, "adapted")?;
    adapter.save(&model, "tiny", folder.path())?;
    assert_eq!(Archive::open(&folder)?.names(), Archive::open(tiny("adapter"))?.names());
    assert_logits(&adapted::<D>(&folder)?.0, "adapted")
}

#[test]
fn a_new_adapter_changes_nothing_and_is_all_that_trains() -> Result<()> {
    let mut model = load::<Cpu>(tiny("llama"))?;
    Adapter { rank: TWO, alpha: 4.0, targets: PROJECTIONS.map(String::from).into() }.attach(&mut model)?;
    assert_eq!(model.parameters().iter().filter(|param| param.is_trainable()).count(), 2 * 7 * 2);
    assert_logits(&model, "logits")
}

fn lora_follows_the_losses_of_peft_and_leaves_the_rest_alone<D: Device>() -> Result<()> {
    let ((mut model, _), mut losses) = (adapted::<D>(tiny("adapter"))?, Vec::new());
    finetune(&mut model, conversations(tiny("conversations.jsonl"))?, TRAINING, 0, |loss| {
        losses.push(loss);
        Ok(())
    })?;
    assert_close(&Tensor::<Cpu>::from_vec(losses, [4])?, &expected("llama", "losses")?, 1e-4)?;
    let (before, after) = (Archive::open(tiny("llama"))?, model.state_dict());
    before.names().iter().try_for_each(|name| assert_close(&after.get(name)?, &before.get(name)?, 0.0))
}

#[test]
fn conversations_may_have_a_byte_order_mark_windows_line_ends_and_blank_lines() -> Result<()> {
    let path = tiny("conversations.jsonl");
    let file = as_windows_saves(&fs::read_to_string(&path)?.replace('\n', "\n \n"))?;
    let (plain, other) = (conversations(path)?.batch(&[0, 1])?, conversations(file)?.batch(&[0, 1])?);
    assert_eq!((plain.0.to_vec()?, plain.1.to_vec()?), (other.0.to_vec()?, other.1.to_vec()?));
    Ok(())
}

#[test]
fn a_bad_conversation_is_refused_with_its_line() -> Result<()> {
    let line =
        |role, content: &str| format!(r#"{{"messages": [{{"role": "{role}", "content": "{content}"}}]}}"#);
    for (text, cause) in [
        (String::new(), "no conversation"),
        ("hello".to_owned(), "line 2: expected value at column 1"),
        (r#"{"text": "hello"}"#.to_owned(), "line 2: missing field `messages`"),
        (line("tool", "a"), "line 2: unknown variant `tool`"),
        (line("user", "a"), "line 2: it has no message of the assistant"),
        (line("assistant", &"a".repeat(96)), "96 positions"),
    ] {
        assert_refused(conversations(as_windows_saves(&format!("\n{text}"))?), cause);
    }
    Ok(())
}

#[test]
fn a_chat_ends_at_the_last_position() -> Result<()> {
    let (model, format) = (load::<Cpu>(tiny("llama"))?, ChatMl { end: u32::MAX, ..format()? });
    let mut chat = Chat::new(&model, &format, Sampling { tokens: usize::MAX, ..GREEDY })?;
    let (tokens, ending) = answer(&mut chat, "why")?;
    assert_eq!((expected::<u32>("llama", "prompt")?.len() + tokens.len(), ending), (96, Ending::CutOff));
    assert_refused(answer(&mut chat, "and so"), "96 positions");
    Ok(())
}

#[test]
fn bad_options_are_refused() -> Result<()> {
    let ((mut model, adapter), format) = (adapted::<Cpu>(tiny("adapter"))?, format()?);
    for (temperature, top_p) in [(-1.0, 0.5), (f64::NAN, 0.5), (1.0, 0.0), (1.0, 1.5)] {
        assert_refused(Chat::new(&model, &format, Sampling { temperature, top_p, ..GREEDY }), "top-p");
    }
    assert_refused(Adapter { targets: vec!["lm_head".into()], ..adapter }.attach(&mut model), "`lm_head`");
    let (examples, training) = (tiny("conversations.jsonl"), Training { learning_rate: 1e30, ..TRAINING });
    assert_refused(finetune(&mut model, conversations(examples)?, training, 0, |_| Ok(())), "diverged");
    Ok(())
}

#[test]
fn other_architectures_and_adapters_are_refused() -> Result<()> {
    for (old, new, cause) in [
        ("\"llama\"", "\"gemma\"", "`model_type` is \"gemma\""),
        ("\"default\"", "\"llama3\"", "`rope_parameters/rope_type` is \"llama3\""),
        ("\"num_attention_heads\": 4", "\"num_attention_heads\": 0", "into 0 heads"),
        ("\"hidden_size\"", "\"width\"", "missing field `hidden_size`"),
        ("\"tie_word_embeddings\": true", "\"tie_word_embeddings\": false", "lacks `lm_head.weight`"),
    ] {
        assert_refused(load::<Cpu>(edited("llama", "config.json", old, new)?), cause);
    }
    for (old, new, cause) in [
        ("\"use_rslora\": false", "\"use_rslora\": true", "`use_rslora` is true"),
        ("\"r\": 2", "\"r\": 3", "in the model"),
        ("up_proj", "gate_proj", "lacks"),
    ] {
        assert_refused(adapted::<Cpu>(edited("adapter", "adapter_config.json", old, new)?), cause);
    }
    assert_refused(ChatMl::read(&tiny("bert/tokenizer.json"), ""), "ChatML");
    Ok(())
}
