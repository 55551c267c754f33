//! The files in `tiny/`, and the checks that all three examples need.

use std::fs;
use std::path::{Path, PathBuf};

use pretrained::Files;
use situ::Element;
use situ::io::Archive;
use situ::prelude::*;
use tempfile::{NamedTempFile, TempDir};

pub fn tiny(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/pretrained/tiny").join(name)
}

pub fn files(folder: &impl AsRef<Path>) -> Result<Files> {
    Files::find(&folder.as_ref().to_string_lossy())
}

/// What the original of `model` has computed.
pub fn expected<E: Element>(model: &str, name: &str) -> Result<Tensor<Cpu, E>> {
    Archive::open(tiny(&format!("{model}.safetensors")))?.get(name)
}

/// A copy of a tiny model, in which `file` has `new` in the place of `old`.
pub fn edited(model: &str, file: &str, old: &str, new: &str) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    copy_all(&tiny(model), folder.path())?;
    let text = fs::read_to_string(folder.path().join(file))?;
    assert!(text.contains(old), "{file} lacks {old}");
    fs::write(folder.path().join(file), text.replace(old, new))?;
    Ok(folder)
}

pub fn copy_all(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return Ok(fs::copy(from, to).map(drop)?);
    }
    fs::create_dir_all(to)?;
    from.read_dir()?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy_all(&from.join(&name), &to.join(&name))
    })
}

/// A file of `text` with a byte order mark and Windows line ends.
pub fn as_windows_saves(text: &str) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n")))?;
    Ok(file)
}

#[track_caller]
pub fn assert_close<D: Device>(values: &Tensor<D>, expected: &Tensor<Cpu>, tolerance: f32) -> Result<()> {
    assert_eq!(values.shape(), expected.shape());
    for (i, (value, expected)) in values.to_vec()?.into_iter().zip(expected.to_vec()?).enumerate() {
        assert!((value - expected).abs() <= tolerance, "element {i} is {value}, and not {expected}");
    }
    Ok(())
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, cause: &str) {
    let Err(error) = result else { panic!("it was not refused with `{cause}`") };
    assert!(error.to_string().contains(cause), "`{cause}` is not in: {error}");
}
