//! What situ's modules show: to users, and to each other.

mod layers;
mod listing;

use std::path::{Path, PathBuf};

/// A path from the root of the repository.
fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}
