//! The current test, run again as the ranks of a job.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use situ::distributed::World;
use situ::prelude::*;

use crate::support::{self, report_skip};

/// The folder of a job's files. Only its ranks have the variable.
const FOLDER: &str = "SITU_TEST_JOB";

/// A job that takes longer has hung. The world's own time limit is far above it.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Mpi {
    Mpich,
    OpenMpi,
}

impl Mpi {
    pub fn prefix(self) -> Option<PathBuf> {
        support::mpi_prefix(match self {
            Self::Mpich => "SITU_TEST_MPICH",
            Self::OpenMpi => "SITU_TEST_OPEN_MPI",
        })
    }
}

pub fn is_rank() -> bool {
    env::var_os(FOLDER).is_some()
}

/// A file that all ranks of this job see.
pub fn shared(name: &str) -> PathBuf {
    PathBuf::from(env::var_os(FOLDER).unwrap()).join(name)
}

/// Sends a signal, such as `KILL`, to a process of this test.
pub fn signal(name: &str, process: u32) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

#[track_caller]
pub fn assert_mentions(text: impl Display, words: &[&str]) {
    let text = text.to_string();
    words.iter().for_each(|word| assert!(text.contains(word), "`{word}` is not in: {text}"));
}

#[derive(Clone)]
pub struct Job {
    /// `None` for one process without a launcher.
    launch: Option<(Mpi, usize)>,
    gpus: usize,
    needs_stand_in: bool,
    variables: Vec<(&'static str, std::ffi::OsString)>,
}

impl Job {
    pub fn alone() -> Self {
        Self { launch: None, gpus: 0, needs_stand_in: false, variables: Vec::new() }
    }

    pub fn on_cpu(ranks: usize) -> Self {
        Self::by(Mpi::Mpich, ranks)
    }

    pub fn by(mpi: Mpi, ranks: usize) -> Self {
        Self { launch: Some((mpi, ranks)), ..Self::alone() }
    }

    pub fn on_gpus(ranks: usize) -> Self {
        Self { gpus: ranks, ..Self::on_cpu(ranks) }
    }

    pub fn on_stand_in(ranks: usize) -> Self {
        Self { gpus: 1, needs_stand_in: true, ..Self::on_cpu(ranks) }
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name, value.as_ref().into()));
        self
    }

    /// Runs `rank` in each process, which must pass.
    pub fn passes(self, rank: impl FnOnce() -> Result<()>) -> Result<()> {
        let ranks = self.launch.map_or(1, |(_, ranks)| ranks);
        if is_rank() {
            return rank().and_then(|()| Ok(fs::write(shared(&format!("passed-{}", process::id())), "")?));
        }
        if let Some(Ending { succeeded, output, folder }) = self.launch()? {
            let names = folder.path().read_dir()?.flatten().map(|entry| entry.file_name());
            let passed = names.filter(|name| name.to_string_lossy().starts_with("passed-")).count();
            assert!(succeeded && passed == ranks, "{passed} of {ranks} passed:\n{output}");
        }
        Ok(())
    }

    /// [`passes`](Self::passes), in the world of `Auto`.
    pub fn passes_in(self, rank: impl FnOnce(&World<Auto>) -> Result<()>) -> Result<()> {
        self.passes(|| rank(&World::join()?))
    }

    /// Runs `rank` in each process. The job must fail by itself, and `check` is given how.
    pub fn fails(
        self,
        rank: impl FnOnce() -> Result<()>,
        check: impl FnOnce(&Ending) -> Result<()>,
    ) -> Result<()> {
        if is_rank() {
            return rank();
        }
        self.launch()?.map_or(Ok(()), |ending| {
            assert!(!ending.succeeded, "{}", ending.output);
            check(&ending)
        })
    }

    fn can_run(&self) -> bool {
        if self.needs_stand_in && situ::cuda::is_available() && stand_in_control::StandIn::find().is_none() {
            report_skip("it needs the stand-in driver");
            return false;
        }
        match self.gpus {
            0 => true,
            1 => support::is_present::<Cuda<0>>(),
            _ => support::is_present::<Cuda<1>>(),
        }
    }

    /// `None` if it was skipped.
    fn launch(self) -> Result<Option<Ending>> {
        let (program, folder) = (env::current_exe()?, tempfile::tempdir()?);
        let mut command = match self.launch {
            _ if !self.can_run() => return Ok(None),
            None => Command::new(program),
            Some((mpi, ranks)) => {
                let Some(prefix) = mpi.prefix() else { return Ok(None) };
                let mut command = Command::new(prefix.join("bin/mpiexec"));
                if let Mpi::OpenMpi = mpi {
                    command.args(["--allow-run-as-root", "--oversubscribe"]);
                }
                command.args(["-n", &ranks.to_string()]).arg(program);
                command
            }
        };
        let log = folder.path().join("output");
        let output = File::create(&log)?;
        command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
        command.env(FOLDER, folder.path()).env("TMPDIR", folder.path()).env("RAYON_NUM_THREADS", "1");
        command.env("SITU_DEVICE", if self.gpus == 0 { "cpu" } else { "auto" }).envs(self.variables);
        let mut launcher = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn()?;
        let began = Instant::now();
        while launcher.try_wait()?.is_none() && began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(10));
        }
        let status = launcher.try_wait()?;
        if status.is_none() {
            // It takes its ranks along.
            signal("TERM", launcher.id());
            launcher.wait()?;
        }
        let output = String::from_utf8_lossy(&fs::read(log)?).into_owned();
        let succeeded = status.unwrap_or_else(|| panic!("the job has hung:\n{output}")).success();
        Ok(Some(Ending { succeeded, output, folder }))
    }
}

pub struct Ending {
    succeeded: bool,
    /// All that the ranks and the launcher have printed.
    pub output: String,
    pub folder: tempfile::TempDir,
}

/// The worlds in which a function must pass, each as a test of its own.
macro_rules! in_worlds {
    ($body:ident: $($name:ident = $job:expr),* $(,)?) => {
        mod $body {
            use super::*;
            $(
                #[test]
                fn $name() -> situ::Result<()> {
                    $job.passes_in(super::$body)
                }
            )*
        }
    };
}
pub(crate) use in_worlds;
