//! The files of `torch.save`. Their pickle is parsed, and nothing that it names is ever called.

use std::path::Path;

use pytorch_reader::{self as reader, FileFormat, PickleError, PickleValue, PytorchError, PytorchReader};
use situ_kernels::DType;

use super::array::Array;
use super::contents::{self, Contents};
use super::impostor::conversion;
use super::source::read_error;
use super::stored::Stored;
use crate::error::{Error, Result, ensure, error, listed};
use crate::raw::Raw;

const TENSOR: &str = "torch.Tensor";

/// The plain data that training scripts save beside their weights, and that is passed over.
const DATA: &[&str] = &[
    "int",
    "_codecs.encode",
    "argparse.Namespace",
    "collections.Counter",
    "collections.defaultdict",
    "numpy._core.multiarray._reconstruct",
    "numpy._core.multiarray.scalar",
    "numpy.core.multiarray._reconstruct",
    "numpy.core.multiarray.scalar",
    "pathlib.PosixPath",
    "pathlib.WindowsPath",
    "torch.Size",
    "torch.bfloat16",
    "torch.device",
    "torch.float16",
    "torch.float32",
    "torch.float64",
    "torch.torch_version.TorchVersion",
];

pub(super) struct Entry(reader::Tensor);

impl Entry {
    pub(super) fn read(&self, dtype: Option<DType>) -> Result<Raw> {
        let mut array = Array::new(stored(self.0.dtype()), self.0.shape().to_vec())?;
        array.is_big_endian = cfg!(target_endian = "big");
        array.read(&mut &self.0.read().map_err(read_error)?[..], dtype)
    }
}

pub(super) fn open(path: &Path) -> Result<Contents> {
    // The reader would leave out what it cannot build, and say nothing.
    let (root, mut objects) = (PytorchReader::read_pickle_data(path, None).map_err(explained)?, Vec::new());
    collect_objects(&root, &mut objects);
    let (tensors, mut code): (Vec<_>, Vec<_>) = objects.into_iter().partition(|&name| name == TENSOR);
    code.retain(|name| !DATA.contains(name));
    if !code.is_empty() {
        code.sort_unstable();
        code.dedup();
        return Err(holds_code(&code));
    }
    if !matches!(root, PickleValue::Dict(_)) {
        return Err(error!(Format, "it is a pickle, but not of a dictionary").with_hint(conversion(path)));
    }

    let file = PytorchReader::new(path).map_err(explained)?;
    ensure!(
        file.metadata().format_type != FileFormat::Pickle,
        Format,
        "it is a Python pickle that `torch.save` did not write, and holds no tensors"
    );
    ensure!(
        file.len() == tensors.len(),
        Format,
        "two of its tensors have one name, once keys are joined by dots"
    );
    let entries =
        file.into_tensors().into_iter().map(|(name, tensor)| (name, contents::Entry::Pytorch(Entry(tensor))));
    Ok(Contents { metadata: Default::default(), entries: entries.collect() })
}

/// The class or function behind all in `value` that is no built-in value. The reader has limited its depth.
fn collect_objects<'a>(value: &'a PickleValue, names: &mut Vec<&'a str>) {
    match value {
        PickleValue::Unsupported(name) => names.push(name),
        PickleValue::List(items) => items.iter().for_each(|item| collect_objects(item, names)),
        PickleValue::Dict(items) => items.values().for_each(|item| collect_objects(item, names)),
        _ => {}
    }
}

fn holds_code(names: &[&str]) -> Error {
    error!(Format, "its pickle holds code, which situ never runs: {}", listed(names)).with_hint(
        "if you trust the file, load it in Python and save only its dense tensors, as a `state_dict()`",
    )
}

fn explained(error: PytorchError) -> Error {
    match error {
        PytorchError::Io(error) | PytorchError::Pickle(PickleError::Io(error)) => read_error(error),
        PytorchError::Pickle(PickleError::UnsupportedType(name)) => holds_code(&[&name]),
        other => error!(Format, "it is cut off, damaged, or holds what situ cannot read: {other}"),
    }
}

fn stored(dtype: reader::DType) -> Stored {
    match dtype {
        reader::DType::F64 => Stored::Native(DType::F64),
        reader::DType::F32 => Stored::Native(DType::F32),
        reader::DType::F16 => Stored::Native(DType::F16),
        reader::DType::BF16 => Stored::Native(DType::BF16),
        reader::DType::I64 => Stored::Native(DType::I64),
        reader::DType::I32 => Stored::Native(DType::I32),
        reader::DType::U32 => Stored::Native(DType::U32),
        reader::DType::U8 => Stored::Native(DType::U8),
        reader::DType::Bool => Stored::Native(DType::Bool),
        reader::DType::I16 => Stored::I16,
        reader::DType::I8 => Stored::I8,
        reader::DType::U64 => Stored::U64,
        reader::DType::U16 => Stored::U16,
    }
}
