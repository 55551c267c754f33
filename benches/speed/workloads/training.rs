//! The training workloads: a step of AdamW on one batch. `scale` multiplies the size of the batch.

#[path = "../../../examples/pinn/model.rs"]
mod pinn;

use std::f64::consts::PI;

use situ::Element;
use situ::options::Conv2dOptions;
use situ::prelude::*;

use super::models::gpt::Block;
use crate::array::{Array, wrong};
use crate::case::{Case, Inputs, Work};

type Ids = Tensor<Auto, i64>;

/// The steps in which the loss must fall. A peer's losses must be the same, which takes the same gradients and updates.
const CHECKED_STEPS: usize = 10;
/// Losses drift apart by more than rounding, since AdamW makes a full step of even the tiniest gradient.
const LOSS_TOLERANCE: f64 = 2e-3;

/// The FLOP of a step, from the multiply-adds of the forward pass. Each is matched by one for the gradient of either
/// factor, except that the `first` layer's input needs no gradient.
pub fn step_work(first: usize, later: usize) -> Work {
    Work::Flop(2 * (2 * first + 3 * later))
}

fn training<M: Module<Auto> + 'static, E: Element>(
    operation: &str,
    model: M,
    (x, labels): (Tensor<Auto, E>, Ids),
    work: Work,
    logits: fn(&M, &Tensor<Auto, E>) -> Result<Tensor<Auto>>,
) -> Result<Case> {
    let mut inputs = Inputs::default();
    let (x, labels) = (inputs.keep(x), inputs.keep(labels));
    steps(operation, model, inputs, Some(work), move |model| logits(model, &x)?.cross_entropy(&labels))
}

fn steps<M: Module<Auto> + 'static>(
    operation: &str,
    model: M,
    inputs: Inputs,
    work: Option<Work>,
    loss: impl Fn(&M) -> Result<Tensor<Auto>> + 'static,
) -> Result<Case> {
    let mut optimizer = optim::AdamW::new(1e-3);
    steps_by(operation, model, inputs, work, move |model| {
        let loss = loss(model)?;
        optimizer.step(model, &loss.backward()?).map(|()| loss)
    })
}

/// `step` trains the model, and gives its loss. The peers are given `inputs`, and then the parameters.
pub fn steps_by<M: Module<Auto> + 'static>(
    operation: &str,
    mut model: M,
    mut inputs: Inputs,
    work: Option<Work>,
    mut step: impl FnMut(&mut M) -> Result<Tensor<Auto>> + 'static,
) -> Result<Case> {
    inputs.keep_parameters::<f32>(&model)?;
    let mut case =
        Case::new(operation, inputs, work, move || Ok([step(&mut model)?]), |_, losses| loss_falls(losses));
    (case.checked_calls, case.tolerance) = (CHECKED_STEPS, LOSS_TOLERANCE);
    Ok(case)
}

fn loss_falls(losses: &[Array]) -> Result<()> {
    let losses: Vec<_> = losses.iter().map(|loss| loss.at(0)).collect();
    if losses[CHECKED_STEPS - 1] < losses[0] {
        Ok(())
    } else {
        Err(wrong(format!("the loss does not fall: {losses:?}")))
    }
}

pub fn mlp_step(scale: usize) -> Result<Case> {
    let size = 128 * scale;
    let layers = [nn::Linear::new(784, 256)?, nn::Linear::new(256, 128)?, nn::Linear::new(128, 10)?];
    let batch = (Tensor::<Auto>::randn([size, 784])?, Ids::randint(0..10, [size])?);
    let work = step_work(size * 784 * 256, size * (256 * 128 + 128 * 10));
    training("mlp_step", layers, batch, work, |[first, second, last], x| {
        last.forward(second.forward(first.forward(x)?.relu()?)?.relu()?)
    })
}

