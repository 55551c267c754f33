//! Models of real sizes in halves, with random weights. On the CPU their batches are cut down, so that a step takes seconds.

use situ::options::SgdOptions;
use situ::prelude::*;
use situ::{Element, bf16};

use super::models::gpt::{Gpt, Sizes};
use super::models::llama::{self, Llama};
use super::models::resnet::{RESNET18, ResNet};
use super::operations::traffic;
use super::real::{LOGIT_TOLERANCE, RESNET18_WORK};
use super::training::{step_work, steps_by};
use super::{BOTH_MODES, Build, EAGER, Set, Unit, Workload};
use crate::case::{Case, Inputs, Work};

pub const SET: Set = Set {
    name: "large",
    title: "Real models in `bf16`",
    unit: Unit::Milliseconds,
    peers: BOTH_MODES,
    workloads: &[
        Workload::new("gpt2_124m_step", Build::Fixed(gpt2_124m_step)).on_cuda(1.3, EAGER),
        Workload::new("resnet18_step", Build::Fixed(resnet18_step)).on_cuda(1.0, EAGER),
        Workload::new("llama_decode", Build::Fixed(llama_decode)).on_cuda(3.0, EAGER),
    ],
};

/// The two sides round in different places.
const LOSS_TOLERANCE: f64 = 3e-2;

fn sized<T>(on_gpu: T, on_cpu: T) -> Result<T> {
    Auto::open().map(|device| if device == DeviceId::Cpu { on_cpu } else { on_gpu })
}

/// Steps under `mixed_precision`, with gradients that are clipped to `max_norm` if there is one.
fn training<M: Forward<Auto, E> + Module<Auto> + 'static, E: Element>(
    operation: &str,
    model: M,
    (x, labels): (Tensor<Auto, E>, Tensor<Auto, i64>),
    work: Work,
    (mut optimizer, max_norm): (impl Optimizer<Auto> + 'static, Option<f64>),
) -> Result<Case> {
    let mut inputs = Inputs::default();
    let (x, labels) = (inputs.keep(x), inputs.keep(labels));
    let mut case = steps_by(operation, model, inputs, Some(work), move |model| {
        let loss = situ::mixed_precision::<bf16, _>(|| model.forward(&x)?.cross_entropy(&labels))?;
        let mut gradients = loss.backward()?;
        max_norm.into_iter().try_for_each(|max| gradients.clip_norm(max))?;
        optimizer.step(model, &gradients).map(|()| loss)
    })?;
    case.tolerance = LOSS_TOLERANCE;
    Ok(case)
}

fn gpt2_124m_step() -> Result<Case> {
    let (sizes @ Sizes { vocabulary, width, layers, .. }, [batch, length]) =
        (Sizes::GPT2, sized([8, 1024], [1, 64])?);
    let text = || Tensor::randint(0..vocabulary as i64, [batch, length]);
    // Attention has two products, and the mask leaves half of each.
    let work = step_work(0, batch * length * (layers * (12 * width + length) + vocabulary) * width);
    training(
        "gpt2_124m_step",
        Gpt::new(sizes)?,
        (text()?, text()?),
        work,
        (optim::AdamW::new(1e-4), Some(1.0)),
    )
}

fn resnet18_step() -> Result<Case> {
    let size = sized(128, 4)?;
    let batch = (Tensor::<Auto>::randn([size, 3, 224, 224])?, Tensor::randint(0..1000, [size])?);
    let optimizer = optim::Sgd::with(1e-3, SgdOptions::new().momentum(0.9));
    training(
        "resnet18_step",
        ResNet::new(&RESNET18, 1000)?,
        batch,
        step_work(size * RESNET18_WORK[0], size * RESNET18_WORK[1]),
        (optimizer, None),
    )
}

/// One token after 1,023 others.
fn llama_decode() -> Result<Case> {
    const CONTEXT: usize = 1024;
    let (model, mut inputs) = (Llama::<Auto, bf16>::new()?, Inputs::default());
    let token = inputs.keep(Tensor::randint(0..llama::VOCABULARY as i64, [1, 1])?);
    let mut past = || inputs.normal::<bf16>([1, llama::GROUPS, CONTEXT, llama::HEAD]);
    let mut cache = (0..llama::LAYERS).map(|_| Ok([past()?, past()?])).collect::<Result<Vec<_>>>()?;
    inputs.keep_parameters::<bf16>(&model)?;
    let work =
        traffic::<bf16>(model.parameter_count() + cache.iter().flatten().map(Tensor::len).sum::<usize>());
    let call = move || situ::no_grad(|| model.next_logits(&token, &mut cache, CONTEXT - 1));
    let mut case = Case::for_peers("llama_decode", inputs, work, call);
    case.tolerance = LOGIT_TOLERANCE;
    Ok(case)
}
