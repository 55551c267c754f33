//! Second derivatives of whole models, against PyTorch's.

use serde_json::Value;
use situ::Gradients;
use situ::options::Conv2dOptions;
use situ::prelude::*;

use crate::checks::{assert_close, values};
use crate::reference::{case, entries, numbers, tensor};
use crate::support::on_every_device;

on_every_device!(
    a_gradient_penalty_on_a_convolutional_critic,
    a_hessian_vector_product_of_a_transformer_block
);

fn set_parameters<D: Device>(model: &impl Module<D>, case: &Value) -> Result<()> {
    let set = |param: &situ::NamedParam<D>| {
        param
            .typed::<f32>()
            .expect("every parameter is f32")
            .set(tensor::<D, f32>(&case["parameters"][param.name()])?)
    };
    model.parameters().iter().try_for_each(set)
}

fn assert_gradients<D: Device>(model: &impl Module<D>, gradients: &Gradients, case: &Value) -> Result<()> {
    let found = gradients.named(model);
    assert_eq!(found.len(), entries(&case["gradients"]).count());
    for (name, expected) in entries(&case["gradients"]) {
        assert_close(name, &values(&found.get::<f32>(name)?)?, &numbers(&expected["values"]), 1e-4);
    }
    Ok(())
}

#[derive(Module)]
struct Critic<D: Device> {
    first: nn::Conv2d<D>,
    second: nn::Conv2d<D>,
    norm: nn::BatchNorm2d<D>,
    score: nn::Linear<D>,
}

impl<D: Device> Forward<D> for Critic<D> {
    fn forward(&self, images: &Tensor<D>) -> Result<Tensor<D>> {
        let features = self.first.forward(images)?.relu()?.max_pool2d(2)?;
        let features = self.norm.forward(self.second.forward(features)?)?.silu()?.avg_pool2d(2)?;
        self.score.forward(features.flatten(1, -1)?)
    }
}

fn a_gradient_penalty_on_a_convolutional_critic<D: Device>() -> Result<()> {
    let (case, options) = (case("gradient_penalty"), Conv2dOptions::new());
    let critic = Critic::<D> {
        first: nn::Conv2d::with(2, 3, 3, options.padding(1))?,
        second: nn::Conv2d::with(3, 4, 2, options.stride(2))?,
        norm: nn::BatchNorm2d::new(4)?,
        score: nn::Linear::new(4, 1)?,
    };
    set_parameters(&critic, case)?;
    let images = tensor::<D, f32>(&case["input"])?.requires_grad();
    for scores in
        [critic.forward(&images)?, situ::recompute(&critic, &images, |critic, x| critic.forward(x))?]
    {
        let norms = scores.sum_all()?.grad(&images)?.flatten(1, -1)?.pow(2)?.sum(1)?.sqrt()?;
        let loss = (scores.mean_all()? + norms.mse(1.0)?.mul(10))?;
        assert_close("the loss", &values(&loss)?, &numbers(&case["loss"]["values"]), 1e-5);
        assert_gradients(&critic, &loss.backward()?, case)?;
    }
    Ok(())
}

#[derive(Module)]
struct Block<D: Device> {
    norms: [nn::LayerNorm<D>; 2],
    qkv: nn::Linear<D>,
    out: nn::Linear<D>,
    up: nn::Linear<D>,
    down: nn::Linear<D>,
}

impl<D: Device> Forward<D> for Block<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        let heads = |part: Tensor<D>| part.reshape([2, 3, 2, 2])?.transpose(1, 2);
        let [q, k, v] = self.qkv.forward(self.norms[0].forward(x)?)?.chunks(-1)?.map(heads);
        let x = (x + self.out.forward(q?.causal_attention(k, v)?.transpose(1, 2)?.flatten(2, 3)?))?;
        &x + self.down.forward(self.up.forward(self.norms[1].forward(&x)?)?.gelu()?)
    }
}

fn a_hessian_vector_product_of_a_transformer_block<D: Device>() -> Result<()> {
    let case = case("hessian_vector_product");
    let block = Block::<D> {
        norms: [nn::LayerNorm::new(4)?, nn::LayerNorm::new(4)?],
        qkv: nn::Linear::new(4, 12)?,
        out: nn::Linear::new(4, 4)?,
        up: nn::Linear::new(4, 6)?,
        down: nn::Linear::new(6, 4)?,
    };
    set_parameters(&block, case)?;
    let labels = Tensor::<D, i64>::from_slice(&[0, 3, 1, 2, 2, 0], [2, 3])?;
    let gradients =
        block.forward(&tensor(&case["input"])?)?.cross_entropy(labels)?.backward_tracked()?.named(&block);
    let mut along = Tensor::<D>::scalar(0.0)?;
    for (name, part) in entries(&case["vector"]) {
        along = (along + gradients.get::<f32>(name)?.mul(tensor::<D, f32>(part)?)?.sum_all())?;
    }
    assert_gradients(&block, &along.backward()?, case)
}
