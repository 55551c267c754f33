//! Ranks that fail. The job ends by itself, long before the default time limit, and says who and why.

use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{fs, process, thread};

use situ::distributed::{Reduce, World};
use situ::options::WorldOptions;
use situ::prelude::*;
use situ::{Error, ErrorKind, StateDict};

use crate::job::{Job, Mpi, assert_mentions, shared, signal};

const SAVED: usize = 1 << 16;

/// Trains for ever, with a checkpoint after each step, until rank 1 does `fault` in its third.
fn train_until(world: &World<Auto>, fault: impl Fn(Tensor<Auto>) -> Result<Tensor<Auto>>) -> Result<()> {
    // The bucket of the second has left when the pass comes to the first.
    let model = (Param::new(Tensor::<Auto>::ones([2])?), Param::new(Tensor::<Auto, f64>::ones([2])?));
    for step in 1_i64.. {
        let first = model.0.sum_all()?;
        let first = if world.rank() == 1 && step == 3 { fault(first)? } else { first };
        let gradients = world.backward(first + model.1.cast::<f32>()?.sum_all()?, &model)?;
        assert_eq!(gradients.get(&model.0)?.to_vec()?, [1.0; 2]);
        assert_eq!(gradients.get(&model.1)?.to_vec()?, [1.0; 2]);
        if world.rank() == 0 {
            let mut state = StateDict::<Cpu>::new();
            state.insert("step", Tensor::full([SAVED], step)?);
            state.save(shared("checkpoint"))?;
        }
    }
    Ok(())
}

fn assert_ends(job: Job, rank: impl FnOnce() -> Result<()>, words: &[&str]) -> Result<()> {
    job.fails(rank, |ending| {
        assert_mentions(&ending.output, words);
        let steps =
            StateDict::<Cpu>::load(ending.folder.path().join("checkpoint"))?.get::<i64>("step")?.to_vec()?;
        assert!(steps == [1; SAVED] || steps == [2; SAVED]);
        Ok(())
    })
}

fn assert_fault_ends(
    job: Job,
    fault: impl Fn(Tensor<Auto>) -> Result<Tensor<Auto>>,
    words: &[&str],
) -> Result<()> {
    assert_ends(job, || train_until(&World::join()?, fault), words)
}

/// A signal reaches one thread first, so this one could otherwise go on for a while.
fn succumb_to(name: &str) -> ! {
    signal(name, process::id());
    loop {
        thread::park();
    }
}

fn bad_batch<T>() -> Result<T> {
    Err(Error::new(ErrorKind::Format, "a bad batch"))
}

#[test]
fn a_rank_that_returns_an_error_ends_the_job() -> Result<()> {
    let words =
        ["a bad batch", "on rank 0: ", "on rank 2: ", "rank 1 has left", "situ: rank 1 exits with status"];
    assert_fault_ends(Job::on_cpu(3), |_| bad_batch(), &words)
}

#[test]
fn a_rank_that_panics_ends_the_job() -> Result<()> {
    assert_fault_ends(Job::by(Mpi::OpenMpi, 2), |_| panic!("a bug"), &["a bug", "rank 1 has panicked"])
}

#[test]
fn a_rank_that_exits_as_if_all_were_well_ends_the_job() -> Result<()> {
    assert_fault_ends(Job::on_cpu(2), |_| process::exit(0), &["rank 1 has exited with status 0"])
}

#[test]
fn a_rank_that_panics_between_two_buckets_ends_the_job() -> Result<()> {
    let fault = |x: Tensor<Auto>| x.with_gradient([&x], |_| panic!("a bug"));
    assert_fault_ends(Job::on_cpu(2), fault, &["a bug", "on rank 0: the world broke on rank 1: it panicked"])
}

#[test]
fn a_rank_on_a_gpu_that_fails_between_two_buckets_ends_the_job() -> Result<()> {
    let fault = |x: Tensor<Auto>| x.with_gradient([&x], |_| bad_batch());
    assert_fault_ends(Job::on_gpus(2), fault, &["the world broke on rank 1: a bad batch"])
}

#[test]
fn a_killed_rank_ends_the_job_and_can_be_told_by_its_process() -> Result<()> {
    Job::on_cpu(2).fails(
        || train_until(&World::join()?, |_| succumb_to("KILL")),
        |ending| {
            let process =
                ending.output.split_once("situ: rank 1 of 2 is process ").unwrap().1.split(' ').next();
            assert_mentions(&ending.output, &[&format!("PID {}", process.unwrap()), "signal 9"]);
            StateDict::<Cpu>::load(ending.folder.path().join("checkpoint")).map(drop)
        },
    )
}

