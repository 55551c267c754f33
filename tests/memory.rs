//! Memory is counted, limited and reused, and running out of it is an error like any other.

mod support;

use std::panic::Location;
use std::sync::{Mutex, MutexGuard, PoisonError};

use situ::prelude::*;
use situ::{Error, ErrorKind, no_grad};
use support::on_every_device;

on_every_device!(
    tensors_are_counted_until_their_last_view_is_dropped,
    freed_memory_is_reused_until_the_cache_is_emptied,
    the_limit_is_exact_and_the_cache_gives_way,
    more_than_the_machine_has_is_an_error,
    every_method_reports_a_lack_of_memory_at_its_caller,
    a_graph_is_held_only_while_it_is_needed,
    an_unshared_tensor_is_written_in_place,
    training_takes_no_more_memory_as_it_goes_on,
    a_backward_pass_that_ran_out_of_memory_says_so_when_tried_again,
    the_gradients_of_many_parts_are_added_in_one_tensor,
);

const MIB: usize = 1 << 20;

/// The figures and the limit belong to the process, so each test has it to itself, starting with no memory held.
struct Alone<D: Device> {
    _lock: MutexGuard<'static, ()>,
    _device: D,
}

impl<D: Device> Alone<D> {
    fn enter() -> Result<Self> {
        static LOCK: Mutex<()> = Mutex::new(());
        let alone =
            Self { _lock: LOCK.lock().unwrap_or_else(PoisonError::into_inner), _device: D::default() };
        D::empty_cache()?;
        D::reset_peak_memory()?;
        assert_eq!(figures::<D>()?, [0; 3], "an earlier test has leaked");
        Ok(alone)
    }
}

impl<D: Device> Drop for Alone<D> {
    fn drop(&mut self) {
        D::set_memory_limit(None).expect("the device is open");
    }
}

/// The bytes that are allocated, reserved, and were at the peak.
fn figures<D: Device>() -> Result<[usize; 3]> {
    D::memory().map(|memory| [memory.allocated, memory.reserved, memory.peak])
}

fn of_bytes<D: Device>(bytes: usize) -> Result<Tensor<D>> {
    Tensor::ones([bytes / size_of::<f32>()])
}

/// Asserts that `result` is `OutOfMemory` from the calling line.
#[track_caller]
fn assert_refused<T>(result: Result<T>) -> Error {
    let Err(error) = result else { panic!("the call found memory") };
    let (found, caller) = (error.location(), Location::caller());
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
    assert_eq!((found.file(), found.line()), (caller.file(), caller.line()), "{error}");
    error
}

fn tensors_are_counted_until_their_last_view_is_dropped<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    let (x, bytes) = (of_bytes::<D>(MIB)?, Tensor::<D, u8>::zeros([3])?);
    let view = x.reshape([512, 512])?.transpose(0, 1)?.narrow(0, 1, 2)?.broadcast_to([1000, 2, 512])?;
    drop(x);
    assert_eq!(D::memory()?.allocated, MIB + 3);
    drop(view);
    assert_eq!((D::memory()?.allocated, D::memory()?.peak), (3, MIB + 3));
    D::reset_peak_memory()?;
    assert_eq!(D::memory()?.peak, bytes.len());
    Ok(())
}

fn freed_memory_is_reused_until_the_cache_is_emptied<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    drop(of_bytes::<D>(MIB)?);
    assert_eq!(figures::<D>()?, [0, MIB, MIB]);
    let reused = Tensor::<D, u8>::zeros([MIB - 100])?;
    assert_eq!(figures::<D>()?, [MIB - 100, MIB, MIB]);
    drop(of_bytes::<D>(MIB / 2)?);
    D::empty_cache()?;
    assert_eq!(D::memory()?.reserved, MIB);
    assert_eq!(reused.max_all()?.item()?, 0);
    Ok(())
}

fn the_limit_is_exact_and_the_cache_gives_way<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    D::set_memory_limit(Some(MIB))?;
    drop(of_bytes::<D>(MIB / 2)?);
    let full = of_bytes::<D>(MIB)?;
    let message = assert_refused(Tensor::<D, u8>::zeros([777])).to_string();
    for word in [&D::open()?.to_string(), "777 bytes", "1048576 bytes"] {
        assert!(message.contains(word), "`{word}` is missing from: {message}");
    }
    D::set_memory_limit(Some(16))?;
    assert_eq!(full.narrow(0, 5, 1)?.item()?, 1.0);
    drop(full);
    assert_eq!(of_bytes::<D>(16)?.to_vec()?, [1.0; 4]);
    assert!(D::memory()?.reserved <= 16);
    Ok(())
}

