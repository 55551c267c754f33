//! The built-in layers against PyTorch's: names, values, gradients, first weights and bad input.

use serde_json::Value;
use situ::ErrorKind::{IndexOutOfRange, InvalidArgument, Shape};
use situ::options::{BatchNorm2dOptions, Conv2dOptions, DropoutOptions, EmbeddingOptions, LayerNormOptions};
use situ::prelude::*;
use situ::{Element, Gradients, StateDict, f16};

use crate::checks::{all_values, assert_close, assert_fails, values};
use crate::reference::{case, entries, tensor};
use crate::support::on_every_device;

on_every_device!(
    linear_matches_pytorch,
    conv2d_matches_pytorch,
    layer_norm_matches_pytorch,
    embedding_matches_pytorch,
    batch_norm_matches_pytorch,
    batch_norm_of_halves_survives_squares_that_overflow_them,
    batch_norm_trains_on_an_empty_batch,
    dropout_zeroes_its_share_and_scales_values_and_gradients_alike,
    dropout_can_take_whole_channels,
    dropout_does_nothing_in_evaluation,
    bad_input_is_an_error_that_changes_nothing,
);

const COUNTER: &str = "num_batches_tracked";

#[track_caller]
fn assert_matches<D: Device, E: Element>(what: &str, actual: &Tensor<D, E>, expected: &Value) -> Result<()> {
    let expected = tensor::<Cpu, f64>(expected)?;
    assert_eq!(actual.shape(), expected.shape(), "{what}");
    assert_close(what, &values(actual)?, &expected.to_vec()?, 1e-5);
    Ok(())
}

/// Loads PyTorch's state strictly, which checks the names and layouts too, and repeats its two passes.
fn check_passes<D: Device, In: Element>(
    name: &str,
    mut layer: impl Module<D> + Forward<D, In>,
    input: &Tensor<D, In>,
) -> Result<Gradients> {
    let (case, mut state) = (case(name), StateDict::new());
    for (key, stored) in entries(&case["state"]) {
        match key.as_str() {
            COUNTER => state.insert(key, tensor::<D, i64>(stored)?),
            _ => state.insert(key, tensor::<D, f32>(stored)?),
        }
    }
    layer.load_state_dict(&state)?;

    let output = layer.forward(input)?;
    assert_matches(&format!("{name}: the output"), &output, &case["output"])?;
    let gradients = output.backward_with(tensor::<D, f32>(&case["upstream"])?)?;
    for (key, expected) in entries(&case["gradients"]).filter(|(key, _)| *key != "input") {
        assert_matches(&format!("{name}: d/d{key}"), &gradients.named(&layer).get::<f32>(key)?, expected)?;
    }
    for (key, expected) in entries(&case["buffers"]) {
        match key.as_str() {
            COUNTER => assert_matches(key, &layer.state_dict().get::<i64>(key)?, expected)?,
            _ => assert_matches(key, &layer.state_dict().get::<f32>(key)?, expected)?,
        }
    }
    Ok(gradients)
}

fn check<D: Device>(name: &str, layer: impl Module<D> + Forward<D>) -> Result<()> {
    let input = tensor::<D, f32>(&case(name)["input"])?.requires_grad();
    let gradient = check_passes(name, layer, &input)?.get(&input)?;
    assert_matches(&format!("{name}: d/dinput"), &gradient, &case(name)["gradients"]["input"])
}

fn linear_matches_pytorch<D: Device>() -> Result<()> {
    check::<D>("linear", nn::Linear::new(3, 2)?)
}

fn conv2d_matches_pytorch<D: Device>() -> Result<()> {
    check::<D>("conv2d", nn::Conv2d::new(2, 3, 2)?)?;
    check::<D>("conv2d_of_one_image", nn::Conv2d::new(1, 2, 2)?)?;
    let options = Conv2dOptions::new().stride(2).padding(1).dilation(2).groups(2).bias(false);
    check::<D>("conv2d_with_options", nn::Conv2d::with(2, 4, 2, options)?)
}

fn layer_norm_matches_pytorch<D: Device>() -> Result<()> {
    check::<D>("layer_norm", nn::LayerNorm::new(4)?)?;
    check::<D>(
        "layer_norm_with_options",
        nn::LayerNorm::with(4, LayerNormOptions::new().eps(0.1).bias(false))?,
    )
}

