//! An optimizer's state reaches the parameter that it belongs to, through loads, moves and changes to the model.

use situ::ErrorKind::InvalidArgument;
use situ::options::{AdamWOptions, SgdOptions};
use situ::prelude::*;
use situ::{StateDict, record_transfers};

use crate::checks::{assert_close, assert_fails, values};
use crate::support::on_every_device;

on_every_device!(
    models_that_take_turns_get_their_own_state_back,
    a_state_that_another_model_took_is_reported,
    models_that_cannot_be_told_apart_are_refused,
    a_replaced_parameter_starts_afresh,
    a_model_that_is_moved_or_rebuilt_keeps_its_state,
    state_follows_a_parameter_to_another_name,
    a_loaded_state_that_fits_no_parameter_is_refused,
    only_the_first_resumed_step_reads_anything,
);

fn layer<D: Device>(weight: f32) -> Result<nn::Linear<D>> {
    nn::Linear::from_parts(Param::new(Tensor::full([1, 1], weight)?), None)
}

fn sgd<D: Device>() -> optim::Sgd<D> {
    optim::Sgd::with(0.1, SgdOptions::new().momentum(0.9))
}

/// One step in which every trainable parameter has the gradient `slope`.
#[track_caller]
fn push<D: Device>(optimizer: &mut dyn Optimizer<D>, model: &mut dyn Module<D>, slope: f64) -> Result<()> {
    let mut loss = Tensor::<D>::scalar(0.0)?;
    for param in model.parameters().iter().filter_map(|param| param.typed::<f32>()) {
        loss = (loss + param.sum_all()?.mul(slope))?;
    }
    optimizer.step(model, &loss.backward()?)
}

fn reloaded<D: Device>(optimizer: &optim::Sgd<D>) -> Result<optim::Sgd<D>> {
    let (folder, mut loaded) = (tempfile::tempdir()?, sgd());
    optimizer.save(folder.path().join("state"))?;
    loaded.load(folder.path().join("state")).map(|()| loaded)
}

fn models_that_take_turns_get_their_own_state_back<D: Device>() -> Result<()> {
    let breaks: [fn(&optim::Sgd<D>) -> _; 2] = [reloaded, |optimizer| optimizer.to::<D>()];
    for (interrupt, before) in breaks.into_iter().flat_map(|interrupt| [(interrupt, 2), (interrupt, 3)]) {
        let (mut models, mut optimizer) = ([layer::<D>(1.0)?, layer(1.0)?], sgd());
        for turn in 0..4 {
            if turn == before {
                optimizer = interrupt(&optimizer)?;
            }
            push(&mut optimizer, &mut models[turn % 2], [1.0, -1.0][turn % 2])?;
        }
        let weights = [values(&models[0].weight)?, values(&models[1].weight)?].concat();
        assert_close("the weights", &weights, &[0.71, 1.29], 1e-6);
    }
    Ok(())
}

fn a_state_that_another_model_took_is_reported<D: Device>() -> Result<()> {
    let (mut first, mut second, mut optimizer) = (layer::<D>(1.0)?, layer(1.0)?, sgd());
    push(&mut optimizer, &mut first, 1.0)?;
    let (mut in_order, mut swapped) = (reloaded(&optimizer)?, reloaded(&optimizer)?);
    push(&mut swapped, &mut second, -1.0)?;
    assert_fails(push(&mut swapped, &mut first, 1.0), InvalidArgument, "another model with the same names");

    let mut newcomer = layer(1.0)?;
    push(&mut in_order, &mut first, 1.0)?;
    push(&mut in_order, &mut newcomer, -1.0)?;
    assert_close(
        "the weights",
        &[values(&first.weight)?, values(&newcomer.weight)?].concat(),
        &[0.71, 1.1],
        1e-6,
    );
    Ok(())
}

fn models_that_cannot_be_told_apart_are_refused<D: Device>() -> Result<()> {
    let (mut first, mut second, mut optimizer) = (layer::<D>(1.0)?, layer(2.0)?, sgd());
    push(&mut optimizer, &mut first, 1.0)?;
    push(&mut optimizer, &mut second, 1.0)?;
    let mut stranger = layer(3.0)?;
    let (mut resumed, words) = (reloaded(&optimizer)?, "2 models that each have a `weight`");
    assert_fails(push(&mut resumed, &mut stranger, 1.0), InvalidArgument, words);
    assert_eq!(stranger.weight.item()?, 3.0);
    Ok(())
}

