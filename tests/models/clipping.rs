//! The norm of one model's gradients, and gradients that are too small for `f16`.

use situ::ErrorKind::InvalidArgument;
use situ::options::LossScalerOptions;
use situ::prelude::*;
use situ::{Gradients, f16, record_transfers};

use crate::checks::{assert_close, assert_fails, values};
use crate::support::on_every_device;

on_every_device!(
    clipping_one_model_leaves_the_other_alone,
    the_norm_counts_tied_parameters_once_and_frozen_ones_never,
    a_step_sees_the_unscaled_gradient_of_f16_in_f32,
);

fn param<D: Device>(values: &[f32]) -> Result<Param<D>> {
    Tensor::from_slice(values, [values.len()]).map(Param::new)
}

fn clipping_one_model_leaves_the_other_alone<D: Device>() -> Result<()> {
    let (actor, critic) = (param::<D>(&[100.0])?, param::<D>(&[0.5])?);
    let mut gradients = (&actor * &critic)?.backward()?;
    let both = |gradients: &Gradients| -> Result<_> {
        Ok([values(&gradients.get(&actor)?)?, values(&gradients.get(&critic)?)?].concat())
    };
    let (before, transfers) = record_transfers(|| gradients.clip_norm_of(&actor, 1.0));
    assert_eq!((before?.item()?, transfers, both(&gradients)?), (0.5, vec![], vec![0.5, 100.0]));

    let mut all = gradients.clone();
    all.clip_norm(1.0)?;
    assert_close("all", &both(&all)?, &[0.5, 100.0].map(|x| x / 0.5_f64.hypot(100.0)), 1e-6);

    assert_fails(gradients.clip_norm_of(&critic, -1.0), InvalidArgument, "-1");
    assert_eq!(gradients.clip_norm_of(&critic, 2.0)?.item()?, 100.0);
    assert_close("the critic's alone", &both(&gradients)?, &[0.5, 2.0], 1e-6);
    Ok(())
}

fn the_norm_counts_tied_parameters_once_and_frozen_ones_never<D: Device>() -> Result<()> {
    let (weight, other) = (param::<D>(&[1.0, 1.0])?, param::<D>(&[1.0])?);
    let mut model = (weight.tie(), weight, other, param::<D>(&[])?);
    let input = Tensor::<D>::from_slice(&[3.0, 4.0], [2])?.requires_grad();
    let gradients =
        (model.0.mul(&input)?.sum_all()? + model.2.mul(12.0)? + model.3.sum_all()?)?.backward()?;
    let norm = gradients.norm(&model)?;
    assert_eq!((norm.rank(), norm.item()?, gradients.norm(&model.1)?.item()?), (0, 13.0, 5.0));
    model.2.set_trainable(false);
    assert_eq!(gradients.norm(&model as &dyn Module<D>)?.item()?, 5.0);
    assert_eq!(gradients.clone().clip_norm_of(&param::<D>(&[1.0])?, 1.0)?.item()?, 0.0);
    Ok(())
}

fn a_step_sees_the_unscaled_gradient_of_f16_in_f32<D: Device>() -> Result<()> {
    let mut weight = Param::new(Tensor::<D, f16>::zeros([1])?);
    let mut scaler = optim::LossScaler::with(LossScalerOptions::new().init_scale(4096.0));
    let scaled = scaler.scale(&weight.cast::<f32>()?.mul(2e-8)?)?.backward()?;
    let mut gradients = scaler.unscale(scaled)?.expect("nothing overflows");
    assert_eq!(gradients.get(&weight)?.item()?, f16::ZERO);

    // Neither of these may round it on the way.
    gradients.accumulate(weight.mul(0.0)?.backward()?)?;
    assert_close("the norm", &[f64::from(gradients.clip_norm_of(&weight, 1.0)?.item()?) * 1e8], &[2.0], 1e-3);
    optim::Sgd::new(1e6).step(&mut weight, &gradients)?;
    assert_close("the weight", &values(&weight)?, &[-0.02], 2e-5);
    Ok(())
}
