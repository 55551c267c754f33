//! How a generated kernel reaches its operands: their strides, and how many elements a thread takes.
//!
//! A [`Walk`] sees all operands of a launch over one shape. It yields the [`Pattern`] that the source
//! depends on, and the arguments that go with it.

use smallvec::SmallVec;

use super::{ACCESS_BYTES, Address, Arguments, Input, c_type, emit, needs_wide_index};
use crate::{DType, Dims, Layout, Scalar};

/// Where the elements of an operand come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Access {
    /// In memory. If `repeats`, all elements of a pack are the same one.
    Stored { dtype: DType, repeats: bool },
    /// In memory, with its neighbours along the axis before the last. It is read through a tile.
    Crosswise(DType),
    /// Its own position.
    Offsets,
    /// An `f64` or `i64` argument.
    Number(DType),
    /// An output that nobody wants.
    Absent,
}

/// What the source of a kernel knows about its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub operands: SmallVec<[Access; 8]>,
    pub rank: usize,
    /// The neighbours along the last axis that one thread takes.
    pub pack: usize,
    /// Whether the last axis may end in a short pack.
    pub is_ragged: bool,
    pub is_wide: bool,
}

#[derive(Clone)]
pub(super) struct Operand {
    access: Access,
    /// The address, the first position or the bits of the number.
    word: u64,
    strides: Dims,
}

impl Operand {
    pub(super) const ABSENT: Self = Self { access: Access::Absent, word: 0, strides: Dims::new_const() };

    pub(super) fn memory(address: Address, dtype: DType, layout: &Layout) -> Self {
        let word = address + (layout.offset() * dtype.size()) as u64;
        Self {
            access: Access::Stored { dtype, repeats: false },
            word,
            strides: Dims::from_slice(layout.strides()),
        }
    }

    /// `input`, broadcast to `shape` by `arrange`.
    ///
    /// # Panics
    /// For [`Input::Output`], which only the caller can resolve.
    pub(super) fn input(input: &Input<'_>, arrange: impl Fn(&Layout) -> Layout) -> Self {
        let number = |dtype, word| Self { access: Access::Number(dtype), word, ..Self::ABSENT };
        match *input {
            Input::View(view) => Self::memory(view.memory, view.dtype, &arrange(view.layout)),
            Input::Offsets(layout) => {
                Self { access: Access::Offsets, ..Self::memory(0, DType::U8, &arrange(layout)) }
            }
            Input::Number(Scalar::Real(value)) => number(DType::F64, value.to_bits()),
            Input::Number(Scalar::Int(value)) => number(DType::I64, value.cast_unsigned()),
            Input::Output(_) => unreachable!("only element functions update in place"),
        }
    }

    fn is_strided(&self) -> bool {
        matches!(self.access, Access::Stored { .. } | Access::Offsets)
    }

    /// Whether every run of `pack` elements is one aligned access.
    fn allows_pack(&self, pack: usize) -> bool {
        let (Access::Stored { dtype, .. }, [outer @ .., inner]) = (self.access, &self.strides[..]) else {
            return !matches!(self.access, Access::Crosswise(_));
        };
        let is_aligned = self.word.is_multiple_of((pack * dtype.size()) as u64);
        *inner == 0 || (*inner == 1 && is_aligned && outer.iter().all(|stride| stride.is_multiple_of(pack)))
    }
}

/// The operands of a launch, over as few axes as they allow.
pub(super) struct Walk {
    shape: Dims,
    operands: SmallVec<[Operand; 8]>,
}

