//! Devices as values.

use std::fmt;
use std::str::FromStr;

use crate::error::{AtCaller, Error, Result, error};

/// A physical device, for flags and reports. It parses and prints as `cpu`, `cuda` or `cuda:1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceId {
    /// The processor.
    Cpu,
    /// The NVIDIA GPU with this number.
    Cuda(usize),
}

impl DeviceId {
    pub(super) fn parse(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            other => other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| {
            error!(InvalidArgument, "{text:?} is not a device: write `cpu`, `cuda` or, for example, `cuda:1`")
        })
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.pad("cpu"),
            Self::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
        }
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    #[track_caller]
    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).at_caller()
    }
}
