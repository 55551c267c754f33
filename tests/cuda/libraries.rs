//! Machines with several copies of NVIDIA's libraries, or with the wrong ones.
#![cfg(unix)]

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use situ::prelude::*;

use crate::fixtures::{Gpu, assert_mentions};
use crate::machines::{assert_computes, assert_unavailable, driver_folder, on_machine};
use crate::support::process::Child;

/// The folder of the real NVRTC 12.9 or 13.0.
fn nvrtc(major: u32) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fetch-nvrtc");
    let output = Command::new(script).arg(major.to_string()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// The folder of one version of the stand-in cuBLAS.
fn cublas(version: &str) -> PathBuf {
    driver_folder().join(format!("cublas-{version}"))
}

/// A machine with this driver and GPU. Its loader sees `folder`, which gets the driver, and then `libraries`.
fn machine(folder: &Path, driver: &str, capability: &str, libraries: &[PathBuf]) -> Child {
    symlink(driver_folder().join("libcuda.so.1"), folder.join("libcuda.so.1")).unwrap();
    Child::new()
        .with_libraries(&[&[folder.into()], libraries].concat())
        .env("STAND_IN_DRIVER_VERSION", driver)
        .env("STAND_IN_CAPABILITY", capability)
        .env("SITU_CACHE_DIR", folder.join("kernels"))
}

/// A virtual environment in `folder` with these wheels.
fn virtual_environment(folder: &Path, wheels: &[PathBuf]) -> PathBuf {
    for (index, wheel) in wheels.iter().enumerate() {
        let part = folder.join(format!("venv/lib/python3.12/site-packages/nvidia/{index}"));
        fs::create_dir_all(&part).unwrap();
        symlink(wheel, part.join("lib")).unwrap();
    }
    folder.join("venv")
}

/// Checks that the GPU works with these versions, and that the kernels are in the PTX of this NVRTC.
fn assert_uses(nvrtc: &str, cublas: &str) -> Result<()> {
    assert_computes()?;
    let lines = [format!("NVRTC:  {nvrtc}, "), format!("cuBLAS: {cublas}, ")];
    assert_mentions(situ::diagnose(), &[&lines[0], &lines[1], "cuda:0 is ready"]);
    let kernel = Path::new(&env::var_os("SITU_CACHE_DIR").unwrap()).read_dir()?.next().unwrap()?;
    let mark = if nvrtc == "12.9" { ".version 8.8" } else { ".version 9.0" };
    assert!(String::from_utf8_lossy(&fs::read(kernel.path())?).contains(mark), "no kernel says {mark:?}");
    Ok(())
}

#[test]
fn the_named_libraries_are_called_although_newer_ones_are_on_the_library_path() -> Result<()> {
    let arrange = |folder: &Path| {
        machine(folder, "13.0", "8.0", &[nvrtc(13), cublas("13.1")])
            .env("SITU_CUDA_LIBRARIES", env::join_paths([nvrtc(12), cublas("12.9")]).unwrap())
    };
    let test = || {
        assert_mentions(situ::diagnose(), &["/libnvrtc.so.12\n", "/cublas-12.9/libcublas.so.12\n"]);
        assert_uses("12.9", "12.9")
    };
    on_machine(arrange, test).map(drop)
}

#[test]
fn cublas_gets_the_cublaslt_beside_it_and_not_that_on_the_library_path() -> Result<()> {
    let arrange = |folder: &Path| {
        machine(folder, "12.9", "8.0", &[nvrtc(12), cublas("12.4")])
            .env("SITU_CUDA_LIBRARIES", cublas("12.9"))
    };
    on_machine(arrange, || assert_uses("12.9", "12.9")).map(drop)
}

#[test]
fn a_cublas_that_is_bound_to_another_cublaslt_is_refused() -> Result<()> {
    let arrange = |folder: &Path| {
        symlink(cublas("12.4").join("libcublasLt.so.12"), folder.join("libcublasLt.so.12")).unwrap();
        machine(folder, "12.9", "8.0", &[nvrtc(12), cublas("12.9")])
    };
    on_machine(arrange, || assert_unavailable::<Gpu>(&["is 12.9.0, but is bound to cuBLASLt 12.4.0"]))
        .map(drop)
}

#[test]
fn stubs_without_a_version_in_their_names_hide_nothing() -> Result<()> {
    let arrange = |folder: &Path| {
        for name in ["libcuda.so", "libnvrtc.so", "libcublas.so"] {
            symlink(cublas("12.4").join("libcublasLt.so.12"), folder.join(name)).unwrap();
        }
        machine(folder, "13.0", "8.0", &[nvrtc(13), cublas("13.1")])
    };
    on_machine(arrange, || assert_uses("13.0", "13.1")).map(drop)
}

#[test]
fn no_other_copy_takes_the_place_of_a_named_file_that_is_damaged() -> Result<()> {
    let arrange = |folder: &Path| {
        let named = folder.join("named");
        fs::create_dir(&named).and_then(|()| fs::write(named.join("libnvrtc.so.13"), "cut off")).unwrap();
        machine(folder, "13.0", "8.0", &[nvrtc(13), cublas("13.1")]).env("SITU_CUDA_LIBRARIES", named)
    };
    on_machine(arrange, || assert_unavailable::<Gpu>(&["cannot be loaded", "named/libnvrtc.so.13"])).map(drop)
}

#[test]
fn a_cublas_that_is_too_new_for_the_driver_is_named() -> Result<()> {
    let parts =
        ["supports CUDA 12.4, and cuBLAS 13.1 needs 13.0", "`pip install nvidia-cublas-cu12 --upgrade`"];
    let arrange = |folder: &Path| machine(folder, "12.4", "8.0", &[nvrtc(12), cublas("13.1")]);
    on_machine(arrange, || assert_unavailable::<Gpu>(&parts)).map(drop)
}

#[test]
fn every_wheel_to_replace_is_named_at_once() -> Result<()> {
    let arrange = |folder: &Path| machine(folder, "12.4", "8.0", &[nvrtc(13), cublas("13.1")]);
    let parts = ["pip install nvidia-cuda-nvrtc-cu12", "pip install nvidia-cublas-cu12"];
    on_machine(arrange, || assert_unavailable::<Gpu>(&parts)).map(drop)
}

#[test]
fn a_cublas_that_is_too_old_for_the_gpu_is_named() -> Result<()> {
    let parts =
        ["cuBLAS 12.4 has no code for compute capability 12.0", "`pip install nvidia-cublas-cu12 --upgrade`"];
    let arrange = |folder: &Path| machine(folder, "12.8", "12.0", &[nvrtc(12), cublas("12.4")]);
    on_machine(arrange, || assert_unavailable::<Gpu>(&parts)).map(drop)
}

#[test]
fn a_newer_wheel_takes_the_place_of_a_cublas_that_is_too_old_for_the_gpu() -> Result<()> {
    let arrange = |folder: &Path| {
        machine(folder, "12.8", "12.0", &[nvrtc(12), cublas("12.4")])
            .env("VIRTUAL_ENV", virtual_environment(folder, &[cublas("12.9")]))
    };
    on_machine(arrange, || assert_uses("12.9", "12.9")).map(drop)
}

#[test]
fn the_version_and_file_of_cublas_are_given_without_a_driver() -> Result<()> {
    let test = || {
        assert_mentions(
            situ::diagnose(),
            &["no NVIDIA driver", "cuBLAS: 12.4, at /", "/cublas-12.4/libcublas.so.12\n"],
        );
        Ok(())
    };
    on_machine(|_| Child::new().with_libraries(&[cublas("12.4")]), test).map(drop)
}

fn both_majors() -> [PathBuf; 4] {
    [nvrtc(13), cublas("13.1"), nvrtc(12), cublas("12.9")]
}

#[test]
fn with_both_majors_installed_a_recent_gpu_gets_cuda_13() -> Result<()> {
    let arrange = |folder: &Path| machine(folder, "13.0", "7.5", &both_majors());
    on_machine(arrange, || assert_uses("13.0", "13.1")).map(drop)
}

#[test]
fn with_both_majors_installed_an_old_gpu_or_driver_gets_cuda_12() -> Result<()> {
    for (driver, capability) in [("13.0", "7.0"), ("12.4", "8.0")] {
        let arrange = |folder: &Path| machine(folder, driver, capability, &both_majors());
        on_machine(arrange, || assert_uses("12.9", "12.9"))?;
    }
    Ok(())
}

#[test]
fn an_old_gpu_gets_the_wheels_of_cuda_12_although_13_is_on_the_library_path() -> Result<()> {
    let arrange = |folder: &Path| {
        machine(folder, "13.0", "6.1", &[nvrtc(13), cublas("13.1")])
            .env("VIRTUAL_ENV", virtual_environment(folder, &[nvrtc(12), cublas("12.9")]))
    };
    on_machine(arrange, || assert_uses("12.9", "12.9")).map(drop)
}

#[test]
fn an_old_gpu_with_only_cuda_13_is_told_the_wheels_of_12() -> Result<()> {
    let arrange = |folder: &Path| machine(folder, "13.0", "7.0", &[nvrtc(13), cublas("13.1")]);
    let parts = [
        "NVRTC 13.0 has no code for compute capability 7.0",
        "pip install nvidia-cuda-nvrtc-cu12",
        "cuBLAS 13.1 has no code for compute capability 7.0",
        "pip install nvidia-cublas-cu12",
    ];
    on_machine(arrange, || assert_unavailable::<Gpu>(&parts)).map(drop)
}