impl Walk {
    /// Merges the axes of `shape`, except for the last `kept`. At least one merged axis remains.
    pub(super) fn new(shape: &[usize], kept: usize, given: &[Operand]) -> Self {
        let bare = |operand: &Operand| Operand { strides: Dims::new(), ..*operand };
        let mut walk = Self { shape: Dims::new(), operands: given.iter().map(bare).collect() };
        let free = shape.len() - kept;
        for axis in (0..free).filter(|&axis| shape[axis] != 1) {
            let mut pairs = walk.operands.iter().zip(given).filter(|(operand, _)| operand.is_strided());
            let continues = pairs
                .all(|(merged, given)| merged.strides.last() == Some(&(given.strides[axis] * shape[axis])));
            let outer_size = if continues { walk.pop_axis() } else { 1 };
            walk.push_axis(outer_size * shape[axis], |i| given[i].strides[axis]);
        }
        if walk.shape.is_empty() {
            walk.push_axis(1, |_| 0);
        }
        for (axis, &size) in shape.iter().enumerate().skip(free) {
            walk.push_axis(size, |i| given[i].strides[axis]);
        }
        walk
    }

    fn push_axis(&mut self, size: usize, stride: impl Fn(usize) -> usize) {
        self.shape.push(size);
        for (i, operand) in self.operands.iter_mut().enumerate().filter(|(_, operand)| operand.is_strided()) {
            operand.strides.push(stride(i));
        }
    }

    fn pop_axis(&mut self) -> usize {
        self.operands.iter_mut().for_each(|operand| _ = operand.strides.pop());
        self.shape.pop().unwrap_or(1)
    }

    /// Marks a few of the first `inputs` operands whose neighbours in memory lie along another axis than the last, and
    /// makes that the one before it. If there are any, it returns the sizes of the two.
    pub(super) fn mark_crosswise(&mut self, inputs: usize) -> Option<[usize; 2]> {
        /// Each takes a tile of shared memory.
        const MOST: usize = 3;
        let last = self.shape.len() - 1;
        let own_axis = |operand: &Operand| match operand.access {
            Access::Stored { dtype, .. } if operand.strides[last] > 1 => {
                Some((operand.strides.iter().position(|&stride| stride == 1)?, dtype))
            }
            _ => None,
        };
        let (axis, _) = self.operands[..inputs].iter().find_map(own_axis)?;
        let mut marked = 0;
        for (number, operand) in
            self.operands.iter_mut().enumerate().filter(|(_, operand)| operand.is_strided())
        {
            if let Some((_, dtype)) =
                own_axis(operand).filter(|own| own.0 == axis && number < inputs && marked < MOST)
            {
                (operand.access, marked) = (Access::Crosswise(dtype), marked + 1);
            }
            operand.strides[axis..last].rotate_left(1);
        }
        self.shape[axis..last].rotate_left(1);
        self.shape.last_chunk().copied()
    }

    /// The pattern, and the arguments that [`Pattern::parameters`] declares.
    ///
    /// A walk of one axis may end in a short pack, and with `may_be_ragged` each row of any walk.
    pub(super) fn finish(self, may_be_ragged: bool) -> (Pattern, Arguments) {
        let (rank, width) = (self.shape.len(), self.shape[self.shape.len() - 1]);
        let element_size = |operand: &Operand| match operand.access {
            Access::Stored { dtype, .. } => dtype.size(),
            _ => 1,
        };
        // More than eight at once would only cost registers.
        let widest = (ACCESS_BYTES / self.operands.iter().map(element_size).max().unwrap_or(1)).min(8);
        let fits =
            width > 1 && (rank == 1 || width.is_multiple_of(widest) || may_be_ragged && width > 4 * widest);
        let pack =
            if fits && self.operands.iter().all(|operand| operand.allows_pack(widest)) { widest } else { 1 };
        self.finish_with(pack)
    }

