//! Attention, one head and a few queries at a time, so that scores never leave the cache.
//!
//! The backward pass computes the weights again instead of keeping them.
//!
//! The keys that a causal mask hides from a whole block of queries are skipped. Their weights are zeros, which would
//! still pass on a NaN or an infinity. So if a result shows one, it is computed again in full, as other devices do.

mod weights;

use std::hint::select_unpredictable;
use std::ops::Range;

use self::weights::Block;
use super::matmul::FMAS_PER_ELEMENT;
use crate::cpu::machine::grid::Grid;
use crate::cpu::machine::isa::autovectorize;
use crate::cpu::machine::scratch::{MAX_ROOM, Shortage, reserve_room, with_room};
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::machine::threads;
use crate::cpu::product::{Addend, Matrix, Right, Stack, left_room};
use crate::cpu::vector::{Compute, are_finite};
use crate::cpu::{Dense, View, pieces};
use crate::{Attention, DType, Dropout};

/// The queries whose scores exist together. With fewer, less of a causal mask's hidden half is computed.
const QUERIES: usize = 32;

/// Whether [`attend`] and [`attention_gradients`] have room for `len` keys, whose values are as wide or narrower.
pub fn attends(len: usize, width: usize) -> bool {
    let per_key = width.saturating_add(4 * MAX_LANES).saturating_mul(3);
    len.saturating_add(4 * QUERIES).saturating_mul(per_key.saturating_add(3 * QUERIES))
        <= MAX_ROOM / size_of::<f64>()
}

/// Writes `[.., queries, width of the values]`, in the type that the operands compute in.
pub fn attend(operands: &Attention<'_, &[u8]>, to: Dense<'_>) -> Result<(), Shortage> {
    match to.dtype {
        DType::F64 => Heads::new(operands).forward::<f64>(to.elements()),
        _ => Heads::new(operands).forward::<f32>(to.elements()),
    }
}

/// From the gradient of the result of [`attend`] to those of the queries, the keys, the values and the bias.
pub fn attention_gradients(
    operands: &Attention<'_, &[u8]>,
    upstream: View<'_>,
    to: [Dense<'_>; 3],
    of_bias: Option<Dense<'_>>,
) -> Result<(), Shortage> {
    let (heads, upstream) = (Heads::new(operands), Stack::new(upstream));
    match to[0].dtype {
        DType::F64 => heads.backward::<f64>(&upstream, to.map(Dense::elements), of_bias.map(Dense::elements)),
        _ => heads.backward::<f32>(&upstream, to.map(Dense::elements), of_bias.map(Dense::elements)),
    }
}

struct Heads<'a> {
    queries: Stack<'a>,
    keys: Stack<'a>,
    values: Stack<'a>,
    mask: Option<Stack<'a>>,
    bias: Option<Stack<'a>>,
    scale: f64,
    dropout: Option<Dropout>,
    is_causal: bool,
    /// Whether hidden keys are skipped.
    skips: bool,
    interleaved: usize,
    /// The numbers of queries and of keys.
    count: usize,
    len: usize,
    /// The widths of a key and of a value.
    width: usize,
    value_width: usize,
    /// The distance between rows of scores.
    pitch: usize,
}

impl<'a> Heads<'a> {
    fn new(operands: &Attention<'a, &'a [u8]>) -> Self {
        let [queries, keys, values] = [operands.queries, operands.keys, operands.values].map(Stack::new);
        let ([count, width], [len, value_width]) = (queries.shape(), values.shape());
        let (mask, pitch) = (operands.mask.map(Stack::new), (len.div_ceil(MAX_LANES) | 1) * MAX_LANES);
        Self {
            queries,
            keys,
            values,
            mask,
            bias: operands.bias.map(Stack::new),
            scale: operands.scale,
            dropout: operands.dropout,
            is_causal: operands.is_causal,
            skips: operands.is_causal && QUERIES < count && count <= len,
            interleaved: operands.interleaved,
            count,
            len,
            width,
            value_width,
            pitch,
        }
    }

