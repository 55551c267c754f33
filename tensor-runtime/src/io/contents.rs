//! What a file of weights lists, or several shards together.

use std::collections::BTreeMap;

use situ_kernels::DType;

use crate::error::Result;
use crate::raw::Raw;

pub(super) struct Contents {
    pub metadata: BTreeMap<String, String>,
    pub entries: BTreeMap<String, Entry>,
}

/// One tensor of an open file.
pub(super) enum Entry {
    Safetensors(super::safetensors::Entry),
    #[cfg(feature = "pytorch")]
    Pytorch(super::pytorch::Entry),
}

impl Entry {
    pub(super) fn read(&self, dtype: Option<DType>) -> Result<Raw> {
        match self {
            Self::Safetensors(entry) => entry.read(dtype),
            #[cfg(feature = "pytorch")]
            Self::Pytorch(entry) => entry.read(dtype),
        }
    }
}

/// Opens a pickle, or a zip archive that holds one.
pub(super) fn open_pickle(path: &std::path::Path) -> Result<Contents> {
    #[cfg(feature = "pytorch")]
    return super::pytorch::open(path);
    #[cfg(not(feature = "pytorch"))]
    Err(super::impostor::pickle(path))
}
