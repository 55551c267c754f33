//! What started this process, as its environment tells. A library that does not know the launcher makes each process a
//! world of its own, without a word.

use std::fmt;

use crate::error::{Result, error};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    OpenMpi,
    /// Hydra, or another that speaks PMI.
    Mpich,
    /// Which libraries it suits depends on its `--mpi`.
    Slurm {
        has_pmix: bool,
    },
    /// Any other that speaks PMIx.
    Pmix,
}

/// A program that has started this process as one of several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Launcher {
    pub(super) kind: Kind,
    /// These two are known unless only its library can ask it.
    pub rank: Option<usize>,
    pub(super) size: Option<usize>,
}

impl Launcher {
    /// `None` if this process is alone.
    pub(crate) fn current() -> Result<Option<Self>> {
        Self::of(|name| std::env::var(name).ok())
    }

    /// The innermost counts: `srun` may start torchrun or the daemons of an `mpiexec`, whose processes inherit its variables.
    fn of(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let (has, number) = (|name| variable(name).is_some(), |name| variable(name)?.parse::<usize>().ok());
        let described = |kind, rank, size| Some(Self { kind, rank: number(rank), size: number(size) });
        let tasks = number("SLURM_STEP_NUM_TASKS");
        let launcher = if has("OMPI_COMM_WORLD_SIZE") {
            described(Kind::OpenMpi, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")
        } else if has("MPI_LOCALNRANKS") || (has("PMI_SIZE") || has("PMI_PORT")) && tasks.is_none() {
            described(Kind::Mpich, "PMI_RANK", "PMI_SIZE")
        } else if let Some(tasks) = tasks {
            // A single task is also how Slurm gives out a shell.
            described(Kind::Slurm { has_pmix: has("PMIX_RANK") }, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")
                .filter(|_| tasks > 1)
        } else {
            has("PMIX_RANK").then(|| Self { kind: Kind::Pmix, rank: number("PMIX_RANK"), size: None })
        };
        // Job scripts set PyTorch's variables under other launchers too.
        let is_pytorch = has("TORCHELASTIC_RUN_ID") || launcher.is_none();
        match (number("RANK"), number("WORLD_SIZE")) {
            (Some(rank), Some(size @ 2..)) if is_pytorch => Err(error!(
                DeviceUnavailable,
                "rank {rank} of {size} was started by torchrun or its like (RANK and WORLD_SIZE are set), which cannot connect situ's ranks"
            )
            .with_hint(format!("run `pip install mpich`, and start the program with `mpiexec -n {size}`"))),
            _ => Ok(launcher),
        }
    }

    /// What to do if it does not suit the library.
    pub(super) fn remedy(self) -> &'static str {
        match self.kind {
            Kind::Slurm { .. } => "pass `--mpi=pmi2` to `srun` for MPICH, or `--mpi=pmix` for Open MPI",
            _ => {
                "take the launcher and the library from one installation, such as that of `pip install mpich`"
            }
        }
    }
}

impl fmt::Display for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            Kind::OpenMpi => "Open MPI's launcher",
            Kind::Mpich => "MPICH's launcher",
            Kind::Slurm { .. } => "Slurm's `srun`",
            Kind::Pmix => "a launcher that speaks PMIx",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launcher(variables: &str) -> Result<Option<(Kind, Option<usize>)>> {
        let find = |name: &str| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        Ok(Launcher::of(find)?.map(|launcher| (launcher.kind, launcher.size)))
    }

    #[test]
    fn the_innermost_launcher_counts() -> Result<()> {
        let slurm = |has_pmix| Some((Kind::Slurm { has_pmix }, Some(4)));
        for (variables, expected) in [
            ("", None),
            ("SLURM_NTASKS=4 SLURM_PROCID=0", None),
            ("SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", None),
            ("RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=none", None),
            ("SLURM_STEP_NUM_TASKS=4 PMI_SIZE=4", slurm(false)),
            ("SLURM_STEP_NUM_TASKS=4 PMIX_RANK=1 RANK=1 WORLD_SIZE=4", slurm(true)),
            ("SLURM_STEP_NUM_TASKS=1 MPI_LOCALNRANKS=8 PMI_SIZE=8", Some((Kind::Mpich, Some(8)))),
            ("SLURM_STEP_NUM_TASKS=2 PMIX_RANK=1 OMPI_COMM_WORLD_SIZE=8", Some((Kind::OpenMpi, Some(8)))),
            ("PMIX_RANK=1", Some((Kind::Pmix, None))),
        ] {
            assert_eq!(launcher(variables)?, expected, "{variables}");
        }
        assert!(launcher("SLURM_STEP_NUM_TASKS=2 RANK=3 WORLD_SIZE=16 TORCHELASTIC_RUN_ID=none").is_err());
        Ok(())
    }
}
