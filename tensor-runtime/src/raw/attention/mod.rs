//! Scaled dot-product attention: its checks, and the choice between a device's own kernels and the primitives.

mod blocks;

use situ_kernels::Dims;

use super::Raw;
use super::graph::record;
use super::matmul::Rounding;
use super::shape::{broadcast, broadcasts_to, resized, spliced};
use crate::backend::{self, Fused};
use crate::error::{Result, ensure};

/// Which keys a query may attend to.
#[derive(Clone)]
pub(crate) enum Visibility {
    All,
    /// The last query sees the last key, and each one before it a key less.
    Causal,
    /// Those where this is `true`.
    Masked(Raw),
}

/// Untracked operands with the same leading axes.
struct Attention {
    queries: Raw,
    keys: Raw,
    values: Raw,
    visibility: Visibility,
    rounding: Rounding,
    /// The heads whose rows alternated in the queries as they were given. Where it costs nothing more, results are
    /// laid out likewise, so that joining the heads again takes no copy.
    interleaved: usize,
    /// Whether the operands are copies that were made together.
    is_joined: bool,
}

/// The heads whose rows alternate in `x`, as they do where one projection made them all.
fn interleaved_heads(x: &Raw) -> usize {
    match (x.shape(), x.layout.strides()) {
        (&[.., heads, _, _], &[.., between_heads, between_rows, _]) if between_heads < between_rows => heads,
        _ => 1,
    }
}

/// Contiguous copies of untracked tensors with equal shapes, which a GPU makes in one launch.
fn copied_together(parts: [Raw; 3]) -> Result<[Raw; 3]> {
    let (whole, len) = (Raw::concat(&parts.each_ref(), 0)?, parts[0].shape()[0]);
    Ok([0, 1, 2].map(|i| whole.part(0, i * len, len)))
}

impl Raw {
    pub(crate) fn attention(&self, keys: &Self, values: &Self, mut visibility: Visibility) -> Result<Self> {
        let (q, k, v) = (self.shape(), keys.shape(), values.shape());
        let given = format_args!("attention of queries {q:?}, keys {k:?} and values {v:?}");
        let (
            Some((q_stack, &[count, width])),
            Some((k_stack, &[len, key_width])),
            Some((v_stack, &[value_count, _])),
        ) = (q.split_last_chunk(), k.split_last_chunk(), v.split_last_chunk())
        else {
            return Err(crate::error::error!(Shape, "{given}: each must be [.., length, width]"));
        };
        ensure!(width == key_width, Shape, "{given}: queries have width {width}, but keys {key_width}");
        ensure!(len == value_count, Shape, "{given}: there are {len} keys, but {value_count} values");
        let stack = broadcast("leading axes", [q_stack, k_stack, v_stack].into_iter())
            .map_err(|error| error.within(given))?;
        if let Visibility::Masked(mask) = &mut visibility {
            let scores: Dims = stack.iter().copied().chain([count, len]).collect();
            ensure!(
                broadcasts_to(mask.shape(), &scores),
                Shape,
                "{given}: the mask {:?} does not broadcast to {scores:?}",
                mask.shape()
            );
            *mask = mask.broadcast_to(&scores)?;
        }
        let prepare =
            |x: &Self| x.cast(x.wide_type())?.broadcast_to(&spliced(x.shape(), 0..x.rank() - 2, &stack));
        let operands = [prepare(self)?, prepare(keys)?, prepare(values)?];
        let attention = Attention::new(operands.each_ref().map(Self::detach), visibility, self.rounding())?;
        let mut result = [attention.forward()?];
        let wanted = operands.each_ref().map(Self::is_tracked);
        if wanted.contains(&true) {
            let rule = move |grads: &[Option<Self>]| {
                let all = grads[0]
                    .iter()
                    .map(|upstream| attention.backward(upstream))
                    .collect::<Result<Vec<_>>>()?;
                Ok(all
                    .into_iter()
                    .flatten()
                    .zip(wanted)
                    .filter_map(|(grad, wanted)| wanted.then_some(grad))
                    .collect())
            };
            record(&mut result, operands.iter().filter(|x| x.is_tracked()), true, Box::new(rule));
        }
        result[0].cast(self.dtype)
    }
}

