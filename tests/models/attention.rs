//! The attention layer.

use situ::ErrorKind::{InvalidArgument, Shape};
use situ::options::{AttentionOptions, MultiheadAttentionOptions};
use situ::prelude::*;

use crate::checks::assert_fails;
use crate::ports::Port;
use crate::support::on_every_device;

on_every_device!(
    attention_matches_pytorch,
    dropout_of_either_origin_is_only_for_training,
    bad_input_is_an_error_at_the_callers_line,
);

fn attention_matches_pytorch<D: Device>() -> Result<()> {
    let layer = || nn::MultiheadAttention::<D>::new(4, 2);
    Port("self_attention").check(layer()?, |layer, x| Ok(vec![layer.forward(&x[0], &x[0], &x[0])?]))?;

    let is_token = Tensor::<D, bool>::from_slice(&[true, true, true, true, true, false], [2, 1, 1, 3])?;
    let options = || AttentionOptions::new().causal(true).mask(&is_token);
    Port("masked_attention")
        .check(layer()?, |layer, x| Ok(vec![layer.forward_with(&x[0], &x[1], &x[2], options())?]))?;

    let options = MultiheadAttentionOptions::new().dropout(0.5).bias(false).key_width(3).value_width(2);
    let mut layer = nn::MultiheadAttention::<D>::with(4, 1, options)?;
    layer.set_training(false);
    Port("attention_with_options").check(layer, |layer, x| Ok(vec![layer.forward(&x[0], &x[1], &x[2])?]))
}

fn dropout_of_either_origin_is_only_for_training<D: Device>() -> Result<()> {
    let port = Port("self_attention");
    let (x, bias) = (port.get::<D>("input.0")?, port.get::<Cpu>("state.out_proj.bias")?.to_vec()?);
    for (own, given) in [(1.0, 0.0), (0.0, 1.0)] {
        let mut layer =
            nn::MultiheadAttention::<D>::with(4, 2, MultiheadAttentionOptions::new().dropout(own))?;
        port.load(&mut layer)?;
        let options = || AttentionOptions::new().dropout(given);
        assert_eq!(layer.forward_with(&x, &x, &x, options())?.to_vec()?, bias.repeat(6));
        layer.set_training(false);
        port.assert_has("output.0", &layer.forward_with(&x, &x, &x, options())?, 1e-5)?;
    }
    Ok(())
}

fn bad_input_is_an_error_at_the_callers_line<D: Device>() -> Result<()> {
    assert_fails(nn::MultiheadAttention::<D>::new(4, 0), InvalidArgument, "0 heads");
    assert_fails(nn::MultiheadAttention::<D>::new(4, 3), InvalidArgument, "3 heads");
    assert_fails(nn::MultiheadAttention::<D>::new(usize::MAX, 1), Shape, "overflows");
    let (mut layer, ones) =
        (nn::MultiheadAttention::<D>::new(4, 2)?, |shape: &[usize]| Tensor::<D>::ones(shape));
    let x = ones(&[2, 3, 4])?;
    assert_fails(layer.forward(ones(&[2, 3, 5]), &x, &x), Shape, "[2, 3, 5]");
    assert_fails(layer.forward(ones(&[1, 3, 4]), &x, &x), Shape, "[1, 3, 4]");
    assert_fails(layer.forward(&x, &x, ones(&[2, 2, 4])), Shape, "[2, 2, 4]");
    assert_fails(layer.forward(1.0, 1.0, 1.0), Shape, "[]");
    let padding = AttentionOptions::new().mask(Tensor::<D, bool>::ones([2, 3]));
    assert_fails(layer.forward_with(&x, &x, &x, padding), Shape, "the mask [2, 3]");
    assert_eq!(layer.forward(ones(&[2, 0, 4]), &x, &x)?.shape(), [2, 0, 4]);
    layer.in_proj_bias = Some(Param::new(ones(&[2])?));
    assert_fails(layer.forward(&x, &x, &x), Shape, "a bias of [2]");
    (layer.in_proj_weight, layer.in_proj_bias) = (None, None);
    assert_fails(layer.forward(&x, &x, &x), Shape, "weights of []");
    Ok(())
}
