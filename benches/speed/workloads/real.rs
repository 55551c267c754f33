//! Published architectures with random weights, beside the runtimes that people use for them on a CPU.

use situ::options::{AttentionOptions, SgdOptions};
use situ::prelude::*;
use situ::{Float, bf16};

use super::models::bert::{self, Bert};
use super::models::llama::{self, GROUPS, HEAD, LAYERS, Llama};
use super::models::resnet::{RESNET18, ResNet};
use super::operations::traffic;
use super::training::{step_work, steps_by};
use super::{Build, Set, Unit, Workload};
use crate::case::{Case, Checked, Inputs, Work};
use crate::peer::Peer;

/// The multiply-adds of ResNet-18 for one image: in its first layer, and in the others.
pub const RESNET18_WORK: [usize; 2] = [118_013_952, 1_696_059_392];
/// The sides round to halves in different places.
pub const LOGIT_TOLERANCE: f64 = 0.15;

const PYTORCH: &[Peer] = &[Peer::Eager, Peer::ChannelsLast];
const FOR_IMAGES: &[Peer] = &[Peer::Eager, Peer::ChannelsLast, Peer::Onnx];
const FOR_SENTENCES: &[Peer] = &[Peer::Eager, Peer::Onnx];
const LLAMA_CPP: &[Peer] = &[Peer::LlamaCpp];
const ITSELF: &[Peer] = &[Peer::BuiltIn];

const fn workload(name: &'static str, build: fn() -> Result<Case>) -> Workload {
    Workload::new(name, Build::Fixed(build))
}

pub const RESNET: Set = Set {
    name: "resnet",
    title: "ResNet-18",
    unit: Unit::Milliseconds,
    peers: FOR_IMAGES,
    workloads: &[
        workload("resnet_1", || resnet(1)).on_cpu(1.0, FOR_IMAGES),
        workload("resnet_16", || resnet(16)).on_cpu(1.0, FOR_IMAGES),
        workload("resnet_step", || resnet_step(16)).on_cpu(1.2, PYTORCH),
    ],
};

pub const MINILM: Set = Set {
    name: "minilm",
    title: "MiniLM",
    unit: Unit::Milliseconds,
    peers: FOR_SENTENCES,
    workloads: &[
        workload("minilm_32x95", || minilm(32, 95)).on_cpu(1.4, FOR_SENTENCES),
        workload("minilm_14", || minilm(1, 14)).on_cpu(1.0, FOR_SENTENCES),
    ],
};

pub const SMOLLM: Set = Set {
    name: "smollm",
    title: "SmolLM2-135M in `bf16`",
    unit: Unit::Milliseconds,
    peers: LLAMA_CPP,
    workloads: &[
        workload("prompt_128", || smollm::<bf16, f32>(1, 0, 128)).on_cpu(1.3, LLAMA_CPP),
        workload("token_128", || smollm::<bf16, f32>(1, 128, 1)).on_cpu(1.0, LLAMA_CPP),
        workload("token_4096", || smollm::<bf16, f32>(1, 4096, 1)).on_cpu(1.2, LLAMA_CPP),
    ],
};

pub const DECODING: Set = Set {
    name: "decoding",
    title: "Decoding, beside situ's own for a batch of 1, or in plain `f32`",
    unit: Unit::Milliseconds,
    peers: ITSELF,
    workloads: &[
        workload("batch_8", || smollm::<bf16, f32>(8, 128, 1))
            .beside(|| smollm::<bf16, f32>(1, 128, 1))
            .on_cpu(0.625, ITSELF),
        workload("batch_8_f32", || smollm::<f32, f32>(8, 128, 1)).beside(plain_token).on_cpu(0.625, ITSELF),
        workload("in_bf16", || smollm::<bf16, f32>(1, 128, 1)).beside(plain_token).on_cpu(0.87, ITSELF),
        workload("in_autocast", || smollm::<f32, bf16>(1, 128, 1)).beside(plain_token).on_cpu(0.87, ITSELF),
        workload("bf16_query", one_query::<bf16>).beside(one_query::<f32>).on_cpu(0.87, ITSELF),
    ],
};