impl Attention {
    fn new(operands: [Raw; 3], visibility: Visibility, rounding: Rounding) -> Result<Self> {
        let interleaved = interleaved_heads(&operands[0]);
        let is_joined = operands
            .iter()
            .all(|x| x.shape() == operands[0].shape() && !x.is_empty() && !x.is_multipliable());
        let [queries, keys, values] = match operands {
            operands if is_joined => copied_together(operands)?,
            [queries, keys, values] => {
                [queries.multipliable()?, keys.multipliable()?, values.multipliable()?]
            }
        };
        Ok(Self { queries, keys, values, visibility, rounding, interleaved, is_joined })
    }

    fn kernels(&self) -> Option<&'static dyn Fused> {
        let Self { queries, keys, values, .. } = self;
        let (&[len, width], value_width) = (keys.shape().last_chunk()?, *values.shape().last()?);
        let is_empty = [queries, keys, values].iter().any(|x| x.is_empty());
        queries.backend().fused().filter(|fused| !is_empty && fused.attends(len, width.max(value_width)))
    }

    /// Whether no query takes anything from any value. The other sizes may then be vast.
    fn is_void(&self) -> bool {
        self.values.is_empty() || self.queries.shape()[self.queries.rank() - 2] == 0
    }

    fn rounded(&self, x: &Raw) -> Result<Raw> {
        x.cast(self.rounding.unwrap_or(x.dtype))
    }

    /// Room for a result of the kernels, in the order of its memory.
    fn room(&self, shape: &[usize]) -> Result<Raw> {
        let mut shape = Dims::from_slice(shape);
        if let ([.., heads, rows, _], 2..) = (&mut shape[..], self.interleaved) {
            std::mem::swap(heads, rows);
        }
        Raw::unset(self.queries.place, &shape, self.queries.wide_type())
    }

    /// Goes between the shape of a result and that of its `room`.
    fn turned(&self, x: Raw) -> Raw {
        if self.interleaved > 1 { x.swap_axes(x.rank() - 3, x.rank() - 2) } else { x }
    }

    fn with_operands(&self, work: impl FnOnce(backend::Attention<'_>) -> Result<()>) -> Result<()> {
        let operands = [self.rounded(&self.queries)?, self.rounded(&self.keys)?, self.rounded(&self.values)?];
        let [queries, keys, values] = operands.each_ref().map(Raw::view);
        let mask = if let Visibility::Masked(mask) = &self.visibility { Some(mask.view()) } else { None };
        let is_causal = matches!(self.visibility, Visibility::Causal);
        work(backend::Attention { queries, keys, values, mask, is_causal, interleaved: self.interleaved })
    }

    fn forward(&self) -> Result<Raw> {
        let (queries, last) = (&self.queries, self.queries.rank() - 1);
        let shape = resized(queries.shape(), last, self.values.shape()[last]);
        if self.is_void() {
            return Raw::zeros(queries.place, &shape, queries.wide_type());
        }
        let Some(fused) = self.kernels() else { return self.in_blocks() };
        let mut result = self.room(&shape)?;
        self.with_operands(|operands| fused.attend(operands, result.dense()))?;
        Ok(self.turned(result))
    }

    fn backward(&self, upstream: &Raw) -> Result<[Raw; 3]> {
        if self.is_void() {
            let zeros = |x: &Raw| Raw::zeros(x.place, x.shape(), x.wide_type());
            return Ok([zeros(&self.queries)?, zeros(&self.keys)?, zeros(&self.values)?]);
        }
        let Some(fused) = self.kernels() else {
            let gradients = self.gradients_in_blocks(upstream)?;
            if !self.is_joined || self.interleaved == 1 {
                return Ok(gradients);
            }
            return Ok(copied_together(gradients.map(|x| self.turned(x)))?.map(|x| self.turned(x)));
        };
        let like = |x: &Raw| self.room(x.shape());
        let (mut gradients, upstream) =
            ([like(&self.queries)?, like(&self.keys)?, like(&self.values)?], self.rounded(upstream)?);
        self.with_operands(|operands| {
            fused.attention_gradients(operands, upstream.view(), gradients.each_mut().map(Raw::dense))
        })?;
        Ok(gradients.map(|gradient| self.turned(gradient)))
    }
}
