//! `recompute` against the plain call.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use situ::ErrorKind::{Autograd, InvalidArgument, Shape};
use situ::prelude::*;
use situ::{bf16, no_grad, recompute};

use crate::checks::{all_values, assert_fails};
use crate::support::on_every_device;
use crate::support::process::alone;

on_every_device!(
    training_has_the_bits_of_plain_calls,
    tuples_pass_in_and_out,
    the_backward_pass_sees_the_model_as_it_was,
    a_captured_tracked_tensor_is_refused,
    a_closure_that_fails_or_changes_is_an_error,
    it_works_inside_on_and_around_grad,
    only_the_inputs_of_blocks_are_kept,
);

#[derive(Module)]
struct Block<D: Device> {
    convolution: nn::Conv2d<D>,
    norm: nn::BatchNorm2d<D>,
    dropout: nn::Dropout<D>,
    /// Tied among all blocks.
    gain: Param<D>,
    unused: Param<D>,
}

impl<D: Device> Forward<D> for Block<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        let change = self.norm.forward(self.convolution.forward(x)?)?.gelu()?;
        self.dropout.forward(change)? * &self.gain + x
    }
}

fn blocks<D: Device>(count: usize) -> Result<Vec<Block<D>>> {
    let gain = Param::new(Tensor::full([], 0.5)?);
    let block = |_| {
        let (convolution, norm) = (nn::Conv2d::new(2, 2, 1)?, nn::BatchNorm2d::new(2)?);
        Ok(Block {
            convolution,
            norm,
            dropout: nn::Dropout::new(0.25)?,
            gain: gain.tie(),
            unused: Param::new(Tensor::ones([])?),
        })
    };
    (0..count).map(block).collect()
}

type Pass<D> = fn(&[Block<D>], &Tensor<D>) -> Result<Tensor<D>>;

fn plain<D: Device>(blocks: &[Block<D>], x: &Tensor<D>) -> Result<Tensor<D>> {
    blocks.iter().try_fold(x.clone(), |x, block| block.forward(&x))
}

fn each_again<D: Device>(blocks: &[Block<D>], x: &Tensor<D>) -> Result<Tensor<D>> {
    blocks.iter().try_fold(x.clone(), |x, block| recompute(block, &x, |block, x| block.forward(x)))
}

fn nested<D: Device>(blocks: &[Block<D>], x: &Tensor<D>) -> Result<Tensor<D>> {
    recompute(blocks, x, |blocks, x| each_again(blocks, x))
}

fn training_has_the_bits_of_plain_calls<D: Device>() -> Result<()> {
    let train = |pass: Pass<D>| -> Result<_> {
        situ::manual_seed(1);
        let (mut model, mut optimizer) = (blocks::<D>(3)?, optim::AdamW::new(0.1));
        model[1].convolution.set_trainable(false);
        for step in 0..3 {
            let x = Tensor::randn([2, 3, 2, 2])?.transpose(1, 2)?;
            let y = if step == 1 { situ::autocast::<bf16, _>(|| pass(&model, &x)) } else { pass(&model, &x) };
            // Neither the thread nor the scopes of the backward pass matter.
            let loss = y?.mse(1.0)?;
            let gradients = std::thread::scope(|scope| scope.spawn(|| no_grad(|| loss.backward())).join());
            optimizer.step(&mut model, &gradients.expect("it does not panic")?)?;
        }
        _ = no_grad(|| pass(&model, &Tensor::ones([1, 2, 2, 2])?))?;
        Ok((all_values(&model.state_dict())?, situ::random_state()))
    };
    assert_eq!([train(each_again)?, train(nested)?], [train(plain)?, train(plain)?]);
    Ok(())
}

fn tuples_pass_in_and_out<D: Device>() -> Result<()> {
    let [a, b] = [2.0, 3.0].map(|value| Tensor::<D>::full([1], value).map(|x| x.requires_grad()));
    let (a, b, ids) = (a?, b?, Tensor::<D, i64>::zeros([1])?);
    let (product, same, unused, constant, best) = recompute((), (&a, &b, &ids), |(), (a, b, ids)| {
        Ok((a.mul(b.gather(0, ids))?, a.clone(), b.exp()?, a.detach(), a.argmax(0)?))
    })?;
    assert_fails(constant.backward(), Autograd, "nothing that it came from");
    let gradients = (product + same)?.backward()?;
    assert_eq!((gradients.get(&a)?.item()?, gradients.get(&b)?.item()?, best.item()?), (4.0, 2.0, 0));
    assert_fails(unused.backward(), Autograd, "already");
    Ok(())
}

