//! Filters in the forms that the methods read.

use super::transforms::{Filter, FlippedFilter, Places, TILE, transform};
use crate::Layout;
use crate::cpu::machine::cache::Upcoming;
use crate::cpu::machine::scratch::{Shortage, reserve_room, with_room};
use crate::cpu::machine::threads;
use crate::cpu::product::{Matrix, panel_width};
use crate::cpu::{Dense, Input, View, copy, pieces};

/// A form of the filters. The columns of a panel are outputs, and its terms inputs, unless it `is_transposed`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the field is described above")]
pub enum Packing {
    /// `[groups, panels, taps, terms, columns]`.
    Panels { is_transposed: bool },
    /// The same with Winograd's 16 numbers in place of the 9 taps, which are flipped if it is transposed.
    Transformed { is_transposed: bool },
    /// `[groups, inputs, outputs, taps]`.
    Swapped,
}

impl Packing {
    /// The shape of filters of `shape` in this form.
    pub fn shape(self, shape: &[usize]) -> [usize; 5] {
        let &[groups, outputs, inputs, taps] = shape else { unreachable!("filters have four axes") };
        let (is_transposed, taps) = match self {
            Self::Panels { is_transposed } => (is_transposed, taps),
            Self::Transformed { is_transposed } => (is_transposed, TILE),
            Self::Swapped => return [groups, inputs, outputs, taps, 1],
        };
        let ([columns, terms], width) =
            (if is_transposed { [inputs, outputs] } else { [outputs, inputs] }, panel_width::<f32>());
        [groups, columns.div_ceil(width), taps, terms, width]
    }

    /// Writes the contiguous `filters` in this form.
    pub fn pack(self, filters: View<'_>, to: Dense<'_>) -> Result<(), Shortage> {
        /// The rows of a panel that are turned at a time, which stay in the first-level cache.
        const PIECE: usize = 144;
        let (Self::Panels { is_transposed } | Self::Transformed { is_transposed }) = self else {
            let layout = &filters.layout.transpose(1, 2);
            copy(Input::View(View { layout, ..filters }), &Layout::contiguous(layout.shape()), to);
            return Ok(());
        };
        let ([_, panels, slots, terms, width], shape) =
            (self.shape(filters.layout.shape()), filters.layout.shape());
        let ([outputs, inputs, taps], elements) = ([shape[1], shape[2], shape[3]], filters.elements::<f32>());
        let piece = (PIECE / taps).max(1);
        reserve_room::<f32>(&[piece * taps * width])?;
        threads::for_each_part(to.elements::<f32>(), slots * terms * width, |index, to| {
            let (group, first) =
                (&elements[index / panels * outputs * inputs * taps..], index % panels * width);
            let columns = width.min(if is_transposed { inputs } else { outputs } - first);
            with_room([piece * taps * width], |[turned]: [&mut [f32]; 1]| {
                turned.fill(0.0);
                for some in pieces(terms, piece) {
                    if is_transposed {
                        for (output, to) in some.clone().zip(turned.chunks_exact_mut(taps * width)) {
                            let from = &group[(output * inputs + first) * taps..];
                            Matrix::of(from, [columns, taps], taps).transposed().copy_to(to, width);
                        }
                    } else {
                        let from = &group[(first * inputs + some.start) * taps..];
                        Matrix::of(from, [columns, some.len() * taps], inputs * taps)
                            .transposed()
                            .copy_to(turned, width);
                    }
                    let places = some.clone().map(|term| [(term - some.start) * taps * width, term * width]);
                    self.deal(turned, [taps, terms, width], columns, places, to);
                }
            });
        });
        Ok(())
    }

    /// Moves the taps of each term from its place in `turned`, where they follow each other, to its place in the `panel`.
    /// Vectors after those of the first `columns` are never read, and may stay as they are.
    fn deal(
        self,
        turned: &[f32],
        [taps, terms, width]: [usize; 3],
        columns: usize,
        places: impl Iterator<Item = [usize; 2]>,
        panel: &mut [f32],
    ) {
        let Self::Transformed { is_transposed } = self else {
            for [from, to] in places {
                for (tap, columns) in turned[from..][..taps * width].chunks_exact(width).enumerate() {
                    panel[tap * terms * width + to..][..width].copy_from_slice(columns);
                }
            }
            return;
        };
        let (from, to) = (Places::new(turned, [3 * width, width]), Places::apart(panel, terms * width));
        if is_transposed {
            transform(FlippedFilter, from, to, columns, places);
        } else {
            transform(Filter, from, to, columns, places);
        }
    }
}

/// The `len` elements after the first `len` of some packed filters, which the next product will read.
pub(super) fn next_after(filters: &[f32], len: usize) -> Upcoming {
    let next = filters.get(len..).unwrap_or_default();
    Upcoming::new(next.as_ptr().cast(), 1, size_of::<f32>() * len.min(next.len()), 0)
}
