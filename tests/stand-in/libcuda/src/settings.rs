//! The machine that the stand-in pretends to be, as the environment describes it.

use std::env;
use std::sync::LazyLock;

use crate::error::{Code, Result};

pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
/// Shared memory for a block, unless its kernel opts in to more.
pub const DEFAULT_SHARED_LIMIT: usize = 48 << 10;

/// A device's peers are kept as the bits of a `u64`.
const MAX_DEVICES: usize = 64;

#[derive(Clone, Copy)]
pub struct Settings {
    /// The number of visible devices.
    pub devices: usize,
    /// The PCI bus of each, which is its number among those installed.
    pub buses: [u8; MAX_DEVICES],
    /// Bytes on each.
    pub memory: usize,
    /// Bytes that each module, each kernel's first launch and each cuBLAS handle take from them for good.
    pub overhead: usize,
    /// Whether an allocation succeeds past them, as on Windows and WSL.
    pub overcommits: bool,
    /// Whether the devices say that they share the host's memory.
    pub is_integrated: bool,
    /// Whether the devices can reach each other's memory.
    pub has_peer_access: bool,
    /// 13000 for CUDA 13.0.
    pub driver_version: u32,
    /// 80 for sm_80.
    pub capability: u32,
    /// Whether kernels, matrix products and convolutions are only counted, and not run.
    pub dry_run: bool,
    pub corrupt: Corrupt,
}

/// The paths that give a plausible wrong answer, so that a client can test its checks of them.
#[derive(Clone, Copy, Default)]
pub struct Corrupt {
    /// The tiles of B are transposed.
    pub mma: bool,
    /// The bias is left out.
    pub cublaslt: bool,
    /// The filter is flipped.
    pub cudnn: bool,
    /// Patches are ignored.
    pub graphs: bool,
}

impl Corrupt {
    fn parse(list: &str) -> Option<Self> {
        let mut corrupt = Self::default();
        for path in list.split_terminator(',') {
            match path.trim() {
                "mma" => corrupt.mma = true,
                "cublaslt" => corrupt.cublaslt = true,
                "cudnn" => corrupt.cudnn = true,
                "graphs" => corrupt.graphs = true,
                _ => return None,
            }
        }
        Some(corrupt)
    }
}

impl Settings {
    /// Reads the environment on first use.
    pub fn get() -> Result<Self> {
        static SETTINGS: LazyLock<std::result::Result<Settings, String>> = LazyLock::new(Settings::read);
        SETTINGS.clone().map_err(|problem| Code::ERROR_INVALID_VALUE.because(problem))
    }

    fn read() -> std::result::Result<Self, String> {
        let installed =
            variable("STAND_IN_DEVICES", 2, |text| text.parse().ok().filter(|&n| n <= MAX_DEVICES))?;
        let visible = env::var("CUDA_VISIBLE_DEVICES")
            .map_or_else(|_| (0..installed).collect(), |list| visible(&list, installed));
        Ok(Self {
            devices: visible.len(),
            buses: std::array::from_fn(|device| visible.get(device).map_or(0, |&index| index as u8)),
            memory: variable("STAND_IN_MEMORY", 4 << 30, |text| text.parse().ok())?,
            overhead: variable("STAND_IN_OVERHEAD", 0, |text| text.parse().ok())?,
            overcommits: variable("STAND_IN_OVERCOMMIT", false, |text| text.parse().ok())?,
            is_integrated: variable("STAND_IN_INTEGRATED", false, |text| text.parse().ok())?,
            has_peer_access: variable("STAND_IN_PEER_ACCESS", true, |text| text.parse().ok())?,
            driver_version: variable("STAND_IN_DRIVER_VERSION", 13_000, |text| version(text, 1000, 10))?,
            capability: variable("STAND_IN_CAPABILITY", 80, |text| version(text, 10, 1))?,
            dry_run: variable("STAND_IN_DRY_RUN", false, |text| text.parse().ok())?,
            corrupt: variable("STAND_IN_CORRUPT", Corrupt::default(), Corrupt::parse)?,
        })
    }

    /// The shared memory that a kernel may opt in to: the least of any card from sm_75 on, or from sm_80 on.
    pub fn max_shared_limit(self) -> usize {
        if self.capability >= 80 { 99 << 10 } else { 64 << 10 }
    }

    /// The newest PTX that this driver compiles. CUDA 12.0 brought PTX 8.0, and 12.6 brought none.
    pub fn ptx_version(self) -> (u32, u32) {
        let (major, minor) = (self.driver_version / 1000, self.driver_version % 1000 / 10);
        (major.saturating_sub(4), minor - u32::from(major == 12 && minor >= 6))
    }
}

fn variable<T>(name: &str, default: T, parse: impl Fn(&str) -> Option<T>) -> std::result::Result<T, String> {
    env::var(name).map_or(Ok(default), |text| parse(&text).ok_or(format!("{name} cannot be `{text}`")))
}

/// Reads `major.minor`, or the one number that CUDA packs them into.
fn version(text: &str, major_scale: u32, minor_scale: u32) -> Option<u32> {
    let Some((major, minor)) = text.split_once('.') else { return text.parse().ok() };
    Some(
        u32::from(major.parse::<u8>().ok()?) * major_scale
            + u32::from(minor.parse::<u8>().ok()?) * minor_scale,
    )
}

/// The list ends at its first invalid entry, and naming a device twice hides them all.
fn visible(list: &str, installed: usize) -> Vec<usize> {
    let visible: Vec<usize> = list
        .split(',')
        .map_while(|entry| entry.trim().parse().ok().filter(|&index| index < installed))
        .collect();
    let repeats = visible.iter().enumerate().any(|(position, index)| visible[..position].contains(index));
    if repeats { Vec::new() } else { visible }
}
