//! Convolutions of signals, transposed convolutions, and the norms that go with them: against PyTorch's, and on bad input.

use situ::ErrorKind::{InvalidArgument, Shape};
use situ::f16;
use situ::options::{
    BatchNorm1dOptions, Conv1dOptions, Conv2dOptions, ConvTranspose2dOptions, GroupNormOptions,
    RmsNormOptions,
};
use situ::prelude::*;

use crate::checks::{assert_close, assert_fails, values};
use crate::ports::Port;
use crate::support::on_every_device;

on_every_device!(
    convolutions_match_pytorch,
    norms_match_pytorch,
    norms_of_halves_survive_squares_that_overflow_them,
    normalize_keeps_zeros_and_gives_them_a_finite_gradient,
    group_norm_keeps_its_digits_far_from_zero,
    empty_batches_pass_through,
    bad_input_is_an_error_at_the_callers_line,
);

pub fn check<D: Device>(name: &'static str, layer: impl Module<D> + Forward<D>) -> Result<()> {
    Port(name).check(layer, |layer, inputs| Ok(vec![layer.forward(&inputs[0])?]))
}

fn convolutions_match_pytorch<D: Device>() -> Result<()> {
    check("conv1d", nn::Conv1d::<D>::new(2, 3, 2)?)?;
    let options = Conv1dOptions::new().stride(2).padding(1).dilation(2).groups(2).bias(false);
    check("conv1d_with_options", nn::Conv1d::<D>::with(2, 4, 3, options)?)?;
    let options = Conv2dOptions::new().padding_2d(0, 1);
    check("conv2d_rectangular", nn::Conv2d::<D>::rectangular(2, 2, [1, 3], options)?)?;
    check("conv_transpose2d", nn::ConvTranspose2d::<D>::new(2, 3, 2)?)?;
    let options =
        ConvTranspose2dOptions::new().stride_2d(2, 1).padding(1).output_padding(1).dilation_2d(1, 2);
    check(
        "conv_transpose2d_with_options",
        nn::ConvTranspose2d::<D>::rectangular(4, 2, [3, 2], options.groups(2))?,
    )
}

fn norms_match_pytorch<D: Device>() -> Result<()> {
    check("rms_norm", nn::RmsNorm::<D>::new(4)?)?;
    check("rms_norm_with_options", nn::RmsNorm::<D>::with(4, RmsNormOptions::new().eps(0.1))?)?;
    check("group_norm", nn::GroupNorm::<D>::new(2, 4)?)?;
    check("group_norm_with_options", nn::GroupNorm::<D>::with(1, 3, GroupNormOptions::new().eps(0.1))?)?;
    check("batch_norm", nn::BatchNorm1d::<D>::new(2)?)?;
    let options = BatchNorm1dOptions::new().eps(0.1).momentum(0.6);
    check("batch_norm_with_options", nn::BatchNorm1d::<D>::with(3, options)?)?;
    let mut layer = nn::BatchNorm1d::<D>::new(3)?;
    layer.set_training(false);
    check("batch_norm_in_evaluation", layer)
}

fn norms_of_halves_survive_squares_that_overflow_them<D: Device>() -> Result<()> {
    let x = Tensor::<D>::from_slice(&[3000.0, -3000.0, -3000.0, 3000.0], [1, 4])?.cast::<f16>()?;
    let signs = [1.0, -1.0, -1.0, 1.0];
    assert_close("RMS norm", &values(&nn::RmsNorm::<D, f16>::new(4)?.forward(&x)?)?, &signs, 1e-3);
    assert_close("group norm", &values(&nn::GroupNorm::<D, f16>::new(2, 4)?.forward(&x)?)?, &signs, 1e-3);
    assert_close("normalize", &values(&x.normalize(1)?)?, &signs.map(|sign| sign / 2.0), 1e-3);
    Ok(())
}

