//! Attention from the primitives, a block of queries at a time.
//!
//! Only one block of scores exists at any moment. The backward pass computes each again instead of keeping it.

use situ_kernels::Layout;
use situ_kernels::builtin::rows;

use super::Attention;
use crate::error::Result;
use crate::ops::Visibility;
use crate::raw::{Arg, Raw, args};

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

    fn scale(&self) -> f64 {
        (self.queries.shape()[self.axis() + 1].max(1) as f64).sqrt().recip()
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
        let hidden =
            if matches!(self.visibility, Visibility::Causal) { self.count(&self.queries) - end } else { 0 };
        [&self.keys, &self.values].map(|x| x.part(self.axis(), 0, self.count(x).saturating_sub(hidden)))
    }

    /// How much each of `queries`, which begin at `start`, takes from each of the first `keys`.
    fn weights(&self, queries: &Raw, keys: &Raw, start: usize) -> Result<Raw> {
        let (axis, count) = (self.axis(), self.count(queries));
        let scores = queries.multiply(&keys.transposed(), None, self.rounding)?;
        let (mask, lead) = match &self.visibility {
            Visibility::All => (None, f64::INFINITY),
            Visibility::Causal => (None, self.count(&self.keys) as f64 - self.count(&self.queries) as f64),
            Visibility::Masked(mask) => (Some(mask.part(axis, start, count)), f64::INFINITY),
        };
        let numbers = Layout::strided(&[count], &[1], start);
        let args = args![
            &scores,
            self.scale(),
            mask.as_ref().map_or(1.0.into(), Arg::Tensor),
            Arg::Offsets(&numbers),
            lead
        ];
        scores.apply_to_rows(rows::attention_weights::kernel(), &args)
    }

    /// From the `gradients` of `weights` to those of their scores. It frees both.
    fn slopes(&self, weights: Raw, gradients: Raw) -> Result<Raw> {
        weights.apply_to_rows(rows::attention_slopes::kernel(), &args![&weights, &gradients, self.scale()])
    }

    /// With all scores in memory, and tracked. A second derivative needs that.
    pub(super) fn at_once(&self) -> Result<Raw> {
        self.weights(&self.queries, &self.keys, 0)?.multiply(&self.values, None, self.rounding)
    }

    pub(super) fn in_blocks(&self) -> Result<Raw> {
        Raw::in_pieces(self.axis(), self.count(&self.queries), self.block(), |start, count| {
            let [keys, values] = self.seen(start + count);
            self.weights(&self.queries.part(self.axis(), start, count), &keys, start)?.product(
                &values,
                None,
                self.rounding,
            )
        })
    }

    pub(super) fn gradients_in_blocks(&self, upstream: &Raw) -> Result<[Raw; 3]> {
        let (axis, upstream) = (self.axis(), upstream.multipliable()?);
        let mut sums: [Option<Raw>; 2] = [None, None];
        let of_queries = Raw::in_pieces(axis, self.count(&self.queries), self.block(), |start, count| {
            let ([keys, values], upstream) = (self.seen(start + count), upstream.part(axis, start, count));
            let queries = self.queries.part(axis, start, count);
            let weights = self.weights(&queries, &keys, start)?;
            let of_values = weights.transposed().product(&upstream, None, self.rounding)?;
            let of_scores =
                self.slopes(weights, upstream.product(&values.transposed(), None, self.rounding)?)?;
            let of_keys = of_scores.transposed().product(&queries, None, self.rounding)?;
            for (sum, term) in sums.iter_mut().zip([of_keys, of_values]) {
                *sum = Some(self.add_to_start(sum.take(), term)?);
            }
            of_scores.product(&keys, None, self.rounding)
        })?;
        let [of_keys, of_values] = sums.map(|sum| sum.expect("there is always a first piece"));
        Ok([of_queries, of_keys, of_values])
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
