//! Reading files that hold one array, plain or compressed.
//!
//! Files are read and never mapped, so one that changes meanwhile gives an error or wrong values, but nothing worse.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use situ_kernels::DType;

use super::array::Array;
use super::format::Format;
use super::{InFile, npy};
use crate::error::{Error, Result, ensure, error};
use crate::raw::Raw;

/// The most bytes that one compressed array may expand to.
const MAX_DECOMPRESSED: u64 = 16 << 30;

/// Parses a header, and leaves the reader at the first element.
pub(super) type ReadHeader = fn(&mut dyn Read) -> Result<Array>;

/// A header and its elements, which can be read more than once.
pub(super) trait Source {
    /// A reader at the first byte, and the number of bytes if that is known for sure without reading them.
    fn start(&mut self) -> Result<(Box<dyn Read + '_>, Option<u64>)>;
}

/// An open file whose format is known.
pub(super) struct Opened {
    pub file: File,
    pub len: u64,
    pub format: Format,
}

impl Opened {
    pub(super) fn new(path: &Path) -> Result<Self> {
        // Before it is opened, because opening a pipe waits for a writer.
        let kind = fs::metadata(path).map_err(Error::of_io)?;
        ensure!(kind.is_file(), Io, "it is {}", if kind.is_dir() { "a folder" } else { "no regular file" });
        let mut file = File::open(path).map_err(Error::of_io)?;
        let format = Format::recognise(&mut file)?;
        file.rewind().map_err(Error::of_io)?;
        Ok(Self { len: file.metadata().map_err(Error::of_io)?.len(), file, format })
    }
}

impl Source for Opened {
    fn start(&mut self) -> Result<(Box<dyn Read + '_>, Option<u64>)> {
        self.file.rewind().map_err(Error::of_io)?;
        Ok(match self.format {
            Format::Gzip => (Box::new(MultiGzDecoder::new(&self.file)), None),
            _ => (Box::new(&self.file), Some(self.len)),
        })
    }
}

/// Reads the one array of a file that must be of `format`, gzipped or not.
pub(super) fn read_file(path: &Path, format: Format, header: ReadHeader, dtype: DType) -> Result<Raw> {
    let read = |mut opened: Opened| {
        Format::recognise(&mut opened.start()?.0)?.must_be(format)?;
        read_array(&mut opened, header, Some(dtype))
    };
    Opened::new(path).and_then(read).in_file(path)
}

/// Reads an array, once it is sure that all of it is there.
///
/// Only decompressing tells how much a compressed source holds. So that is done twice: to count, and then to keep.
pub(super) fn read_array(source: &mut dyn Source, header: ReadHeader, dtype: Option<DType>) -> Result<Raw> {
    let (reader, len) = source.start()?;
    let len = match len {
        Some(len) => {
            drop(reader);
            len
        }
        None => decompressed_len(reader, header)?,
    };
    let mut reader = source.start()?.0.take(len);
    let array = header(&mut reader)?;
    let present = reader.limit();
    array.check_len(present.min(array.byte_len()))?;
    let tensor = array.read(&mut reader, dtype)?;
    // `numpy.save` can be called on one open file again and again.
    if read_up_to(&mut reader, npy::MAGIC.len() as u64)? != npy::MAGIC {
        array.check_len(present)?;
    }
    // A checksum is tested only by a read at the end.
    reader.into_inner().read(&mut [0]).map_err(read_error).map(|_| tensor)
}

/// The length of a stream, counted no further than one byte past what its header describes.
fn decompressed_len(reader: Box<dyn Read + '_>, header: ReadHeader) -> Result<u64> {
    let mut counter = reader.take(u64::MAX);
    let claimed = header(&mut counter)?.byte_len();
    ensure!(
        claimed <= MAX_DECOMPRESSED,
        Format,
        "the header describes {claimed} bytes, and the limit for compressed data is {MAX_DECOMPRESSED}"
    );
    io::copy(&mut counter.by_ref().take(claimed + 1), &mut io::sink()).map_err(read_error)?;
    Ok(u64::MAX - counter.limit())
}

pub(super) fn fill(reader: &mut dyn Read, bytes: &mut [u8]) -> Result<()> {
    reader.read_exact(bytes).map_err(read_error)
}

pub(super) fn next_bytes<const N: usize>(reader: &mut dyn Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    fill(reader, &mut bytes).map(|()| bytes)
}

/// The next `len` bytes, or as many as there are. The buffer grows with what arrives.
pub(super) fn read_up_to(reader: &mut dyn Read, len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(len).read_to_end(&mut bytes).map_err(read_error)?;
    Ok(bytes)
}

/// The text of a header that claims to have `len` bytes.
pub(super) fn header_text(reader: &mut dyn Read, len: u64, limit: u64) -> Result<Vec<u8>> {
    ensure!(len <= limit, Format, "its header claims to have {len} bytes, and the limit is {limit}");
    let text = read_up_to(reader, len)?;
    let present = text.len() as u64;
    ensure!(
        present == len,
        Format,
        "its header claims to have {len} bytes, but there are only {present}: it is cut off or damaged"
    );
    Ok(text)
}

/// Tells the faults of a file's contents from those of the system.
pub(super) fn read_error(error: io::Error) -> Error {
    match error.kind() {
        // The system refuses a position that no file can have.
        io::ErrorKind::InvalidInput if error.raw_os_error().is_some() => {
            error!(Format, "it points far past its own end: it is damaged")
        }
        _ if error.raw_os_error().is_some() => Error::of_io(error),
        io::ErrorKind::UnexpectedEof => error!(Format, "it ends too early: it is cut off or damaged"),
        _ => error!(Format, "it is cut off or damaged: {error}"),
    }
}
