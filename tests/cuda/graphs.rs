//! Work in a `Graph` has the bits of the same work without one, whatever happens in it.

use situ::prelude::*;
use situ::{ErrorKind, Graph, bf16};
use stand_in_control::StandIn;

use crate::fixtures::{Gpu, OtherGpu, Training, alone, require};
use crate::gpt::{Gpt, Sizes};
use crate::resnet::ResNet;

type Step<'a> = &'a mut dyn FnMut() -> Result<()>;

/// Runs `scenario`, which returns what it has seen, with its steps in a graph and without.
fn assert_same(
    scenario: impl Fn(&mut dyn FnMut(Step<'_>) -> Result<()>) -> Result<Vec<Vec<f32>>>,
) -> Result<()> {
    require!(Gpu);
    let mut graph = Graph::<Gpu>::new();
    situ::manual_seed(3);
    let plain = scenario(&mut |step| step())?;
    situ::manual_seed(3);
    let recorded = scenario(&mut |step| graph.run(step))?;
    assert!(!plain.is_empty() && plain.iter().flatten().all(|value| value.is_finite()), "{plain:?}");
    assert_eq!(recorded, plain);
    Ok(())
}

fn weights(model: &impl Module<Gpu>) -> Result<Vec<Vec<f32>>> {
    let state = model.state_dict();
    state
        .names()
        .iter()
        .filter_map(|name| state.get::<f32>(name).ok())
        .map(|tensor| tensor.to_vec())
        .collect()
}

#[test]
fn a_gpt_trains_alike_through_new_rates_a_short_batch_and_a_bad_label() -> Result<()> {
    assert_same(|run| {
        let sizes = Sizes { vocabulary: 11, context: 6, width: 32, heads: 1, layers: 1 };
        let (mut model, mut optimizer) = (Gpt::<Gpu>::new(sizes)?, optim::AdamW::new(0.01));
        for (number, (batch, labels)) in
            [(2, 0..11), (2, 0..11), (2, 11..12), (2, 0..11), (1, 0..11), (2, 0..11)].into_iter().enumerate()
        {
            let is_bad = labels.end > 11;
            let [text, labels] = [0..11, labels].map(|range| Tensor::<Cpu, i64>::randint(range, [batch, 6]));
            let (text, labels) = (text?, labels?);
            optimizer.set_learning_rate(0.01 / (1 + number) as f64);
            let outcome = run(&mut || {
                let logits = || model.forward(&text.to::<Gpu>()?)?.dropout(0.1);
                let loss = situ::mixed_precision::<bf16, _>(|| logits()?.cross_entropy(labels.to::<Gpu>()?))?;
                let mut gradients = loss.backward()?;
                gradients.clip_norm(1.0)?;
                optimizer.step(&mut model, &gradients)
            });
            assert_eq!(outcome.err().map(|error| error.kind()), is_bad.then_some(ErrorKind::IndexOutOfRange));
        }
        weights(&model)
    })
}

#[test]
fn a_resnet_trains_alike_with_its_running_averages() -> Result<()> {
    assert_same(|run| {
        let (mut model, mut optimizer) = (ResNet::<Gpu>::new(&[8], 3)?, optim::Sgd::new(0.1));
        for batch in [3, 3, 3, 2] {
            let (images, labels) =
                (Tensor::randn([batch, 3, 8, 8])?, Tensor::<Gpu, i64>::randint(0..3, [batch])?);
            run(&mut || {
                let loss =
                    situ::mixed_precision::<bf16, _>(|| model.forward(&images)?.cross_entropy(&labels))?;
                optimizer.step(&mut model, &loss.backward()?)
            })?;
        }
        weights(&model)
    })
}

#[test]
fn a_read_in_the_middle_sees_all_that_came_before() -> Result<()> {
    assert_same(|run| {
        let (mut training, mut seen) = (Training::<Gpu>::new()?, Vec::new());
        for _ in 0..3 {
            run(&mut || {
                seen.push(training.step()?.to_vec()?);
                training.step().map(drop)
            })?;
        }
        Ok([seen, training.weights()?].concat())
    })
}

#[test]
fn another_thread_and_another_gpu_may_use_what_is_only_recorded() -> Result<()> {
    require!(OtherGpu);
    assert_same(|run| {
        let (mut x, mut seen) = (Tensor::<Gpu>::randn([7])?, Vec::new());
        for _ in 0..3 {
            run(&mut || {
                let doubled = (&x * 2.0)?;
                let elsewhere =
                    std::thread::scope(|threads| threads.spawn(|| doubled.sin()).join().unwrap())?;
                let far = (elsewhere + &doubled)?.to::<OtherGpu>()?.cos()?;
                x = (far.to::<Gpu>()? + &x)?;
                Ok(())
            })?;
            seen.push(x.to_vec()?);
        }
        Ok(seen)
    })
}

#[test]
fn threads_with_graphs_of_their_own_do_not_disturb_each_other() -> Result<()> {
    require!(Gpu);
    let train = |is_graph: bool| {
        let (mut training, mut graph) = (Training::<Gpu>::new()?, Graph::<Gpu>::new());
        (0..4).try_for_each(|_| {
            if is_graph { graph.run(|| training.step()) } else { training.step() }.map(drop)
        })?;
        training.weights()
    };
    let expected = train(false)?;
    std::thread::scope(|threads| {
        for thread in [true, true, false].map(|is_graph| threads.spawn(move || train(is_graph))) {
            assert_eq!(thread.join().unwrap()?, expected);
        }
        Ok(())
    })
}

#[test]
fn a_panic_or_a_graph_inside_loses_no_work() -> Result<()> {
    require!(Gpu);
    let (mut outer, mut inner, mut x) =
        (Graph::<Gpu>::new(), Graph::<Gpu>::new(), Tensor::<Gpu>::zeros([2])?);
    for _ in 0..2 {
        x = outer.run(|| inner.run(|| &x + 1.0)? + 2.0)?;
    }
    let step = || -> Result<()> {
        x = (&x + 4.0)?;
        std::panic::resume_unwind(Box::new(()))
    };
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| outer.run(step))).is_err());
    assert_eq!(outer.run(|| &x + 8.0)?.to_vec()?, [18.0; 2]);
    Ok(())
}

#[test]
fn a_graph_that_the_driver_refuses_is_sent_call_by_call() -> Result<()> {
    const OUT_OF_MEMORY: u32 = 2;
    alone(&[], || {
        let (stand_in, x) = (StandIn::find().unwrap(), Tensor::<Gpu>::ones([2, 2])?);
        let work = || (x.matmul(&x)? * 3.0)? - 2.0;
        _ = Graph::<Gpu>::new().run(work)?;
        for entry_point in ["cuStreamBeginCapture_v2", "cuGraphInstantiateWithFlags", "cuGraphLaunch"] {
            stand_in.fail_call(entry_point, 1, OUT_OF_MEMORY);
            assert_eq!(Graph::<Gpu>::new().run(work)?.to_vec()?, [4.0; 4]);
            assert_eq!(stand_in.clear_failures(), 1, "{entry_point} was not called");
        }
        Ok(())
    })
}