fn impatient() -> Result<World<Auto>> {
    World::join_with(WorldOptions::new().timeout(Duration::from_secs(3)))
}

#[test]
fn a_rank_that_stops_answering_is_an_error_after_the_time_limit() -> Result<()> {
    let rank = || {
        let world = impatient()?;
        let error = train_until(&world, |_| succumb_to("STOP")).unwrap_err();
        assert_eq!((error.kind(), error.location().file()), (ErrorKind::Distributed, file!()));
        assert_eq!(world.barrier().unwrap_err().kind(), ErrorKind::Distributed);
        Err(error)
    };
    assert_ends(Job::on_cpu(3), rank, &["`backward` on rank 0: ", "after 3s with no answer from rank 1,"])
}

#[test]
fn a_collective_that_is_stuck_on_a_gpu_gives_an_error_and_never_a_value() -> Result<()> {
    let rank = || {
        let world = impatient()?;
        let sum = world.all_reduce(Tensor::<Auto>::ones([2]), Reduce::Sum)?;
        if world.rank() == 1 {
            succumb_to("STOP");
        }
        let error = sum.to_vec().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Distributed);
        assert!(sum.to_async::<Cpu>().and_then(|copy| copy.wait()).is_err());
        assert!(Param::new(sum).save(shared("checkpoint")).is_err());
        Err(error.clone()).inspect_err(|_| println!("all reads have failed"))
    };
    Job::on_stand_in(2).env("STAND_IN_NCCL_MUTE", "1").fails(rank, |ending| {
        assert_mentions(
            &ending.output,
            &["all reads have failed", "GPU of rank 0 are lost", "no answer from rank 1"],
        );
        assert!(!ending.folder.path().join("checkpoint").exists());
        Ok(())
    })
}

#[test]
fn a_rank_that_never_joins_is_an_error_after_the_time_limit() -> Result<()> {
    let rank = || {
        while std::env::var("PMI_RANK").as_deref() == Ok("1") {
            thread::park();
        }
        impatient().map(drop)
    };
    Job::on_cpu(2).fails(rank, |ending| {
        assert_mentions(&ending.output, &["rank 0 cannot join", "after 3s"]);
        Ok(())
    })
}

#[test]
fn a_rank_may_go_on_alone_for_longer_than_the_time_limit_once_the_others_are_done() -> Result<()> {
    Job::on_cpu(2).passes(|| {
        if impatient()?.rank() == 0 {
            thread::sleep(Duration::from_secs(4));
        }
        Ok(fs::write(shared("results"), "")?)
    })
}

#[test]
fn a_collective_in_the_pass_is_never_taken_for_a_bucket() -> Result<()> {
    Job::on_cpu(2).passes_in(|world| {
        let model = (Param::new(Tensor::<Auto>::scalar(2.0)?), Param::new(Tensor::<Auto, f64>::scalar(3.0)?));
        // The bucket of the second parameter leaves before the collective's gradient on one rank, and after it on the other.
        let early = model.1.cast::<f32>()?;
        let sum = world.all_reduce(&model.0, Reduce::Sum)?;
        let factor = if world.rank() == 0 { early } else { model.1.cast()? };
        assert_mentions(
            world.backward(sum * factor, &model).unwrap_err(),
            &["rank 0 and rank 1", "different points"],
        );
        Ok(())
    })
}

#[test]
fn collectives_from_two_threads_at_once_break_the_world() -> Result<()> {
    Job::on_cpu(1).passes_in(|world| {
        let (weight, meeting) = (Param::new(Tensor::<Auto>::scalar(1.0)?), Arc::new(Barrier::new(2)));
        let inside = Arc::clone(&meeting);
        let loss = weight.with_gradient([&weight], move |upstream| {
            (0..2).for_each(|_| _ = inside.wait());
            Ok([upstream.clone()])
        })?;
        thread::scope(|threads| {
            let pass = threads.spawn(|| world.backward(&loss, &weight));
            let (_, intruder, _) = (meeting.wait(), world.barrier(), meeting.wait());
            assert_mentions(intruder.unwrap_err(), &["two threads"]);
            assert_mentions(pass.join().unwrap().unwrap_err(), &["two threads"]);
        });
        Ok(())
    })
}
