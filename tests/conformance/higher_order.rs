//! `grad` and `backward_tracked`. The tables check the second derivative of each operation.

use situ::ErrorKind::{Autograd, Shape};
use situ::prelude::*;
use situ::{bf16, gradcheck, no_grad, record_transfers};

use crate::harness::{assert_close, assert_fails, vector};
use crate::support::on_every_device;
use crate::support::process::alone;

on_every_device!(
    derivatives_of_any_order_follow_their_formulas,
    a_hessian_at_an_optimum_is_not_zero,
    what_a_mask_hides_reaches_no_second_derivative,
    third_derivatives_of_networks_match_finite_differences,
    a_linear_function_has_the_second_derivative_zero,
    grad_takes_any_tracked_tensor_and_computes_no_other,
    misuse_of_grad_is_an_error,
    tied_and_frozen_parameters_get_their_share,
    second_derivatives_cross_devices_and_on,
    rounding_and_masks_are_those_of_the_forward_pass,
    threads_differentiate_one_graph,
);

fn tracked<D: Device>(values: &[f64]) -> Result<Tensor<D, f64>> {
    Ok(vector::<D, f64>(values)?.requires_grad())
}

fn derivatives_of_any_order_follow_their_formulas<D: Device>() -> Result<()> {
    type Function<D> = fn(&Tensor<D, f64>) -> Result<Tensor<D, f64>>;
    let (sin, cos) = 0.5_f64.sin_cos();
    // The Taylor series of the logistic function at 0 is 1/2 + x/4 - x³/48 + x⁵/480.
    let cases: [(Function<D>, f64, [f64; 5]); 6] = [
        (Tensor::sin, 0.5, [cos, -sin, -cos, sin, cos]),
        (Tensor::sigmoid, 0.0, [0.25, 0.0, -0.125, 0.0, 0.25]),
        (Tensor::tanh, 0.0, [1.0, 0.0, -2.0, 0.0, 16.0]),
        (|x| x.pow(3), 0.0, [0.0, 0.0, 6.0, 0.0, 0.0]),
        (Tensor::ln, 2.0, [0.5, -0.25, 0.25, -0.375, 0.75]),
        (|x| x.bce_with_logits(1.0), 0.0, [-0.5, 0.25, 0.0, -0.125, 0.0]),
    ];
    for (function, at, derivatives) in cases {
        let x = tracked::<D>(&[at])?;
        let mut y = function(&x)?;
        for expected in derivatives {
            y = y.grad(&x)?;
            assert_close(&y, &[expected]);
        }
    }
    Ok(())
}

#[device_fn]
fn squared_miss(x: f32, y: f32) -> f32 {
    (x.tanh() - y).powi(2)
}

fn a_hessian_at_an_optimum_is_not_zero<D: Device>() -> Result<()> {
    let x = tracked::<D>(&[0.5])?;
    let (y, expected) = (x.tanh()?.detach(), 2.0 / 0.5_f64.cosh().powi(4));
    for loss in [x.tanh()?.sub(&y)?.pow(2)?, x.tanh()?.mse(&y)?, squared_miss::map(&x, &y)?] {
        let slope = loss.grad(&x)?;
        assert_eq!(slope.item()?, 0.0);
        assert_close(&slope.grad(&x)?, &[expected]);
    }
    Ok(())
}

#[device_fn]
fn root_of_positive(x: f32) -> f32 {
    x.max(0.0).sqrt()
}

fn what_a_mask_hides_reaches_no_second_derivative<D: Device>() -> Result<()> {
    let x = tracked::<D>(&[-1.0, 4.0])?;
    for roots in [x.gt(0)?.select(x.sqrt()?, 0.0)?, x.relu()?.sqrt()?, root_of_positive::map(&x)?] {
        let second = roots.sum_all()?.grad(&x)?.sum_all()?.grad(&x)?;
        assert_close(&second, &[0.0, -1.0 / 32.0]);
        assert_close(&second.sum_all()?.grad(&x)?, &[0.0, 3.0 / 256.0]);
    }
    // A softmax of two equal logits and a hidden one is a logistic function of their difference.
    let logits = tracked::<D>(&[1.0, f64::NEG_INFINITY, 1.0])?;
    let slope = logits.cross_entropy(Tensor::<D, i64>::scalar(0)?)?.grad(&logits)?;
    assert_close(&slope.narrow(0, 0, 1)?.grad(&logits)?, &[0.25, 0.0, -0.25]);
    Ok(())
}

