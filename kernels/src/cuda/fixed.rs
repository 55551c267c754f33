//! The kernels that are written by hand, in `source/`, and specialised by a few definitions.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::{Arguments, Launch, c_type, emit, index_type, needs_wide_index};
use crate::DType;

/// The text of a kernel, under a name that no other has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub name: &'static str,
    pub files: &'static [&'static str],
}

/// `source!("name": "a", "b")` is the kernel that `a.cu` and `b.cu` make together.
macro_rules! source {
    ($name:literal: $($file:literal),+) => {
        $crate::cuda::fixed::Source { name: $name, files: &[$(include_str!(concat!("source/", $file, ".cu"))),+] }
    };
}
pub(super) use source;

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    source: Source,
    types: SmallVec<[(&'static str, DType); 4]>,
    constants: SmallVec<[(&'static str, usize); 4]>,
    is_wide: bool,
}

impl Source {
    /// The variant in which no position passes `reach`.
    pub(super) fn reaching(self, reach: usize) -> Variant {
        let is_wide = needs_wide_index(reach);
        Variant { source: self, types: SmallVec::new(), constants: SmallVec::new(), is_wide }
    }
}

impl Variant {
    pub(super) fn typedef(mut self, name: &'static str, dtype: DType) -> Self {
        self.types.push((name, dtype));
        self
    }

    pub(super) fn define(mut self, name: &'static str, value: impl Into<usize>) -> Self {
        self.constants.push((name, value.into()));
        self
    }

    pub(super) fn launch(self, threads: usize, arguments: Arguments) -> Launch {
        Launch::new(super::Variant::Fixed(self), threads, arguments)
    }

    pub(super) fn name(&self) -> String {
        super::entry_name(self.source.name, "")
    }

    pub(super) fn source(&self) -> String {
        let mut text = format!("#define NAME {}\ntypedef {} index;\n", self.name(), index_type(self.is_wide));
        for &(name, dtype) in &self.types {
            emit!(text, "typedef {} {name};", c_type(dtype));
        }
        for (name, value) in &self.constants {
            emit!(text, "#define {name} {value}");
        }
        self.source.files.iter().fold(text, |text, file| text + "\n" + file)
    }
}

/// The type that long sums of `dtype` are kept in.
pub(super) fn wide(dtype: DType) -> DType {
    if dtype.is_float() { DType::F64 } else { DType::I64 }
}

/// One type of each size, so that kernels which only move elements are shared.
pub(super) fn bits(dtype: DType) -> DType {
    match dtype.size() {
        1 => DType::U8,
        2 => DType::F16,
        4 => DType::U32,
        _ => DType::I64,
    }
}

/// The arguments of a launch, from addresses, sizes and flags.
macro_rules! words {
    ($($word:expr),* $(,)?) => {
        $crate::cuda::Arguments::from_slice(&[$($word as u64),*])
    };
}
pub(super) use words;
