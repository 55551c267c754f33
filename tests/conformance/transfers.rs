//! The types decide what is listed as a transfer, so these hold whether `Auto` is the CPU or a GPU.

use situ::options::CrossEntropyOptions;
use situ::prelude::*;
use situ::record_transfers;

/// Asserts that `work` makes transfers of `expected` bytes, each either to `Auto` or from it, at the calling line.
#[track_caller]
fn assert_moves<T>(expected: &[(Way, usize)], work: impl FnOnce() -> Result<T>) {
    let ((result, transfers), caller) = (record_transfers(work), std::panic::Location::caller());
    let auto = result.and_then(|_| Auto::open()).expect("the work succeeds");
    let found: Vec<_> = transfers
        .iter()
        .map(|it| (it.from, it.to, it.bytes, it.location.file(), it.location.line()))
        .collect();
    let listed = |&(way, bytes): &(Way, usize)| match way {
        Way::Up => (DeviceId::Cpu, auto, bytes, caller.file(), caller.line()),
        Way::Down => (auto, DeviceId::Cpu, bytes, caller.file(), caller.line()),
    };
    assert_eq!(found, expected.iter().map(listed).collect::<Vec<_>>());
}

#[derive(Clone, Copy)]
enum Way {
    Up,
    Down,
}
use Way::{Down, Up};

#[derive(ToDevice)]
struct Batch<D: Device> {
    images: Tensor<D>,
    labels: Tensor<D, i64>,
}

#[test]
fn every_way_across_is_listed_with_its_line() -> Result<()> {
    let (host, device) = (Tensor::<Cpu>::ones([3])?.requires_grad(), Tensor::<Auto>::ones([5])?);
    let batch = Batch { images: host.detach(), labels: Tensor::arange(3)? };
    assert_moves(&[(Up, 12)], || host.to::<Auto>());
    assert_moves(&[(Up, 12)], || host.to_async::<Auto>()?.wait());
    assert_moves(&[(Up, 2)], || Tensor::<Auto, u8>::from_vec(vec![1, 2], [2]));
    assert_moves(&[(Up, 12), (Up, 24)], || batch.to::<Auto>());
    assert_moves(&[(Down, 20)], || device.cpu());
    assert_moves(&[(Down, 8)], || device.narrow(0, 1, 2)?.to_vec());
    assert_moves(&[(Down, 4)], || device.sum_all()?.item());
    assert_moves(&[(Up, 12), (Down, 12)], || host.to::<Auto>()?.sum_all()?.backward());
    Ok(())
}

#[test]
fn staying_on_one_device_is_not_listed() -> Result<()> {
    let (host, device) = (Tensor::<Cpu>::ones([3])?, Tensor::<Auto>::ones([5])?);
    assert_moves(&[], || host.cpu()?.to_vec());
    assert_moves(&[], || device.to::<Auto>()? + 1.);
    assert_moves(&[], || Tensor::<Auto>::randn([5])? * Tensor::<Auto>::scalar(2.));
    assert_moves(&[], || Ok(format!("{device:?}")));
    Ok(())
}

#[test]
fn printing_and_exact_index_checks_are_listed() -> Result<()> {
    let (device, computed_ids) = (Tensor::<Auto>::ones([5])?, Tensor::<Auto>::arange(3)?.cast::<i64>()?);
    assert_moves(&[(Down, 16)], || device.index_select(0, &computed_ids));
    let ((_, inner), outer) = record_transfers(|| record_transfers(|| device.to_string()));
    assert_eq!((inner.len(), inner[0].bytes), (1, 20));
    assert_eq!(inner, outer);
    Ok(())
}

#[test]
fn a_training_step_reads_nothing_back() -> Result<()> {
    let (mut model, mut optimizer) = (nn::Linear::<Auto>::new(3, 4)?, optim::AdamW::new(0.1));
    let (x, labels) = (Tensor::<Auto>::randn([2, 3])?, Tensor::<Auto, i64>::from_slice(&[3, -100], [2])?);
    assert_moves(&[], || {
        let loss =
            model.forward(&x)?.cross_entropy_with(&labels, CrossEntropyOptions::new().ignore_index(-100))?;
        let mut gradients = loss.backward()?;
        gradients.clip_norm(1.)?;
        optimizer.step(&mut model, &gradients)
    });
    Ok(())
}

#[test]
fn only_a_size_that_depends_on_values_is_read_back() -> Result<()> {
    let (x, ids) = (Tensor::<Auto>::ones([3, 3])?.requires_grad(), Tensor::<Auto, i64>::arange(3)?);
    assert_moves(&[(Down, 8)], || x.nonzero());
    assert_moves(&[(Down, 8)], || x.masked_select(ids.gt(0))?.sum_all()?.backward());
    assert_moves(&[(Down, 36)], || x.clone().into_vec());
    assert_moves(&[(Up, 8)], || Tensor::<Auto>::from_fn([2], |_| 1.0));
    assert_moves(&[], || Tensor::<Auto>::linspace(0, 1, 5));
    assert_moves(&[], || x.flip(0)?.roll(1, 1)?.pad([(2, 2)], situ::Pad::Reflect)?.sum_all()?.backward());
    assert_moves(&[], || x.resize([5, 2], situ::Resize::Bicubic)?.cumprod(0)?.sum_all()?.backward());
    // The bounds of these ids are known, so checking them is free.
    assert_moves(&[], || x.index_select(0, (&ids + 7)? % 3));
    assert_moves(&[], || x.index_select(0, ids.flip(0)?.one_hot(3)));
    assert_moves(&[], || x.index_select(0, ids.slice(situ::s![1..])?.searchsorted(&ids)));
    Ok(())
}

#[test]
fn a_resident_function_cannot_read_a_size() -> Result<()> {
    #[device_fn(resident)]
    fn positives<D: Device>(x: &Tensor<D>) -> Result<Tensor<D>> {
        x.masked_select(x.gt(0))
    }
    assert_eq!(positives(&Tensor::<Auto>::ones([2])?).unwrap_err().kind(), situ::ErrorKind::Transfer);
    assert_eq!(positives(&Tensor::<Cpu>::ones([2])?)?.shape(), [2]);
    Ok(())
}