fn third_derivatives_of_networks_match_finite_differences<D: Device>() -> Result<()> {
    situ::manual_seed(0);
    let (x, w) = (Tensor::<D, f64>::randn([1, 1, 3, 3])?, Tensor::randn([2, 1, 2, 2])?);
    let twice_differentiated = |[x, w]: [&Tensor<D, f64>; 2]| {
        let rows = x.conv2d(w)?.gelu()?.reshape([2, 4])?.layer_norm(1.0, 0.0, 0.1)?;
        let loss = rows.causal_attention(&rows, &rows)?.log_softmax(-1)?.narrow(1, 1, 2)?.sum_all()?;
        loss.grad(x)?.pow(2)?.sum_all()?.grad(w)
    };
    gradcheck(twice_differentiated, [&x, &w])
}

fn a_linear_function_has_the_second_derivative_zero<D: Device>() -> Result<()> {
    let (x, bias) = (tracked::<D>(&[1.0, -2.0])?, tracked::<D>(&[0.5])?);
    assert_close(&x.mul(3)?.sum_all()?.grad(&x)?.sum_all()?.grad(&x)?, &[0.0, 0.0]);
    let slope = (&x + &bias)?.relu()?.sum_all()?.grad(&x)?;
    assert_close(&slope, &[1.0, 0.0]);
    assert_close(&slope.sum_all()?.backward()?.get(&bias)?, &[0.0]);
    Ok(())
}

fn grad_takes_any_tracked_tensor_and_computes_no_other<D: Device>() -> Result<()> {
    let (x, other) = (tracked::<D>(&[1.0, 2.0])?, tracked::<D>(&[3.0])?);
    let [first, second] = x.mul(2)?.chunks(0)?;
    let aside = other.with_gradient([&other], |_| panic!("no gradient of `other` was asked for"))?;
    let loss = (&first * &first * &second + aside)?;
    assert_close(&loss.grad(&second)?, &[4.0]);
    assert_close(&loss.grad(&loss)?, &[1.0]);
    // Nothing is freed, and the pass is recorded even where new operations are not.
    let slope = no_grad(|| loss.grad(&first))?;
    assert_close(&slope, &[16.0]);
    assert_close(&slope.grad(&x)?, &[16.0, 8.0]);
    Ok(())
}

fn misuse_of_grad_is_an_error<D: Device>() -> Result<()> {
    let (x, unused) = (tracked::<D>(&[1.0, 2.0])?, tracked::<D>(&[1.0])?);
    let squares = (&x * &x)?;
    let loss = squares.sum_all()?;
    assert_fails(squares.grad(&x), Shape, &["`grad`", "[2]", "sum_all"]);
    assert_fails(squares.backward_tracked(), Shape, &["`backward_tracked`", "[2]"]);
    assert_fails(loss.grad(&x.detach()), Autograd, &["not tracked", "requires_grad"]);
    assert_fails(loss.grad(&unused), Autograd, &["no part"]);
    assert_fails(loss.grad(&x.narrow(0, 0, 1)?), Autograd, &["no part", "view"]);
    assert_fails(loss.detach().grad(&x), Autograd, &["nothing that it came from"]);
    let slope = loss.grad(&x)?;
    assert_close(&loss.backward()?.get(&x)?, &[2.0, 4.0]);
    assert_fails(loss.grad(&x), Autograd, &["already"]);
    assert_fails(squares.mean_all()?.backward_tracked(), Autograd, &["already"]);
    assert_close(&slope.sum_all()?.backward()?.get(&x)?, &[2.0, 2.0]);
    Ok(())
}

