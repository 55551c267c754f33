//! What this machine has: the driver, its GPUs and the libraries, and for whatever is missing, the remedy.

use std::fmt::Write;
use std::sync::LazyLock;

use super::choice::{
    AMPERE, Chosen, Library, Machine, Misfit, NEWEST_CUDA, OLDEST_CUDA, Version, oldest_capability,
};
use super::cublas::Cublas;
use super::cudnn::Cudnn;
use super::driver::{Driver, Properties};
use super::fast_paths::{self, FastPath};
use super::nccl::Nccl;
use super::nvrtc::{Nvrtc, Target};
use crate::backend::libraries::Missing;
use crate::backend::libraries::locate;
use crate::error::{Result, ensure, error};
use crate::memory::Rounded;

struct Started {
    driver: Driver,
    version: Version,
    device_count: usize,
}

/// Why something cannot be used, with what to do about it.
struct Problem {
    text: String,
    /// Whether the machine probably has a GPU all the same.
    suggests_gpu: bool,
}

impl Problem {
    fn new(text: String) -> Self {
        Self { text, suggests_gpu: true }
    }
}

static DRIVER: LazyLock<Result<Started, Problem>> = LazyLock::new(|| {
    let driver = Driver::load().map_err(|missing| match missing {
        Missing::Library => Problem {
            text: "no NVIDIA driver was found (libcuda could not be loaded): install the driver, or start the container with `--gpus all`".into(),
            suggests_gpu: false,
        },
        Missing::Defect(defect) => Problem::new(format!(
            "the libcuda that was found {defect}, so it is a stub or a very old driver: take any `stubs` folder off the library path, or update the driver"
        )),
    })?;
    let fails = |error: crate::Error| {
        Problem::new(format!(
            "the NVIDIA driver did not start ({}): check `nvidia-smi`, reboot if the driver has just been updated, and take any `stubs` folder off the library path",
            error.message()
        ))
    };
    Ok(Started {
        driver,
        version: driver.version().map_err(fails)?,
        device_count: driver.start().map_err(fails)?,
    })
});

/// Without a driver, the libraries are still looked for, so that the diagnosis names all that is missing.
static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine {
    driver: DRIVER.as_ref().map_or((NEWEST_CUDA, 0), |started| started.version),
    capabilities: (0..device_count())
        .filter_map(|ordinal| Some(properties(ordinal).ok()?.compute_capability))
        .filter(|&capability| capability >= oldest_capability(OLDEST_CUDA))
        .collect(),
});

static COMPILER: LazyLock<Result<Chosen<Nvrtc>, Problem>> = LazyLock::new(load);
static BLAS: LazyLock<Result<Chosen<Cublas>, Problem>> = LazyLock::new(load);
static HAS_BLAS_LT: LazyLock<bool> =
    LazyLock::new(|| BLAS.as_ref().is_ok_and(|blas| blas.open_companion().is_ok()));
static DNN: LazyLock<Result<Chosen<Cudnn>, Problem>> = LazyLock::new(load);
static NCCL: LazyLock<Result<Chosen<Nccl>, Problem>> = LazyLock::new(load);

fn load<L: Library>() -> Result<Chosen<L>, Problem> {
    MACHINE.choose().map_err(|missing| {
        let fault = match missing {
            Missing::Library => format!("{} was not found", L::NAME),
            Missing::Defect(defect) => format!("the {} that was found {defect}", L::NAME),
        };
        Problem::new(format!(
            "{fault}: run `pip install {}`, or set {} to the folder that has it",
            wheel::<L>(),
            locate::VARIABLE
        ))
    })
}

/// The package that suits this machine.
fn wheel<L: Library>() -> String {
    match MACHINE.major() {
        NEWEST_CUDA if !L::ALWAYS_HAS_SUFFIX => L::WHEEL.into(),
        major => format!("{}-cu{major}", L::WHEEL),
    }
}