fn the_backward_pass_sees_the_model_as_it_was<D: Device>() -> Result<()> {
    let (mut weight, x) = (Param::new(Tensor::<D>::scalar(3.0)?), Tensor::<D>::scalar(1.0)?.requires_grad());
    let calls = situ::Buffer::new(Tensor::<D>::scalar(1.0)?);
    let y = recompute(&(&weight, &calls), &x, |(weight, calls), x| {
        calls.set(calls.get() + 1.0)?;
        x * weight * calls.get()
    })?;
    weight.set(100.0)?;
    assert_eq!([y.grad(&x)?.item()?, y.backward()?.get(&x)?.item()?, calls.get().item()?], [6.0, 6.0, 2.0]);
    Ok(())
}

fn a_captured_tracked_tensor_is_refused<D: Device>() -> Result<()> {
    let (x, weight) = (Tensor::<D>::ones([2])?, Param::new(Tensor::<D>::ones([1])?));
    let (tied, derived, constant) = (weight.tie(), weight.exp()?, weight.detach());
    assert_fails(recompute((), &x, move |(), x| x * &tied), Autograd, "captured a tracked tensor of [1]");
    assert_fails(recompute(&weight, &x, move |_, _| Ok(derived.clone())), Autograd, "captured");
    let y = recompute(&weight, &x, move |weight, x| x * weight * &constant)?;
    assert_eq!(y.sum_all()?.backward()?.get(&weight)?.item()?, 2.0);
    Ok(())
}

fn a_closure_that_fails_or_changes_is_an_error<D: Device>() -> Result<()> {
    let (x, calls) = (Tensor::<D>::ones([2])?.requires_grad(), Arc::new(AtomicUsize::new(1)));
    assert_fails(recompute((), &x, |(), x| x.reshape([3])), Shape, "[3]");
    let longer = move |(): &(), x: &Tensor<D>| x.narrow(0, 0, calls.fetch_add(1, Ordering::Relaxed));
    assert_fails(recompute((), &x, longer)?.backward(), Autograd, "the same each time");
    let elsewhere = Tensor::<Auto>::ones([2])?;
    assert_fails(recompute(&elsewhere, &x, |_, x| x.exp()), InvalidArgument, "one device");
    Ok(())
}

#[device_fn]
fn penalty<D: Device>(weight: &Param<D>, x: &Tensor<D>) -> Result<Tensor<D>> {
    recompute(weight, x, |weight, x| {
        let x = x.requires_grad();
        x.mul(weight)?.pow(2)?.grad(&x)
    })
}

fn it_works_inside_on_and_around_grad<D: Device>() -> Result<()> {
    // The slope is 2 x w², whose derivative by w is 4 x w.
    let weight = Param::new(Tensor::<Cpu>::scalar(3.0)?);
    let slope = penalty::on::<D>(&weight, &Tensor::scalar(5.0)?)?;
    assert_eq!((slope.item()?, slope.backward()?.get(&weight)?.item()?), (90.0, 60.0));
    Ok(())
}

fn only_the_inputs_of_blocks_are_kept<D: Device>() -> Result<()> {
    alone(&[], || {
        let (model, x) = (blocks::<D>(12)?, Tensor::<D>::randn([4, 2, 16, 16])?);
        let memory_of = |pass: Pass<D>| -> Result<_> {
            let before = D::memory()?.allocated;
            D::reset_peak_memory()?;
            let y = pass(&model, &x)?;
            let kept = D::memory()?.allocated - before;
            drop((y.sum_all()?.backward()?, y));
            assert_eq!(D::memory()?.allocated, before);
            Ok((kept, D::memory()?.peak - before))
        };
        let ((_, plain_peak), (kept, peak)) = (memory_of(plain)?, memory_of(each_again)?);
        assert!(
            kept < 14 * 4 * x.len() && 2 * peak < plain_peak,
            "{kept} kept, and a peak of {peak} against {plain_peak}"
        );
        Ok(())
    })
}

#[test]
fn a_long_chain_of_calls_needs_no_deep_stack() -> Result<()> {
    let x = Tensor::<Cpu>::scalar(1.0)?.requires_grad();
    let chain = || (0..20_000).try_fold(x.clone(), |y, _| recompute((), &y, |(), y| y * 1.0));
    drop(chain()?);
    assert_eq!(chain()?.backward()?.get(&x)?.item()?, 1.0);
    Ok(())
}