fn a_replaced_parameter_starts_afresh<D: Device>() -> Result<()> {
    let adamw = || optim::AdamW::<D>::with(0.1, AdamWOptions::new().weight_decay(0.0));
    let zero = || Tensor::<D>::scalar(0.0).map(Param::new);
    for is_frozen in [false, true] {
        // The state is saved never, before the replacement, or after it.
        for saved in [None, Some(false), Some(true)] {
            let (mut model, mut optimizer) = ([zero()?, zero()?], adamw());
            model[0].set_trainable(!is_frozen);
            (0..50).try_for_each(|_| push(&mut optimizer, &mut model, 100.0))?;
            let resume = |optimizer: &mut optim::AdamW<D>, model: &mut [Param<D>; 2]| {
                optimizer.load_state_dict(&optimizer.state_dict()?)?;
                model.load_state_dict(&model.state_dict())
            };
            if saved == Some(false) {
                resume(&mut optimizer, &mut model)?;
            }
            model[1] = zero()?;
            if saved == Some(true) {
                resume(&mut optimizer, &mut model)?;
            }
            push(&mut optimizer, &mut model, -1.0)?;
            // The first step of Adam has the size of the rate.
            assert_close(&format!("{saved:?}"), &values(&model[1])?, &[0.1], 1e-6);
        }
    }
    Ok(())
}

fn a_model_that_is_moved_or_rebuilt_keeps_its_state<D: Device>() -> Result<()> {
    let (mut model, mut optimizer) = (layer::<Cpu>(1.0)?, sgd());
    push(&mut optimizer, &mut model, 1.0)?;
    let (mut moved, mut optimizer) = (model.to::<D>()?, optimizer.to::<D>()?);
    push(&mut optimizer, &mut moved, 1.0)?;
    moved = layer(moved.weight.item()?)?;
    push(&mut optimizer, &mut moved, 1.0)?;
    // Weights that were changed on purpose are still the same parameter's.
    let mut optimizer = reloaded(&optimizer)?;
    moved.weight.set(moved.weight.add(1.0))?;
    push(&mut optimizer, &mut moved, 1.0)?;
    assert_close("the weight", &values(&moved.weight)?, &[2.0 - 0.1 * (1.0 + 1.9 + 2.71 + 3.439)], 1e-6);
    Ok(())
}

fn state_follows_a_parameter_to_another_name<D: Device>() -> Result<()> {
    let (mut model, mut optimizer) = ([layer::<D>(1.0)?], sgd());
    push(&mut optimizer, &mut model, 1.0)?;
    push(&mut optimizer, &mut model[0], 1.0)?;
    push(&mut reloaded(&optimizer)?, &mut model, 1.0)?;
    assert_close("the weight", &values(&model[0].weight)?, &[1.0 - 0.1 * (1.0 + 1.9 + 2.71)], 1e-6);
    Ok(())
}

fn a_loaded_state_that_fits_no_parameter_is_refused<D: Device>() -> Result<()> {
    let (mut model, mut optimizer) = (layer::<D>(1.0)?, sgd());
    push(&mut optimizer, &mut model, 1.0)?;
    let (mut other, mut loaded) = ([nn::Linear::<D>::new(2, 3)?], reloaded(&optimizer)?);
    assert_fails(push(&mut loaded, &mut other, 1.0), InvalidArgument, "this model has no `weight`");

    // Once the state has found its model, another may join.
    push(&mut loaded, &mut model, 1.0)?;
    push(&mut loaded, &mut other, 1.0)?;
    assert_close("the weight", &values(&model.weight)?, &[0.71], 1e-6);

    // The hint's way out.
    let mut state: StateDict<D> = optimizer.state_dict()?;
    assert!(state.remove("weight.step") && state.remove("weight.momentum_buffer"));
    loaded.load_state_dict(&state)?;
    push(&mut loaded, &mut other, 1.0)
}

fn only_the_first_resumed_step_reads_anything<D: Device>() -> Result<()> {
    let (mut model, mut optimizer) = (nn::Linear::<D>::new(2, 3)?, sgd());
    push(&mut optimizer, &mut model, 1.0)?;
    let (mut resumed, mut optimizer) = (nn::Linear::<D>::new(2, 3)?, reloaded(&optimizer)?);
    resumed.load_state_dict(&model.state_dict())?;
    push(&mut optimizer, &mut resumed, 1.0)?;
    let (result, transfers) = record_transfers(|| push(&mut optimizer, &mut resumed, 1.0));
    assert_eq!(transfers, []);
    result
}
