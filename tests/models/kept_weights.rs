//! The CPU keeps packed and rounded copies of weights while those are unchanged. Only time and `reserved` may show it.

use situ::options::Conv2dOptions;
use situ::prelude::*;
use situ::{autocast, bf16, f16, mixed_precision, no_grad};

use crate::support::process::alone;

const CHANNELS: usize = 32;
const FILTER_BYTES: usize = CHANNELS * CHANNELS * 9 * size_of::<f32>();

fn layer() -> Result<nn::Conv2d<Cpu>> {
    nn::Conv2d::with(CHANNELS, CHANNELS, 3, Conv2dOptions::new().padding(1).bias(false))
}

fn images() -> Result<Tensor<Cpu>> {
    Tensor::randn([2, CHANNELS, 6, 5])
}

/// The products of `weight`, whole and in views, with its gradient of the images. Several want another form of it.
fn uses(weight: &Tensor<Cpu>, x: &Tensor<Cpu>) -> Result<Vec<Vec<f32>>> {
    let (tracked, matrix) = (x.clone().requires_grad(), weight.flatten(1, 3)?);
    let row = x.flatten(1, 3)?.narrow(1, 0, CHANNELS * 9)?;
    let calls: [&dyn Fn() -> Result<Tensor<Cpu>>; 9] = [
        &|| x.conv2d(weight),
        &|| x.conv2d_with(weight, Conv2dOptions::new().stride(2)),
        &|| x.conv2d(weight.narrow(0, 0, 16)),
        &|| x.conv2d(weight.narrow(0, 16, 16)),
        &|| tracked.conv2d(weight)?.sum_all()?.backward()?.get(&tracked),
        &|| autocast::<bf16, _>(|| x.conv2d(weight)),
        &|| mixed_precision::<bf16, _>(|| x.conv2d(weight)),
        &|| autocast::<bf16, _>(|| row.matmul(matrix.transpose(0, 1))),
        &|| autocast::<f16, _>(|| row.matmul(matrix.transpose(0, 1))),
    ];
    // The second call keeps a copy, and the third reads it.
    calls.iter().flat_map(|call| [call; 3]).map(|call| call()?.to_vec()).collect()
}

/// A tensor that has never been a parameter has no kept copies.
fn assert_as_if_fresh(weight: &Param<Cpu>, x: &Tensor<Cpu>) -> Result<()> {
    let fresh = Tensor::from_vec(weight.to_vec()?, weight.shape())?;
    assert!(uses(weight, x)? == uses(&fresh, x)?);
    Ok(())
}

#[test]
fn a_weight_gives_its_present_values_after_every_kind_of_change() -> Result<()> {
    let (mut layer, x) = (layer()?, images()?);
    let tied = layer.weight.tie();
    let warm = |layer: &nn::Conv2d<Cpu>| (0..3).try_for_each(|_| layer.forward(&x).map(drop));
    assert_as_if_fresh(&tied, &x)?;

    warm(&layer)?;
    let gradients = layer.forward(&x)?.pow(2)?.mean_all()?.backward()?;
    optim::Sgd::new(0.5).step(&mut layer, &gradients)?;
    assert_as_if_fresh(&tied, &x)?;

    warm(&layer)?;
    layer.load_state_dict(&self::layer()?.state_dict())?;
    layer.set_trainable(false);
    assert_as_if_fresh(&tied, &x)?;

    // Once the layer is gone, this is the storage's only owner, and writes it in place.
    warm(&layer)?;
    let mut values = Tensor::clone(&tied);
    drop((layer, tied));
    values.assign(0, 0, Tensor::<Cpu>::zeros(values.shape()))?;
    assert!(uses(&values, &x)?.concat().iter().all(|&value| value == 0.0));
    Ok(())
}

#[test]
fn kept_copies_are_cache_and_give_way() -> Result<()> {
    alone(&[], || {
        let (layer, x) = (layer()?, images()?);
        let expected = layer.forward(&x)?.to_vec()?;
        Cpu::empty_cache()?;
        let bare = Cpu::memory()?;
        let warm = || -> Result<()> {
            for _ in 0..3 {
                assert_eq!(no_grad(|| layer.forward(&x))?.to_vec()?, expected);
            }
            Cpu::reset_peak_memory()?;
            drop(no_grad(|| layer.forward(&x))?);
            let memory = Cpu::memory()?;
            assert!(memory.peak < bare.allocated + FILTER_BYTES, "it has packed again: {memory}");
            assert!(
                memory.allocated == bare.allocated && memory.reserved > bare.reserved + FILTER_BYTES,
                "{memory}"
            );
            Ok(())
        };

        warm()?;
        Cpu::empty_cache()?;
        assert_eq!(Cpu::memory()?.reserved, bare.reserved);

        warm()?;
        let cached = Cpu::memory()?.reserved - bare.reserved;
        Cpu::set_memory_limit(Some(bare.reserved + cached))?;
        drop(Tensor::<Cpu, u8>::zeros([cached])?);

        warm()?;
        Cpu::set_memory_limit(Some(bare.reserved))?;
        assert_eq!(Cpu::memory()?.reserved, bare.reserved);
        Ok(())
    })
}

#[test]
fn threads_share_a_weight_while_its_copies_come_and_go() -> Result<()> {
    alone(&[], || {
        let (layer, x) = (layer()?, images()?);
        let work = || {
            (0..3).try_for_each(|_| assert_as_if_fresh(&layer.weight, &x).and_then(|()| Cpu::empty_cache()))
        };
        std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    })
}
