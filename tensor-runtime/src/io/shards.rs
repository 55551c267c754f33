//! The index of a sharded model: `{"weight_map": {"tensor name": "file name", ..}}`.

use std::collections::{BTreeMap, btree_map};
use std::path::{Component, Path};

use super::contents::{Contents, open_pickle};
use super::format::Format;
use super::npz::Npz;
use super::source::{Opened, read_up_to};
use super::{InFile, json, safetensors};
use crate::error::{Result, ensure, error};

/// Opens every shard, so that one that is missing or cut off is found before any work is done.
pub(super) fn open(mut index: Opened, path: &Path) -> Result<Contents> {
    let len = index.len;
    ensure!(len <= json::MAX_LEN, Format, "it is {len} bytes of JSON, and the limit is {}", json::MAX_LEN);
    let text = read_up_to(&mut index.file, len)?;
    let index = json::parse(&text).ok_or_else(|| error!(Format, "it is JSON that is cut off or damaged"))?;
    let weight_map = json::field(&index, "weight_map").and_then(json::object).ok_or_else(|| {
        let start = String::from_utf8_lossy(&text[..text.len().min(80)]);
        error!(
            Format,
            "it is JSON, but has no `weight_map`, as an index of shards does: it starts with {start:?}"
        )
    })?;

    let (mut shards, mut entries) = (BTreeMap::new(), BTreeMap::new());
    for (name, file) in weight_map.iter() {
        let file = json::string(file).filter(|file| stays_in_folder(file));
        let file =
            file.ok_or_else(|| error!(Format, "the shard of `{name}` is no file in the index's folder"))?;
        let shard = match shards.entry(file) {
            btree_map::Entry::Occupied(shard) => shard.into_mut(),
            btree_map::Entry::Vacant(place) => place.insert(open_shard(&path.with_file_name(file))?),
        };
        let entry = shard.entries.remove(name);
        let entry = entry.ok_or_else(|| error!(Format, "it places `{name}` in {file}, which lacks it"))?;
        entries.insert(name.clone(), entry);
    }
    Ok(Contents { metadata: shards.into_values().flat_map(|shard| shard.metadata).collect(), entries })
}

/// A downloaded index must not be able to name any file on the machine.
fn stays_in_folder(file: &str) -> bool {
    !file.is_empty()
        && Path::new(file).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn open_shard(path: &Path) -> Result<Contents> {
    let open = |shard: Opened| match shard.format {
        Format::Safetensors => safetensors::open(shard),
        Format::Pickle => open_pickle(path),
        Format::Zip => match Npz::open(shard)? {
            Some(_) => Err(Format::Zip.instead_of("safetensors")),
            None => open_pickle(path),
        },
        other => Err(other.instead_of("safetensors")),
    };
    Opened::new(path).and_then(open).in_file(path)
}
