//! `mixed_precision`, whose activations are `f32` tensors that are stored as halves. The conformance suite gives such tensors
//! to every operation.

use situ::prelude::*;
use situ::{Float, Scope, bf16, f16, mixed_precision};

use crate::checks::{all_values, assert_close, values};
use crate::support::on_every_device;
use crate::support::process::alone;

on_every_device!(
    activations_are_rounded_and_sums_are_not,
    an_activation_is_an_f32_tensor_everywhere,
    an_activation_takes_half_the_memory,
    gradients_of_parameters_are_summed_in_f32,
    a_weight_that_changes_is_rounded_anew,
    training_follows_f32_with_tied_and_frozen_parameters,
    on_recompute_threads_and_resuming_keep_the_bits,
    second_derivatives_pass_through_halves,
);

fn rounded(value: f64) -> f64 {
    bf16::from_f64(value).into()
}

/// `numbers`, as a product leaves them.
fn activation<D: Device>(numbers: &[f32]) -> Result<Tensor<D>> {
    let column = Tensor::<D>::from_slice(numbers, [numbers.len(), 1])?;
    mixed_precision::<bf16, _>(|| column.matmul(Tensor::<D>::eye(1)?)?.squeeze(1))
}

fn activations_are_rounded_and_sums_are_not<D: Device>() -> Result<()> {
    fn check<D: Device, H: Float>(round: fn(f64) -> f64) -> Result<()> {
        let (x, w) = (Tensor::<D>::full([3, 1], 1.1)?, Tensor::<D>::full([1, 1], 2.3)?);
        let (y, residual) = (round(round(1.1) * round(2.3)), f64::from(1.1_f32));
        mixed_precision::<H, _>(|| {
            let product = x.matmul(&w)?;
            let results = [
                ("a product", product.clone(), y),
                ("an element function", (&product * 0.3)?, round(y * 0.3)),
                ("a residual", (&product + &x)?, y + residual),
                ("a sum", product.sum_all()?, 3.0 * y),
                ("exp", product.exp()?, y.exp()),
                ("softmax", product.softmax(0)?, 1.0 / 3.0),
                ("a loss", product.mse(0.0)?, y * y),
            ];
            results.into_iter().try_for_each(|(what, result, expected)| {
                values(&result).map(|found| assert_close(what, &found[..1], &[expected], 1e-6))
            })
        })
    }
    check::<D, bf16>(rounded)?;
    check::<D, f16>(|value| f16::from_f64(value).into())
}

fn an_activation_is_an_f32_tensor_everywhere<D: Device>() -> Result<()> {
    const NUMBERS: [f32; 3] = [1.5, -2.0, 256.0];
    let (x, plain) = (activation::<D>(&NUMBERS)?, Tensor::<D>::from_slice(&NUMBERS, [3])?);
    assert_eq!((x.to_vec()?, x.narrow(0, 2, 1)?.item()?), (NUMBERS.into(), 256.0));
    assert_eq!(x.cpu()?.narrow(0, 1, 2)?.as_slice(), Some(&NUMBERS[1..]));
    assert_eq!(x.cpu()?.to::<D>()?.to_vec()?, NUMBERS);
    assert_eq!(format!("{x} {x:?}"), format!("{plain} {plain:?}"));
    // Outside, nothing more is rounded: `bf16` does not hold 257.
    assert_eq!((&x + 1.0)?.to_vec()?, [2.5, -1.0, 257.0]);
    assert_eq!(Tensor::concat(&[&x, &(&plain + 1.0)?], 0)?.to_vec()?[2..], [256.0, 2.5, -1.0, 257.0]);

    let mut param = Param::new(x.clone());
    let gradients = (&param * 1.001)?.sum_all()?.backward()?;
    assert_eq!(gradients.get(&param)?.to_vec()?, [1.001; 3]);
    optim::Sgd::new(1.0).step(&mut param, &gradients)?;
    assert_eq!(param.to_vec()?, NUMBERS.map(|number| number - 1.001));
    assert_eq!(x.to_vec()?, NUMBERS);

    let (folder, mut state) = (tempfile::tempdir()?, situ::StateDict::<D>::new());
    state.insert("x", x);
    let file = folder.path().join("x.safetensors");
    state.save(&file)?;
    assert_eq!(situ::StateDict::<D>::load(&file)?.get::<f32>("x")?.to_vec()?, NUMBERS);
    Ok(())
}

fn an_activation_takes_half_the_memory<D: Device>() -> Result<()> {
    alone(&[], || {
        let (layer, x) = (nn::Linear::<D>::new(8, 256)?, Tensor::<D>::ones([64, 8])?);
        let before = D::memory()?.allocated;
        let y = situ::no_grad(|| mixed_precision::<bf16, _>(|| layer.forward(&x)?.gelu()))?;
        assert_eq!(D::memory()?.allocated - before, 2 * y.len());
        Ok(())
    })
}

fn gradients_of_parameters_are_summed_in_f32<D: Device>() -> Result<()> {
    let (layer, x) = (nn::Linear::<D>::new(1, 1)?, Tensor::<D>::ones([257, 1])?);
    let gradients = mixed_precision::<bf16, _>(|| layer.forward(&x)?.sum_all())?.backward()?;
    assert_eq!(all_values(&gradients.named(&layer))?, [257.0; 2]);
    Ok(())
}

fn a_weight_that_changes_is_rounded_anew<D: Device>() -> Result<()> {
    let (mut weight, x) = (Param::new(Tensor::<D>::full([1, 1], 8.0)?), Tensor::<D>::ones([1, 1])?);
    let mut optimizer = optim::Sgd::new(1.0);
    mixed_precision::<bf16, _>(|| {
        for expected in [8.0, 7.0, 6.0] {
            let y = x.matmul(&weight)?;
            assert_eq!(y.item()?, expected);
            optimizer.step(&mut weight, &y.sum_all()?.backward()?)?;
        }
        weight.set(&x * 3.0)?;
        assert_eq!(x.matmul(&weight)?.item()?, 3.0);
        Ok(())
    })
}

