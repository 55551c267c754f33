//! Launchers that do not suit the library, and programs that need neither.

use std::fs;
use std::time::Duration;

use situ::ErrorKind;
use situ::distributed::{Reduce, World};
use situ::options::WorldOptions;
use situ::prelude::*;

use crate::job::{Job, Mpi, assert_mentions};

pub fn assert_cannot_join<D: Device>(words: &[&str]) -> Result<()> {
    let error = World::<D>::join().unwrap_err();
    assert_eq!((error.kind(), error.location().file()), (ErrorKind::DeviceUnavailable, file!()), "{error}");
    assert_mentions(error, words);
    Ok(())
}

/// A process that has only these variables of a launcher, and can find only this MPI.
fn started_with(variables: &[(&'static str, &str)], mpi: Option<Mpi>) -> Option<Job> {
    let prefix = mpi.map_or(Some("/nonexistent".into()), Mpi::prefix)?;
    let hidden = ["PATH", "HOME", "CONDA_PREFIX", "VIRTUAL_ENV", "LD_LIBRARY_PATH"];
    let job = hidden.into_iter().fold(Job::alone(), |job, name| job.env(name, "/nonexistent"));
    Some(
        variables
            .iter()
            .fold(job.env("SITU_CUDA_LIBRARIES", prefix), |job, (name, value)| job.env(name, value)),
    )
}

fn assert_refused(variables: &[(&'static str, &str)], mpi: Option<Mpi>, words: &[&str]) -> Result<()> {
    started_with(variables, mpi).map_or(Ok(()), |job| job.passes(|| assert_cannot_join::<Cpu>(words)))
}

const OF_MPICH: [(&str, &str); 2] = [("PMI_RANK", "1"), ("PMI_SIZE", "2")];

#[test]
fn torchrun_is_refused() -> Result<()> {
    let variables = [("RANK", "1"), ("WORLD_SIZE", "2"), ("TORCHELASTIC_RUN_ID", "none")];
    assert_refused(&variables, None, &["rank 1 of 2", "torchrun", "mpiexec -n 2"])
}

#[test]
fn a_launcher_without_a_library_names_the_wheel() -> Result<()> {
    assert_refused(&OF_MPICH, None, &["rank 1", "MPICH's launcher", "pip install mpich"])
}

#[test]
fn open_mpi_is_refused_under_the_launcher_of_mpich() -> Result<()> {
    assert_refused(&OF_MPICH, Some(Mpi::OpenMpi), &["rank 1", "MPICH's launcher", "its MPI is Open MPI v5."])
}

#[test]
fn mpich_is_refused_under_the_launcher_of_open_mpi() -> Result<()> {
    let variables = [("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "2")];
    assert_refused(&variables, Some(Mpi::Mpich), &["rank 0", "Open MPI's launcher", "its MPI is MPICH 5."])
}

#[test]
fn srun_without_pmi_does_not_make_each_task_a_world() -> Result<()> {
    let variables = [("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "2")];
    assert_refused(&variables, Some(Mpi::Mpich), &["rank 0", "`srun`", "a world of 1", "--mpi=pmi2"])
}

#[test]
fn without_a_launcher_nothing_is_loaded_until_the_diagnosis_asks() -> Result<()> {
    let Some(prefix) = Mpi::Mpich.prefix() else { return Ok(()) };
    Job::alone().env("VIRTUAL_ENV", prefix).env("SITU_DEVICE", "auto").passes(|| {
        let (world, weight) = (World::<Auto>::join()?, Param::new(Tensor::<Auto>::ones([2])?));
        assert_eq!((world.rank(), world.size(), world.local_rank()), (0, 1, 0));
        let gradient = world.backward(weight.sum_all(), &weight)?.get(&weight)?;
        assert_eq!(world.all_reduce(gradient, Reduce::Mean)?.to_vec()?, [1.0; 2]);
        let is_loaded = |name| fs::read_to_string("/proc/self/maps").unwrap().contains(name);
        assert!(!is_loaded("libmpi") && !is_loaded("libnccl"));

        assert_mentions(situ::diagnose(), &["MPI:    MPICH 5.", "/libmpi_abi.so.1\n"]);
        assert!(is_loaded("libmpi"));
        if stand_in_control::StandIn::find().is_some() {
            assert_mentions(situ::diagnose(), &["NCCL:   2.28, at "]);
        }
        Ok(())
    })
}

#[test]
fn a_time_limit_of_zero_is_refused() {
    let error = World::<Cpu>::join_with(WorldOptions::new().timeout(Duration::ZERO)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}
