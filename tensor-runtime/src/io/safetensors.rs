//! The safetensors format: the length of a JSON header, that header, and the tensors' bytes without gaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use situ_kernels::DType;

use super::array::{Array, write_elements};
use super::contents::{self, Contents};
use super::json::{self, Value};
use super::source::{Opened, header_text, next_bytes};
use super::stored::Stored;
use crate::error::{Error, Result, ensure, error};
use crate::raw::Raw;
use crate::sync::lock;

const METADATA: &str = "__metadata__";
/// The size of the header's length, which is also that of the largest element.
const WORD: usize = size_of::<u64>();

/// One tensor of an open file.
pub(super) struct Entry {
    file: Arc<Mutex<File>>,
    start: u64,
    /// An unknown element type is an error only for whoever asks for this tensor.
    array: Result<Array>,
}

impl Entry {
    pub(super) fn read(&self, dtype: Option<DType>) -> Result<Raw> {
        let (array, mut file) = (self.array.clone()?, lock(&self.file));
        file.seek(SeekFrom::Start(self.start)).map_err(Error::of_io)?;
        array.read(&mut *file, dtype)
    }
}

pub(super) fn open(Opened { mut file, len, .. }: Opened) -> Result<Contents> {
    let header_len = u64::from_le_bytes(next_bytes(&mut file)?);
    let header = json::parse(&header_text(&mut file, header_len, json::MAX_LEN)?);
    let header = header.as_ref().and_then(json::object);
    let header = header.ok_or_else(|| error!(Format, "its header is damaged: it is no JSON object"))?;

    let (file, data_start) = (Arc::new(Mutex::new(file)), WORD as u64 + header_len);
    let (mut entries, mut spans) = (BTreeMap::new(), Vec::new());
    for (name, description) in header.iter().filter(|&(name, _)| name != METADATA) {
        let (array, span) = describe(description).map_err(|error| error.within(format_args!("`{name}`")))?;
        let start = data_start.saturating_add(span.start);
        entries.insert(
            name.clone(),
            contents::Entry::Safetensors(Entry { file: Arc::clone(&file), start, array }),
        );
        spans.push((span, name.as_str()));
    }
    check_spans(spans, len.saturating_sub(data_start))?;

    let metadata = header.get(METADATA).and_then(json::object).into_iter().flatten();
    let metadata = metadata.filter_map(|(key, value)| Some((key.clone(), json::string(value)?.to_owned())));
    Ok(Contents { metadata: metadata.collect(), entries })
}

fn describe(description: &Value) -> Result<(Result<Array>, Range<u64>)> {
    let field = |key| json::field(description, key);
    let invalid = |key| error!(Format, "the header gives it no valid `{key}`");
    let dtype = field("dtype").and_then(json::string).ok_or_else(|| invalid("dtype"))?;
    let shape = field("shape").and_then(json::numbers).ok_or_else(|| invalid("shape"))?;
    let span = match field("data_offsets").and_then(json::numbers::<u64>).as_deref() {
        Some(&[start, end]) if start <= end => start..end,
        _ => return Err(invalid("data_offsets")),
    };
    let Some(stored) = Stored::all().find(|stored| stored.name().eq_ignore_ascii_case(dtype)) else {
        return Ok((Err(error!(Format, "it holds `{dtype:.20}`, which does not convert to a tensor")), span));
    };
    let array = Array::new(stored, shape)?;
    array.check_len(span.end - span.start)?;
    Ok((Ok(array), span))
}

/// The tensors must cover the data exactly. Overlapping ones could make a small file fill any memory.
fn check_spans(mut spans: Vec<(Range<u64>, &str)>, present: u64) -> Result<()> {
    spans.sort_unstable_by_key(|(span, _)| (span.start, span.end));
    let mut end = 0;
    for (span, name) in spans {
        let start = span.start;
        ensure!(start == end, Format, "its header is damaged: `{name}` starts at byte {start}, not at {end}");
        end = span.end;
    }
    let claim = format_args!("the header describes {end} bytes of data");
    ensure!(present >= end, Format, "{claim}, but there are only {present}: it is cut off or damaged");
    ensure!(present == end, Format, "{claim}, but there are {present}: it is damaged");
    Ok(())
}

/// Writes a file whose bytes depend on the names and values alone. One tensor at a time is in main memory.
pub(super) fn write(
    writer: &mut dyn Write,
    metadata: &[(&str, &str)],
    mut tensors: Vec<(&str, &Raw)>,
    location: &'static Location<'static>,
) -> Result<()> {
    // With the wide elements first, every tensor is aligned, for readers that map the file.
    tensors.sort_unstable_by_key(|&(name, tensor)| (Reverse(tensor.dtype().size()), name));
    writer.write_all(&header(metadata, &tensors)?).map_err(Error::of_io)?;
    tensors.iter().try_for_each(|(_, tensor)| write_elements(writer, tensor, location))
}

fn header(metadata: &[(&str, &str)], tensors: &[(&str, &Raw)]) -> Result<Vec<u8>> {
    let member = |key: &str, value: String| format!("{}:{value}", json::quoted(key));
    let object = |members: Vec<String>| format!("{{{}}}", members.join(","));
    let metadata = metadata.iter().map(|(key, value)| member(key, json::quoted(value))).collect();
    let (mut members, mut start) = (vec![member(METADATA, object(metadata))], 0_u64);
    for &(name, tensor) in tensors {
        ensure!(name != METADATA, InvalidArgument, "safetensors keeps the name `{METADATA}` for itself");
        let (dtype, shape) = (tensor.dtype().name().to_ascii_uppercase(), tensor.shape());
        let array = Array::new(Stored::Native(tensor.dtype()), shape.to_vec());
        let end =
            start.saturating_add(array.map_err(|error| error.within(format_args!("`{name}`")))?.byte_len());
        members.push(member(
            name,
            format!(r#"{{"dtype":"{dtype}","shape":{shape:?},"data_offsets":[{start},{end}]}}"#),
        ));
        start = end;
    }
    let mut text = object(members).into_bytes();
    text.resize(text.len().next_multiple_of(WORD), b' ');
    let len = text.len() as u64;
    ensure!(
        len <= json::MAX_LEN,
        Format,
        "its header would have {len} bytes, and the limit is {}",
        json::MAX_LEN
    );
    Ok([&len.to_le_bytes()[..], &text].concat())
}
