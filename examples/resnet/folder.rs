//! Labelled pictures: a folder with a folder for each class.

use std::path::{Path, PathBuf};

use image::ImageFormat;
use pretrained::text::in_file;
use situ::ErrorKind;
use situ::data::Dataset;
use situ::prelude::*;

use super::picture;
use super::preprocessor::Preprocessor;

/// Only the names of the files are kept, so it may be larger than memory.
pub struct Folder {
    /// In the order of their labels.
    pub classes: Vec<String>,
    /// What lies among the pictures without the extension of one.
    pub skipped: Vec<PathBuf>,
    pictures: Vec<(PathBuf, u32)>,
    preprocessor: Preprocessor,
    is_augmented: bool,
}

impl Folder {
    pub fn read(root: &Path, preprocessor: Preprocessor, is_augmented: bool) -> Result<Self> {
        let (folders, mut skipped): (Vec<_>, _) = entries(root)?.into_iter().partition(|path| path.is_dir());
        if folders.len() < 2 {
            return Err(in_file(
                ErrorKind::Format,
                root,
                "it needs a folder for each of at least two classes",
            ));
        }
        let (mut classes, mut pictures) = (Vec::new(), Vec::new());
        for (folder, label) in folders.iter().zip(0..) {
            let (found, others): (Vec<_>, _) =
                entries(folder)?.into_iter().partition(|path| is_picture(path));
            if found.is_empty() {
                return Err(in_file(ErrorKind::Format, folder, "it has no JPEG, PNG, WebP, GIF or BMP file"));
            }
            classes.push(folder.file_name().unwrap_or_default().to_string_lossy().into_owned());
            pictures.extend(found.into_iter().map(|path| (path, label)));
            skipped.extend(others);
        }
        Ok(Self { classes, skipped, pictures, preprocessor, is_augmented })
    }
}

fn is_picture(path: &Path) -> bool {
    ImageFormat::from_path(path).is_ok_and(|format| format.reading_enabled())
}

/// What is in `folder` and not hidden. It is sorted, since the system's order would make runs differ.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|error| in_file(ErrorKind::Io, folder, error))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(|entry| entry.file_name());
    Ok(entries.iter().map(|entry| entry.path()).collect())
}

impl Dataset for Folder {
    /// Images and their labels.
    type Batch = (Tensor<Cpu>, Tensor<Cpu, u32>);

    fn len(&self) -> usize {
        self.pictures.len()
    }

    fn batch(&self, indices: &[usize]) -> Result<Self::Batch> {
        let view = if self.is_augmented { Preprocessor::augmented } else { Preprocessor::centre };
        let images = indices.iter().map(|&i| view(&self.preprocessor, &picture::read(&self.pictures[i].0)?));
        let labels = Tensor::from_fn([indices.len()], |i| self.pictures[indices[i[0]]].1)?;
        Ok((Tensor::stack_all(images, 0)?, labels))
    }
}
