//! Compiled kernels and the verdicts of self-checks on disk. It only saves time, so every failure here is a miss.
//!
//! A file is a checksum of the rest, the key, and the image or verdict. The key of a kernel is its whole source with the
//! compiler's version and options, so two can never be confused.

use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

fn folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || {
        variable("XDG_CACHE_HOME")
            .or_else(|| variable("LOCALAPPDATA"))
            .or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    variable("SITU_CACHE_DIR").or_else(|| Some(user_cache()?.join("situ")))
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// The place of one file in the cache.
pub(super) struct Entry {
    path: Option<PathBuf>,
    key: Vec<u8>,
}

impl Entry {
    pub(super) fn new(name: &str, extension: &str, maker: &str, source: &str) -> Self {
        let key = format!("// {maker}\n{source}\0").into_bytes();
        Self {
            path: folder().map(|folder| folder.join(format!("{name}-{:016x}.{extension}", hash(&key)))),
            key,
        }
    }

    pub(super) fn read(&self) -> Option<Vec<u8>> {
        let file = fs::read(self.path.as_ref()?).ok()?;
        let (checksum, contents) = file.split_first_chunk()?;
        (*checksum == hash(contents).to_le_bytes())
            .then(|| contents.strip_prefix(&self.key[..]).map(<[u8]>::to_vec))?
    }

    /// Other processes see the whole file or none of it.
    pub(super) fn write(&self, image: &[u8]) -> Option<()> {
        let (path, contents) = (self.path.as_ref()?, [&self.key, image].concat());
        fs::create_dir_all(path.parent()?).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
        file.write_all(&[&hash(&contents).to_le_bytes(), &contents[..]].concat()).ok()?;
        file.persist(path).ok().map(drop)
    }
}
