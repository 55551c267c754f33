//! The lines to search.

use std::path::Path;

use pretrained::text;
use situ::{ErrorKind, Result};

pub struct Line {
    /// As an editor counts, from 1.
    pub number: usize,
    pub text: String,
}

/// The lines of a file that are not blank.
pub fn read(path: &Path) -> Result<Vec<Line>> {
    let text = text::read(path)?;
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
    let lines: Vec<_> = lines.map(|(text, number)| Line { number, text: text.to_owned() }).collect();
    if lines.is_empty() { Err(text::in_file(ErrorKind::Format, path, "it has no text")) } else { Ok(lines) }
}