fn resnet(batch: usize) -> Result<Case> {
    let (mut model, mut inputs) = (ResNet::<Auto>::new(&RESNET18, 1000)?, Inputs::default());
    model.set_training(false);
    let images = inputs.normal::<f32>([batch, 3, 224, 224])?;
    inputs.keep_parameters::<f32>(&model)?;
    let work = Work::Flop(2 * batch * RESNET18_WORK.iter().sum::<usize>());
    Ok(Case::for_peers("resnet", inputs, work, move || situ::no_grad(|| model.forward(&images))))
}

fn resnet_step(batch: usize) -> Result<Case> {
    let mut inputs = Inputs::default();
    let images = inputs.normal::<f32>([batch, 3, 224, 224])?;
    let labels = inputs.keep(Tensor::<Auto, i64>::randint(0..1000, [batch])?);
    let mut optimizer = optim::Sgd::with(1e-4, SgdOptions::new().momentum(0.9));
    let work = step_work(batch * RESNET18_WORK[0], batch * RESNET18_WORK[1]);
    steps_by("resnet_step", ResNet::new(&RESNET18, 1000)?, inputs, Some(work), move |model| {
        let loss = model.forward(&images)?.cross_entropy(&labels)?;
        optimizer.step(model, &loss.backward()?).map(|()| loss)
    })
}

/// The first text is the longest, and the last half as long.
fn minilm(batch: usize, length: usize) -> Result<Case> {
    let (model, mut inputs) = (Bert::<Auto>::new()?, Inputs::default());
    let tokens = inputs.keep(Tensor::randint(0..bert::VOCABULARY as i64, [batch, length])?);
    let is_real =
        inputs.keep(Tensor::from_fn([batch, length], |i| i[1] + i[0] * length / (2 * batch) < length)?);
    inputs.keep_parameters::<f32>(&model)?;
    let work = Work::Flop(2 * batch * bert::multiply_adds(length));
    Ok(Case::for_peers("minilm", inputs, work, move || situ::no_grad(|| model.forward(&tokens, &is_real))))
}

/// The logits after `length` tokens that follow a `context`, for weights of `E`, under `autocast` to `H`.
fn smollm<E: Float + Checked, H: Float>(batch: usize, context: usize, length: usize) -> Result<Case> {
    let (model, mut inputs) = (Llama::<Auto, E>::new()?, Inputs::default());
    let text = inputs.keep(Tensor::randint(0..llama::VOCABULARY as i64, [batch, context + length])?);
    inputs.keep_parameters::<E>(&model)?;
    let room = || Tensor::zeros([batch, GROUPS, context + length, HEAD]);
    let mut cache = (0..LAYERS).map(|_| Ok([room()?, room()?])).collect::<Result<Vec<_>>>()?;
    let read = model.parameter_count() + cache.iter().flatten().map(Tensor::len).sum::<usize>();
    let mut logits_after = move |first, length| {
        let tokens = text.narrow(1, first, length)?;
        situ::no_grad(|| situ::autocast::<H, _>(|| model.next_logits(&tokens, &mut cache, first)))
    };
    if context > 0 {
        drop(logits_after(0, context)?);
    }
    let work = (length == 1).then(|| traffic::<E>(read));
    let mut case =
        Case::for_peers(format!("smollm {context}"), inputs, work, move || logits_after(context, length));
    case.tolerance = LOGIT_TOLERANCE;
    Ok(case)
}

fn plain_token() -> Result<Case> {
    smollm::<f32, f32>(1, 128, 1)
}

/// A query for each of 9 heads, over 4,096 keys.
fn one_query<E: Float + Checked>() -> Result<Case> {
    let mut inputs = Inputs::default();
    let queries = inputs.normal::<E>([3 * GROUPS, 1, HEAD])?;
    let (keys, values) =
        (inputs.normal::<E>([GROUPS, 4096, HEAD])?, inputs.normal::<E>([GROUPS, 4096, HEAD])?);
    let work = traffic::<E>(keys.len() + values.len());
    Ok(Case::for_peers("one_query", inputs, work, move || {
        queries.attention_with(&keys, &values, AttentionOptions::new())
    }))
}
