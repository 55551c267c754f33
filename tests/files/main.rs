//! Files as users have them: what NumPy and safetensors write, checkpoints, and what goes wrong with downloads.

mod changing;
mod checkpoints;
mod damaged;
mod formats;
mod fuzz;
mod heap;
mod replacing;
#[path = "../support/mod.rs"]
mod support;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use situ::{Error, ErrorKind, Result};
use tempfile::TempDir;

/// A file that `make_fixtures.py` wrote.
fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/fixtures").join(name)
}

/// A folder that goes when the test ends.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Result<Self> {
        heap::start_threads()?;
        Ok(Self(tempfile::tempdir()?))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
        // Some file systems wait for the disk when a file is overwritten.
        _ = std::fs::remove_file(self.path(name));
        std::fs::write(self.path(name), bytes)?;
        Ok(self.path(name))
    }
}

/// A safetensors file with any header.
fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

/// An npy file with any header.
fn npy(header: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// Checks that `result` is an error of `kind` that names the file, has all `words`, and points into these tests, and
/// that no large block of memory was asked for on the way.
#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, kind: ErrorKind, path: &Path, words: &[&str]) -> Error {
    let error = result.expect_err("it should have been refused");
    let (text, path) = (error.to_string(), path.display().to_string());
    assert!(heap::was_frugal(), "memory was set aside before: {text}");
    assert_eq!(error.kind(), kind, "{text}");
    assert!(Path::new(error.location().file()).starts_with("tests/files"), "{text}");
    assert!(text.starts_with(&path), "{path} is not named: {text}");
    for word in words {
        assert!(text[path.len()..].contains(word), "`{word}` is not in: {text}");
    }
    error
}
