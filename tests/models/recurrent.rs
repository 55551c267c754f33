//! LSTM and GRU.

use situ::ErrorKind::{InvalidArgument, NotANumber, Shape};
use situ::options::{GruOptions, LstmOptions};
use situ::prelude::*;

use crate::checks::{assert_close, assert_fails, values};
use crate::ports::Port;
use crate::support::on_every_device;

on_every_device!(
    lstm_matches_pytorch,
    gru_matches_pytorch,
    a_call_through_on_trains_the_parameters_that_are_not_frozen,
    a_weight_alone_gets_its_gradient_in_every_kind_of_pass,
    dropout_lies_between_the_layers_and_only_in_training,
    bad_input_is_an_error_at_the_callers_line,
);

fn lstm_matches_pytorch<D: Device>() -> Result<()> {
    let flat = |(outputs, (h, c))| vec![outputs, h, c];
    Port("lstm").check(nn::Lstm::<D>::new(2, 3, 2)?, |lstm, x| lstm.forward(&x[0]).map(flat))?;
    let lstm = nn::Lstm::<D>::with(3, 2, 2, LstmOptions::new().bias(false).bidirectional(true))?;
    Port("lstm_with_options").check(lstm, |lstm, x| lstm.forward_from(&x[0], (&x[1], &x[2])).map(flat))
}

fn gru_matches_pytorch<D: Device>() -> Result<()> {
    let flat = |(outputs, h)| vec![outputs, h];
    Port("gru").check(nn::Gru::<D>::new(2, 3, 2)?, |gru, x| gru.forward(&x[0]).map(flat))?;
    let gru = nn::Gru::<D>::with(3, 2, 1, GruOptions::new().bidirectional(true))?;
    Port("gru_with_options").check(gru, |gru, x| gru.forward_from(&x[0], &x[1]).map(flat))
}

/// Reads the sequences in two parts, and weighs the results as PyTorch's loss does.
#[device_fn]
fn loss_in_parts<D: Device>(gru: &nn::Gru<D>, x: &Tensor<D>, upstream: &[Tensor<D>; 2]) -> Result<Tensor<D>> {
    let (first, h) = gru.forward(x.narrow(1, 0, 1))?;
    let (rest, h) = gru.forward_from(x.narrow(1, 1, 3), h)?;
    Tensor::concat(&[&first, &rest], 1)?.mul(&upstream[0])?.sum_all()? + h.mul(&upstream[1])?.sum_all()
}

fn a_call_through_on_trains_the_parameters_that_are_not_frozen<D: Device>() -> Result<()> {
    let (port, mut gru) = (Port("gru"), nn::Gru::<Cpu>::new(2, 3, 2)?);
    port.load(&mut gru)?;
    gru.set_trainable_if(|name| name.ends_with("_l0"));
    let (x, upstream) = (port.get::<Cpu>("input.0")?, [port.get("upstream.0")?, port.get("upstream.1")?]);
    let gradients = loss_in_parts::on::<D>(&gru, &x, &upstream)?.backward()?.named(&gru);
    assert_eq!(gradients.names(), ["weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"]);
    for name in gradients.names() {
        port.assert_has(&format!("first.{name}"), &gradients.get(&name)?, 1e-5)?;
    }
    assert!(situ::no_grad(|| loss_in_parts::on::<D>(&gru, &x, &upstream))?.backward().is_err());
    Ok(())
}

fn a_weight_alone_gets_its_gradient_in_every_kind_of_pass<D: Device>() -> Result<()> {
    let (port, mut gru) = (Port("gru"), nn::Gru::<D>::new(2, 3, 2)?);
    port.load(&mut gru)?;
    gru.set_trainable_if(|name| name == "weight_hh_l1");
    let weight = gru.parameters()[5].typed::<f32>().expect("it holds `f32`");
    let (x, upstream) = (port.get::<D>("input.0")?, [port.get("upstream.0")?, port.get("upstream.1")?]);
    let loss = loss_in_parts(&gru, &x, &upstream)?;
    let again = situ::recompute(&gru, &(x, upstream), |gru, (x, upstream)| loss_in_parts(gru, x, upstream))?;
    for gradient in [loss.grad(&weight)?, loss.backward()?.get(&weight)?, again.backward()?.get(&weight)?] {
        port.assert_has("first.weight_hh_l1", &gradient, 1e-5)?;
    }
    Ok(())
}

fn dropout_lies_between_the_layers_and_only_in_training<D: Device>() -> Result<()> {
    let (port, mut lstm) = (Port("lstm"), nn::Lstm::<D>::with(2, 3, 2, LstmOptions::new().dropout(1.0))?);
    port.load(&mut lstm)?;
    let x = port.get::<D>("input.0")?;
    let (outputs, (h, _)) = lstm.forward(&x)?;
    let first_layer = port.get::<Cpu>("output.1")?.narrow(0, 0, 1)?;
    assert_close("the first layer", &values(&h.narrow(0, 0, 1)?)?, &values(&first_layer)?, 1e-5);
    let outputs = values(&outputs)?;
    let (first, second) = outputs.split_at(outputs.len() / 2);
    assert_close("what sees no input", first, second, 1e-6);
    assert!(!first.contains(&0.0));

    lstm.set_training(false);
    port.assert_has("output.0", &lstm.forward(&x)?.0, 1e-5)
}

fn bad_input_is_an_error_at_the_callers_line<D: Device>() -> Result<()> {
    assert_fails(nn::Lstm::<D>::new(2, 0, 1), InvalidArgument, "0 and 1");
    assert_fails(nn::Gru::<D>::new(2, 3, 0), InvalidArgument, "3 and 0");
    assert_fails(nn::Gru::<D>::new(2, usize::MAX, 1), Shape, "overflows");
    assert_fails(nn::Gru::<D>::with(2, 3, 1, GruOptions::new().dropout(2.0)), InvalidArgument, "2");
    let (lstm, ones) = (nn::Lstm::<D>::new(2, 3, 1)?, |shape: &[usize]| Tensor::<D>::ones(shape));
    assert_fails(lstm.forward(ones(&[4, 5, 3])), Shape, "[4, 5, 3]");
    assert_fails(lstm.forward(ones(&[4, 0, 2])), Shape, "[4, 0, 2]");
    assert_fails(lstm.forward(ones(&[2])), Shape, "[2]");
    let (x, h) = (ones(&[4, 5, 2])?, ones(&[1, 4, 3])?);
    assert_fails(lstm.forward_from(&x, (&h, ones(&[4, 1, 3]))), Shape, "a state of [1, 4, 3]");
    let infinite = Tensor::<D>::from_slice(&[f32::INFINITY, f32::NEG_INFINITY, 1.0, 1.0], [2, 2])?;
    let zeros = situ::without_init(|| nn::Gru::<D>::new(2, 3, 1))?;
    assert_fails(situ::detect_nan(|| zeros.forward(&infinite)), NotANumber, "gru");

    let (outputs, (h, _)) = lstm.forward(ones(&[0, 5, 2]))?;
    assert_eq!((outputs.shape(), h.shape()), (&[0, 5, 3][..], &[1, 0, 3][..]));
    Ok(())
}