/// The library, or why it does not serve a GPU of this capability.
fn suitable<L: Library>(
    part: &'static Result<Chosen<L>, Problem>,
    capability: Version,
) -> Result<&'static L, String> {
    let library = &part.as_ref().map_err(|problem| problem.text.clone())?.library;
    let Some(misfit) = library.misfit(MACHINE.driver, capability) else { return Ok(library) };
    let dotted = |(major, minor): Version| format!("{major}.{minor}");
    let name = format!("{} {}", L::NAME, dotted(library.version()));
    let replace = format!("use the {} of `pip install {} --upgrade` in its place", L::NAME, wheel::<L>());
    Err(match misfit {
        Misfit::Gpu => format!("{name} has no code for compute capability {}: {replace}", dotted(capability)),
        Misfit::Driver(needed) => format!(
            "the driver is too old: it supports CUDA {}, and {name} needs {}: update the driver{}",
            dotted(MACHINE.driver),
            dotted(needed),
            // A newer wheel of the same major version would need a newer driver still.
            if needed.0 > MACHINE.driver.0 { format!(", or {replace}") } else { String::new() }
        ),
    })
}

/// The versions that a fast path's results depend on, or why a GPU of this capability cannot take it.
pub(super) fn versions_for(path: FastPath, capability: Version) -> Result<String, String> {
    let (nvrtc, blas) = (suitable(&COMPILER, capability)?, suitable(&BLAS, capability)?);
    let library = match path {
        FastPath::Attention if capability < AMPERE => return Err("it needs compute capability 8.0".into()),
        FastPath::Attention => nvrtc.version(),
        FastPath::Epilogue if !*HAS_BLAS_LT => return Err("cuBLASLt could not be loaded".into()),
        FastPath::Epilogue | FastPath::Graphs => blas.version(),
        FastPath::Cudnn => match suitable(&DNN, capability)? {
            // It would end the process if it did not find its own cuBLAS.
            dnn if dnn.major() != blas.major() => {
                let (own, needed) = (dnn.major(), blas.major());
                return Err(format!(
                    "cuDNN is for CUDA {own}, but cuBLAS for CUDA {needed}: run `pip install {}-cu{needed}`",
                    Cudnn::WHEEL
                ));
            }
            dnn => dnn.version(),
        },
    };
    Ok(format!("driver {:?}, library {library:?}", MACHINE.driver))
}

fn found<T>(part: &'static Result<T, Problem>) -> Result<&'static T> {
    part.as_ref().map_err(|problem| error!(DeviceUnavailable, "{}", problem.text))
}

pub(super) fn nccl() -> Result<&'static Nccl> {
    found(&NCCL).map(|chosen| &chosen.library)
}

pub(crate) fn device_count() -> usize {
    DRIVER.as_ref().map_or(0, |started| started.device_count)
}

/// Whether there is reason to think that the machine has a GPU.
pub(crate) fn seems_present() -> bool {
    DRIVER.as_ref().map_or_else(|problem| problem.suggests_gpu, |started| started.device_count > 0)
}

fn driver_for(ordinal: usize) -> Result<&'static Started> {
    let started = found(&DRIVER)?;
    let visible = || {
        std::env::var_os("CUDA_VISIBLE_DEVICES")
            .map(|list| format!(" with CUDA_VISIBLE_DEVICES={:?}", list.to_string_lossy()))
    };
    match started.device_count {
        count if ordinal < count => Ok(started),
        0 => Err(error!(
            DeviceUnavailable,
            "the driver sees 0 GPUs{}: check that `nvidia-smi` lists one, and that it is not hidden",
            visible().unwrap_or_default()
        )),
        1 => Err(error!(
            DeviceUnavailable,
            "the driver sees only 1 GPU{}: use cuda:0",
            visible().unwrap_or_default()
        )),
        count => Err(error!(
            DeviceUnavailable,
            "the driver sees only {count} GPUs{}: use cuda:0 to cuda:{}",
            visible().unwrap_or_default(),
            count - 1
        )),
    }
}

