//! Element kernels with operands that lie crosswise, as a transposed matrix does.
//!
//! A block takes a tile of the last two axes. It reads those operands down the tile into shared memory, and then
//! computes across it, so that all accesses to global memory are to neighbours.

use super::access::{Access, Pattern};
use super::{BLOCK, WARP, c_type, emit, indent};

/// The most elements in a tile.
pub(super) const AREA: usize = WARP * WARP;

/// The rows and columns of a tile.
#[derive(Clone, Copy)]
pub(super) struct Tile(pub [usize; 2]);

impl Tile {
    /// For last axes of these sizes. One that is shorter than a warp is taken whole, and the other makes up for it.
    pub(super) fn over([rows, columns]: [usize; 2]) -> Self {
        let beside = |short: usize| AREA / short / WARP * WARP;
        Self(match rows.min(columns) {
            WARP.. => [WARP, WARP],
            short if short == rows => [short, beside(short)],
            short => [beside(short), short],
        })
    }

    /// Whether its sides are constants, which spares the kernel its divisions.
    pub(super) fn is_square(self) -> bool {
        self.0 == [WARP, WARP]
    }
}

/// The body of a kernel that has the parameters `tile_rows` and `tile_columns`, and runs `one_element` at the indices
/// `i0..`. `block` is an expression for the number of its block.
pub(super) fn body(pattern: &Pattern, is_square: bool, block: &str, one_element: &str) -> String {
    let (row, column, mut tiles, mut fills) =
        (pattern.rank - 2, pattern.rank - 1, String::new(), String::new());
    for (k, access) in pattern.operands.iter().enumerate() {
        if let Access::Crosswise(dtype) = *access {
            // An odd pitch spreads a row over the banks, and for the flattest tile adds half again.
            emit!(tiles, "__shared__ {} tile{k}[{}];", c_type(dtype), AREA + AREA / 2);
            emit!(fills, "tile{k}[in_tile] = *({});", pattern.address(k));
        }
    }
    let each = |indices: &str, statements: &str| {
        format!(
            "#pragma unroll
for (u32 round = 0; round < {rounds}; round++) {{
    u32 number = round * {BLOCK} + threadIdx.x, {indices}, in_tile = column * (rows | 1) + row;
    index i{row} = top + row, i{column} = left + column;
    if (number >= rows * columns || i{row} >= (index)n{row} || i{column} >= (index)n{column}) continue;
{}}}
",
            indent(statements, 1),
            rounds = AREA / BLOCK,
        )
    };
    let sides = if is_square {
        format!("rows = {WARP}, columns = {WARP}")
    } else {
        "rows = tile_rows, columns = tile_columns".into()
    };
    format!(
        "{tiles}u32 {sides};
index down = ((index)n{row} + rows - 1) / rows, across = ((index)n{column} + columns - 1) / columns;
index top = {block} / across % down * rows, left = {block} % across * columns;
{outer}{fill}__syncthreads();
{compute}",
        outer = Pattern::split(&format!("{block} / across / down"), row),
        fill = each("row = number % rows, column = number / rows", &fills),
        compute = each("row = number / columns, column = number % columns", one_element),
    )
}