fn tied_and_frozen_parameters_get_their_share<D: Device>() -> Result<()> {
    let (mut weight, mut frozen) =
        (Param::new(vector::<D, f64>(&[3.0])?), Param::new(vector::<D, f64>(&[5.0])?));
    frozen.set_trainable(false);
    let loss = (&weight * &weight.tie() * &weight * &frozen)?;
    assert_fails(loss.grad(&frozen), Autograd, &["not tracked"]);
    let mut gradients = loss.backward_tracked()?;
    gradients.scale(0.1)?;
    // A step by tracked gradients leaves the graph that they came from as it was.
    optim::Sgd::new(1.0).step(&mut weight, &gradients)?;
    assert_close(&weight, &[3.0 - 13.5]);
    assert_close(&gradients.get(&weight)?.grad(&weight)?, &[9.0]);
    Ok(())
}

#[device_fn]
fn slope_of_cube<D: Device>(x: &Tensor<D, f64>) -> Result<Tensor<D, f64>> {
    x.pow(3)?.sum_all()?.grad(x)
}

fn second_derivatives_cross_devices_and_on<D: Device>() -> Result<()> {
    let x = tracked::<Cpu>(&[1.0, 2.0])?;
    let (slope, transfers) = record_transfers(|| x.to::<D>()?.pow(3)?.sum_all()?.grad(&x));
    assert_eq!(transfers.len(), if D::open()? == DeviceId::Cpu { 0 } else { 2 });
    for slope in [slope?, slope_of_cube::on::<D>(&x)?] {
        assert_close(&slope, &[3.0, 12.0]);
        assert_close(&slope.sum_all()?.backward()?.get(&x)?, &[6.0, 12.0]);
    }
    Ok(())
}

fn rounding_and_masks_are_those_of_the_forward_pass<D: Device>() -> Result<()> {
    // `bf16` rounds 257 to 256.
    let (x, w) = (Tensor::<D>::ones([1, 1])?.requires_grad(), Tensor::<D>::full([1, 1], 257.0)?);
    let y = situ::autocast::<bf16, _>(|| x.matmul(&w))?;
    assert_eq!((&y * &y)?.grad(&x)?.grad(&x)?.item()?, 2.0 * 256.0 * 256.0);

    let x = Tensor::<D, bf16>::ones([64])?.requires_grad();
    let kept = x.dropout(0.5)?;
    let second = kept.pow(2)?.sum_all()?.grad(&x)?.sum_all()?.grad(&x)?;
    assert_eq!(second.to_vec()?, kept.mul(4)?.to_vec()?);
    Ok(())
}

fn threads_differentiate_one_graph<D: Device>() -> Result<()> {
    let x = tracked::<D>(&[0.0, 1.0])?;
    let loss = x.exp()?.sum_all()?;
    let second = || loss.grad(&x)?.sum_all()?.grad(&x);
    for result in
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(second)).map(|thread| thread.join()))
    {
        assert_close(&result.expect("it does not panic")?, &[1.0, std::f64::consts::E]);
    }
    Ok(())
}

#[test]
fn a_tracked_pass_through_a_long_chain_needs_no_deep_stack_and_leaks_nothing() -> Result<()> {
    const OPERATIONS: usize = 200_000;
    alone(&[], || {
        let run = || {
            let (x, factor) = (tracked::<Cpu>(&[0.0])?, tracked::<Cpu>(&[1.0])?);
            let y = (0..OPERATIONS / 2).try_fold(x.clone(), |y, _| y.mul(&factor)?.sin())?;
            let slope = y.grad(&x)?;
            assert_eq!(slope.item()?, 1.0);
            // The slope is `factor` to the power of the number of products.
            assert_eq!(slope.backward_tracked()?.get(&factor)?.item()?, (OPERATIONS / 2) as f64);
            Ok(())
        };
        let before = Cpu::memory()?.allocated;
        let finished: Result<()> =
            std::thread::Builder::new().stack_size(1 << 20).spawn(run)?.join().expect("it does not panic");
        assert_eq!(Cpu::memory()?.allocated, before);
        finished
    })
}