fn normalize_keeps_zeros_and_gives_them_a_finite_gradient<D: Device>() -> Result<()> {
    let x = Tensor::<D>::zeros([2])?.requires_grad();
    let y = x.normalize(0)?;
    assert_eq!(y.to_vec()?, [0.0; 2]);
    assert_close("the gradient", &values(&y.sum_all()?.backward()?.get(&x)?)?, &[1e12; 2], 1e-6);
    Ok(())
}

fn group_norm_keeps_its_digits_far_from_zero<D: Device>() -> Result<()> {
    let (port, mut layer) = (Port("group_norm"), nn::GroupNorm::<D>::new(2, 4)?);
    port.load(&mut layer)?;
    // The channels lie innermost, as a GPU's convolution may leave them.
    let shifted = port.get::<D>("input.0")?.add(1024.0)?.permute([0, 2, 3, 1])?.contiguous()?;
    let x = shifted.permute([0, 3, 1, 2])?.requires_grad();
    let y = layer.forward(&x)?;
    port.assert_has("output.0", &y, 1e-3)?;
    port.assert_has("first.input.0", &y.backward_with(port.get::<D>("upstream.0"))?.get(&x)?, 1e-3)
}

fn empty_batches_pass_through<D: Device>() -> Result<()> {
    let model = (
        nn::Conv1d::<D>::new(2, 4, 2)?,
        nn::BatchNorm1d::new(4)?,
        nn::GroupNorm::new(2, 4)?,
        nn::RmsNorm::new(2)?,
    );
    let y = model.forward(&Tensor::zeros([0, 2, 3])?)?;
    assert_eq!(y.shape(), [0, 4, 2]);
    assert_eq!(y.sum_all()?.backward()?.get(&model.2.weight)?.to_vec()?, [0.0; 4]);
    Ok(())
}

fn bad_input_is_an_error_at_the_callers_line<D: Device>() -> Result<()> {
    let (x, transposed) = (Tensor::<D>::ones([1, 3])?, ConvTranspose2dOptions::new());
    assert_fails(nn::Conv1d::<D>::new(2, 2, 0), InvalidArgument, "conv1d");
    assert_fails(nn::Conv1d::<D>::with(3, 2, 1, Conv1dOptions::new().groups(2)), InvalidArgument, "2 groups");
    assert_fails(nn::Conv1d::<D>::new(2, 2, 1)?.forward(&x), Shape, "conv1d of [1, 3]");
    assert_fails(nn::ConvTranspose2d::<D>::with(2, 2, 1, transposed.groups(0)), InvalidArgument, "0 groups");
    let padded = transposed.output_padding(1);
    assert_fails(nn::ConvTranspose2d::<D>::with(2, 2, 1, padded), InvalidArgument, "output padding");
    assert_fails(nn::ConvTranspose2d::<D>::new(2, usize::MAX, 2), Shape, "overflows");
    assert_fails(nn::ConvTranspose2d::<D>::new(2, 2, 1)?.forward(&x), Shape, "[1, 3]");
    assert_fails(nn::RmsNorm::<D>::with(2, RmsNormOptions::new().eps(-1.0)), InvalidArgument, "-1");
    assert_fails(nn::RmsNorm::<D>::new(1)?.forward(&x), Shape, "[1, 3]");
    assert_fails(nn::GroupNorm::<D>::new(0, 4), InvalidArgument, "0 groups");
    assert_fails(nn::GroupNorm::<D>::new(3, 4), InvalidArgument, "3 groups");
    let mut norm = nn::GroupNorm::<D>::new(2, 4)?;
    assert_fails(norm.forward(&x), Shape, "[batch, 4, ..]");
    norm.weight = Param::new(Tensor::ones([3])?);
    assert_fails(norm.forward(&x), Shape, "a part of [3]");
    let norm = nn::BatchNorm1d::<D>::new(3)?;
    assert_fails(norm.forward(&x), Shape, "at least 2 values");
    assert_fails(norm.forward(Tensor::<D>::ones([2, 3, 1, 1])), Shape, "[batch, 3, length]");
    assert_eq!(norm.num_batches_tracked.get().item()?, 0);
    Ok(())
}
