//! Muon, learning rates by name, and master weights.

use situ::ErrorKind::{Format, InvalidArgument, Shape};
use situ::options::{AdamWOptions, MuonOptions, SgdOptions};
use situ::prelude::*;
use situ::{Float, Gradients, bf16};

use crate::checks::{all_values, assert_fails, values};
use crate::ports::Port;
use crate::support::on_every_device;

on_every_device!(
    rate_factors_match_pytorchs_groups,
    muon_matches_pytorch,
    a_refused_step_changes_nothing,
    master_weights_follow_pytorchs_wide_weights,
    master_weights_add_up_small_updates_and_yield_to_the_program,
    a_run_with_master_weights_resumes_bit_for_bit,
);

type Pair<D, E> = [Param<D, E>; 2];

fn start<D: Device, E: Float>(port: Port) -> Result<Pair<D, E>> {
    let mut weights = [Param::new(Tensor::zeros([6, 3])?), Param::new(Tensor::zeros([2, 5])?)];
    port.load(&mut weights).map(|()| weights)
}

/// The gradients that PyTorch had in this step.
fn gradients<D: Device, E: Float>(port: Port, weights: &Pair<D, E>, step: usize) -> Result<Gradients> {
    let term =
        |i: usize| weights[i].mul(port.get::<D>(&format!("gradient.{step}.{i}"))?.cast::<E>())?.sum_all();
    term(0)?.add(term(1))?.backward()
}

fn train<D: Device, E: Float>(port: Port, optimizer: &mut dyn Optimizer<D>) -> Result<Pair<D, E>> {
    let mut weights = start(port)?;
    for step in 0..3 {
        let gradients = gradients(port, &weights, step)?;
        optimizer.step(&mut weights, &gradients)?;
    }
    Ok(weights)
}

fn check<D: Device>(name: &'static str, optimizer: &mut dyn Optimizer<D>, tolerance: f64) -> Result<()> {
    let weights = train::<D, f32>(Port(name), optimizer)?;
    (0..2).try_for_each(|i| Port(name).assert_has(&format!("output.{i}"), &weights[i], tolerance))
}

fn second_is_slower(name: &str) -> f64 {
    if name == "1" { 0.25 } else { 1.0 }
}

fn sgd() -> SgdOptions {
    SgdOptions::new().momentum(0.9).weight_decay(0.5).rate_factor(second_is_slower)
}

fn adamw() -> AdamWOptions {
    AdamWOptions::new().weight_decay(0.5).rate_factor(second_is_slower)
}

fn rate_factors_match_pytorchs_groups<D: Device>() -> Result<()> {
    check("sgd", &mut optim::Sgd::<D>::with(0.1, sgd()), 1e-6)?;
    check("adamw", &mut optim::AdamW::<D>::with(0.1, adamw()), 1e-6)
}

fn muon_matches_pytorch<D: Device>() -> Result<()> {
    // PyTorch rounds every sum of the iteration to `bf16` too. The weights move by about 0.1.
    check("muon", &mut optim::Muon::<D>::new(0.1), 1e-2)?;
    let options = MuonOptions::new().momentum(0.5).nesterov(false).ns_steps(2).weight_decay(1.0);
    let options = options.match_rms_adamw(true).rate_factor(second_is_slower);
    check("muon_with_options", &mut optim::Muon::<D>::with(0.1, options), 2e-3)
}

fn a_refused_step_changes_nothing<D: Device>() -> Result<()> {
    let mut layer = nn::Linear::<D>::new(2, 2)?;
    let gradients = layer.forward(Tensor::<D>::ones([2]))?.sum_all()?.backward()?;
    let (before, mut muon) = (all_values(&layer.state_dict())?, optim::Muon::new(0.1));
    assert_fails(muon.step(&mut layer, &gradients), Shape, "`bias` is [2]");
    let options = SgdOptions::new().rate_factor(|name| if name == "bias" { f64::NAN } else { 1.0 });
    let mut sgd = optim::Sgd::with(0.1, options);
    assert_fails(sgd.step(&mut layer, &gradients), InvalidArgument, "NaN for `bias`");
    assert_eq!((all_values(&layer.state_dict())?, muon.state_dict()?.len()), (before, 1));

    layer.set_trainable_if(|name| name == "weight");
    muon.step(&mut layer, &gradients)?;
    assert_eq!(muon.state_dict()?.names(), ["learning_rate", "weight.step", "weight.momentum_buffer"]);
    Ok(())
}

