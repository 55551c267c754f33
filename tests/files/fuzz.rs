//! Seeded mutations of sound files give values or an error about the file, and never a panic.

use std::fs;
use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use situ::io::{Archive, read_idx, read_npy};
use situ::{ErrorKind, Result};

use crate::{Scratch, fixture, heap};

const CASES: u32 = 1000;
/// What the parsers give a meaning to.
const TOKENS: &[&[u8]] = &[
    b"0",
    b"9",
    b"-1",
    b"4294967296",
    b"18446744073709551615",
    b",",
    b"(",
    b")",
    b"[",
    b"]",
    b"{",
    b"}",
    b"'",
    b"\"",
    b"\\",
    b">",
    b"True ",
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xc3\xa9",
];

#[derive(Clone, Debug)]
enum Mutation {
    Set(u8),
    Overwrite(&'static [u8]),
    Insert(&'static [u8]),
    Remove,
}

impl Mutation {
    fn any() -> impl Strategy<Value = Self> {
        // Mostly those that keep the length, since the others seldom get past the first check.
        prop_oneof![
            4 => any::<u8>().prop_map(Self::Set),
            4 => select(TOKENS).prop_map(Self::Overwrite),
            1 => select(TOKENS).prop_map(Self::Insert),
            1 => Just(Self::Remove),
        ]
    }

    fn apply(&self, bytes: &mut Vec<u8>, at: usize) {
        match *self {
            Self::Set(byte) => bytes[at] = byte,
            Self::Overwrite(token) => bytes[at..].iter_mut().zip(token).for_each(|(to, from)| *to = *from),
            Self::Insert(token) => _ = bytes.splice(at..at, token.iter().copied()),
            Self::Remove => _ = bytes.remove(at),
        }
    }
}

/// `read` gives the outcome of each thing that it tried.
fn fuzz(name: &str, read: fn(&Path) -> Vec<Result<()>>) -> Result<()> {
    let (scratch, sound) = (Scratch::new()?, fs::read(fixture(name))?);
    for shard in ["shard-1.safetensors", "shard-2.safetensors"] {
        fs::copy(fixture(shard), scratch.path(shard))?;
    }
    let config =
        Config { cases: CASES, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&vec((any::<Index>(), Mutation::any()), 1..4), |mutations| {
        let mut bytes = sound.clone();
        for (place, mutation) in mutations {
            let at = place.index(bytes.len());
            mutation.apply(&mut bytes, at);
        }
        for error in read(&scratch.file("mutant", bytes)?).into_iter().filter_map(Result::err) {
            // An index may now name a shard that is not there.
            let is_missing_shard = error.kind() == ErrorKind::Io && name.ends_with(".json");
            prop_assert!(error.kind() == ErrorKind::Format || is_missing_shard, "{error}");
            prop_assert!(error.to_string().contains("mutant"), "{error}");
        }
        prop_assert!(heap::was_frugal(), "memory was set aside for data that is not there");
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    Ok(())
}

fn read_archive(path: &Path) -> Vec<Result<()>> {
    match Archive::open(path) {
        Ok(archive) => archive.names().iter().map(|name| archive.get::<f32>(name).map(drop)).collect(),
        Err(error) => vec![Err(error)],
    }
}

#[test]
fn mutated_npy_never_panics() -> Result<()> {
    let read = |path: &Path| vec![read_npy::<f32>(path).map(drop), read_npy::<u8>(path).map(drop)];
    ["fortran-big-endian.npy", "empty.npy", "gzipped.npy.gz"]
        .into_iter()
        .try_for_each(|name| fuzz(name, read))
}

#[test]
fn mutated_idx_never_panics() -> Result<()> {
    let read = |path: &Path| vec![read_idx::<f32>(path).map(drop)];
    ["bytes.idx", "bytes.idx.gz"].into_iter().try_for_each(|name| fuzz(name, read))
}

#[test]
fn mutated_safetensors_never_panic() -> Result<()> {
    let names = ["types.safetensors", "small-floats.safetensors", "shard-2.safetensors", "shards.index.json"];
    names.into_iter().try_for_each(|name| fuzz(name, read_archive))
}

#[test]
fn mutated_npz_never_panics() -> Result<()> {
    ["mixed.npz", "types.npz", "zip64.npz", "streamed.npz"]
        .into_iter()
        .try_for_each(|name| fuzz(name, read_archive))
}