fn more_than_the_machine_has_is_an_error<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    let one = of_bytes::<D>(4)?;
    // The second has more bytes than a `usize` can count.
    for len in [1 << 45, 1 << 62] {
        let (vast, asked) = (one.broadcast_to([len])?, format!("{} bytes", 4 * len as u128));
        assert!(assert_refused(Tensor::<D>::zeros([len])).to_string().contains(&asked));
        assert_refused(vast.contiguous());
        assert_refused(vast.to_vec());
        assert_refused(vast.softmax(0));
        assert_refused(vast.chunk(len, 0));
        assert_eq!(vast.to_string(), "[1. 1. 1. ... 1. 1. 1.]");
    }
    assert_eq!(D::memory()?.allocated, 4);
    assert_eq!((one + 1.0)?.item()?, 2.0);
    Ok(())
}

fn every_method_reports_a_lack_of_memory_at_its_caller<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    let (mut layer, x) = (nn::Linear::<D>::new(2, 2)?, Tensor::<D>::ones([1, 2, 2])?.requires_grad());
    let (mask, ids, labels) = (x.gt(0)?, x.argmax(0)?.unsqueeze(0)?, x.argmax(-1)?);
    let (turned, filter, loss) = (x.transpose(1, 2)?, x.unsqueeze(0)?, x.exp()?.sum_all()?);
    let mut gradients = layer.forward(&x)?.sum_all()?.backward()?;
    let (mut optimizer, held) = (optim::AdamW::<D>::new(0.1), D::memory()?.allocated);
    D::set_memory_limit(Some(0))?;

    macro_rules! each {
        ($($method:ident)* => $arguments:tt) => { $(assert_refused(x.$method $arguments);)* };
    }
    each!(neg abs sign sqrt recip exp ln sin cos tanh erf floor ceil round relu sigmoid silu gelu gelu_tanh => ());
    each!(sum_all mean_all max_all min_all => ());
    each!(sum mean max min argmax argmin var any all cumsum softmax log_softmax tril triu => (1));
    each!(add sub mul div pow maximum minimum eq ne lt le gt ge matmul mse bce_with_logits => (&x));
    each!(clamp attention causal_attention => (&x, &x));
    each!(index_select gather => (0, &ids));
    each!(max_pool2d avg_pool2d => (2));
    assert_refused(Tensor::<D>::from_vec(vec![1.0], [1]));
    assert_refused(Tensor::<D>::scalar(1.0));
    assert_refused(Tensor::<D>::from_operand(1.0));
    assert_refused(Tensor::<D>::ones([2]));
    assert_refused(Tensor::<D>::arange(2));
    assert_refused(Tensor::<D>::eye(2));
    assert_refused(Tensor::<D>::rand([2]));
    assert_refused(Tensor::<D>::randn([2]));
    assert_refused(Tensor::<D, u8>::randint(0..2, [2]));
    assert_refused(Tensor::concat(&[&x, &x], 0));
    assert_refused(Tensor::stack(&[&x, &x], 0));
    assert_refused(x.detach().assign(0, 0, turned.detach()));
    assert_refused(turned.contiguous());
    assert_refused(turned.reshape([4]));
    assert_refused(turned.flatten(0, -1));
    assert_refused(x.cast::<f64>());
    assert_refused(-&x);
    assert_refused(1.0 - &x);
    assert_refused(!&mask);
    assert_refused(mask.and(&mask));
    assert_refused(mask.or(&mask));
    assert_refused(mask.select(&x, 0.0));
    assert_refused(x.scatter_add(0, &ids, &x));
    assert_refused(x.layer_norm(1.0, 0.0, 1e-5));
    assert_refused(x.conv2d(&filter));
    assert_refused(x.masked_attention(&x, &x, &mask));
    assert_refused(x.cross_entropy(&labels));
    assert_refused(loss.backward());
    assert_refused(gradients.accumulate(gradients.clone()));
    assert_refused(gradients.scale(2.0));
    assert_refused(gradients.clip_norm(1.0));
    assert_refused(gradients.all_finite());
    assert_refused(nn::Linear::<D>::new(2, 2));
    assert_refused(layer.forward(&x));
    assert_refused(optimizer.step(&mut layer, &gradients));
    assert_refused(optimizer.state_dict());

    assert_eq!(D::memory()?.allocated, held);
    D::set_memory_limit(None)?;
    assert_eq!(gradients.get(&layer.weight)?.to_vec()?, [2.0; 4]);
    optimizer.step(&mut layer, &gradients)
}

fn a_graph_is_held_only_while_it_is_needed<D: Device>() -> Result<()> {
    const BYTES: usize = 4096;
    let _alone = Alone::<D>::enter()?;
    let x = of_bytes::<D>(BYTES)?.requires_grad();
    let (loss, tensors_held) =
        (|| x.sin()?.sin()?.sin()?.sum_all(), || D::memory().map(|memory| memory.allocated / BYTES));
    let _untracked = no_grad(loss)?;
    assert_eq!(tensors_held()?, 1);
    drop(loss()?);
    assert_eq!(tensors_held()?, 1);
    let tracked = loss()?;
    assert_eq!(tensors_held()?, 3);
    drop(tracked.backward()?);
    assert_eq!(tensors_held()?, 1);
    Ok(())
}