    /// The number of keys that a query sees, unless a mask hides some.
    fn seen(&self, query: usize) -> usize {
        if self.is_causal { self.len.saturating_sub(self.count - 1 - query) } else { self.len }
    }

    fn cost(&self) -> usize {
        let per_key = self.count.saturating_mul(self.width + self.value_width) / FMAS_PER_ELEMENT
            + self.count
            + self.width;
        per_key.saturating_mul(self.len).saturating_mul(self.queries.len())
    }

    /// Whether the scores are scaled in a pass of their own. Otherwise the softmax does it, after it has found the largest.
    fn scales_first(&self) -> bool {
        self.bias.is_some() || !(1e-30..=1.0).contains(&self.scale)
    }

    /// Applies dropout to the `block` of weights, or of their gradients, whose queries begin at `first`.
    fn drop_out<T: Compute>(&self, head: usize, first: usize, block: Block<T>, weights: &mut [T]) {
        let Some(Dropout { generator, key, threshold, scale }) = self.dropout else { return };
        for (query, row) in (first..first + block.rows).zip(weights.chunks_exact_mut(block.pitch)) {
            let start = ((head * self.count + query) * self.len) as u64;
            for (position, weight) in (start..).zip(&mut row[..block.len]) {
                *weight = *weight
                    * T::from_f64(if generator(key, position) >> 40 < threshold { 0.0 } else { scale });
            }
        }
    }

    /// Puts the weights of some queries into `scores`.
    fn weigh<T: Compute>(
        &self,
        head: usize,
        queries: Range<usize>,
        keys: &Right<'_, T>,
        room: &mut [T],
        scores: &mut [T],
    ) -> Block<T> {
        let len = if self.skips { self.seen(queries.end - 1) } else { self.len };
        let (rows, pitch) = (queries.len(), self.pitch);
        keys.multiply(
            self.queries.get(head).rows(queries.clone()),
            room,
            Addend::Zero,
            Grid::new(scores, [rows, len], pitch),
        );
        if self.scales_first() {
            let scale = T::from_f64(self.scale);
            room[..len].fill(T::ZERO);
            for (query, scores) in queries.clone().zip(scores.chunks_exact_mut(pitch)) {
                self.bias
                    .iter()
                    .for_each(|bias| bias.get(head).rows(query..query + 1).copy_to(room, self.len));
                scores[..len]
                    .iter_mut()
                    .zip(&*room)
                    .for_each(|(score, &bias)| *score = *score * scale + bias);
            }
        }
        if let Some(mask) = &self.mask {
            let mask = mask.get(head);
            for (query, scores) in queries.clone().zip(scores.chunks_exact_mut(pitch)) {
                // A mask of padding is the same for all queries.
                if query == queries.start || mask.strides[0] != 0 {
                    mask.rows(query..query + 1).copy_to(room, self.len);
                }
                let pairs = scores[..len].iter_mut().zip(&*room);
                autovectorize(
                    #[inline(always)]
                    move || {
                        for (score, &is_allowed) in pairs {
                            *score = select_unpredictable(is_allowed == T::ZERO, T::LOWEST, *score);
                        }
                    },
                );
            }
        }
        let block = Block {
            rows,
            len,
            pitch,
            scale: T::from_f64(if self.scales_first() { 1.0 } else { self.scale }),
        };
        block.normalize(scores, |row| self.seen(queries.start + row));
        block
    }

