//! Text in and out: files as editors save them, and the terminal.

use std::fmt::Display;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use situ::{Error, ErrorKind, Result};

/// The text without a byte order mark and with plain line ends, both of which a model would otherwise learn.
///
/// It is in UTF-8, or in UTF-16 with a byte order mark, which is what `>` writes in Windows PowerShell.
pub fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|error| in_file(ErrorKind::Io, path, error))?;
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => from_utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] => from_utf16(&bytes, u16::from_be_bytes),
        _ => String::from_utf8(bytes).map_err(|error| format!("it is not UTF-8: {error}")),
    };
    let text = text.map_err(|cause| in_file(ErrorKind::Format, path, cause))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// What `parse` makes of a file of JSON. If a download has left something else there, the error says what.
pub fn read_json<T, E: Display>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
    let text = read(path)?;
    let parsed = match text.trim_start() {
        "" => Err("it is empty".to_owned()),
        text if text.starts_with("version https://git-lfs") => {
            Err("it is a Git LFS pointer; run `git lfs pull` in its repository".to_owned())
        }
        text if text.starts_with('<') => Err("it is an HTML page, not JSON".to_owned()),
        text if text.starts_with('{') && !text.trim_end().ends_with('}') => Err("it is cut off".to_owned()),
        _ => parse(&text).map_err(|error| error.to_string()),
    };
    parsed.map_err(|cause| in_file(ErrorKind::Format, path, cause))
}

/// Writes a file in UTF-8.
pub fn write(path: &Path, text: &str) -> Result<()> {
    // The folder may be the model's own, whose files a full disk must not cost.
    if fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()) {
        return Ok(());
    }
    fs::write(path, text).map_err(|error| in_file(ErrorKind::Io, path, error))
}

/// Prints at once, even a part of a line. Unlike `print!`, it does not panic if the reader has gone.
pub fn show(text: &str) -> Result<()> {
    let mut out = io::stdout();
    out.write_all(text.as_bytes())?;
    Ok(out.flush()?)
}

/// The lines that the user types, or pipes in, without the blank ones. Each is asked for with `> `.
pub fn typed_lines() -> impl Iterator<Item = Result<String>> {
    let ask = || {
        if io::stdin().is_terminal() {
            eprint!("> ");
        }
        io::stdin().lines().next()
    };
    let lines = std::iter::from_fn(ask).map(|line| Ok(line?.trim_start_matches('\u{feff}').to_owned()));
    lines.filter(|line| !line.as_ref().is_ok_and(|line| line.trim().is_empty()))
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks();
    let text = String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit)));
    text.ok().filter(|_| rest.is_empty()).ok_or_else(|| "it is UTF-16 that is cut off or damaged".to_owned())
}

/// An error that starts with the name of the file at fault.
#[track_caller]
pub fn in_file(kind: ErrorKind, path: &Path, cause: impl Display) -> Error {
    Error::new(kind, format!("{}: {cause}", path.display()))
}
