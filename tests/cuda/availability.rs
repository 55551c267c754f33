//! Machines as users have them. Each test sets one up for a process of its own.
#![cfg(unix)]

use std::os::unix::fs::symlink;
use std::path::Path;

use situ::ErrorKind;
use situ::prelude::*;

use crate::fixtures::{Gpu, alone, assert_mentions};
use crate::machines::{assert_computes, assert_unavailable, driver_folder, nvrtc, on_machine};
use crate::support::process::Child;

#[test]
fn a_missing_ordinal_names_the_count_and_leaves_the_others_usable() -> Result<()> {
    alone(&[("CUDA_VISIBLE_DEVICES", "1")], || {
        assert_unavailable::<Cuda<1>>(&["cuda:1", "only 1 GPU", "CUDA_VISIBLE_DEVICES=\"1\""])?;
        assert_eq!(situ::cuda::properties(1).unwrap_err().kind(), ErrorKind::DeviceUnavailable);
        assert_computes()
    })
}

#[test]
fn a_driver_without_gpus_is_told_from_no_driver() -> Result<()> {
    alone(&[("CUDA_VISIBLE_DEVICES", "")], || assert_unavailable::<Gpu>(&["sees 0 GPUs", "nvidia-smi"]))
}

#[test]
fn without_a_driver_auto_takes_the_cpu_in_silence() -> Result<()> {
    let test = || {
        assert_unavailable::<Gpu>(&["no NVIDIA driver", "install"])?;
        assert_eq!((situ::cuda::device_count(), Auto::open()?), (0, DeviceId::Cpu));
        Ok(())
    };
    let stderr = on_machine(|_| Child::new().with_libraries(&[]), test)?;
    assert_eq!(stderr.unwrap_or_default(), "");
    Ok(())
}

#[test]
fn a_stub_without_symbols_is_an_error_and_no_panic() -> Result<()> {
    let arrange = |folder: &Path| {
        symlink(nvrtc().0.join(format!("libnvrtc.so.{}", nvrtc().1)), folder.join("libcuda.so.1")).unwrap();
        Child::new().with_libraries(&[folder.into()])
    };
    on_machine(arrange, || assert_unavailable::<Gpu>(&["lacks `cuInit`", "stub"])).map(drop)
}

#[test]
fn auto_says_in_one_line_why_it_passes_over_a_gpu() -> Result<()> {
    let test = || {
        assert_unavailable::<Gpu>(&[
            "NVRTC was not found",
            "pip install nvidia-cuda-nvrtc",
            "SITU_CUDA_LIBRARIES",
        ])?;
        assert_eq!(
            (situ::cuda::device_count(), Auto::open()?, Auto::open()?),
            (2, DeviceId::Cpu, DeviceId::Cpu)
        );
        Ok(())
    };
    if let Some(stderr) = on_machine(|_| Child::new().with_libraries(&[driver_folder()]), test)? {
        assert_eq!(stderr.lines().count(), 1, "{stderr}");
        assert_mentions(stderr, &["running on the CPU", "NVRTC was not found"]);
    }
    Ok(())
}

#[test]
fn a_missing_cublas_is_named() -> Result<()> {
    let arrange = |folder: &Path| {
        symlink(driver_folder().join("libcuda.so.1"), folder.join("libcuda.so.1")).unwrap();
        Child::new().with_libraries(&[folder.into(), nvrtc().0])
    };
    on_machine(arrange, || assert_unavailable::<Gpu>(&["cuBLAS was not found", "pip install nvidia-cublas"]))
        .map(drop)
}

#[test]
fn a_driver_older_than_nvrtc_needs_names_both_versions() -> Result<()> {
    let arrange = |_: &Path| {
        Child::new()
            .with_libraries(&[driver_folder(), nvrtc().0])
            .env("STAND_IN_DRIVER_VERSION", format!("{}.4", nvrtc().1 - 1))
    };
    let test = || {
        let (found, needed) =
            (format!("supports CUDA {}.4", nvrtc().1 - 1), format!("needs {}.0", nvrtc().1));
        assert_unavailable::<Gpu>(&["too old", &found, &needed, "update the driver"])
    };
    on_machine(arrange, test).map(drop)
}

#[test]
fn nvrtc_is_found_where_pip_pytorch_conda_and_the_toolkit_put_it() -> Result<()> {
    let places = [
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/torch/lib"),
        ("CONDA_PREFIX", "lib"),
        ("CUDA_HOME", "targets/x86_64-linux/lib"),
        ("SITU_CUDA_LIBRARIES", "lib64"),
    ];
    for (variable, place) in places {
        let arrange = |prefix: &Path| {
            std::fs::create_dir_all(prefix.join(place).parent().unwrap()).unwrap();
            symlink(nvrtc().0, prefix.join(place)).unwrap();
            Child::new()
                .with_libraries(&[driver_folder()])
                .env(variable, prefix)
                .env("SITU_CACHE_DIR", prefix)
        };
        on_machine(arrange, assert_computes)?;
    }
    Ok(())
}

#[test]
fn a_gpu_newer_than_nvrtc_gets_ptx() -> Result<()> {
    alone(&[("STAND_IN_CAPABILITY", "15.0"), ("STAND_IN_DRIVER_VERSION", "15.0")], assert_computes)
}

#[test]
fn a_gpu_older_than_nvrtc_names_its_capability() -> Result<()> {
    alone(&[("STAND_IN_CAPABILITY", "3.5")], || assert_unavailable::<Gpu>(&["compute capability 3.5"]))
}

#[test]
fn a_device_asked_for_by_name_never_falls_back() -> Result<()> {
    alone(&[("SITU_DEVICE", "cuda:7")], || {
        assert_unavailable::<Auto>(&["SITU_DEVICE", "cuda:7", "2 GPUs"])?;
        assert_eq!(Auto::select(DeviceId::Cuda(5)).unwrap_err().kind(), ErrorKind::DeviceUnavailable);
        Auto::select(DeviceId::Cuda(1))?;
        assert_eq!(Tensor::<Auto>::ones([1])?.device(), DeviceId::Cuda(1));
        assert_eq!(Auto::select(DeviceId::Cpu).unwrap_err().kind(), ErrorKind::InvalidArgument);
        Ok(())
    })
}
