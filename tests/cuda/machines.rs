//! Setting up a machine for a test's own process, and checking what situ makes of it.
#![cfg(unix)]

use std::path::{Path, PathBuf};

use situ::ErrorKind;
use situ::prelude::*;

use crate::fixtures::{Gpu, assert_mentions, folder_of, stand_in};
use crate::support::process::{Child, is_child};

/// Checks that `D` says why it cannot be used, that nothing panics on the way, and that the CPU still works.
#[track_caller]
pub fn assert_unavailable<D: Device>(parts: &[&str]) -> Result<()> {
    // As under `panic = "abort"`, a panic that is caught inside would still end the process.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| std::process::abort()));
    let (error, diagnosis) = (Tensor::<D>::ones([2]).map(drop), situ::diagnose().to_string());
    std::panic::set_hook(hook);
    let error = error.unwrap_err();
    assert_eq!(
        (error.kind(), error.location().file()),
        (ErrorKind::DeviceUnavailable, std::panic::Location::caller().file())
    );
    assert_mentions(error, parts);
    if !situ::cuda::is_available() {
        assert_mentions(diagnosis, parts);
    }
    assert_eq!(Tensor::<Cpu>::ones([2])?.sum_all()?.item()?, 2.0);
    Ok(())
}

pub fn assert_computes() -> Result<()> {
    let x = Tensor::<Gpu>::full([2, 2], 3.0)?;
    assert_eq!((x.matmul(&x)? + 1.0)?.to_vec()?, [19.0; 4]);
    Ok(())
}

pub fn driver_folder() -> PathBuf {
    folder_of("libcuda.so.1")
}

pub fn nvrtc() -> (PathBuf, u32) {
    let major = if std::env::var("SITU_TEST_NVRTC").as_deref() == Ok("12") { 12 } else { 13 };
    (folder_of(&format!("libnvrtc.so.{major}")), major)
}

/// Runs `test` in a process that `arrange` has set up, given an empty folder. Returns its standard error.
pub fn on_machine(
    arrange: impl FnOnce(&Path) -> Child,
    test: impl FnOnce() -> Result<()>,
) -> Result<Option<String>> {
    if is_child() {
        return test().map(|()| None);
    }
    let folder = tempfile::tempdir()?;
    Ok(stand_in().map(|_| arrange(folder.path()).run()))
}
