//! What a warm step of GPT-2 and of ResNet-18 asks of the driver, at full size. The stand-in only counts.

use situ::options::SgdOptions;
use situ::prelude::*;
use situ::{Element, Graph, bf16};
use stand_in_control::StandIn;

use crate::fixtures::{Gpu, alone};
use crate::gpt::{Gpt, Sizes};
use crate::resnet::{RESNET18, ResNet};

const DRY_RUN: &[(&str, &str)] = &[("STAND_IN_DRY_RUN", "true"), ("STAND_IN_MEMORY", "17179869184")];

fn loss<E: Element>(
    model: &impl Forward<Gpu, E>,
    x: &Tensor<Gpu, E>,
    labels: &Tensor<Gpu, i64>,
) -> Result<Tensor<Gpu>> {
    situ::mixed_precision::<bf16, _>(|| model.forward(x)?.cross_entropy(labels))
}

fn assert_within(most_calls: u64, most_bytes: usize, mut step: impl FnMut() -> Result<()>) -> Result<()> {
    let (stand_in, mut graph) = (StandIn::find().unwrap(), Graph::<Gpu>::new());
    (0..2).try_for_each(|_| step())?;
    Gpu::reset_peak_memory()?;
    let (outcome, plain) = stand_in.count(&mut step);
    outcome?;
    assert!(plain.launches + plain.gemms <= most_calls, "{plain:?}");
    assert_eq!([plain.host_waits, plain.downloads, plain.allocations], [0; 3], "{plain:?}");

    let (outcome, kernels) = stand_in.meter(&mut step);
    outcome?;
    for (name, costs) in kernels {
        assert!(4 * costs.sectors <= 5 * costs.needed_sectors, "{name}: {costs:?}");
    }

    (0..2).try_for_each(|_| graph.run(&mut step))?;
    let before = stand_in.graph_counters();
    let (outcome, whole) = stand_in.count(|| graph.run(&mut step));
    let graphs = stand_in.graph_counters() - before;
    assert_eq!([whole.launches, whole.gemms, whole.memsets, whole.host_waits], [1, 0, 0, 0], "{whole:?}");
    assert_eq!([graphs.launches, graphs.instantiations], [1, 0]);
    assert!(Gpu::memory()?.peak <= most_bytes, "{:?}", Gpu::memory()?);
    outcome
}

#[test]
fn a_step_of_gpt2_is_700_calls_in_6_8_gb_or_one_graph() -> Result<()> {
    alone(DRY_RUN, || {
        let (mut model, mut optimizer) = (Gpt::<Gpu>::new(Sizes::GPT2)?, optim::AdamW::new(1e-4));
        let text = Tensor::randint(0..Sizes::GPT2.vocabulary as i64, [8, 1024])?;
        assert_within(700, 6_800_000_000, || {
            let mut gradients = loss(&model, &text, &text)?.backward()?;
            gradients.clip_norm(1.0)?;
            optimizer.step(&mut model, &gradients)
        })
    })
}

#[test]
fn a_step_of_resnet18_is_400_calls_in_2_4_gb_or_one_graph() -> Result<()> {
    alone(DRY_RUN, || {
        let mut model = ResNet::<Gpu>::new(&RESNET18, 1000)?;
        let mut optimizer = optim::Sgd::with(1e-3, SgdOptions::new().momentum(0.9));
        let (images, labels) = (Tensor::randn([128, 3, 224, 224])?, Tensor::randint(0..1000, [128])?);
        assert_within(400, 2_400_000_000, || {
            let gradients = loss(&model, &images, &labels)?.backward()?;
            optimizer.step(&mut model, &gradients)
        })
    })
}

#[test]
fn the_memory_of_attention_is_linear_in_its_length() -> Result<()> {
    alone(DRY_RUN, || {
        let peak = |length: usize| -> Result<usize> {
            let x = Tensor::<Gpu, bf16>::zeros([8, length, 64])?.requires_grad();
            Gpu::reset_peak_memory()?;
            _ = x.causal_attention(&x, &x)?.backward_with(&x)?;
            Ok(Gpu::memory()?.peak)
        };
        let [short, long] = [peak(4096)?, peak(40_960)?];
        assert!(long <= 11 * short && short <= 12 * (8 * 4096 * 64 * 2), "{short} and {long} bytes");
        Ok(())
    })
}