#[derive(Module)]
struct Net<D: Device> {
    convolution: nn::Conv2d<D>,
    norm: nn::BatchNorm2d<D>,
    frozen: nn::Linear<D>,
    layer_norm: nn::LayerNorm<D>,
    first: nn::Linear<D>,
    /// Tied to the weight of `first`.
    last: Param<D>,
}

impl<D: Device> Net<D> {
    fn new() -> Result<Self> {
        situ::manual_seed(1);
        let (first, mut frozen) = (nn::Linear::new(32, 32)?, nn::Linear::new(32, 32)?);
        frozen.set_trainable(false);
        let (convolution, norm) = (nn::Conv2d::new(1, 2, 3)?, nn::BatchNorm2d::new(2)?);
        Ok(Self {
            convolution,
            norm,
            frozen,
            layer_norm: nn::LayerNorm::new(32)?,
            last: first.weight.tie(),
            first,
        })
    }
}

impl<D: Device> Forward<D> for Net<D> {
    fn forward(&self, images: &Tensor<D>) -> Result<Tensor<D>> {
        let x = self.norm.forward(self.convolution.forward(images)?)?.silu()?.flatten(1, -1)?;
        let y = self.first.forward(self.layer_norm.forward(self.frozen.forward(&x)?)?)?;
        (y.causal_attention(&y, &y)? + x)?.matmul(&self.last)
    }
}

#[device_fn]
fn logits<D: Device>(model: &Net<D>, images: &Tensor<D>) -> Result<Tensor<D>> {
    model.forward(images)
}

type Pass<'a, D> = &'a dyn Fn(&Net<D>, &Tensor<D>) -> Result<Tensor<D>>;

fn mixed<D: Device>(model: &Net<D>, images: &Tensor<D>) -> Result<Tensor<D>> {
    mixed_precision::<bf16, _>(|| model.forward(images))
}

/// The losses of `steps`.
fn train<D: Device>(model: &mut Net<D>, steps: usize, pass: Pass<'_, D>) -> Result<Vec<f64>> {
    situ::manual_seed(2);
    let (images, labels) = (Tensor::<D>::randn([6, 1, 6, 6])?, Tensor::<D, i64>::randint(0..32, [6])?);
    let mut step = |_| {
        let loss = pass(model, &images)?.cross_entropy(&labels)?;
        optim::Sgd::new(0.1).step(model, &loss.backward()?)?;
        Ok(loss.item()?.into())
    };
    (0..steps).map(&mut step).collect()
}

fn training_follows_f32_with_tied_and_frozen_parameters<D: Device>() -> Result<()> {
    let (mut exact, mut model) = (Net::<D>::new()?, Net::<D>::new()?);
    let (expected, losses) =
        (train(&mut exact, 6, &|model, x| model.forward(x))?, train(&mut model, 6, &mixed)?);
    assert!(expected[5] < 0.7 * expected[0] && losses != expected, "{expected:?}");
    assert_close("the losses", &losses, &expected, 5e-3);
    assert_close("the weights", &all_values(&model.state_dict())?, &all_values(&exact.state_dict())?, 5e-3);
    assert_eq!(all_values(&model.frozen.state_dict())?, all_values(&Net::<D>::new()?.frozen.state_dict())?);
    Ok(())
}

fn on_recompute_threads_and_resuming_keep_the_bits<D: Device>() -> Result<()> {
    let outcome = |pass: Pass<'_, D>| {
        let mut model = Net::<D>::new()?;
        Ok::<_, situ::Error>([train(&mut model, 3, pass)?, all_values(&model.state_dict())?])
    };
    let expected = outcome(&mixed)?;
    let recomputed: Pass<'_, D> =
        &|model, x| mixed_precision::<bf16, _>(|| situ::recompute(model, x, |model, x| model.forward(x)));
    assert_eq!(outcome(recomputed)?, expected);
    let on_a_thread: Pass<'_, D> = &|model, x| {
        let scope = mixed_precision::<bf16, _>(Scope::current);
        std::thread::scope(|threads| threads.spawn(|| scope.enter(|| model.forward(x))).join().unwrap())
    };
    assert_eq!(outcome(on_a_thread)?, expected);

    let (mut first, mut resumed) = (Net::<D>::new()?, Net::<D>::new()?);
    let early = [train(&mut first, 2, &mixed)?, train(&mut resumed, 1, &mixed)?];
    resumed.load_state_dict(&first.state_dict())?;
    let losses = [early[0].clone(), train(&mut resumed, 1, &mixed)?].concat();
    assert_eq!([losses, all_values(&resumed.state_dict())?], expected);

    let mut at_home = Net::<Cpu>::new()?;
    let losses =
        train(&mut at_home, 1, &|model, x| mixed_precision::<bf16, _>(|| logits::on::<D>(model, x)))?;
    assert_close("the loss through `on`", &losses, &expected[0][..1], 1e-5);
    Ok(())
}

fn second_derivatives_pass_through_halves<D: Device>() -> Result<()> {
    let (x, w) = (Tensor::<D>::full([1, 1], 1.5)?.requires_grad(), Tensor::<D>::full([1, 1], 0.5)?);
    let y = mixed_precision::<bf16, _>(|| x.matmul(&w)?.sin()?.sum_all())?;
    let curvature = y.grad(&x)?.sum_all()?.grad(&x)?;
    assert_close("the curvature", &values(&curvature)?, &[-0.25 * 0.75_f64.sin()], 3e-3);
    Ok(())
}
