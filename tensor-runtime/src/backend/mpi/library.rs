//! Which copy of MPI to use: one in the user's folders, else the launcher's own, else any of the kind that suits it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::fmt;
use std::path::PathBuf;
use std::sync::LazyLock;

use super::launcher::{Kind, Launcher};
use super::sys::{self, Constants};
use crate::backend::libraries::locate::{Candidate, Environment, Part};
use crate::backend::libraries::{Binding, Missing};
use crate::error::{Result, error};

pub(super) static BINDING: Binding = Binding::new(sys::SYMBOLS);

/// A file of MPI is never closed again, since its transports install handlers of signals.
static CHOSEN: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    Library::choose().map_err(|missing| {
        let fault = match missing {
            Missing::Library => "neither `libmpi_abi.so.1` nor Open MPI's `libmpi.so.40` was found".into(),
            Missing::Defect(defect) => format!("the MPI that was found {defect}"),
        };
        format!("{fault}: run `pip install mpich`, and use its `mpiexec`")
    })
});

/// The copy behind [`BINDING`].
pub(super) struct Library {
    pub constants: Constants,
    /// Such as "MPICH 5.0.2".
    version: String,
    path: Option<PathBuf>,
}

impl Library {
    /// The library, unless it surely cannot talk to `launcher`. Such a one might end the process when it starts.
    pub(super) fn for_launcher(launcher: Launcher) -> Result<&'static Self> {
        let library = CHOSEN
            .as_ref()
            .map_err(|problem| error!(DeviceUnavailable, "it was started by {launcher}, but {problem}"))?;
        match (launcher.kind, library.version.starts_with("Open MPI")) {
            (Kind::OpenMpi, false) | (Kind::Mpich, true) => {
                Err(error!(DeviceUnavailable, "it was started by {launcher}, but its MPI is {library}")
                    .with_hint(launcher.remedy()))
            }
            _ => Ok(library),
        }
    }

    fn choose() -> Result<Self, Missing> {
        let launcher = Launcher::current().ok().flatten();
        let parts = match launcher.map(|launcher| launcher.kind) {
            Some(Kind::OpenMpi | Kind::Pmix | Kind::Slurm { has_pmix: true }) => [Part::OpenMpi, Part::Mpi],
            _ => [Part::Mpi, Part::OpenMpi],
        };
        // Their names are the same for any CUDA.
        let (environment, majors, home) =
            (Environment::current(), [0], launcher.and_then(|_| parents_prefix()));
        let mut copies = parts.map(|part| environment.named(part, &majors));
        if copies.iter().all(Vec::is_empty) {
            let beside_launcher = |part| environment.below(home.as_slice(), part, &majors);
            copies = parts.map(|part| [beside_launcher(part), environment.unnamed(part, &majors)].concat());
        }
        let mut defect = None;
        for (part, candidates) in parts.into_iter().zip(copies) {
            for candidate in &candidates {
                match Self::open(candidate, part) {
                    Ok(library) => return Ok(library),
                    Err(Missing::Library) => {}
                    Err(other) => defect = defect.or(Some(other)),
                }
            }
        }
        Err(defect.unwrap_or(Missing::Library))
    }

    fn open(candidate: &Candidate, part: Part) -> Result<Self, Missing> {
        let opened = BINDING.open(candidate)?;
        let constants = match part {
            Part::OpenMpi => Constants::of_open_mpi(|symbol| opened.address(symbol))?,
            _ => Constants::STANDARD,
        };
        let path = opened.path.clone();
        BINDING.keep(opened);
        // SAFETY: `text` gives enough room. This call works before MPI has started.
        let about = text(|to, len| unsafe { sys::MPI_Get_library_version(&BINDING, to, len) });
        let words = about.split([',', '\n']).next().unwrap_or_default().split_whitespace();
        let version = words.filter(|&word| word != "Version:").collect::<Vec<_>>().join(" ");
        Ok(Self { constants, version, path })
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.version)?;
        self.path.iter().try_for_each(|path| write!(f, ", at {}", path.display()))
    }
}

/// Where the parent process is installed. That is the launcher or its daemon, unless a script stands between.
#[cfg(target_os = "linux")]
fn parents_prefix() -> Option<PathBuf> {
    let program = std::fs::read_link(format!("/proc/{}/exe", std::os::unix::process::parent_id())).ok()?;
    Some(program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?.to_owned())
}

#[cfg(not(target_os = "linux"))]
fn parents_prefix() -> Option<PathBuf> {
    None
}

/// What `write` puts in a buffer that has room for any of MPI's texts. Its second argument is for the length.
pub(super) fn text(write: impl FnOnce(*mut c_char, &mut i32) -> super::Status) -> String {
    let mut buffer = vec![0_u8; sys::MAX_TEXT + 1];
    write(buffer.as_mut_ptr().cast(), &mut 0);
    CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned()
}

/// The library that a world would use. This loads it, but does not start it.
pub(crate) fn diagnosis() -> String {
    CHOSEN
        .as_ref()
        .map_or_else(|problem| format!("optional, for several ranks; {problem}"), Library::to_string)
}
