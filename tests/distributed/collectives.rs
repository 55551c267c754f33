//! The values and the gradients of the collectives, beside what plain loops give.

use situ::distributed::{Reduce, World};
use situ::prelude::*;
use situ::{Buffer, Element, ErrorKind, bf16, f16};

use crate::job::{Job, Mpi, assert_mentions, in_worlds};

in_worlds!(collectives_give_what_a_loop_over_the_ranks_gives:
    alone = Job::alone(),
    one_rank = Job::on_cpu(1),
    three_ranks = Job::on_cpu(3),
    open_mpi = Job::by(Mpi::OpenMpi, 2),
    one_gpu = Job::on_gpus(1),
    two_gpus = Job::on_gpus(2),
);

fn collectives_give_what_a_loop_over_the_ranks_gives(world: &World<Auto>) -> Result<()> {
    // Fewer elements than ranks, none, and parts of unequal length.
    let lens: &[usize] = if Auto::open()? == DeviceId::Cpu { &[0, 1, 2, 7, 300_001] } else { &[0, 7] };
    lens.iter().try_for_each(|&len| of_length::<f32>(world, len))?;
    of_length::<f64>(world, 7)?;
    of_length::<bf16>(world, 7)?;
    of_length::<i64>(world, 7)?;
    of_length::<u8>(world, 7)?;
    views_and_special_values(world)?;
    a_module_takes_all_values_of_rank_0(world)?;
    gradients_collect_from_every_rank(world)?;
    calls_are_listed_and_refused_where_data_must_stay(world)?;
    world.barrier()
}

fn of_length<E: Element>(world: &World<Auto>, len: usize) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let value = |rank: usize, i: usize| ((i * 7 + rank * 5) % 11) as f64;
    let x = Tensor::<Auto, f64>::from_vec((0..len).map(|i| value(rank, i)).collect(), [len])?.cast::<E>()?;
    let read = |y: Tensor<Auto, E>| y.cpu()?.cast::<f64>()?.to_vec();
    let joined = |join: fn(f64, f64) -> f64| -> Vec<f64> {
        (0..len).map(|i| (0..size).map(|rank| value(rank, i)).reduce(join).unwrap()).collect()
    };
    assert_eq!(read(world.all_reduce(&x, Reduce::Sum)?)?, joined(|a, b| a + b));
    assert_eq!(read(world.all_reduce(&x, Reduce::Max)?)?, joined(f64::max));
    assert_eq!(read(world.all_reduce(&x, Reduce::Min)?)?, joined(f64::min));
    let all = world.all_gather(&x)?;
    assert_eq!(all.shape(), [size, len]);
    assert_eq!(read(all)?, (0..size * len).map(|i| value(i / len, i % len)).collect::<Vec<_>>());
    assert_eq!(
        read(world.broadcast(&x, size - 1)?)?,
        (0..len).map(|i| value(size - 1, i)).collect::<Vec<_>>()
    );
    assert_eq!(read(x)?, (0..len).map(|i| value(rank, i)).collect::<Vec<_>>(), "the input has changed");
    Ok(())
}

fn views_and_special_values(world: &World<Auto>) -> Result<()> {
    let (rank, size) = (world.rank() as f32, world.size() as f32);
    // The ranks' layouts need not agree.
    let rows = Tensor::<Auto>::from_slice(&[9.0, 9.0, 1.0, 2.0, 3.0, 4.0], [3, 2])?.narrow(0, 1, 2)?;
    let columns = Tensor::<Auto>::from_slice(&[1.0, 3.0, 2.0, 4.0], [2, 2])?.transpose(0, 1)?;
    let view = if rank == 0.0 { columns } else { rows };
    assert_eq!(world.all_reduce(&view, Reduce::Sum)?.to_vec()?, [1.0, 2.0, 3.0, 4.0].map(|x| x * size));
    let spread = Tensor::<Auto>::scalar(rank)?.broadcast_to([2])?;
    assert_eq!(world.all_reduce(&spread, Reduce::Mean)?.to_vec()?, [(size - 1.0) / 2.0; 2]);

    // Nor need their storage, and what is not narrow is not rounded.
    let fine = 1.0 + f32::EPSILON;
    let gathered = situ::mixed_precision::<bf16, _>(|| {
        let x = if rank == 0.0 { Tensor::full([2, 2], fine)? } else { view.matmul(Tensor::<Auto>::eye(2)?)? };
        Ok::<_, situ::Error>((world.all_gather(&x)?, world.all_reduce(&x, Reduce::Min)?))
    })?;
    assert_eq!(
        gathered.0.to_vec()?[3..],
        [&[fine][..], &[1.0, 2.0, 3.0, 4.0].repeat(world.size() - 1)].concat()
    );
    assert_eq!(gathered.1.to_vec()?[3], fine);

    let near_the_limit = Tensor::<Auto, f16>::scalar(f16::MAX)?;
    assert_eq!(world.all_reduce(&near_the_limit, Reduce::Mean)?.item()?, f16::MAX);
    let last_is_nan = Tensor::<Auto>::scalar(if rank == size - 1.0 { f32::NAN } else { 1.0 })?;
    for reduce in [Reduce::Sum, Reduce::Mean, Reduce::Max, Reduce::Min] {
        assert!(world.all_reduce(&last_is_nan, reduce)?.item()?.is_nan(), "{reduce:?}");
    }
    let is_first = Tensor::<Auto, bool>::scalar(rank == 0.0)?;
    assert!(world.all_reduce(&is_first, Reduce::Max)?.item()?);
    assert_eq!(world.all_reduce(&is_first, Reduce::Min)?.item()?, size == 1.0);
    let odd = (1 << 53) + 1;
    assert_eq!(world.all_reduce(Tensor::<Auto, i64>::scalar(odd)?, Reduce::Sum)?.item()?, odd * size as i64);

    // What the host knew of this rank's ids is not true of the others'.
    let ids = world.all_gather(Tensor::<Auto, i64>::scalar(100 * rank as i64)?)?;
    assert_eq!(view.index_select(0, &ids).is_err(), size > 1.0);
    Ok(())
}