fn embedding_matches_pytorch<D: Device>() -> Result<()> {
    let ids = tensor::<D, u8>(&case("embedding")["input"])?;
    let padded = nn::Embedding::with(5, 3, EmbeddingOptions::new().padding_idx(1))?;
    [("embedding", nn::Embedding::new(5, 3)?), ("embedding_with_padding", padded)]
        .into_iter()
        .try_for_each(|(name, layer)| check_passes(name, layer, &ids).map(drop))
}

fn batch_norm_matches_pytorch<D: Device>() -> Result<()> {
    check::<D>("batch_norm", nn::BatchNorm2d::new(3)?)?;
    let options = BatchNorm2dOptions::new().eps(0.1).momentum(0.6);
    check::<D>("batch_norm_with_options", nn::BatchNorm2d::with(2, options)?)?;
    let mut evaluating = nn::BatchNorm2d::new(3)?;
    evaluating.set_training(false);
    check::<D>("batch_norm_in_evaluation", evaluating)
}

fn batch_norm_of_halves_survives_squares_that_overflow_them<D: Device>() -> Result<()> {
    let x = Tensor::<D, f16>::from_slice(&[400.0, 1000.0].map(f16::from_f32), [2, 1, 1, 1])?; // 300² > 65,504
    assert_eq!(values(&nn::BatchNorm2d::<D, f16>::new(1)?.forward(&x)?)?, [-1.0, 1.0]);
    Ok(())
}

fn batch_norm_trains_on_an_empty_batch<D: Device>() -> Result<()> {
    let layer = nn::BatchNorm2d::<D>::new(2)?;
    for shape in [[0, 2, 4, 4], [3, 2, 0, 4]] {
        let x = Tensor::<D>::zeros(shape)?.requires_grad();
        let y = layer.forward(&x)?;
        let gradients = y.sum_all()?.backward()?;
        assert_eq!((y.dims()?, gradients.get(&x)?.dims()?), (shape, shape));
        assert_eq!(all_values(&gradients.named(&layer))?, [0.0; 4]);
        assert_eq!(
            [layer.running_mean.get().to_vec()?, layer.running_var.get().to_vec()?],
            [[0.0; 2], [1.0; 2]]
        );
    }
    Ok(())
}

fn dropout_zeroes_its_share_and_scales_values_and_gradients_alike<D: Device>() -> Result<()> {
    situ::manual_seed(1);
    let x = Tensor::<D>::full([4000], 3.0)?.requires_grad();
    let y = nn::Dropout::new(0.25)?.forward(&x)?;
    let (kept, gradient) = (y.to_vec()?, y.sum_all()?.backward()?.get(&x)?.to_vec()?);
    assert!(
        kept.iter().zip(gradient).all(|(&y, slope)| [(0.0, 0.0), (4.0, 4.0 / 3.0)].contains(&(y, slope)))
    );
    let zeros = kept.iter().filter(|&&y| y == 0.0).count();
    assert!(zeros.abs_diff(1000) < 110, "{zeros} is more than four deviations off");

    situ::manual_seed(1);
    assert_eq!(Tensor::<Cpu>::full([4000], 3.0)?.dropout(0.25)?.to_vec()?, kept);
    assert_eq!(x.dropout(1.0)?.to_vec()?, [0.0; 4000]);
    Ok(())
}

fn dropout_can_take_whole_channels<D: Device>() -> Result<()> {
    situ::manual_seed(2);
    let layer = nn::Dropout::with(0.5, DropoutOptions::new().whole_channels(true))?;
    let y = layer.forward(Tensor::<D>::ones([4, 8, 2, 3])?)?.to_vec()?;
    let count = |value: f32| y.chunks(6).filter(|&channel| channel == [value; 6]).count();
    assert!(count(0.0) > 0 && count(2.0) > 0 && count(0.0) + count(2.0) == 32, "{y:?}");
    Ok(())
}

