//! Scaled dot-product attention: the choice between a device's own kernels and the primitives.

mod blocks;
mod operands;

use situ_kernels::{DType, Dropout};

pub(crate) use self::operands::Attending;
use self::operands::Operands;
use super::random::draw_dropout;
use crate::autograd::{Derivation, Step};
use crate::backend;
use crate::backend::{AttentionBackward, Few, Rounding};
use crate::error::{Result, ensure};
use crate::raw::{Arg, Raw, checked_len, resized, spliced};

/// All of a call but its tensors.
#[derive(Clone, Copy)]
struct Form {
    is_causal: bool,
    scale: f64,
    dropout: Option<Dropout>,
    rounding: Rounding,
    /// The heads whose rows alternated in the queries as they were given. Where it costs nothing more, results are
    /// laid out likewise, so that joining the heads again takes no copy.
    interleaved: usize,
    /// Whether the operands are copies that were made together.
    is_joined: bool,
}

/// Operands with the same leading axes, in the type of their arithmetic.
struct Attention {
    queries: Raw,
    keys: Raw,
    values: Raw,
    mask: Option<Raw>,
    bias: Option<Raw>,
    /// The result and what the device's kernel has left for its gradient, if anything.
    kept: Option<[Raw; 2]>,
    form: Form,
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
    pub(crate) fn attention(&self, keys: &Self, values: &Self, options: &Attending) -> Result<Self> {
        let Operands { matrices, stack, mask, bias, is_causal, shape } =
            Operands::new([self, keys, values], options)?;
        let scale = options.scale.unwrap_or((self.shape()[self.rank() - 1].max(1) as f64).sqrt().recip());
        ensure!(scale.is_finite(), InvalidArgument, "attention: the scale must be finite, but is {scale}");
        let (dropout, rounding, stored) =
            (draw_dropout(options.dropout)?, self.rounding(), self.activation_type());

        let spread = |x: &Self| x.broadcast_to(&spliced(x.shape(), 0..x.rank() - 2, &stack));
        let inputs = [spread(&matrices[0])?, spread(&matrices[1])?, spread(&matrices[2])?];
        let operand =
            |x: &Self| spread(&if stored == x.dtype() { x.detach() } else { x.rounded(stored, None)? });
        let (queries, keys, values) =
            (operand(&matrices[0])?, operand(&matrices[1])?, operand(&matrices[2])?);
        // A result whose heads are yet to be merged with their groups gains nothing by it.
        let interleaved = if stack.len() + 2 == shape.len() && stack[..] == shape[..stack.len()] {
            interleaved_heads(&queries)
        } else {
            1
        };
        let form = Form { is_causal, scale, dropout, rounding, interleaved, is_joined: false };
        let mut attention = Attention {
            queries,
            keys,
            values,
            mask,
            bias: bias.as_ref().map(Self::detach),
            kept: None,
            form,
        };
        let result = attention.forward(stored)?;
        let inputs: Few<_> = inputs.iter().chain(&bias).collect();
        attention.derivation(&inputs).of(result).reshape(&shape)?.cast(self.dtype())
    }
}

impl Attention {
    /// The rule for the tracked `inputs`. It saves their copies, if it has made any, in their place.
    fn derivation(self, inputs: &[&Raw]) -> Derivation {
        let Self { queries, keys, values, mask, bias, kept, form } = self;
        let (has_bias, has_mask) = (bias.is_some(), mask.is_some());
        let mut saved: Few<_> = [queries, keys, values]
            .into_iter()
            .chain(bias)
            .chain(mask)
            .chain(kept.into_iter().flatten())
            .collect();
        saved.iter_mut().zip(inputs).for_each(|(copy, input)| copy.set_origin(input.origin().cloned()));
        let (inputs, saved): (Few<_>, Few<_>) =
            (inputs.iter().copied().map(Arg::Tensor).collect(), saved.iter().map(Arg::Tensor).collect());
        Derivation::new().jointly(&inputs, &saved, move |step| {
            let mut saved = step.saved.iter().map(|saved| saved.tensor().clone());
            let [queries, keys, values] =
                [(); 3].map(|()| saved.next().expect("there are always three matrices"));
            let [bias, mask] = [has_bias, has_mask].map(|has| has.then(|| saved.next()).flatten());
            let kept = saved.next().zip(saved.next()).map(Into::into);
            Self { queries, keys, values, mask, bias, kept, form }.pull_back(step)
        })
    }