// PyTorch's first weights and its gradients have few enough digits for `bf16`.
fn master_weights_follow_pytorchs_wide_weights<D: Device>() -> Result<()> {
    let sgd: &mut dyn Optimizer<D> = &mut optim::Sgd::with(0.1, sgd().master_weights(true));
    let adamw = &mut optim::AdamW::with(0.1, adamw().master_weights(true));
    for (port, optimizer) in [(Port("sgd"), sgd), (Port("adamw"), adamw)] {
        for (i, weight) in train::<D, bf16>(port, optimizer)?.iter().enumerate() {
            let master = optimizer.state_dict()?.get::<f32>(&format!("{i}.master_weight"))?;
            port.assert_has(&format!("output.{i}"), &master, 1e-6)?;
            assert_eq!(weight.to_vec()?, master.cast::<bf16>()?.to_vec()?);
        }
    }
    Ok(())
}

fn master_weights_add_up_small_updates_and_yield_to_the_program<D: Device>() -> Result<()> {
    let weight = Param::new(Tensor::<D, bf16>::ones([2])?);
    let (before, mut model) = (weight.detach(), (weight.tie(), weight, Param::new(Tensor::<D>::ones([])?)));
    let mut optimizer = optim::Sgd::with(1.0 / 1024.0, SgdOptions::new().master_weights(true));
    let mut descend = |model: &mut (Param<D, bf16>, Param<D, bf16>, Param<D>), steps| {
        for _ in 0..steps {
            let gradients = model.1.sum_all()?.cast::<f32>()?.add(&model.2)?.backward()?;
            optimizer.step(model, &gradients)?;
        }
        values(&model.1)
    };
    assert_eq!(descend(&mut model, 1)?, [1.0; 2]);
    model.0.set(Tensor::<D>::from_slice(&[1.0, 0.75], [2])?.cast::<bf16>())?;
    assert_eq!(descend(&mut model, 2)?, [1.0 - 1.0 / 256.0, 0.75]);
    assert_eq!(values(&before)?, [1.0; 2]);

    let state = optimizer.state_dict()?;
    assert_eq!(state.names(), ["learning_rate", "0.step", "0.master_weight", "2.step"]);
    assert_eq!(values(&state.get::<f32>("0.master_weight")?)?, [1.0 - 3.0 / 1024.0, 0.75 - 2.0 / 1024.0]);
    assert_fails(optim::Sgd::new(0.1).load_state_dict(&state), Format, "`0.master_weight`");
    Ok(())
}

fn a_run_with_master_weights_resumes_bit_for_bit<D: Device>() -> Result<()> {
    let (port, folder) = (Port("muon"), tempfile::tempdir()?);
    let (path, options) = (folder.path().join("optimizer"), MuonOptions::new().master_weights(true));
    let mut unbroken = optim::Muon::<D>::with(0.01, options.clone());
    let expected = train::<D, bf16>(port, &mut unbroken)?;

    let (mut weights, mut optimizer) =
        (start::<D, bf16>(port)?, optim::Muon::<D>::with(0.01, options.clone()));
    for step in 0..3 {
        let gradients = gradients(port, &weights, step)?;
        optimizer.step(&mut weights, &gradients)?;
        optimizer.to::<Cpu>()?.save(&path)?;
        (weights, optimizer) = (weights.to::<D>()?, optim::Muon::with(0.0, options.clone()));
        optimizer.load(&path)?;
    }
    assert_eq!(all_values(&weights.state_dict())?, all_values(&expected.state_dict())?);
    for name in ["0.master_weight", "1.master_weight", "1.momentum_buffer"] {
        let [resumed, unbroken] =
            [&optimizer, &unbroken].map(|own| own.state_dict()?.get::<f32>(name)?.to_vec());
        assert_eq!(resumed?, unbroken?, "{name}");
    }

    // A checkpoint from before the option was turned on gets its copies from the weights.
    let mut plain = optim::Muon::<D>::new(0.01);
    let mut weights = train::<D, bf16>(port, &mut plain)?;
    optimizer.load_state_dict(&plain.state_dict()?)?;
    let gradients = gradients(port, &weights, 0)?;
    optimizer.step(&mut weights, &gradients)?;
    let state = optimizer.state_dict()?;
    assert_eq!((state.contains("0.master_weight"), state.get::<i64>("0.step")?.item()?), (true, 4));
    Ok(())
}