fn dropout_does_nothing_in_evaluation<D: Device>() -> Result<()> {
    let mut layers = vec![nn::Dropout::<Cpu>::new(1.0)?];
    layers.set_training(false);
    let (mut moved, x) = (layers.to::<D>()?, Tensor::<D>::ones([3])?);
    assert_eq!(moved[0].forward(&x)?.to_vec()?, [1.0; 3]);
    moved.set_training(true);
    assert_eq!(moved[0].forward(&x)?.to_vec()?, [0.0; 3]);
    Ok(())
}

fn bad_input_is_an_error_that_changes_nothing<D: Device>() -> Result<()> {
    let (images, ids) = (Tensor::<D>::ones([1, 2, 1, 1])?, Tensor::<D, i64>::from_slice(&[0, 5], [2])?);
    assert_fails(nn::Conv2d::new(3, 4, 1)?.forward(&images), Shape, "2 channels");
    assert_fails(nn::LayerNorm::new(3)?.forward(&images), Shape, "[1, 2, 1, 1]");
    assert_fails(nn::Embedding::<D>::new(5, 2)?.forward(&ids), IndexOutOfRange, "index 5 at position 1");
    assert_fails(nn::BatchNorm2d::new(3)?.forward(&images), Shape, "[batch, 3, height, width]");

    let mut conv = nn::Conv2d::new(2, 4, 1)?;
    conv.bias = Some(Param::new(Tensor::zeros([1])?));
    assert_fails(conv.forward(&images), Shape, "a bias of [4]");

    let norm = nn::BatchNorm2d::new(2)?;
    assert_fails(norm.forward(&images), Shape, "at least 2 values");
    assert_eq!(all_values(&norm.state_dict())?, [1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0]);
    Ok(())
}

#[test]
fn bad_options_are_refused_when_the_layer_is_made() {
    let (conv, norm) = (Conv2dOptions::new(), BatchNorm2dOptions::new());
    assert_fails(nn::Conv2d::<Cpu>::new(1, 1, 0), InvalidArgument, "at least 1");
    assert_fails(nn::Conv2d::<Cpu>::new(usize::MAX, 2, 3), Shape, "too large");
    assert_fails(nn::Conv2d::<Cpu>::with(4, 6, 3, conv.groups(4)), InvalidArgument, "into 4 groups");
    assert_fails(nn::Conv2d::<Cpu>::with(0, 0, 3, conv.groups(0)), InvalidArgument, "into 0 groups");
    assert_fails(nn::BatchNorm2d::<Cpu>::with(2, norm.momentum(1.5)), InvalidArgument, "1.5");
    assert_fails(nn::BatchNorm2d::<Cpu>::with(2, norm.eps(f64::NAN)), InvalidArgument, "NaN");
    assert_fails(nn::LayerNorm::<Cpu>::with(2, LayerNormOptions::new().eps(-1.0)), InvalidArgument, "-1");
    assert_fails(nn::Dropout::<Cpu>::new(1.1), InvalidArgument, "1.1");
    let padding = EmbeddingOptions::new().padding_idx(5);
    assert_fails(nn::Embedding::<Cpu>::with(5, 2, padding), IndexOutOfRange, "padding id 5");
}

#[test]
fn first_weights_follow_pytorchs_distributions() -> Result<()> {
    situ::manual_seed(3);
    let deviation = |x: &[f64]| (x.iter().map(|x| x * x).sum::<f64>() / x.len() as f64).sqrt();
    let conv = nn::Conv2d::<Cpu>::with(8, 2000, 2, Conv2dOptions::new().groups(2))?;
    let bound = 0.25; // each output has 4 × 2 × 2 weights
    for drawn in [values(&conv.weight)?, values(conv.bias.as_ref().expect("it has a bias"))?] {
        assert!(drawn.iter().all(|x| x.abs() <= bound));
        assert_close("the deviation", &[deviation(&drawn)], &[bound / 3_f64.sqrt()], 0.01);
    }
    let table = values(&nn::Embedding::<Cpu>::with(500, 20, EmbeddingOptions::new().padding_idx(1))?.weight)?;
    assert_close("the deviation", &[deviation(&table)], &[1.0], 0.03);
    assert_eq!(table[20..40], [0.0; 20]);
    assert_eq!(all_values(&nn::LayerNorm::<Cpu>::new(2)?.state_dict())?, [1.0, 1.0, 0.0, 0.0]);
    Ok(())
}
