//! The `gpt2` example agrees with `transformers` on a tiny model, which `make_fixture.py` wrote.

#[path = "../../examples/gpt2/config.rs"]
mod config;
#[path = "../../examples/gpt2/finetune.rs"]
mod finetune;
#[path = "../../examples/gpt2/generate.rs"]
mod generate;
#[path = "../../examples/gpt2/model.rs"]
mod model;
mod reading;
#[path = "../support/mod.rs"]
mod support;
#[path = "../../examples/shared/tokenizer.rs"]
mod tokenizer;
#[path = "../../examples/gpt2/weights.rs"]
mod weights;

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use situ::io::Archive;
use situ::prelude::*;
use situ::{Element, ErrorKind};

use self::config::Config;
use self::finetune::{Precision, Step, Training, finetune};
use self::generate::{Sampling, generate};
use self::model::Gpt2;
use self::support::on_every_device;

on_every_device!(
    logits_match,
    greedy_tokens_from_the_cache_match,
    sampling_draws_from_the_likeliest_tokens,
    accumulated_steps_follow_the_losses_of_whole_batches,
    mixed_precision_stays_near_those_losses,
    saved_weights_have_the_names_and_layout_of_transformers,
);

const PROMPT_LENGTH: usize = 7;
const TWO: NonZeroUsize = NonZeroUsize::new(2).unwrap();
const GREEDY: Sampling = Sampling { tokens: 30, temperature: 0.0, top_k: 1 };
const TRAINING: Training = Training {
    steps: 5,
    length: NonZeroUsize::new(8).unwrap(),
    batch: TWO,
    accumulate: TWO,
    learning_rate: 1e-2,
    precision: Precision::F32,
    in_order: true,
};

fn tiny(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/gpt2/tiny").join(file)
}

fn tiny_model<D: Device>() -> Result<Gpt2<D>> {
    let mut model = Gpt2::new(Config::read(&tiny("config.json"))?, 0.0)?;
    weights::load(&mut model, &tiny("model.safetensors"))?;
    Ok(model)
}

fn expected<E: Element>(name: &str) -> Result<Vec<E>> {
    Archive::open(tiny("expected.safetensors"))?.get(name)?.to_vec()
}

fn continuation<D: Device>(model: &Gpt2<D>, sampling: Sampling) -> Result<Vec<u32>> {
    let mut tokens = Vec::new();
    generate(model, &expected("text")?[..PROMPT_LENGTH], sampling, |token| {
        tokens.push(token);
        Ok(())
    })?;
    Ok(tokens)
}

fn steps<D: Device>(training: Training) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    finetune(&mut tiny_model::<D>()?, &expected("text")?, training, 0, |step| steps.push(step))?;
    Ok(steps)
}

fn losses<D: Device>(precision: Precision) -> Result<Vec<f32>> {
    let steps = steps::<D>(Training { precision, ..TRAINING })?;
    assert!(steps.iter().all(|step| !step.was_skipped), "{precision:?} overflowed");
    Ok(steps.iter().map(|step| step.loss).collect())
}

#[track_caller]
fn assert_close(values: &[f32], expected: &[f32], tolerance: f32) {
    let is_close = values.iter().zip(expected).all(|(value, expected)| (value - expected).abs() <= tolerance);
    assert!(is_close && values.len() == expected.len(), "{values:?} is not {expected:?}");
}

fn logits_match<D: Device>() -> Result<()> {
    let prompt = Tensor::from_slice(&expected("text")?[..PROMPT_LENGTH], [1, PROMPT_LENGTH])?;
    assert_close(&tiny_model::<D>()?.logits(&prompt)?.to_vec()?, &expected("logits")?, 2e-5);
    Ok(())
}

fn greedy_tokens_from_the_cache_match<D: Device>() -> Result<()> {
    assert_eq!(continuation(&tiny_model::<D>()?, GREEDY)?, expected::<u32>("greedy")?);
    Ok(())
}

#[test]
fn generation_stops_at_the_end_of_the_text() -> Result<()> {
    let (mut model, greedy) = (tiny_model::<Cpu>()?, expected::<u32>("greedy")?);
    let end = greedy.iter().position(|&token| token != greedy[0]).expect("the tokens vary");
    model.config.end_of_text = greedy[end];
    assert_eq!(continuation(&model, GREEDY)?, greedy[..end]);
    Ok(())
}

fn sampling_draws_from_the_likeliest_tokens<D: Device>() -> Result<()> {
    let (model, logits) = (tiny_model::<D>()?, expected::<f32>("logits")?);
    let last = &logits[logits.len() - model.config.vocabulary..];
    let mut likeliest: Vec<_> = (0..last.len() as u32).collect();
    likeliest.sort_by(|&a, &b| last[b as usize].total_cmp(&last[a as usize]));
    likeliest[..3].sort_unstable();

    situ::manual_seed(0);
    let draws = (0..24).map(|_| continuation(&model, Sampling { tokens: 1, temperature: 5.0, top_k: 3 }));
    let mut drawn = draws.collect::<Result<Vec<_>>>()?.concat();
    drawn.sort_unstable();
    drawn.dedup();
    assert_eq!(drawn, likeliest[..3]);
    Ok(())
}

fn accumulated_steps_follow_the_losses_of_whole_batches<D: Device>() -> Result<()> {
    assert_close(&losses::<D>(Precision::F32)?, &expected("losses")?, 1e-4);
    Ok(())
}

fn mixed_precision_stays_near_those_losses<D: Device>() -> Result<()> {
    let exact = losses::<D>(Precision::F32)?;
    for (precision, tolerance) in [(Precision::Bf16, 5e-2), (Precision::F16, 1e-2)] {
        let rounded = losses::<D>(precision)?;
        assert_close(&rounded, &expected("losses")?, tolerance);
        assert_ne!(rounded, exact, "{precision:?} had no effect");
    }
    Ok(())
}

fn saved_weights_have_the_names_and_layout_of_transformers<D: Device>() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.safetensors");
    weights::save(&tiny_model::<D>()?, &path)?;
    let (ours, theirs) = (Archive::open(path)?, Archive::open(tiny("model.safetensors"))?);
    assert_eq!(ours.names(), theirs.names());
    for name in ours.names() {
        let (ours, theirs) = (ours.get::<f32>(&name)?, theirs.get::<f32>(&name)?);
        assert_eq!((ours.shape(), ours.as_slice()), (theirs.shape(), theirs.as_slice()), "{name}");
    }
    Ok(())
}

#[test]
fn what_the_model_cannot_do_is_refused() -> Result<()> {
    let (model, many) = (tiny_model::<Cpu>()?, NonZeroUsize::new(41).unwrap());
    for (result, cause) in [
        (continuation(&model, Sampling { tokens: 34, ..GREEDY }).map(drop), "40 positions"),
        (continuation(&model, Sampling { temperature: -1.0, ..GREEDY }).map(drop), "temperature"),
        (steps::<Cpu>(Training { length: many, ..TRAINING }).map(drop), "40 positions"),
        (steps::<Cpu>(Training { batch: many, ..TRAINING }).map(drop), "161 tokens"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn another_architecture_is_refused() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, fs::read_to_string(tiny("config.json"))?.replace("gelu_new", "relu"))?;
    let error = Config::read(file.path()).unwrap_err().to_string();
    assert!(error.contains("`activation_function` is \"relu\""), "{error}");
    Ok(())
}
