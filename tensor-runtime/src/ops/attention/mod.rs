//! Scaled dot-product attention: its checks, and the choice between a device's own kernels and the primitives.

mod blocks;

use situ_kernels::Dims;

use crate::autograd::{Derivation, Step};
use crate::backend;
use crate::backend::{Few, Rounding};
use crate::error::{Result, ensure, error};
use crate::raw::{Arg, Raw, broadcast, broadcasts_to, checked_len, resized, spliced};

/// Which keys a query may attend to.
#[derive(Clone)]
pub(crate) enum Visibility {
    All,
    /// The last query sees the last key, and each one before it a key less.
    Causal,
    /// Those where this is `true`.
    Masked(Raw),
}

impl Visibility {
    fn mask(&self) -> Option<&Raw> {
        if let Self::Masked(mask) = self { Some(mask) } else { None }
    }
}

/// Operands with the same leading axes.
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
    match (x.shape(), x.layout().strides()) {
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
            return Err(error!(Shape, "{given}: each must be [.., length, width]"));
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
        let result = attention.forward()?;
        attention.derivation(&operands).of(result).cast(self.dtype())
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

    /// The rule for the tracked `operands`. It saves their copies, if it has made any, in their place.
    fn derivation(self, operands: &[Raw; 3]) -> Derivation {
        let Self { queries, keys, values, visibility, rounding, interleaved, is_joined } = self;
        let mut copies = [queries, keys, values];
        copies
            .iter_mut()
            .zip(operands)
            .for_each(|(copy, operand)| copy.set_origin(operand.origin().cloned()));
        let (is_causal, mask) = (matches!(visibility, Visibility::Causal), visibility.mask());
        let saved: Few<_> = copies.iter().chain(mask).map(Arg::Tensor).collect();
        Derivation::new().jointly(&saved[..3], &saved, move |step| {
            let [queries, keys, values] = [0, 1, 2].map(|i| step.saved[i].tensor().clone());
            let visibility = match step.saved.get(3) {
                Some(mask) => Visibility::Masked(mask.tensor().clone()),
                None if is_causal => Visibility::Causal,
                None => Visibility::All,
            };
            Self { queries, keys, values, visibility, rounding, interleaved, is_joined }.pull_back(step)
        })
    }

    fn pull_back(&self, step: &mut Step<'_>) -> Result<()> {
        let Some(upstream) = &step.upstream[0] else { return Ok(()) };
        if step.is_tracked() && !self.is_void() {
            return self.at_once().map(|result| step.replay(&[result]));
        }
        for (input, gradient) in self.gradients(upstream)?.into_iter().enumerate() {
            step.give(input, gradient);
        }
        Ok(())
    }

    /// Whether no query takes anything from any value. The other sizes may then be vast.
    fn is_void(&self) -> bool {
        self.values.is_empty() || self.queries.shape()[self.queries.rank() - 2] == 0
    }

    /// The operands for a kernel of the device, unless one is empty.
    fn operands(&self) -> Option<backend::Attention<'_>> {
        let [queries, keys, values] = [&self.queries, &self.keys, &self.values].map(Raw::view);
        let (mask, is_causal) =
            (self.visibility.mask().map(Raw::view), matches!(self.visibility, Visibility::Causal));
        let is_empty = [queries, keys, values].iter().any(|x| x.layout.is_empty());
        (!is_empty).then_some(backend::Attention {
            queries,
            keys,
            values,
            mask,
            is_causal,
            interleaved: self.interleaved,
        })
    }

    fn forward(&self) -> Result<Raw> {
        let (queries, last) = (&self.queries, self.queries.rank() - 1);
        let shape = resized(queries.shape(), last, self.values.shape()[last]);
        if self.is_void() {
            return Raw::zeros(queries.place(), &shape, queries.wide_type());
        }
        checked_len(&shape)?;
        if let Some(operands) = self.operands()
            && let Some(result) = queries.backend().attend(operands, self.rounding)?
        {
            return Ok(Raw::owning(queries.place(), result));
        }
        self.in_blocks()
    }

    fn gradients(&self, upstream: &Raw) -> Result<[Raw; 3]> {
        if self.is_void() {
            let zeros = |x: &Raw| Raw::zeros(x.place(), x.shape(), x.wide_type());
            return Ok([zeros(&self.queries)?, zeros(&self.keys)?, zeros(&self.values)?]);
        }
        if let Some(operands) = self.operands()
            && let Some(gradients) =
                upstream.backend().attention_gradients(operands, self.rounding, upstream.view())?
        {
            return Ok(gradients.map(|gradient| Raw::owning(upstream.place(), gradient)));
        }
        let gradients = self.gradients_in_blocks(upstream)?;
        if !self.is_joined || self.interleaved == 1 {
            return Ok(gradients);
        }
        let swap_heads_and_rows = |x: Raw| x.swap_axes(x.rank() - 3, x.rank() - 2);
        Ok(copied_together(gradients.map(swap_heads_and_rows))?.map(swap_heads_and_rows))
    }
}