    /// Splits the matrices of `shape` in `to` into blocks of `height` rows, each with its head and its first row.
    fn blocks<'t, T>(
        &self,
        to: &'t mut [T],
        [rows, width]: [usize; 2],
        height: usize,
    ) -> impl ExactSizeIterator<Item = (usize, usize, Grid<'t, T>)> {
        Grid::blocks_of_each(to, [rows, self.interleaved * width], [height, width])
            .map(move |(index, [row, column], block)| (index * self.interleaved + column / width, row, block))
    }

    /// Whether row number `row` is finite in each matrix of `shape` in `results`.
    fn is_finite_at<T: Compute>(&self, results: &[T], [rows, width]: [usize; 2], row: usize) -> bool {
        results.chunks_exact(self.interleaved * width).skip(row).step_by(rows).all(are_finite)
    }

    /// The elements of room for any left factor, or a row of the mask.
    fn left_room<T>(&self) -> usize {
        left_room::<T>(QUERIES.max(self.width).max(self.value_width)).max(self.len)
    }

    fn forward<T: Compute>(mut self, to: &mut [T]) -> Result<(), Shortage> {
        self.attend_all(to)?;
        // The last query meets every value.
        if self.skips && !self.is_finite_at(to, [self.count, self.value_width], self.count - 1) {
            self.skips = false;
            self.attend_all(to)?;
        }
        Ok(())
    }

    fn attend_all<T: Compute>(&self, to: &mut [T]) -> Result<(), Shortage> {
        let Self { count, len, width, value_width, pitch, .. } = *self;
        // Later queries see more keys, so a head that is split at all is split finely.
        let parts = match threads::wanted(self.cost()).div_ceil(self.queries.len()) {
            1 => 1,
            parts => 4 * parts,
        };
        let tasks = self.blocks(to, [count, value_width], count.div_ceil(parts).next_multiple_of(QUERIES));
        let rooms = [
            self.left_room::<T>(),
            QUERIES * pitch,
            Right::<T>::room([width, len]),
            Right::<T>::room([len, value_width]),
        ];
        reserve_room::<T>(&rooms)?;
        threads::for_each_if_worth(self.cost(), tasks, |(head, first, mut to)| {
            with_room(rooms, |[room, scores, for_keys, for_values]| {
                let keys = Right::new(self.keys.get(head).transposed(), count, for_keys);
                let values = Right::new(self.values.get(head), count, for_values);
                for rows in pieces(to.rows(), QUERIES) {
                    let block = self.weigh(head, first + rows.start..first + rows.end, &keys, room, scores);
                    self.drop_out(head, first + rows.start, block, scores);
                    let weights = Matrix::of(scores, [block.rows, block.len], pitch);
                    values.multiply(weights, room, Addend::Zero, to.take_rows(QUERIES));
                }
            });
        });
        Ok(())
    }

    fn backward<T: Compute>(
        mut self,
        upstream: &Stack<'_>,
        [of_queries, of_keys, of_values]: [&mut [T]; 3],
        of_bias: Option<&mut [T]>,
    ) -> Result<(), Shortage> {
        let Self { count, len, width, .. } = self;
        self.skips &= of_bias.is_none();
        self.pull_back_all(upstream, [of_queries, of_keys, of_values], of_bias)?;
        // The last query meets every key and value, and the first key every query and its gradient.
        if self.skips
            && !(self.is_finite_at(of_queries, [count, width], count - 1)
                && self.is_finite_at(of_keys, [len, width], 0))
        {
            self.skips = false;
            self.pull_back_all(upstream, [of_queries, of_keys, of_values], None)?;
        }
        Ok(())
    }

    fn pull_back_all<T: Compute>(
        &self,
        upstream: &Stack<'_>,
        [of_queries, of_keys, of_values]: [&mut [T]; 3],
        of_bias: Option<&mut [T]>,
    ) -> Result<(), Shortage> {
        let Self { count, len, width, value_width, .. } = *self;
        let mut of_bias = of_bias.map(|all| all.chunks_exact_mut(count * len));
        reserve_room::<T>(&self.backward_rooms::<T>())?;
        let tasks = self
            .blocks(of_queries, [count, width], count)
            .zip(self.blocks(of_keys, [len, width], len))
            .zip(self.blocks(of_values, [len, value_width], len))
            .map(|gradients| (gradients, of_bias.as_mut().and_then(Iterator::next)));
        threads::for_each_if_worth(
            self.cost(),
            tasks,
            |((((head, _, of_queries), (.., of_keys)), (.., of_values)), of_bias)| {
                self.pull_back(head, upstream.get(head), [of_queries, of_keys, of_values], of_bias);
            },
        );
        Ok(())
    }

    /// From the gradients of a block's scores, which are those of its bias, to those of its dot products.
    fn unscale<T: Compute>(&self, block: Block<T>, slopes: &mut [T], mut of_bias: Option<&mut [T]>) {
        let scale = T::from_f64(self.scale);
        for (number, row) in slopes.chunks_exact_mut(block.pitch).take(block.rows).enumerate() {
            let row = &mut row[..block.len];
            if let Some(of_bias) = &mut of_bias {
                of_bias[number * self.len..][..self.len].copy_from_slice(row);
            }
            row.iter_mut().for_each(|slope| *slope = *slope * scale);
        }
    }

    /// The elements of each buffer of `pull_back`.
    fn backward_rooms<T: Compute>(&self) -> [usize; 7] {
        let Self { len, width, value_width, pitch, .. } = *self;
        let right = Right::<T>::room;
        [
            self.left_room::<T>(),
            QUERIES * pitch,
            QUERIES * pitch,
            right([width, len]),
            right([value_width, len]),
            right([len, width]),
            right([QUERIES, width.max(value_width)]),
        ]
    }

    fn pull_back<T: Compute>(
        &self,
        head: usize,
        upstream: Matrix<'_>,
        gradients: [Grid<'_, T>; 3],
        mut of_bias: Option<&mut [T]>,
    ) {
        let Self { count, width, pitch, .. } = *self;
        let [mut of_queries, mut of_keys, mut of_values] = gradients;
        with_room(
            self.backward_rooms::<T>(),
            |[room, weights, slopes, for_turned_keys, for_turned_values, for_keys, for_block]| {
                let turned_keys = Right::new(self.keys.get(head).transposed(), count, for_turned_keys);
                let turned_values = Right::new(self.values.get(head).transposed(), count, for_turned_values);
                let keys = Right::new(self.keys.get(head), count, for_keys);
                // The last queries see every key, so they go first, and set the sums that the others add to.
                for first in (0..count).step_by(QUERIES).rev() {
                    let rows = first..count.min(first + QUERIES);
                    let addend = if rows.end == count { Addend::Zero } else { Addend::Result };
                    let of_queries = of_queries.part(rows.clone(), 0..width);
                    let block = self.weigh(head, rows.clone(), &turned_keys, room, weights);
                    let (shape, upstream) = ([block.rows, block.len], upstream.rows(rows.clone()));
                    turned_values.multiply(upstream, room, Addend::Zero, Grid::new(slopes, shape, pitch));
                    self.drop_out(head, first, block, slopes);
                    block.pull_back(weights, slopes);
                    self.drop_out(head, first, block, weights);
                    if self.scales_first() {
                        self.unscale(block, slopes, of_bias.as_mut().map(|all| &mut all[first * self.len..]));
                    }

                    let [weights, slopes] =
                        [&*weights, &*slopes].map(|block| Matrix::of(block, shape, pitch));
                    keys.multiply(slopes, room, Addend::Zero, of_queries);
                    for (left, right, sums) in [
                        (slopes, self.queries.get(head).rows(rows), &mut of_keys),
                        (weights, upstream, &mut of_values),
                    ] {
                        let sums = sums.part(0..block.len, 0..right.shape[1]);
                        Right::new(right, block.len, for_block).multiply(
                            left.transposed(),
                            room,
                            addend,
                            sums,
                        );
                    }
                }
            },
        );
    }
}
