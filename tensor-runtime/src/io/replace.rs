//! Writing a file so that, whatever happens, its name stands for either the whole old one or the whole new one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::{Error, Result, ensure, error};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Has `write` fill a new file beside `path`, and renames that once it is on the disk.
pub(super) fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let path = destination(path)?;
    let old = fs::metadata(&path).ok();
    ensure!(old.as_ref().is_none_or(fs::Metadata::is_file), Io, "it exists, and is no regular file");
    let folder = path.parent().unwrap_or(&path);
    ensure!(folder.is_dir(), Io, "there is no folder {}", folder.display());

    // The default would be a file that only its owner can read.
    let draft = tempfile::Builder::new()
        .prefix(".situ-")
        .suffix(".tmp")
        .make_in(folder, |path| File::create_new(path));
    let draft = draft.map_err(Error::of_io)?;
    if let Some(old) = old {
        // Some file systems have no permissions to set, which is no reason to lose a checkpoint.
        _ = draft.as_file().set_permissions(old.permissions());
    }
    let mut writer = BufWriter::new(draft.as_file());
    write(&mut writer)?;
    writer.into_inner().map_err(|error| Error::of_io(error.into_error()))?;
    commit(draft, &path, folder).map_err(Error::of_io)
}

/// The file that a plain write to `path` would change or make. A link stays, also one that leads to no file yet.
fn destination(path: &Path) -> Result<PathBuf> {
    let mut path = std::path::absolute(path).map_err(Error::of_io)?;
    for _ in 0..=MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(error!(Io, "it is a loop of symbolic links"))
}

fn commit(draft: NamedTempFile, path: &Path, folder: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    // This makes the new name outlast a power cut. Windows and some network file systems do not offer it, and an
    // error here would wrongly say that the old file is still in place.
    _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}
