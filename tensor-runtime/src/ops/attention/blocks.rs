//! Attention from the primitives, a block of queries at a time.
//!
//! Only one block of scores exists at any moment. The backward pass computes each again instead of keeping it.

use situ_kernels::Layout;
use situ_kernels::builtin::rows;

use super::Attention;
use crate::error::Result;
use crate::ops::Binary;
use crate::raw::{Arg, Raw, args, resized};

/// Fewer queries than this make poor matrix products.
const LEAST_BLOCK: usize = 32;

impl Attention {
    /// The axis along which queries, keys and values are counted.
    fn axis(&self) -> usize {
        self.queries.rank() - 2
    }

    fn count(&self, of: &Raw) -> usize {
        of.shape()[self.axis()]
    }

    fn block(&self) -> usize {
        let scores_per_query = self.queries.shape()[..self.axis()]
            .iter()
            .product::<usize>()
            .saturating_mul(self.count(&self.keys));
        (self.queries.backend().piece_budget() / scores_per_query.max(1)).max(LEAST_BLOCK)
    }

    /// The keys and values that the queries before `end` can see.
    fn seen(&self, end: usize) -> [Raw; 2] {
        let hidden = if self.form.is_causal { self.count(&self.queries) - end } else { 0 };
        [&self.keys, &self.values].map(|x| x.part(self.axis(), 0, self.count(x).saturating_sub(hidden)))
    }

    /// The part of something with the shape of all scores that belongs to `scores`, whose queries begin at `start`.
    fn beside(&self, all: &Raw, scores: &Raw, start: usize) -> Raw {
        all.part(self.axis(), start, self.count(scores)).part(
            self.axis() + 1,
            0,
            scores.shape()[self.axis() + 1],
        )
    }

    /// How much each of `queries`, which begin at `start`, takes from each of the first `keys`, before any dropout.
    fn weights(&self, queries: &Raw, keys: &Raw, start: usize) -> Result<Raw> {
        let scores = queries.multiply(&keys.transposed(), None, self.form.rounding, queries.dtype())?;
        let [bias, mask] =
            [&self.bias, &self.mask].map(|all| all.as_ref().map(|all| self.beside(all, &scores, start)));
        let lead = if self.form.is_causal {
            self.count(&self.keys) as f64 - self.count(&self.queries) as f64
        } else {
            f64::INFINITY
        };
        let numbers = Layout::strided(&[self.count(queries)], &[1], start);
        let allowed = mask.as_ref().map_or(1.0.into(), Arg::Tensor);
        let args = args![&scores, self.form.scale, bias.as_ref(), allowed, Arg::Offsets(&numbers), lead];
        scores.apply_to_rows(rows::attention_weights::kernel(), &args)
    }

    /// A block of weights, or of their gradients, after any dropout.
    fn dropped(&self, block: Raw, start: usize) -> Result<Raw> {
        let Some(dropout) = self.form.dropout else { return Ok(block) };
        let (axis, shape) = (self.axis(), block.shape());
        let all = Layout::contiguous(&resized(self.queries.shape(), axis + 1, self.count(&self.keys)));
        block.drop_out(
            dropout,
            all.narrow(axis, start, shape[axis]).narrow(axis + 1, 0, shape[axis + 1]),
            block.dtype(),
        )
    }

    /// With all scores in memory, and tracked. A second derivative needs that.
    pub(super) fn at_once(&self) -> Result<Raw> {
        let weights = self.dropped(self.weights(&self.queries, &self.keys, 0)?, 0)?;
        weights.multiply(&self.values, None, self.form.rounding, weights.dtype())
    }

    pub(super) fn in_blocks(&self) -> Result<Raw> {
        Raw::in_pieces(self.axis(), self.count(&self.queries), self.block(), |start, count| {
            let [keys, values] = self.seen(start + count);
            let weights = self.weights(&self.queries.part(self.axis(), start, count), &keys, start)?;
            self.dropped(weights, start)?.wide_product(&values, self.form.rounding)
        })
    }

    /// Those of the queries, the keys and the values, and that of the bias if it is wanted.
    pub(super) fn gradients_in_blocks(
        &self,
        upstream: &Raw,
        wants_bias: bool,
    ) -> Result<([Raw; 3], Option<Raw>)> {
        let (axis, upstream, rounding) = (self.axis(), upstream.multipliable()?, self.form.rounding);
        let zeros = |bias: &Raw| Raw::zeros(bias.place(), bias.shape(), bias.dtype());
        let (mut sums, mut of_bias) =
            ([None, None], self.bias.as_ref().filter(|_| wants_bias).map(zeros).transpose()?);
        let of_queries = Raw::in_pieces(axis, self.count(&self.queries), self.block(), |start, count| {
            let ([keys, values], upstream) = (self.seen(start + count), upstream.part(axis, start, count));
            let queries = self.queries.part(axis, start, count);
            let weights = self.weights(&queries, &keys, start)?;
            let of_values =
                self.dropped(weights.clone(), start)?.transposed().wide_product(&upstream, rounding)?;
            let of_weights = self.dropped(upstream.wide_product(&values.transposed(), rounding)?, start)?;
            let of_dots = self.slopes(weights, of_weights, of_bias.as_mut(), start)?;
            let of_keys = of_dots.transposed().wide_product(&queries, rounding)?;
            for (sum, term) in sums.iter_mut().zip([of_keys, of_values]) {
                *sum = Some(self.add_to_start(sum.take(), term)?);
            }
            of_dots.wide_product(&keys, rounding)
        })?;
        let [of_keys, of_values] = sums.map(|sum| sum.expect("there is always a first piece"));
        Ok(([of_queries, of_keys, of_values], of_bias))
    }

    /// From the `gradients` of `weights` to those of their dot products. It frees both, and writes its rows `of_bias`.
    fn slopes(&self, weights: Raw, gradients: Raw, of_bias: Option<&mut Raw>, start: usize) -> Result<Raw> {
        let slopes = |scale: f64| {
            weights.apply_to_rows(rows::attention_slopes::kernel(), &args![&weights, &gradients, scale])
        };
        let Some(of_bias) = of_bias else { return slopes(self.form.scale) };
        let (of_scores, keys) = (slopes(1.0)?, self.axis() + 1);
        let hidden = resized(of_scores.shape(), keys, of_bias.shape()[keys] - of_scores.shape()[keys]);
        let rows = Raw::concat(&[&of_scores, &Raw::zeros(of_bias.place(), &hidden, of_bias.dtype())?], -1)?;
        of_bias.write_part(self.axis(), start, &rows)?;
        of_scores.binary(Binary::Mul, self.form.scale)
    }

    /// `term` plus `sum`, which covers only the keys that earlier queries saw.
    fn add_to_start(&self, sum: Option<Raw>, term: Raw) -> Result<Raw> {
        match sum {
            Some(sum) if sum.shape() == term.shape() => sum.plus(&term),
            Some(sum) => term.plus_part(self.axis(), 0, &sum),
            None => Ok(term),
        }
    }
}
