//! Single layers: forward, and then with the gradients of their input and their parameters.

use std::sync::LazyLock;

use situ::options::{Conv1dOptions, ConvTranspose2dOptions};
use situ::prelude::*;

use super::operands::{Operand, SMALL_IMAGES, STEM};
use super::{are_finite, workload};
use crate::case::{Case, Inputs};
use crate::workloads::{EAGER, Set, Unit};

const IMAGES: Operand = Operand::new("images", &[8, 64, 32, 32], 1);
const SIGNALS: Operand = Operand::new("signals", &[16, 64, 512], 1);
const SEQUENCES: Operand = Operand::new("sequences", &[16, 64, 256], 2);
const FEATURES: Operand = Operand::new("features", &[1024, 256], 1);
const MIDDLE: Operand = Operand::new("middle", &[16, 128, 28, 28], 1);
/// The largest, a middle and the smallest images of ResNet-18, in both layouts.
const RESNET: [Operand; 6] = [
    STEM,
    MIDDLE,
    SMALL_IMAGES,
    STEM.channels_last("stem_last"),
    MIDDLE.channels_last("middle_last"),
    SMALL_IMAGES.channels_last("small_last"),
];

type Pass<M> = fn(&M, &Tensor<Auto>) -> Result<Tensor<Auto>>;

/// The inputs are the layer's own, its state in the order of the names, and then the upstream gradient.
fn case<M: Module<Auto> + 'static>(name: &str, operand: Operand, layer: M, pass: Pass<M>) -> Result<Case> {
    let (mut inputs, state, operation) = (Inputs::default(), layer.state_dict(), operand.operation(name));
    let x = operand.keep(&mut inputs, Tensor::randn(operand.shape)?)?;
    let mut names = state.names();
    names.sort();
    for tensor in names.iter().filter_map(|name| state.get::<f32>(name).ok()) {
        _ = inputs.keep(tensor);
    }
    if !operand.has_gradient {
        let call = move || Ok([situ::no_grad(|| pass(&layer, &x))?]);
        return Ok(Case::new(operation, inputs, None, call, are_finite));
    }
    operand.gradient(operation, inputs, &x, move |x| pass(&layer, x))
}

fn evaluating<M: Module<Auto>>(mut layer: M) -> Result<M> {
    layer.set_training(false);
    Ok(layer)
}

/// Each layer is made for the size of its operand's axis.
macro_rules! workloads {
    ($($name:ident of $operands:expr => $make:expr, $pass:expr;)*) => {{
        let mut all = Vec::new();
        $(for operand in $operands.into_iter().flat_map(|operand| [operand, operand.grad()]) {
            let build = move || case(stringify!($name), operand, $make(operand.shape[operand.axis])?, $pass);
            all.push(workload(operand.row::<f32>(stringify!($name)), build));
        })*
        all.leak()
    }};
}

pub static SET: LazyLock<Set> = LazyLock::new(|| Set {
    name: "layers",
    title: "Single layers",
    unit: Unit::Milliseconds,
    peers: EAGER,
    workloads: workloads! {
        batch_norm1d of [SIGNALS, FEATURES] => nn::BatchNorm1d::new, Forward::forward;
        batch_norm2d of RESNET => nn::BatchNorm2d::new, Forward::forward;
        batch_norm2d_eval of RESNET => |n| evaluating(nn::BatchNorm2d::new(n)?), Forward::forward;
        conv1d of [SIGNALS] => |n| nn::Conv1d::with(n, 128, 5, Conv1dOptions::new().padding(2)), Forward::forward;
        conv_transpose2d of [IMAGES] =>
            |n| nn::ConvTranspose2d::with(n, 32, 4, ConvTranspose2dOptions::new().stride(2).padding(1)), Forward::forward;
        group_norm of [IMAGES, SMALL_IMAGES] => |n| nn::GroupNorm::new(8, n), Forward::forward;
        gru of [SEQUENCES] => |n| nn::Gru::new(n, n, 2), |layer, x| Ok(layer.forward(x)?.0);
        linear of [SEQUENCES] => |n| nn::Linear::new(n, n), Forward::forward;
        lstm of [SEQUENCES] => |n| nn::Lstm::new(n, n, 2), |layer, x| Ok(layer.forward(x)?.0);
        multihead_attention of [SEQUENCES] => |n| nn::MultiheadAttention::new(n, 4), |layer, x| layer.forward(x, x, x);
    },
});
