//! Single layers: forward, and then with the gradients of their input and their parameters.

use situ::options::{Conv1dOptions, ConvTranspose2dOptions};
use situ::prelude::*;

use super::methods::{are_finite, workload};
use super::{EAGER, Set, Unit};
use crate::case::{Case, Inputs};

const IMAGES: &[usize] = &[8, 64, 32, 32];
const SIGNALS: &[usize] = &[16, 64, 512];
const SEQUENCES: &[usize] = &[16, 64, 256];

type Pass<M> = fn(&M, &Tensor<Auto>) -> Result<Tensor<Auto>>;

/// The inputs are the layer's own, its state in the order of the names, and then the upstream gradient.
fn case<M: Module<Auto> + 'static>(name: &str, shape: &[usize], layer: M, pass: Pass<M>) -> Result<Case> {
    let (mut inputs, state) = (Inputs::default(), layer.state_dict());
    let x = inputs.normal(shape)?;
    let mut names = state.names();
    names.sort();
    for tensor in names.iter().filter_map(|name| state.get::<f32>(name).ok()) {
        _ = inputs.keep(tensor);
    }
    if !name.ends_with("_grad") {
        return Ok(Case::new(
            name,
            inputs,
            None,
            move || Ok([situ::no_grad(|| pass(&layer, &x))?]),
            are_finite,
        ));
    }
    let (upstream, x) = (inputs.normal(pass(&layer, &x)?.shape())?, x.requires_grad());
    let call = move || Ok([pass(&layer, &x)?.backward_with(&upstream)?.get(&x)?]);
    Ok(Case::new(name, inputs, None, call, are_finite))
}

macro_rules! workloads {
    ($($name:ident of $shape:ident: $layer:expr, $pass:expr;)*) => {
        &[$(
            workload(stringify!($name), || case(stringify!($name), $shape, $layer?, $pass)),
            workload(concat!(stringify!($name), "_grad"), || case(concat!(stringify!($name), "_grad"), $shape, $layer?, $pass)),
        )*]
    };
}

pub const SET: Set = Set {
    name: "layers",
    title: "Single layers",
    unit: Unit::Milliseconds,
    peers: EAGER,
    workloads: workloads! {
        conv1d of SIGNALS: nn::Conv1d::with(64, 128, 5, Conv1dOptions::new().padding(2)), Forward::forward;
        conv_transpose2d of IMAGES:
            nn::ConvTranspose2d::with(64, 32, 4, ConvTranspose2dOptions::new().stride(2).padding(1)), Forward::forward;
        group_norm of IMAGES: nn::GroupNorm::new(8, 64), Forward::forward;
        rms_norm of SEQUENCES: nn::RmsNorm::new(256), Forward::forward;
        batch_norm1d of SIGNALS: nn::BatchNorm1d::new(64), Forward::forward;
        multihead_attention of SEQUENCES: nn::MultiheadAttention::new(256, 4), |layer, x| layer.forward(x, x, x);
        lstm of SEQUENCES: nn::Lstm::new(256, 256, 2), |layer, x| Ok(layer.forward(x)?.0);
        gru of SEQUENCES: nn::Gru::new(256, 256, 2), |layer, x| Ok(layer.forward(x)?.0);
    },
};
