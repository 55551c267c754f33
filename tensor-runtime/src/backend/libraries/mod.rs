//! Loading NVIDIA's libraries and MPI. Every function is taken from the handle of the one file that was chosen: a second
//! request for the library by name could get another copy.
#![allow(unsafe_code)]

#[macro_use]
mod declarations;
pub(super) mod locate;

use std::error::Error;
use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::Library;

pub(super) use self::declarations::Source;
use self::locate::Candidate;

/// Why a library cannot be had.
pub(super) enum Missing {
    Library,
    /// It is there, and this completes the sentence "the library that was found ...".
    Defect(String),
}

/// The address of a C function, whose true type only its caller knows.
pub(super) type Function = unsafe extern "C" fn();

/// A file in memory. Dropping it unloads it with its companions, which makes way for others of the same names.
pub(super) struct Opened {
    library: Library,
    _companions: Vec<Library>,
    /// `None` if the system's loader found it, and does not say where.
    pub path: Option<PathBuf>,
}

impl Opened {
    /// Opens the file, and checks that it has `symbols`.
    pub(super) fn new(candidate: &Candidate, symbols: &[&str]) -> Result<Self, Missing> {
        // SAFETY: Opening a library runs its initialisers. These are NVIDIA's or MPI's, which are made to be loaded into
        // any process.
        let open = |file| unsafe { Library::new(file) };
        let companions = candidate.companions.iter().filter_map(|file| open(file).ok()).collect();
        let library = open(&candidate.file).map_err(|error| match candidate.file.is_absolute() {
            true => Missing::Defect(format!("cannot be loaded ({})", error.source().unwrap_or(&error))),
            false => Missing::Library,
        })?;
        let mut opened = Self { library, _companions: companions, path: None };
        let functions =
            symbols.iter().map(|symbol| opened.required(symbol)).collect::<Result<Vec<_>, _>>()?;
        opened.path = match candidate.file.is_absolute() {
            true => Some(candidate.file.clone()),
            false => functions.first().copied().and_then(file_of),
        };
        Ok(opened)
    }

    /// It is valid for as long as the file stays open.
    pub(super) fn function(&self, name: &str) -> Option<Function> {
        // SAFETY: The address is only copied here. Whoever calls it answers for its type.
        unsafe { self.library.get(name) }.ok().map(|function| *function)
    }

    /// That of any symbol, which must be there.
    pub(super) fn address(&self, name: &str) -> Result<usize, Missing> {
        self.required(name).map(|symbol| symbol as usize)
    }

    fn required(&self, name: &str) -> Result<Function, Missing> {
        self.function(name).ok_or_else(|| Missing::Defect(format!("lacks `{name}`")))
    }
}

/// The file that a function of an open library came from.
#[cfg(target_os = "linux")]
fn file_of(function: Function) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: All zeros are a valid `Dl_info`. On success its name is a C string that lives as long as the library.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(function as *const _, &mut info) != 0).then(|| CStr::from_ptr(info.dli_fname))?
    };
    std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
}

#[cfg(not(target_os = "linux"))]
fn file_of(_: Function) -> Option<PathBuf> {
    None
}

/// One of the libraries, for the life of the process.
pub(super) struct Binding {
    /// Every function that situ calls.
    symbols: &'static [&'static str],
    chosen: OnceLock<Opened>,
}

impl Binding {
    pub(super) const fn new(symbols: &'static [&'static str]) -> Self {
        Self { symbols, chosen: OnceLock::new() }
    }

    pub(super) fn open(&self, candidate: &Candidate) -> Result<Opened, Missing> {
        Opened::new(candidate, self.symbols)
    }

    /// Makes this the file that all calls go to. A library is chosen once.
    pub(super) fn keep(&self, opened: Opened) {
        assert!(self.chosen.set(opened).is_ok(), "a library is chosen once");
    }

    pub(super) fn chosen(&self) -> &Opened {
        self.chosen.get().expect("no call is made before its library is chosen")
    }
}
