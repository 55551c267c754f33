//! What the driver is asked to do, counted by the stand-in. Work has upper bounds, so that less of it fails no test.

use situ::prelude::*;
use situ::{ErrorKind, record_transfers};
use stand_in_control::{Counters, StandIn};

use crate::fixtures::{Gpu, Training, alone, stand_in};

/// The counts of the second call of `work`. The size of its operands, which depends on the pool's rounding, is left out.
fn warm<T>(stand_in: StandIn, mut work: impl FnMut() -> Result<T>) -> Result<Counters> {
    work()?;
    let (result, counters) = stand_in.count(work);
    result.map(|_| Counters { operand_bytes: 0, ..counters })
}

#[test]
fn a_warm_element_operation_is_one_launch_and_nothing_else() -> Result<()> {
    alone(&[], || {
        let (x, row) = (Tensor::<Gpu>::randn([8, 12])?, Tensor::<Gpu>::randn([12])?);
        let operations: [&dyn Fn() -> Result<Tensor<Gpu>>; 5] =
            [&|| &x + &x, &|| &x * &row, &|| 2.0 - &x, &|| x.transpose(0, 1)?.gelu(), &|| x.softmax(0)];
        for operation in operations {
            assert_eq!(
                warm(StandIn::find().unwrap(), operation)?,
                Counters { launches: 1, ..Counters::default() }
            );
        }
        Ok(())
    })
}

#[test]
fn a_join_or_a_sum_of_columns_is_one_launch_over_its_own_bytes() -> Result<()> {
    alone(&[], || {
        let stand_in = StandIn::find().unwrap();
        let [a, b, c] = [(); 3].map(|()| Tensor::<Gpu>::ones([1024, 128]).unwrap());
        let bytes = 4 * 1024 * 128;
        let (_, join) = stand_in.count(|| Tensor::concat(&[&a, &b, &c], 1).unwrap());
        assert!(join.launches == 1 && join.operand_bytes <= 6 * bytes, "{join:?}");
        let (_, sum) = stand_in.count(|| a.sum(0).unwrap());
        assert!(sum.launches == 1 && sum.operand_bytes <= bytes + 4 * 128, "{sum:?}");
        let (_, product) = stand_in.count(|| a.transpose(0, 1).unwrap().matmul(&b).unwrap());
        assert!(product.gemms == 1 && product.operand_bytes <= 2 * bytes + 4 * 128 * 128, "{product:?}");
        Ok(())
    })
}

#[test]
fn a_warm_training_step_neither_reads_nor_waits_nor_reserves() -> Result<()> {
    alone(&[], || {
        let (mut training, stand_in) = (Training::<Gpu>::new()?, StandIn::find().unwrap());
        _ = training.step()?;
        let step = warm(stand_in, || training.step())?;
        assert_eq!(
            [step.downloads, step.host_waits, step.allocations, step.frees, step.module_loads],
            [0; 5],
            "{step:?}"
        );
        assert!(step.uploads <= 2 && step.launches <= 32 && step.gemms <= 5, "{step:?}");

        let loss = training.step()?;
        assert_eq!(stand_in.count(|| format!("{loss:?}")).1, Counters::default());
        assert_eq!(warm(stand_in, || loss.item())?.downloads, 1);
        Ok(())
    })
}

#[test]
fn the_optimizer_updates_its_parameters_in_one_launch_and_in_place() -> Result<()> {
    alone(&[], || {
        let (mut layer, mut optimizer) = (nn::Linear::<Gpu>::new(4, 3)?, optim::AdamW::new(0.1));
        let gradients = layer.forward(Tensor::ones([2, 4])?)?.sum_all()?.backward()?;
        optimizer.step(&mut layer, &gradients)?;
        Gpu::reset_peak_memory()?;
        let step = warm(StandIn::find().unwrap(), || optimizer.step(&mut layer, &gradients))?;
        assert_eq!(step, Counters { launches: 1, ..Counters::default() });
        assert_eq!(Gpu::memory()?.peak, Gpu::memory()?.allocated);
        Ok(())
    })
}

#[test]
fn a_bad_id_is_refused_before_any_launch_and_costs_no_context() -> Result<()> {
    let Some(stand_in) = stand_in() else { return Ok(()) };
    let table = Tensor::<Gpu>::ones([10, 2])?;
    for ids in [&[0, 1, 10][..], &[4_294_967_297], &[-1]] {
        let ids = Tensor::<Gpu, i64>::from_slice(ids, [ids.len()])?;
        let (result, counters) = stand_in.count(|| table.index_select(0, &ids));
        assert_eq!((result.unwrap_err().kind(), counters.launches), (ErrorKind::IndexOutOfRange, 0));
    }
    assert_eq!(table.sum_all()?.item()?, 20.0);
    Ok(())
}

#[test]
fn bounds_spare_the_read_of_ids_until_real_numbers_hide_them() -> Result<()> {
    let Some(stand_in) = stand_in() else { return Ok(()) };
    let (logits, given) =
        (Tensor::<Gpu>::randn([4, 4])?, Tensor::<Cpu, u8>::from_slice(&[3, 0, 1, 2], [4])?.cuda::<0>()?);
    let bounded = [
        given.cast::<i64>()?,
        logits.argmax(-1)?,
        Tensor::randint(0..4, [4])?,
        Tensor::concat(&[&Tensor::arange(2)?, &given.narrow(0, 2, 2)?.cast()?], 0)?,
        Tensor::arange(4)?.index_select(0, &given)?,
        Tensor::<Gpu, i64>::arange(4)?.mul(-1)?.add(3)?,
    ];
    for labels in &bounded {
        assert_eq!(warm(stand_in, || logits.cross_entropy(labels))?.downloads, 0);
    }
    let computed = bounded[0].cast::<f32>()?.cast::<i64>()?;
    let (loss, transfers) = record_transfers(|| logits.cross_entropy(&computed));
    assert_eq!((loss?.rank(), transfers.len(), transfers[0].bytes), (0, 1, 16));
    Ok(())
}

