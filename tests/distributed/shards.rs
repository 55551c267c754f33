//! A loader's share of its dataset.

use situ::ErrorKind;
use situ::data::{Dataset, Loader};
use situ::prelude::*;

fn numbers(len: usize, batch: usize) -> Result<Loader<Tensor<Cpu, i64>>> {
    Ok(Loader::new(Tensor::arange(len)?, batch))
}

fn batches(loader: &Loader<Tensor<Cpu, i64>>, epoch: usize) -> Result<Vec<Vec<i64>>> {
    let batches = loader.epoch::<Cpu>(epoch).map(|batch| batch?.to_vec()).collect::<Result<Vec<_>>>()?;
    assert_eq!(batches.len(), loader.len());
    Ok(batches)
}

/// The lists are those of `DataLoader(data, 2, sampler=DistributedSampler(data, size, rank, shuffle=False))`.
#[test]
fn examples_are_dealt_as_by_pytorch() -> Result<()> {
    let dealt = |len, size| {
        (0..size).map(|rank| batches(&numbers(len, 2)?.shard(rank, size), 0)).collect::<Result<Vec<_>>>()
    };
    assert_eq!(dealt(7, 3)?, [[vec![0, 3], vec![6]], [vec![1, 4], vec![0]], [vec![2, 5], vec![1]]]);
    assert_eq!(dealt(2, 5)?, [[[0]], [[1]], [[0]], [[1]], [[0]]]);
    assert_eq!(dealt(0, 2)?, [[[0; 0]; 0]; 2]);
    assert_eq!(batches(&numbers(7, 2)?.shard(1, 3).drop_last(true), 0)?, [[1, 4]]);
    Ok(())
}

#[test]
fn the_ranks_batches_together_are_those_of_one_loader_in_every_epoch() -> Result<()> {
    for epoch in 0..2 {
        let whole = batches(&numbers(30, 6)?.shuffle(7), epoch)?;
        for rank in 0..3 {
            let own = |batch: &Vec<i64>| vec![batch[rank], batch[rank + 3]];
            let loader = numbers(30, 2)?.shard(rank, 3).shuffle(7).workers(rank);
            assert_eq!(batches(&loader, epoch)?, whole.iter().map(own).collect::<Vec<_>>());
        }
    }
    Ok(())
}

#[test]
fn random_numbers_differ_by_rank_and_repeat() -> Result<()> {
    struct Noise;

    impl Dataset for Noise {
        type Batch = Tensor<Cpu, i64>;

        fn len(&self) -> usize {
            12
        }

        fn batch(&self, _: &[usize]) -> Result<Self::Batch> {
            Tensor::randint(0..i64::MAX, [])
        }
    }
    let draws = |loader: Loader<Noise>| loader.epoch::<Cpu>(0).map(|draw| draw.unwrap().item().unwrap());
    let of_all = || (0..3).flat_map(|rank| draws(Loader::new(Noise, 1).shard(rank, 3))).collect::<Vec<_>>();
    assert_eq!(of_all().into_iter().collect::<std::collections::HashSet<_>>().len(), 12);
    assert_eq!(of_all(), of_all());
    assert!(draws(Loader::new(Noise, 1).shard(0, 1)).eq(draws(Loader::new(Noise, 1))));
    Ok(())
}

#[test]
fn a_shard_that_does_not_exist_is_the_only_item() -> Result<()> {
    for (rank, size) in [(2, 2), (0, 0), (usize::MAX, 1)] {
        let loader = numbers(4, 2)?.shard(rank, size);
        let kinds: Vec<_> = loader.epoch::<Cpu>(0).map(|batch| batch.unwrap_err().kind()).collect();
        assert_eq!((kinds, loader.len()), (vec![ErrorKind::InvalidArgument], 0));
    }
    Ok(())
}