fn about(ordinal: usize) -> impl Fn(crate::Error) -> crate::Error {
    move |error| error!(DeviceUnavailable, "cuda:{ordinal} is unavailable: {}", error.message())
}

pub(crate) fn properties(ordinal: usize) -> Result<Properties> {
    driver_for(ordinal).and_then(|started| started.driver.describe(ordinal)).map_err(about(ordinal))
}

pub(crate) fn pci_address(ordinal: usize) -> Result<String> {
    driver_for(ordinal).and_then(|started| started.driver.pci_address(ordinal)).map_err(about(ordinal))
}

/// What opening a GPU needs.
pub(crate) struct Usable {
    pub(super) driver: Driver,
    pub(super) nvrtc: &'static Nvrtc,
    pub(super) target: Target,
    pub(super) properties: Properties,
}

/// Checks everything that can be known without opening a context.
pub(crate) fn usable(ordinal: usize) -> Result<Usable> {
    let check = || {
        let &Started { driver, version: (major, minor), .. } = driver_for(ordinal)?;
        ensure!(
            major >= OLDEST_CUDA,
            DeviceUnavailable,
            "the driver is too old: it supports CUDA {major}.{minor}, and situ needs {OLDEST_CUDA}.0: update the driver"
        );
        let properties = driver.describe(ordinal)?;
        let capability @ (major, minor) = properties.compute_capability;
        let oldest @ (oldest_major, oldest_minor) = oldest_capability(OLDEST_CUDA);
        ensure!(
            capability >= oldest,
            DeviceUnavailable,
            "it has compute capability {major}.{minor}, and situ needs {oldest_major}.{oldest_minor}"
        );
        match (suitable(&COMPILER, capability), suitable(&BLAS, capability)) {
            (Ok(nvrtc), Ok(_)) => {
                let target = nvrtc.target(capability).expect("an NVRTC without a target is not suitable");
                Ok(Usable { driver, nvrtc, target, properties })
            }
            // Both are named at once, so that one round of installing is enough.
            (nvrtc, cublas) => {
                let problems: Vec<_> = [nvrtc.err(), cublas.err()].into_iter().flatten().collect();
                Err(error!(DeviceUnavailable, "{}", problems.join("; ")))
            }
        }
    };
    check().map_err(about(ordinal))
}

/// One line for each part, and one for each GPU.
pub(crate) fn diagnosis() -> String {
    fn line<T>(part: &Result<T, Problem>, describe: impl FnOnce(&T) -> String) -> String {
        part.as_ref().map_or_else(|problem| problem.text.clone(), describe)
    }
    fn copy(Chosen { library, path }: &Chosen<impl Library>) -> String {
        let (major, minor) = library.version();
        let place =
            path.as_ref().map_or("on the library path".into(), |path| format!("at {}", path.display()));
        format!("{major}.{minor}, {place}")
    }
    let mut report = format!(
        "driver: {}\nNVRTC:  {}\ncuBLAS: {}\ncuDNN:  {}\nNCCL:   {}",
        line(&DRIVER, |Started { version: (major, minor), device_count, .. }| format!(
            "supports CUDA {major}.{minor}, GPUs: {device_count}"
        )),
        line(&COMPILER, copy),
        line(&BLAS, copy),
        DNN.as_ref().map_or_else(|problem| format!("optional, for convolution; {}", problem.text), copy),
        NCCL.as_ref().map_or_else(|problem| format!("optional, for several ranks; {}", problem.text), copy),
    );
    for ordinal in 0..device_count().max(1) {
        if let Ok(Properties { name, total_memory, compute_capability: (major, minor), .. }) =
            properties(ordinal)
        {
            _ = write!(
                report,
                "\ncuda:{ordinal}: {name}, {}, compute capability {major}.{minor}",
                Rounded(total_memory as u128)
            );
        }
        _ = match usable(ordinal) {
            Ok(gpu) => write!(report, "\ncuda:{ordinal} is ready{}", fast_paths::diagnosis(&gpu.properties)),
            Err(error) => write!(report, "\n{}", error.message()),
        };
    }
    report
}
