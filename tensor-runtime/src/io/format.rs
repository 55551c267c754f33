//! Recognising a file by its first bytes.

use std::io::Read;

use super::source::read_up_to;
use super::{idx, impostor, json, npy};
use crate::error::{Error, Result, error};

/// Enough to get past the white space before a page of HTML.
const HEAD_LEN: u64 = 256;
/// Enough for the sentence that a server sends in place of a file.
const SHOWN_LEN: usize = 80;
/// How pickles of protocols 0 and 1 start a dictionary, a list, an array and an ordered dictionary.
const OLD_PICKLES: &[&[u8]] = &[b"(dp", b"(lp", b"}q", b"]q", b"cnumpy", b"ccollections\n"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Safetensors,
    Json,
    Zip,
    Npy,
    Idx,
    Gzip,
    Pickle,
}

impl Format {
    /// The format of what `reader` gives.
    pub(super) fn recognise(reader: &mut dyn Read) -> Result<Self> {
        let head = read_up_to(reader, HEAD_LEN)?;
        match head[..] {
            // First, because the length of its header may spell the signature of any other format.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Ok(Self::Safetensors),
            _ if head.starts_with(npy::MAGIC) => Ok(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Self::Zip),
            [0x1f, 0x8b, ..] => Ok(Self::Gzip),
            [0, 0, code, _, ..] if idx::stored(code).is_some() => Ok(Self::Idx),
            [] => Err(error!(Format, "it is empty")),
            _ if head.len() <= 8 => Err(error!(Format, "it has only {} bytes: it is cut off", head.len())),
            _ if json::without_preamble(&head).starts_with(b"{") => Ok(Self::Json),
            [0x80, 2..=5, ..] => Ok(Self::Pickle),
            _ if OLD_PICKLES.iter().any(|start| head.starts_with(start)) => Ok(Self::Pickle),
            _ => match impostor::recognise(&head) {
                Some(error) => Err(error),
                // The length is absurd, and its reader will say so.
                None if head[8] == b'{' => Ok(Self::Safetensors),
                None => {
                    let start = head[..head.len().min(SHOWN_LEN)].escape_ascii();
                    Err(error!(Format, "it is in no format that situ reads: it starts with \"{start}\""))
                }
            },
        }
    }

    pub(super) fn must_be(self, expected: Self) -> Result<()> {
        if self == expected { Ok(()) } else { Err(self.instead_of(expected.name())) }
    }

    /// The error for a file of this format that was given to the reader of another.
    pub(super) fn instead_of(self, expected: &str) -> Error {
        error!(Format, "it is {}, not {expected}", self.name()).with_hint(match self {
            Self::Safetensors | Self::Zip | Self::Pickle => "open it with `io::Archive::open`",
            Self::Json => "if it is an index of shards, open it with `io::Archive::open`",
            Self::Npy => "read it with `io::read_npy`",
            Self::Idx => "read it with `io::read_idx`",
            Self::Gzip => "decompress it first",
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Safetensors => "safetensors",
            Self::Json => "JSON",
            Self::Zip => "a zip or npz archive",
            Self::Npy => "npy",
            Self::Idx => "idx",
            Self::Gzip => "gzip",
            Self::Pickle => "a Python pickle",
        }
    }
}