fn an_unshared_tensor_is_written_in_place<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    let (mut cache, entry) = (of_bytes::<D>(4096)?, Tensor::<D>::zeros([2])?);
    let mut weight = Param::new(of_bytes::<D>(4096)?);
    let gradients = weight.sum_all()?.backward()?;
    D::set_memory_limit(Some(0))?;
    cache.assign(0, 1, &entry)?;
    optim::Sgd::new(0.25).step(&mut weight, &gradients)?;
    assert_eq!(cache.to_vec()?[..4], [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(weight.to_vec()?, [0.75; 1024]);
    Ok(())
}

fn training_takes_no_more_memory_as_it_goes_on<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    let (mut model, mut optimizer) =
        ([nn::Linear::<D>::new(8, 16)?, nn::Linear::new(16, 4)?], optim::AdamW::new(0.01));
    let mut train = |steps| {
        for _ in 0..steps {
            let logits = model[1].forward(model[0].forward(Tensor::<D>::randn([8, 8]))?.relu())?;
            optimizer
                .step(&mut model, &logits.cross_entropy(Tensor::<D, i64>::randint(0..4, [8]))?.backward()?)?;
        }
        figures::<D>()
    };
    let warm = train(3)?;
    assert_eq!(train(200)?, warm);
    Ok(())
}

fn a_backward_pass_that_ran_out_of_memory_says_so_when_tried_again<D: Device>() -> Result<()> {
    let _alone = Alone::<D>::enter()?;
    let x = of_bytes::<D>(MIB)?.requires_grad();
    let loss = x.sin()?.sum_all()?.exp()?;
    // Enough for the gradient of `exp`, and not for that of `sin`.
    D::empty_cache()?;
    D::set_memory_limit(Some(D::memory()?.reserved + MIB / 2))?;
    assert_refused(loss.backward());
    D::set_memory_limit(None)?;
    let message = loss.backward().unwrap_err().to_string();
    assert!(message.contains("first backward pass") && message.contains("forward pass again"), "{message}");
    Ok(())
}

/// Padding each part to the whole would take a second tensor of that size, and the square of the time.
fn the_gradients_of_many_parts_are_added_in_one_tensor<D: Device>() -> Result<()> {
    const STEPS: usize = 16;
    let _alone = Alone::<D>::enter()?;
    let x = Tensor::<D>::ones([64, STEPS, 16])?.requires_grad();
    let mut loss = Tensor::<D>::scalar(0.0)?;
    for step in 0..STEPS {
        let (narrowed, picked) =
            (x.narrow(1, step, 1)?, x.index_select(1, Tensor::<D, i64>::full([1], step as i64))?);
        loss = (loss + narrowed.mul(step)?.sum_all()? + picked.sum_all()?)?;
    }
    D::reset_peak_memory()?;
    let (before, gradient) = (D::memory()?.allocated, loss.backward()?.get(&x)?);
    assert!(D::memory()?.peak - before < 6 * x.len(), "{}", D::memory()?);
    let expected = (0..x.len()).map(|i| (i / 16 % STEPS + 1) as f32);
    assert!(gradient.to_vec()?.into_iter().eq(expected));
    Ok(())
}

#[test]
fn the_cache_gives_back_what_is_not_used_again() -> Result<()> {
    let _alone = Alone::<Cpu>::enter()?;
    drop(Tensor::<Cpu, u8>::zeros([80 * MIB])?);
    for round in 0..50_000 {
        drop(of_bytes::<Cpu>(if round % 1000 == 0 { MIB } else { 64 })?);
    }
    assert_eq!(Cpu::memory()?.reserved, MIB + 64);
    Ok(())
}

#[test]
fn a_vec_that_a_tensor_has_taken_over_is_counted_and_limited_but_not_cached() -> Result<()> {
    let _alone = Alone::<Cpu>::enter()?;
    Cpu::set_memory_limit(Some(MIB))?;
    drop(of_bytes::<Cpu>(MIB)?);
    let x = Tensor::<Cpu, u8>::from_vec(vec![1; MIB], [MIB])?;
    assert_eq!(figures::<Cpu>()?, [MIB; 3]);
    assert_refused(Tensor::<Cpu, bool>::from_vec(vec![true], [1]));
    let values = x.into_vec()?;
    assert_eq!(figures::<Cpu>()?, [0, 0, MIB]);
    drop(Tensor::<Cpu, u8>::from_vec(values, [MIB])?);
    assert_eq!(figures::<Cpu>()?, [0, 0, MIB]);
    Ok(())
}