#[test]
fn queries_open_no_context() -> Result<()> {
    alone(&[], || {
        assert!(situ::cuda::is_available() && situ::diagnose().to_string().contains("cuda:1 is ready"));
        assert_eq!((situ::cuda::device_count(), situ::cuda::properties(1)?.compute_capability), (2, (8, 0)));
        let active = || [0, 1].map(|ordinal| StandIn::find().unwrap().device(ordinal).context_active);
        assert_eq!(active(), [false, false]);
        Cuda::<1>::open()?;
        assert_eq!(active(), [false, true]);
        Ok(())
    })
}

#[test]
fn situ_sync_waits_after_every_launch() -> Result<()> {
    alone(&[("SITU_SYNC", "1")], || {
        let (x, stand_in) = (Tensor::<Gpu>::ones([2, 2])?, StandIn::find().unwrap());
        assert_eq!(warm(stand_in, || x.matmul(x.exp()))?.host_waits, 2);

        const ILLEGAL_ADDRESS: u32 = 700;
        stand_in.fail_call("cuStreamSynchronize", 1, ILLEGAL_ADDRESS);
        let (error, line) = (x.exp().unwrap_err(), line!());
        assert_eq!(
            (error.kind(), error.location().file(), error.location().line()),
            (ErrorKind::Driver, file!(), line)
        );
        Ok(())
    })
}

#[test]
fn f32_stays_f32_until_the_user_opts_in_to_tf32() -> Result<()> {
    alone(&[], || {
        let (x, identity) = (Tensor::<Gpu>::full([256, 256], 1024.5)?, Tensor::<Gpu>::eye(256)?);
        let is_unchanged = || x.matmul(&identity)?.eq(&x)?.min_all()?.item();
        assert!(is_unchanged()?);
        situ::cuda::allow_tf32(true);
        assert!(!is_unchanged()?);
        situ::cuda::allow_tf32(false);
        assert!(is_unchanged()?);
        Ok(())
    })
}

#[test]
fn one_launch_updates_sixteen_parameters_of_any_sizes() -> Result<()> {
    alone(&[], || {
        // Each has its own gradient, and the largest take several blocks.
        let (sizes, rate) = ((0..35).map(|i| 2 + i * i * 3), 0.25);
        let mut weights =
            sizes.map(|size| Tensor::<Gpu>::arange(size).map(Param::new)).collect::<Result<Vec<_>>>()?;
        let term = |(i, weight): (usize, &Param<Gpu>)| (weight * i as f64)?.sum_all();
        let loss =
            weights.iter().enumerate().map(term).try_fold(Tensor::zeros([])?, |sum, term| sum + term)?;
        let (gradients, mut optimizer) = (loss.backward()?, optim::Sgd::new(rate));
        let (outcome, step) = StandIn::find().unwrap().count(|| optimizer.step(&mut weights, &gradients));
        outcome?;
        assert_eq!(step.launches, 3);
        for (i, weight) in weights.iter().enumerate() {
            let expected: Vec<_> = (0..weight.len()).map(|j| (j as f64 - rate * i as f64) as f32).collect();
            assert_eq!(weight.to_vec()?, expected, "parameter {i}");
        }
        Ok(())
    })
}

#[test]
fn a_dry_run_counts_the_work_and_does_none_of_it() -> Result<()> {
    alone(&[("STAND_IN_DRY_RUN", "true")], || {
        let x = Tensor::<Gpu>::from_vec(vec![1.0; 4], [2, 2])?;
        let counted = warm(StandIn::find().unwrap(), || x.matmul(&x)?.exp())?;
        assert_eq!(counted, Counters { launches: 1, gemms: 1, ..Counters::default() });
        // The host reads unset memory as NaN.
        for unset in [x.matmul(&x)?, x.exp()?] {
            assert!(unset.to_vec()?.iter().all(|value| value.is_nan()));
        }
        Ok(())
    })
}

/// Copies from one GPU to the other and back, twice. Returns how many of the four went through the host.
fn staged_copies() -> Result<u64> {
    let (stand_in, x) = (StandIn::find().unwrap(), Tensor::<Gpu>::from_slice(&[1.0, 2.0], [2])?);
    let (values, counters) =
        stand_in.count(|| x.cuda::<1>()?.cuda::<0>()?.cuda::<1>()?.cuda::<0>()?.to_vec());
    assert_eq!((values?, counters.device_copies, stand_in.faults()), (vec![1.0, 2.0], 4, vec![]));
    Ok(counters.staged_copies)
}

#[test]
fn a_copy_between_gpus_is_direct_where_they_can_reach_each_other() -> Result<()> {
    alone(&[], || staged_copies().map(|staged| assert_eq!(staged, 0)))
}

#[test]
fn a_copy_between_gpus_without_peer_access_goes_through_the_host() -> Result<()> {
    alone(&[("STAND_IN_PEER_ACCESS", "false")], || staged_copies().map(|staged| assert_eq!(staged, 4)))
}

#[test]
fn a_refusal_of_peer_access_costs_only_speed() -> Result<()> {
    const TOO_MANY_PEERS: u32 = 711;
    alone(&[], || {
        StandIn::find().unwrap().fail_call("cuCtxEnablePeerAccess", 1, TOO_MANY_PEERS);
        staged_copies().map(|staged| assert_eq!(staged, 4))
    })
}