    /// `finish`, with packs of this size.
    pub(super) fn finish_with(self, pack: usize) -> (Pattern, Arguments) {
        let (rank, width) = (self.shape.len(), self.shape[self.shape.len() - 1]);
        let mut arguments: Arguments = self.shape.iter().map(|&size| size as u64).collect();
        let mut reach = self.shape.iter().product::<usize>();
        let mut operands = SmallVec::new();
        for Operand { mut access, word, strides } in self.operands {
            if let Access::Stored { repeats, .. } = &mut access {
                *repeats = pack > 1 && strides[rank - 1] == 0;
            }
            if access != Access::Absent {
                arguments.push(word);
            }
            arguments.extend(strides.iter().map(|&stride| stride as u64));
            reach =
                reach.max(strides.iter().zip(&self.shape).map(|(stride, size)| stride * (size - 1)).sum());
            operands.push(access);
        }
        let is_ragged = rank == 1 || !width.is_multiple_of(pack);
        (Pattern { operands, rank, pack, is_ragged, is_wide: needs_wide_index(reach) }, arguments)
    }
}

impl Pattern {
    /// The pattern of contiguous, aligned operands of these types, with `kept` axes after the merged one.
    pub(super) fn typical(dtypes: impl Iterator<Item = (DType, bool)>, kept: usize) -> Self {
        let operands = dtypes.map(|(dtype, repeats)| Access::Stored { dtype, repeats }).collect();
        Self { operands, rank: 1 + kept, pack: 4, is_ragged: kept == 0, is_wide: false }
    }

    /// The kernel's parameters: the sizes `n0..`, then for operand `k` its `p{k}` and strides `s{k}_0..`.
    pub(super) fn parameters(&self) -> String {
        let sizes: Vec<_> = (0..self.rank).map(|axis| format!("u64 n{axis}")).collect();
        let mut parameters = vec![sizes.join(", ")];
        for (k, access) in self.operands.iter().enumerate() {
            let strides: String = (0..self.rank).map(|axis| format!(", u64 s{k}_{axis}")).collect();
            parameters.push(match *access {
                Access::Stored { dtype, .. } | Access::Crosswise(dtype) => {
                    format!("{}* p{k}{strides}", c_type(dtype))
                }
                Access::Offsets => format!("u64 p{k}{strides}"),
                Access::Number(dtype) => format!("{} p{k}", c_type(dtype)),
                Access::Absent => continue,
            });
        }
        parameters.join(",\n    ")
    }

    /// Statements that split `position` into the indices `i0..` of the first `axes` axes.
    pub(super) fn split(position: &str, axes: usize) -> String {
        let mut text = format!("index i0 = {position};\n");
        for axis in (1..axes).rev() {
            emit!(text, "index i{axis} = i0 % (index)n{axis};\ni0 /= (index)n{axis};");
        }
        text
    }

    /// The address or position of operand `k` at the indices `i0..`.
    pub(super) fn address(&self, k: usize) -> String {
        let terms: Vec<_> = (0..self.rank).map(|axis| format!("i{axis} * (index)s{k}_{axis}")).collect();
        format!("p{k} + ({})", terms.join(" + "))
    }

    /// A statement that loads `count` elements of operand `k` as `a{k}`, and element `j` as an expression.
    pub(super) fn load(&self, k: usize, count: &str) -> (String, String) {
        let (address, last) = (self.address(k), self.rank - 1);
        let (pack, element) = match self.operands[k] {
            Access::Stored { repeats: true, .. } => {
                (format!("repeat<PACK>(*({address}))"), format!("a{k}.at[j]"))
            }
            Access::Stored { .. } => (format!("load<PACK>({address}, {count})"), format!("a{k}.at[j]")),
            Access::Crosswise(_) => (format!("repeat<PACK>(tile{k}[in_tile])"), format!("a{k}.at[j]")),
            Access::Offsets => (address, format!("(i64)(a{k} + (j < {count} ? j : 0) * s{k}_{last})")),
            Access::Number(_) | Access::Absent => (format!("p{k}"), format!("a{k}")),
        };
        (format!("auto a{k} = {pack};\n"), format!("widen({element})"))
    }

    /// The element type of operand `k`, if it is in memory.
    pub(super) fn stored_type(&self, k: usize) -> Option<&'static str> {
        match self.operands[k] {
            Access::Stored { dtype, .. } | Access::Crosswise(dtype) => Some(c_type(dtype)),
            _ => None,
        }
    }
}