    fn pull_back(self, step: &mut Step<'_>) -> Result<()> {
        let Some(upstream) = &step.upstream[0] else { return Ok(()) };
        if self.is_void() {
            (0..4).for_each(|input| step.give_zero(input));
            return Ok(());
        }
        if step.is_tracked() {
            // Rounded copies stand in for the inputs, whose gradients must not be rounded with them.
            let (queries, keys, values) =
                (self.queries.widened()?, self.keys.widened()?, self.values.widened()?);
            return Self { queries, keys, values, ..self }.at_once().map(|result| step.replay(&[result]));
        }
        let dtypes = [0, 1, 2].map(|input| {
            step.wanted(input).map_or(self.queries.stored_type(), |input| step.stored_type(input))
        });
        for (input, gradient) in
            self.gradients(upstream, dtypes, step.wanted(3).is_some())?.into_iter().enumerate()
        {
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
        let [mask, bias] = [&self.mask, &self.bias].map(|x| x.as_ref().map(Raw::view));
        let Form { is_causal, scale, dropout, interleaved, .. } = self.form;
        let is_empty = [queries, keys, values].iter().any(|x| x.layout.is_empty());
        (!is_empty).then_some(backend::Attention {
            queries,
            keys,
            values,
            mask,
            bias,
            scale,
            dropout,
            is_causal,
            interleaved,
        })
    }

    /// The untracked result, stored as `stored`.
    fn forward(&mut self, stored: DType) -> Result<Raw> {
        let (place, dtype, last) = (self.queries.place(), self.queries.dtype(), self.queries.rank() - 1);
        let shape = resized(self.queries.shape(), last, self.values.shape()[last]);
        if self.is_void() {
            return Raw::zeros(place, &shape, dtype);
        }
        checked_len(&shape)?;
        if let Some(operands) = self.operands()
            && let Some((result, kept)) = place.backend().attend(operands, self.form.rounding, stored)?
        {
            let result = Raw::owning(place, result).into_result(dtype, stored)?;
            self.kept = kept.map(|kept| [result.clone(), Raw::owning(place, kept)]);
            return Ok(result);
        }
        self.make_multipliable()?;
        self.in_blocks()?.into_result(dtype, stored)
    }

    /// Copies the operands that every block would copy again.
    fn make_multipliable(&mut self) -> Result<()> {
        let all = [&self.queries, &self.keys, &self.values];
        self.form.is_joined =
            all.iter().all(|x| x.shape() == all[0].shape() && !x.is_empty() && !x.is_multipliable());
        [self.queries, self.keys, self.values] = match all {
            _ if self.form.is_joined => copied_together(all.map(Raw::clone))?,
            [queries, keys, values] => {
                [queries.multipliable()?, keys.multipliable()?, values.multipliable()?]
            }
        };
        Ok(())
    }

    /// Those of the queries, the keys and the values, which may be stored as `dtypes`, and that of the bias if it is wanted.
    fn gradients(&self, upstream: &Raw, dtypes: [DType; 3], wants_bias: bool) -> Result<Few<Raw>> {
        let kept = self.kept.as_ref().map(|kept| kept.each_ref().map(Raw::view));
        let backward = AttentionBackward { kept, upstream: upstream.view(), dtypes, wants_bias };
        if let Some(operands) = self.operands()
            && let Some(gradients) =
                upstream.backend().attention_gradients(operands, self.form.rounding, &backward)?
        {
            return Ok(gradients
                .into_iter()
                .map(|gradient| Raw::owning(upstream.place(), gradient).typed(upstream.dtype()))
                .collect());
        }
        let (mut gradients, of_bias) = self.gradients_in_blocks(upstream, wants_bias)?;
        if self.form.is_joined && self.form.interleaved > 1 {
            let swap_heads_and_rows = |x: Raw| x.swap_axes(x.rank() - 3, x.rank() - 2);
            gradients = copied_together(gradients.map(swap_heads_and_rows))?.map(swap_heads_and_rows);
        }
        Ok(gradients.into_iter().chain(of_bias).collect())
    }
}
