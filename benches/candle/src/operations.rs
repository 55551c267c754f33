//! The main workloads, as a user of candle would write them.

use std::hint::black_box;

use candle_core::{Result, Tensor, Var, bail};
use candle_nn::ops;

use crate::training::{self, Cnn, Gpt, Mlp};

/// One timed call, which returns its results.
pub type Call = Box<dyn FnMut() -> Result<Vec<Tensor>>>;

type Function = fn(&[Tensor]) -> Result<Tensor>;

pub fn prepare(operation: &str, inputs: Vec<Tensor>) -> Result<Call> {
    match operation {
        "add_small" => applied(inputs, thousand_additions),
        "matmul" => applied(inputs, |sides| sides[0].matmul(&sides[1])),
        "chain" => applied(inputs, gelu_of_affine),
        "chain_grad" => gradients(inputs, gelu_of_affine),
        "softmax 1" => applied(inputs, |inputs| ops::softmax_last_dim(&inputs[0])),
        "layer_norm_grad" => {
            gradients(inputs, |inputs| training::layer_norm(&inputs[0], &inputs[1], &inputs[2]))
        }
        "mlp_step" => training::step::<Mlp>(&inputs),
        "cnn_step" => training::step::<Cnn>(&inputs),
        "gpt_step" => training::step::<Gpt>(&inputs),
        _ => bail!("there is no operation `{operation}`"),
    }
}

fn applied(inputs: Vec<Tensor>, function: Function) -> Result<Call> {
    Ok(Box::new(move || Ok(vec![function(&inputs)?])))
}

/// The last input is the upstream gradient. `backward` takes none, so it weights a sum instead.
fn gradients(mut inputs: Vec<Tensor>, function: Function) -> Result<Call> {
    let Some(upstream) = inputs.pop() else { bail!("there are no inputs") };
    let tracked = inputs.iter().map(|input| Var::from_tensor(input).map(Var::into_inner));
    let inputs = tracked.collect::<Result<Vec<_>>>()?;
    Ok(Box::new(move || {
        let mut gradients = (function(&inputs)? * &upstream)?.sum_all()?.backward()?;
        Ok(inputs.iter().filter_map(|input| gradients.remove(input)).collect())
    }))
}

fn thousand_additions(terms: &[Tensor]) -> Result<Tensor> {
    let (a, b) = (&terms[0], &terms[1]);
    for _ in 1..1000 {
        drop(black_box((a + b)?));
    }
    a + b
}

fn gelu_of_affine(inputs: &[Tensor]) -> Result<Tensor> {
    let u = &inputs[0].broadcast_mul(&inputs[1])?.broadcast_add(&inputs[2])?;
    let inner = ((u + (((u * 0.044715)? * u)? * u)?)? * 0.7978845608)?;
    (u * 0.5)? * (inner.tanh()? + 1.0)?
}
