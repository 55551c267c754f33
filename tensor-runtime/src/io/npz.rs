//! NumPy's npz format: a zip archive of npy files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::sync::Mutex;

use situ_kernels::DType;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::npy;
use super::source::{Opened, Source, read_array, read_error, read_up_to};
use crate::error::{Error, Result, ensure, error};
use crate::raw::Raw;
use crate::sync::lock;

type Zip = ZipArchive<BufReader<File>>;

/// A zip archive ends with a record of 22 bytes that starts so, and a comment of less than 64 KiB.
const END_SIGNATURE: &[u8] = b"PK\x05\x06";
const LONGEST_END: u64 = 22 + u16::MAX as u64;

pub(super) struct Npz {
    zip: Mutex<Zip>,
    file_len: u64,
}

impl Npz {
    /// The archive, and the number of each array's member. `None` for a zip archive of PyTorch's.
    pub(super) fn open(mut opened: Opened) -> Result<Option<(Self, BTreeMap<String, usize>)>> {
        // The `zip` crate would search the whole file for an end, and take that of any archive among the data.
        let cut_off = "it is a zip archive without its directory: it is cut off or damaged";
        ensure!(has_end(&mut opened)?, Format, "{cut_off}");
        let zip = ZipArchive::new(BufReader::new(opened.file)).map_err(zip_error)?;
        ensure!(zip.offset() == 0, Format, "{cut_off}");
        let mut members = BTreeMap::new();
        for (index, name) in zip.file_names().enumerate() {
            if name.rsplit('/').next() == Some("data.pkl") {
                return Ok(None);
            }
            if !name.ends_with('/') {
                members.insert(name.strip_suffix(".npy").unwrap_or(name).to_owned(), index);
            }
        }
        Ok(Some((Self { zip: Mutex::new(zip), file_len: opened.len }, members)))
    }

    pub(super) fn read(&self, index: usize, dtype: Option<DType>) -> Result<Raw> {
        let mut member = Member { zip: &mut lock(&self.zip), index, file_len: self.file_len };
        read_array(&mut member, npy::read_header, dtype)
    }
}

fn has_end(Opened { file, len, .. }: &mut Opened) -> Result<bool> {
    file.seek(SeekFrom::Start(len.saturating_sub(LONGEST_END))).map_err(Error::of_io)?;
    Ok(read_up_to(file, LONGEST_END)?.windows(END_SIGNATURE.len()).any(|bytes| bytes == END_SIGNATURE))
}

struct Member<'a> {
    zip: &'a mut Zip,
    index: usize,
    file_len: u64,
}

impl Source for Member<'_> {
    fn start(&mut self) -> Result<(Box<dyn Read + '_>, Option<u64>)> {
        let member = self.zip.by_index(self.index).map_err(zip_error)?;
        // The directory is a header too, and may lie.
        let len = member.compressed_size().min(self.file_len);
        let len = (member.compression() == CompressionMethod::Stored).then_some(len);
        Ok((Box::new(member), len))
    }
}

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => read_error(error),
        ZipError::InvalidArchive(cause) => error!(Format, "it is a cut off or damaged zip archive: {cause}"),
        other => error!(Format, "it is no zip archive of the kind that NumPy writes: {other}"),
    }
}
