//! Checkpoints: safetensors with a format version in the metadata.

use std::collections::BTreeMap;
use std::panic::Location;
use std::path::Path;

use situ_kernels::DType;

use super::replace::replace;
use super::{Archive, InFile, safetensors};
use crate::device::Place;
use crate::error::{Result, error};
use crate::raw::Raw;

const VERSION_KEY: &str = "situ_format_version";
const VERSION: &str = "1";
/// `format` says that the layouts are PyTorch's. Hugging Face's loaders ask for it.
const METADATA: [(&str, &str); 2] = [("format", "pt"), (VERSION_KEY, VERSION)];
const FINGERPRINT_PREFIX: &str = "situ_fingerprint.";

/// What an optimizer knows a parameter again by.
#[derive(Clone, Copy)]
pub(crate) struct Fingerprint {
    /// Of the values that it had.
    pub hash: u64,
    /// The same for parameters that were stepped together.
    pub model: u32,
}

pub(crate) type Fingerprints = BTreeMap<String, Fingerprint>;

/// The name that a tensor of a file is to have, unless it is to be left out.
pub(crate) type Rename<'a> = dyn FnMut(&str) -> Option<String> + 'a;

pub(crate) struct Checkpoint {
    pub tensors: Vec<(String, Raw)>,
    pub fingerprints: Fingerprints,
}

pub(crate) fn save(
    path: &Path,
    tensors: Vec<(&str, &Raw)>,
    fingerprints: &Fingerprints,
    location: &'static Location<'static>,
) -> Result<()> {
    let as_text = |(name, &Fingerprint { hash, model })| {
        (format!("{FINGERPRINT_PREFIX}{name}"), format!("{hash:016x} {model}"))
    };
    let fingerprints: Vec<_> = fingerprints.iter().map(as_text).collect();
    let fingerprints = fingerprints.iter().map(|(key, text)| (key.as_str(), text.as_str()));
    let metadata: Vec<_> = METADATA.into_iter().chain(fingerprints).collect();
    replace(path, |file| safetensors::write(file, &metadata, tensors, location)).in_file(path)
}

/// The tensors of an archive that `rename` keeps, on `place`. One at a time passes through main memory.
///
/// Where it can be, a tensor is read as the `wanted` type of its new name, and so never exists in both.
pub(crate) fn load(
    path: &Path,
    place: Place,
    rename: &mut Rename<'_>,
    wanted: &dyn Fn(&str) -> Option<DType>,
    location: &'static Location<'static>,
) -> Result<Checkpoint> {
    let archive = Archive::open_unlocated(path)?;
    // A file without a version is another program's, and holds plain weights.
    if let Some(version) = archive.metadata(VERSION_KEY).filter(|&version| version != VERSION) {
        let error =
            error!(Format, "it has format version {version:.20}, and this situ reads version {VERSION}");
        return Err(error.with_hint("update situ")).in_file(path);
    }
    let load = |(name, stored): (String, String)| {
        let converted = wanted(&name).and_then(|dtype| archive.read(&stored, Some(dtype)).ok());
        let tensor = converted.map_or_else(|| archive.read(&stored, None), Ok)?;
        Ok((name, tensor.to(place, location).in_file(path)?))
    };
    let fingerprint = |(key, text): (&str, &str)| {
        let (name, (hash, model)) = (key.strip_prefix(FINGERPRINT_PREFIX)?, text.split_once(' ')?);
        Some((
            name.to_owned(),
            Fingerprint { hash: u64::from_str_radix(hash, 16).ok()?, model: model.parse().ok()? },
        ))
    };
    Ok(Checkpoint {
        tensors: renamed(archive.names(), rename)
            .in_file(path)?
            .into_iter()
            .map(load)
            .collect::<Result<_>>()?,
        fingerprints: archive.all_metadata().filter_map(fingerprint).collect(),
    })
}

/// The stored name for each new one.
fn renamed(names: Vec<String>, rename: &mut Rename<'_>) -> Result<BTreeMap<String, String>> {
    let mut stored = BTreeMap::new();
    for old in names {
        let Some(new) = rename(&old) else { continue };
        if let Some(other) = stored.get(&new) {
            return Err(error!(InvalidArgument, "`{other}` and `{old}` are both renamed to `{new}`"));
        }
        stored.insert(new, old);
    }
    Ok(stored)
}
