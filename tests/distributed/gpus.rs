//! Which GPU a rank takes, and what a step asks of it.

use std::os::unix::fs::symlink;
use std::sync::{Arc, OnceLock};
use std::{env, process};

use situ::distributed::{Reduce, World};
use situ::prelude::*;
use stand_in_control::StandIn;

use crate::job::{Job, assert_mentions, is_rank};
use crate::launchers::assert_cannot_join;

/// Runs `test` in a process that sees only these GPUs, as a scheduler would arrange it for each rank.
fn seeing(devices: [&str; 2], test: impl FnOnce() -> Result<()>) -> Result<()> {
    use std::os::unix::process::CommandExt;

    let own = devices[env::var("PMI_RANK").unwrap().parse::<usize>().unwrap()];
    if env::var("CUDA_VISIBLE_DEVICES").as_deref() == Ok(own) {
        return test();
    }
    Err(process::Command::new(env::current_exe()?)
        .args(env::args().skip(1))
        .env("CUDA_VISIBLE_DEVICES", own)
        .exec()
        .into())
}

#[test]
fn each_rank_takes_the_gpu_of_its_rank_and_opens_no_other() -> Result<()> {
    Job::on_stand_in(2).env("SITU_DEVICE", "cuda").passes_in(|world| {
        assert_eq!((world.local_rank(), Auto::open()?), (world.rank(), DeviceId::Cuda(world.rank())));
        assert!(!StandIn::find().unwrap().device(1 - world.rank()).context_active);
        Ok(())
    })
}

#[test]
fn ranks_that_each_see_only_their_own_gpu_take_that() -> Result<()> {
    Job::on_stand_in(2).passes(|| {
        seeing(["1", "0"], || {
            let sum = World::<Auto>::join()?.all_reduce(Tensor::<Auto>::scalar(1.0), Reduce::Sum)?;
            assert_eq!((sum.device(), sum.item()?), (DeviceId::Cuda(0), 2.0));
            Ok(())
        })
    })
}

#[test]
fn more_ranks_than_gpus_are_refused() -> Result<()> {
    Job::on_stand_in(3).passes(|| assert_cannot_join::<Auto>(&["rank 0 and rank 2", "3 ranks", "2 GPUs"]))
}

#[test]
fn two_ranks_on_one_gpu_are_refused_whatever_they_call_it() -> Result<()> {
    Job::on_stand_in(2)
        .passes(|| seeing(["0,1", "1,0"], || assert_cannot_join::<Auto>(&["rank 0 and rank 1 would share"])))
}

#[test]
fn a_gpu_that_was_chosen_before_joining_is_refused() -> Result<()> {
    Job::on_stand_in(2).passes(|| {
        assert_cannot_join::<Cuda<1>>(&["rank 0 and rank 1 would share"])?;
        Auto::open()?;
        assert_cannot_join::<Auto>(&["rank 0 and rank 1 would share", "before any use of `Auto`"])
    })
}

#[test]
fn a_rank_without_a_gpu_among_others_is_refused() -> Result<()> {
    Job::on_stand_in(2).passes(|| seeing(["0", ""], || assert_cannot_join::<Auto>(&["rank 1 is on the CPU"])))
}

#[test]
fn without_nccl_joining_on_a_gpu_names_the_wheel() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = env::var_os("LD_LIBRARY_PATH").filter(|_| !is_rank()).unwrap_or_default();
    for file in env::split_paths(&path).flat_map(|folder| folder.read_dir().into_iter().flatten().flatten()) {
        if !file.file_name().to_string_lossy().starts_with("libnccl") {
            _ = symlink(file.path(), folder.path().join(file.file_name()));
        }
    }
    let hidden = ["PATH", "HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "SITU_CUDA_LIBRARIES"];
    let job = hidden.into_iter().fold(Job::on_stand_in(2), |job, name| job.env(name, "/nonexistent"));
    job.env("LD_LIBRARY_PATH", folder.path()).passes(|| {
        assert_cannot_join::<Auto>(&["NCCL was not found", "pip install nvidia-nccl-cu13"])?;
        assert_mentions(situ::diagnose(), &["NCCL:   optional"]);
        World::<Cpu>::join()?.barrier()
    })
}

#[test]
fn a_warm_step_makes_no_wait_and_queues_its_first_buckets_during_the_pass() -> Result<()> {
    Job::on_stand_in(2).env("STAND_IN_DRY_RUN", "true").passes_in(|world| {
        let stand_in = StandIn::find().unwrap();
        let mut model = [(8, 4096), (4096, 2048), (2048, 2048), (2048, 64)]
            .map(|(inputs, outputs)| nn::Linear::<Auto>::new(inputs, outputs).unwrap());
        let (x, mut optimizer) = (Tensor::<Auto>::ones([4, 8])?, optim::AdamW::new(1e-3));
        let mut step = || {
            let (before, queued) = (stand_in.thread_counters(), Arc::new(OnceLock::new()));
            let (first, seen) = (model[0].forward(&x)?, Arc::clone(&queued));
            let first = first.with_gradient([&first], move |upstream| {
                seen.get_or_init(|| (stand_in.thread_counters() - before).collectives);
                Ok([upstream.clone()])
            })?;
            let loss = model[1..].iter().try_fold(first, |x, layer| layer.forward(x))?.sum_all()?;
            let (gradients, transfers) = situ::record_transfers(|| world.backward(&loss, &model));
            optimizer.step(&mut model, &gradients?)?;
            Ok::<_, situ::Error>((stand_in.thread_counters() - before, queued.get().copied(), transfers))
        };
        (0..2).try_for_each(|_| step().map(drop))?;
        let (counted, queued_in_the_pass, transfers) = step()?;
        assert_eq!(
            (counted.host_waits, counted.downloads, counted.uploads, counted.allocations),
            (0, 0, 0, 0)
        );
        // The last layer, the one before, a weight of 32 MiB, and the first layer.
        assert_eq!((queued_in_the_pass, counted.collectives), (Some(3), 4));
        let listed: Vec<_> = transfers.iter().map(|transfer| (transfer.collective, transfer.bytes)).collect();
        assert_eq!(listed, [(Some("backward"), 4 * model.parameter_count())]);
        world.barrier()?;
        assert_eq!(stand_in.faults(), [""; 0]);
        Ok(())
    })
}
