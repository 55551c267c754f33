//! Greedy generation by the `gpt2` example, with the published weights.

#[path = "../../../examples/gpt2/config.rs"]
pub mod config;
#[path = "../../../examples/gpt2/generate.rs"]
mod generate;
#[path = "../../../examples/gpt2/model.rs"]
pub mod model;
#[allow(dead_code, reason = "the benchmark saves nothing")]
#[path = "../../../examples/gpt2/weights.rs"]
mod weights;

use std::rc::Rc;

use pretrained::{CONFIG, Files};
use situ::prelude::*;

use self::config::Config;
use self::generate::{Sampling, generate};
use self::model::Gpt2;
use super::operations::traffic;
use super::{Build, EAGER, Set, Unit, Workload};
use crate::array::{Array, wrong};
use crate::case::{Case, Inputs};

const MODEL: &str = "openai-community/gpt2";
/// "The best way to learn a new language is"
const PROMPT: [u32; 9] = [464, 1266, 835, 284, 2193, 257, 649, 3303, 318];
const TOKENS: usize = 64;

pub const SET: Set = Set {
    name: "gpt2",
    title: "GPT-2 beside `transformers`",
    unit: Unit::TokensPerSecond { tokens: TOKENS },
    peers: EAGER,
    workloads: &[Workload::new("gpt2_generate", Build::Fixed(gpt2_generate)).on_cpu(1.5, EAGER)],
};

fn gpt2_generate() -> Result<Case> {
    let files = Files::find(MODEL)?;
    let mut model = Gpt2::<Auto>::new(Config::read(&files.get(CONFIG)?)?, 0.0)?;
    weights::load(&mut model, &files.weights()?)?;
    // Each token reads every weight once.
    let work = traffic::<f32>(TOKENS * model.parameter_count());
    let mut inputs = Inputs::default();
    drop(inputs.keep(Tensor::from_slice(&PROMPT, [1, PROMPT.len()])?));

    let model = Rc::new(model);
    let checker = Rc::clone(&model);
    let call = move || {
        let mut tokens = Vec::new();
        generate(&model, &PROMPT, Sampling { tokens: TOKENS, temperature: 0.0, top_k: 1 }, |token| {
            tokens.push(token);
            Ok(())
        })?;
        Ok([Tensor::from_vec(tokens, [TOKENS])?])
    };
    let check = move |_: &Inputs, results: &[Array]| each_is_the_likeliest(&checker, &results[0]);
    Ok(Case::new(format!("gpt2_generate {TOKENS}"), inputs, work, call, check))
}

/// Holds the tokens against one pass over the whole text, which uses no cache. The peer checks the model itself.
fn each_is_the_likeliest(model: &Gpt2<Auto>, tokens: &Array) -> Result<()> {
    let tokens: Vec<_> = tokens.values.iter().map(|&token| token as u32).collect();
    let text = Tensor::from_vec([&PROMPT[..], &tokens].concat(), [1, PROMPT.len() + TOKENS])?;
    let logits = situ::no_grad(|| model.logits(&text))?.narrow(1, PROMPT.len() - 1, TOKENS)?;
    match logits.argmax(-1)?.cast::<u32>()?.to_vec()? {
        likeliest if likeliest == tokens => Ok(()),
        likeliest => Err(wrong(format!("the tokens are {tokens:?}, but the likeliest are {likeliest:?}"))),
    }
}