pub fn cnn_step(scale: usize) -> Result<Case> {
    let (size, padded) = (64 * scale, Conv2dOptions::new().padding(1));
    let convolutions = [nn::Conv2d::with(1, 32, 3, padded)?, nn::Conv2d::with(32, 64, 3, padded)?];
    let model = (convolutions, nn::Linear::new(64 * 7 * 7, 128)?, nn::Linear::new(128, 10)?);
    let batch = (Tensor::<Auto>::randn([size, 1, 28, 28])?, Ids::randint(0..10, [size])?);
    let work =
        step_work(size * 28 * 28 * 9 * 32, size * (14 * 14 * 9 * 32 * 64 + 64 * 7 * 7 * 128 + 128 * 10));
    training("cnn_step", model, batch, work, |(convolutions, hidden, out), images| {
        let features = convolutions
            .iter()
            .try_fold(images.clone(), |x, layer| layer.forward(x)?.relu()?.max_pool2d(2))?;
        out.forward(hidden.forward(features.flatten(1, -1)?)?.relu()?)
    })
}

/// The network of the `pinn` example, at `count` points.
pub fn pinn_step(depth: usize, width: usize, count: usize) -> Result<Case> {
    let mut inputs = Inputs::default();
    let points = inputs.keep(Tensor::<Auto>::rand([count, 2])?);
    let loss = move |model: &pinn::Solution<Auto>| model.residual(&points, 0.01 / PI)?.mse(0.0);
    steps(&format!("pinn_step {depth} {width}"), pinn::Solution::new(depth, width)?, inputs, None, loss)
}

const LAYERS: usize = 4;
const HEADS: usize = 4;
const WIDTH: usize = 128;
const CONTEXT: usize = 128;
const VOCABULARY: usize = 256;
const BATCH: usize = 16;

pub type Gpt = ([nn::Embedding<Auto>; 2], Vec<Block<Auto>>, nn::LayerNorm<Auto>, nn::Linear<Auto>);

pub fn gpt() -> Result<Gpt> {
    let embeddings = [nn::Embedding::new(VOCABULARY, WIDTH)?, nn::Embedding::new(CONTEXT, WIDTH)?];
    let blocks = (0..LAYERS).map(|_| Block::new(WIDTH, HEADS)).collect::<Result<Vec<_>>>()?;
    Ok((embeddings, blocks, nn::LayerNorm::new(WIDTH)?, nn::Linear::new(WIDTH, VOCABULARY)?))
}

pub fn gpt_batch(scale: usize) -> Result<(Ids, Ids)> {
    let random_text = || Ids::randint(0..VOCABULARY as i64, [BATCH * scale, CONTEXT]);
    Ok((random_text()?, random_text()?))
}

pub fn gpt_logits(([tokens, positions], blocks, norm, head): &Gpt, ids: &Ids) -> Result<Tensor<Auto>> {
    let embedded = (tokens.forward(ids)? + positions.forward(Ids::arange(CONTEXT)?))?;
    let x = blocks.iter().try_fold(embedded, |x, block| block.forward(x))?;
    head.forward(norm.forward(x)?)
}

pub fn gpt_step(scale: usize) -> Result<Case> {
    // Attention has two products, and the mask leaves half of each.
    let per_token = LAYERS * (12 * WIDTH * WIDTH + CONTEXT * WIDTH) + WIDTH * VOCABULARY;
    let work = step_work(0, BATCH * scale * CONTEXT * per_token);
    training("gpt_step", gpt()?, gpt_batch(scale)?, work, gpt_logits)
}

/// A step for twelve of that GPT's blocks, whose activations are kept or computed again.
pub fn blocks_step(recomputes: bool) -> Result<Case> {
    let (blocks, x) = (
        (0..12).map(|_| Block::new(WIDTH, HEADS)).collect::<Result<Vec<_>>>()?,
        Tensor::randn([BATCH, CONTEXT, WIDTH])?,
    );
    let forward = move |x: Tensor<Auto>, block: &Block<Auto>| match recomputes {
        true => situ::recompute(block, &x, |block, x| block.forward(x.clone())),
        false => block.forward(x),
    };
    steps("blocks_step", blocks, Inputs::default(), None, move |blocks| {
        blocks.iter().try_fold(x.clone(), forward)?.mse(0.0)
    })
}
