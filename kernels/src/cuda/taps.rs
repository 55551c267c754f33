//! The gradient of a stencil as a gather: a thread runs the function again at each position that has read its element.
//!
//! So nothing is kept for each tap, and the order of a sum is fixed.

use super::access::Pattern;
use super::{emit, indent};
use crate::Field;
use crate::program::field::Offset;

/// The most statements of all taps together that are worth writing out, so that each computes only its own term.
const MOST_UNROLLED: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Taps {
    pub field: Field,
    /// That of each output of the function.
    pub offsets: Vec<Offset>,
}

impl Taps {
    /// The kernel's body. `compute` gives the terms `y0..` at the indices `i0..`, and has `statements` of its own. The last
    /// operand is the gradient, and the last axes of `pattern` are those of the field.
    pub(super) fn body(&self, pattern: &Pattern, compute: &str, statements: usize) -> String {
        let (rank, count) = (self.field.rank(), self.offsets.len());
        let edge = format!("{:?}", self.field.edge).to_lowercase();
        let terms: String = (1..count).map(|tap| format!("tap == {tap} ? y{tap} : ")).collect();
        let (mut own, mut loops) =
            (String::new(), format!("int count = 1, j = 0;\n{compute}sum += {terms}y0;\n"));
        for (part, axis) in (pattern.rank - rank..pattern.rank).enumerate().rev() {
            emit!(own, "i64 own{axis} = i{axis};");
            loops = format!(
                "Readers r{axis} = readers_with_{edge}(own{axis}, offsets[tap][{part}], n{axis});
for (i64 q{axis} = r{axis}.first; q{axis} <= r{axis}.last; q{axis} += r{axis}.step) {{
    i{axis} = q{axis};
{}}}
",
                indent(&loops, 1)
            );
        }
        let row = |offset: &Offset| {
            let indices: Vec<_> =
                offset[offset.len() - rank..].iter().map(|index| format!("{index}LL")).collect();
            format!("{{{}}}", indices.join(", "))
        };
        format!(
            "if (start >= total) return;
{}auto* to = {};
{own}static const i64 offsets[][{rank}] = {{{}}};
real sum = 0;
#pragma unroll {}
for (int tap = 0; tap < {count}; tap++) {{
{}}}
*to = sum;
",
            Pattern::split("start", pattern.rank),
            pattern.address(pattern.operands.len() - 1),
            Vec::from_iter(self.offsets.iter().map(row)).join(", "),
            if count * statements <= MOST_UNROLLED { count } else { 1 },
            indent(&loops, 1),
        )
    }
}