fn a_module_takes_all_values_of_rank_0(world: &World<Auto>) -> Result<()> {
    #[derive(Module)]
    struct Parts<D: Device> {
        weight: Param<D>,
        tied: Param<D>,
        #[module(unsaved)]
        unsaved: Param<D, bf16>,
        count: Buffer<D, i64>,
        plain: Tensor<D>,
    }
    let own = Tensor::<Auto>::full([3], 1.0 + world.rank() as f32)?;
    let weight = Param::new(own.clone());
    let (unsaved, count) = (Param::new(own.cast()?), Buffer::new(own.cast()?));
    let mut parts = Parts { tied: weight.tie(), weight, unsaved, count, plain: own };
    parts.unsaved.set_trainable(false);
    world.broadcast_module(&mut parts)?;
    for values in
        [&*parts.weight, &*parts.tied, &parts.unsaved.cast()?, &parts.count.get().cast()?, &parts.plain]
    {
        assert_eq!(values.to_vec()?, [1.0; 3]);
    }
    assert!(parts.weight.is_trainable() && !parts.unsaved.is_trainable());
    Ok(())
}

/// Rank `r` has `x = r + 1`, and weighs a result by `r + 1`.
fn gradients_collect_from_every_rank(world: &World<Auto>) -> Result<()> {
    let (own, size) = (world.rank() as f32 + 1.0, world.size() as f32);
    let (weights, x) = (size * (size + 1.0) / 2.0, Tensor::<Auto>::scalar(own)?.requires_grad());
    let gradient = |y: Tensor<Auto>| (y * own)?.sum_all()?.backward()?.get(&x)?.item();
    let only_at = |value| if own == value { weights } else { 0.0 };
    assert_eq!(gradient(world.all_reduce(&x, Reduce::Sum)?)?, weights);
    assert_eq!(gradient(world.all_reduce(&x, Reduce::Mean)?)?, weights / size);
    assert_eq!(gradient(world.all_reduce(&x, Reduce::Max)?)?, only_at(size));
    assert_eq!(gradient(world.broadcast(&x, 0)?)?, only_at(1.0));
    assert_eq!(
        gradient((world.all_gather(&x)? * Tensor::<Auto>::arange(world.size())?)?)?,
        weights * (own - 1.0)
    );

    // All ranks' losses add up to `size * s²`, where `s` is the sum of their `x`.
    let slope = world.all_reduce(&x, Reduce::Sum)?.pow(2)?.grad(&x)?;
    assert_eq!((slope.item()?, slope.grad(&x)?.item()?), (2.0 * size * weights, 2.0 * size * size));
    assert!(situ::no_grad(|| world.all_gather(&x))?.sum_all()?.backward().is_err());

    // Each rank's loss is `w * s * v`, and the bucket of `v` leaves before the pass comes to the collective.
    let model = (Param::new(Tensor::<Auto>::scalar(2.0)?), Param::new(Tensor::<Auto, f64>::scalar(3.0)?));
    let loss = (world.all_reduce(&model.0 * own, Reduce::Sum)? * model.1.cast::<f32>()?)?;
    let gradients = world.backward(&loss, &model)?;
    assert_eq!(gradients.get(&model.0)?.item()?, 3.0 * weights);
    assert_eq!(gradients.get(&model.1)?.item()?, 2.0 * f64::from(weights));
    Ok(())
}

fn calls_are_listed_and_refused_where_data_must_stay(world: &World<Auto>) -> Result<()> {
    #[device_fn(resident)]
    fn staying<D: Device>(x: &Tensor<D>, work: fn() -> Result<()>) -> Result<Tensor<D>> {
        work().map(|()| x.clone())
    }
    let (x, device) = (Tensor::<Auto>::ones([5])?, Auto::open()?);
    let (sum, transfers) = situ::record_transfers(|| world.all_reduce(&x, Reduce::Sum));
    let [transfer] = transfers[..] else { panic!("{transfers:?}") };
    assert_eq!((transfer.location.line(), sum?.shape()), (line!() - 2, &[5][..]));
    assert_eq!((transfer.collective, transfer.from, transfer.to), (Some("all_reduce"), device, device));
    assert_mentions(transfer, &[&format!("all_reduce on {device}, 20 bytes")]);

    let refused = staying(&x, || World::<Cpu>::join()?.all_gather(Tensor::<Cpu>::ones([5])).map(drop));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::Transfer);
    Ok(())
}
