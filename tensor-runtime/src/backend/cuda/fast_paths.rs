//! The paths that rest on a reading of NVIDIA's manuals which no test without a GPU can confirm.
//!
//! Each kind of call is first tried on a small case. One wrong result turns its whole path off, so a misreading costs
//! speed and never a result. Verdicts are kept on disk, under the card and the versions.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use situ_kernels::DType;
use situ_kernels::cuda::AttentionKernels;

use super::cache::Entry;
use super::system::versions_for;
use super::{Gpu, Properties, self_checks};
use crate::sync::lock;
use crate::{ErrorKind, Result};

const VARIABLE: &str = "SITU_NO_FAST_PATHS";

static ARE_ALL_OFF: LazyLock<bool> = LazyLock::new(|| super::is_set(VARIABLE));

#[derive(Clone, Copy)]
pub(super) enum FastPath {
    Attention,
    Epilogue,
    Cudnn,
    Graphs,
}

/// Calls that share their kernels, and so their self-check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Case {
    Attention(AttentionKernels),
    Epilogue { factors: DType, result: DType },
    Cudnn(DType),
    Graphs,
}

impl Case {
    fn path(self) -> FastPath {
        match self {
            Self::Attention(_) => FastPath::Attention,
            Self::Epilogue { .. } => FastPath::Epilogue,
            Self::Cudnn(_) => FastPath::Cudnn,
            Self::Graphs => FastPath::Graphs,
        }
    }
}

impl FastPath {
    const ALL: [Self; 4] = [Self::Attention, Self::Epilogue, Self::Cudnn, Self::Graphs];

    fn name(self) -> &'static str {
        match self {
            Self::Attention => "attention on tensor cores",
            Self::Epilogue => "the bias by cuBLASLt",
            Self::Cudnn => "convolution by cuDNN",
            Self::Graphs => "graphs",
        }
    }

    /// Its verdicts on `card`, or why it cannot be taken there.
    fn on(self, card: &Properties) -> Result<Files, String> {
        if *ARE_ALL_OFF {
            return Err(format!("{VARIABLE} is set"));
        }
        let (Properties { name, compute_capability: capability, .. }, own) =
            (card, env!("CARGO_PKG_VERSION"));
        let machine = format!(
            "{}: {name} {capability:?}, {}, situ {own}",
            self.name(),
            versions_for(self, *capability)?
        );
        let source = if matches!(self, Self::Attention) { AttentionKernels::text() } else { String::new() };
        Ok(Files { machine, source })
    }
}

/// What the verdicts of one path are filed under.
struct Files {
    machine: String,
    source: String,
}

impl Files {
    /// It says why the path is off.
    fn failure(&self) -> Entry {
        Entry::new("failed", "verdict", &self.machine, &self.source)
    }

    fn pass(&self, case: Case) -> Entry {
        Entry::new("passed", "verdict", &format!("{}, {case:?}", self.machine), &self.source)
    }

    fn reason(&self) -> Option<String> {
        self.failure().read().map(|reason| String::from_utf8_lossy(&reason).into_owned())
    }
}

#[derive(Default)]
struct State {
    is_off: bool,
    passed: HashSet<Case>,
}

/// What this process knows of one GPU's fast paths.
pub(super) struct Verdicts {
    card: Properties,
    /// A thread that checks a path holds up only those that need the same.
    states: [Mutex<State>; FastPath::ALL.len()],
}

impl Verdicts {
    pub(super) fn new(card: Properties) -> Self {
        Self { card, states: Default::default() }
    }
}

impl Gpu {
    /// Whether such a call may take its fast path.
    pub(super) fn may_take(&'static self, case: Case) -> Result<bool> {
        let mut state = lock(&self.verdicts.states[case.path() as usize]);
        if !state.is_off && !state.passed.contains(&case) {
            state.is_off = !self.judge(case)?;
            state.passed.insert(case);
        }
        Ok(!state.is_off)
    }

    fn judge(&'static self, case: Case) -> Result<bool> {
        let Ok(files) = case.path().on(&self.verdicts.card) else { return Ok(false) };
        let fault = match files.reason() {
            None if files.pass(case).read().is_none() => self.check(case, &files)?,
            known => known,
        };
        if let Some(fault) = &fault {
            let (ordinal, name) = (self.ordinal, case.path().name());
            _ = writeln!(std::io::stderr(), "situ: cuda:{ordinal} runs without {name}, because {fault}");
        }
        Ok(fault.is_none())
    }

    /// Runs the self-check of `case`, and says what is wrong.
    fn check(&'static self, case: Case, files: &Files) -> Result<Option<String>> {
        // A driver that only counts its calls has no result to judge.
        if !self_checks::computes(self)? {
            return Ok(None);
        }
        let (fault, lasts) = match self_checks::passes(self, case) {
            Ok(true) => {
                files.pass(case).write(&[]);
                return Ok(None);
            }
            Ok(false) => ("its self-check gave a wrong result".into(), true),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
            // An error may pass. One that has cost this process its context must not cost the next one too.
            Err(error) => {
                let cause = error.message().lines().next().unwrap_or_default();
                (format!("its self-check failed ({cause})"), self.copies.context.synchronize().is_err())
            }
        };
        if lasts {
            files.failure().write(fault.as_bytes());
        }
        Ok(Some(fault))
    }
}

/// A line for each path, each after a line break. It opens no context.
pub(super) fn diagnosis(card: &Properties) -> String {
    FastPath::ALL.into_iter().fold(String::new(), |mut lines, path| {
        _ = match path.on(card).map_or_else(Some, |files| files.reason()) {
            None => write!(lines, "\n  {}: on", path.name()),
            Some(reason) => write!(lines, "\n  {}: off, because {reason}", path.name()),
        };
        lines
    })
}
