//! The attention layer.

use super::init::{uniform, within};
use super::linear::linear;
use super::{Linear, Mode};
use crate::error::{AtCaller, Result, ensure, error};
use crate::ops::{Attending, check_dropout};
use crate::options::{AttentionOptions, MultiheadAttentionOptions};
use crate::raw::{Arg, Raw, checked_len, spliced};
use crate::tensor::Call;
use crate::{Device, Float, Module, Of, On, Param, Tensor};

/// Projects queries, keys and values of `[batch, length, width]`, attends in each head, and projects the result.
///
/// ```
/// use situ::options::AttentionOptions;
/// use situ::prelude::*;
///
/// let (attention, x) = (nn::MultiheadAttention::<Cpu>::new(16, 4)?, Tensor::<Cpu>::randn([2, 3, 16])?);
/// let is_token = Tensor::<Cpu, bool>::from_slice(&[true, true, true, true, true, false], [2, 1, 1, 3])?;
/// let y = attention.forward_with(&x, &x, &x, AttentionOptions::new().mask(&is_token))?;
/// assert_eq!(y.shape(), [2, 3, 16]);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Debug, Module)]
pub struct MultiheadAttention<D: Device, E: Float = f32> {
    /// `[3 × width, width]`: the next three stacked, in their place, if keys and values are as wide as queries.
    pub in_proj_weight: Option<Param<D, E>>,
    /// `[width, width]`.
    pub q_proj_weight: Option<Param<D, E>>,
    /// `[width, key width]`.
    pub k_proj_weight: Option<Param<D, E>>,
    /// `[width, value width]`.
    pub v_proj_weight: Option<Param<D, E>>,
    /// `[3 × width]`: those of the queries, the keys and the values.
    pub in_proj_bias: Option<Param<D, E>>,
    /// From the joined heads to the output.
    pub out_proj: Linear<D, E>,
    heads: usize,
    dropout: f64,
    mode: Mode<D>,
}

impl<D: Device, E: Float> MultiheadAttention<D, E> {
    /// A layer with biases, which start at 0. The inputs' weights start as by
    /// [`xavier_uniform`](super::init::xavier_uniform), and the output's as a [`Linear`]'s.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless both are positive, and `heads` divides `width`.
    #[track_caller]
    pub fn new(width: usize, heads: usize) -> Result<Self> {
        Self::with(width, heads, MultiheadAttentionOptions::new())
    }

    /// [`new`](Self::new) with options.
    ///
    /// # Errors
    /// Also unless the dropout is from 0 to 1.
    #[track_caller]
    pub fn with(width: usize, heads: usize, options: MultiheadAttentionOptions) -> Result<Self> {
        let MultiheadAttentionOptions { bias, dropout, key_width, value_width } = options;
        check_heads(width, heads).and(check_dropout(dropout)).at_caller()?;
        let (in_proj_weight, [q_proj_weight, k_proj_weight, v_proj_weight]) =
            match [key_width, value_width].map(|own| own.unwrap_or(width)) {
                widths if widths == [width; 2] => (Some(xavier(3 * width, width)?), [None, None, None]),
                [keys, values] => {
                    (None, [xavier(width, width)?, xavier(width, keys)?, xavier(width, values)?].map(Some))
                }
            };
        let (in_proj_bias, out_bias) = match bias {
            true => {
                (Some(Param::new(Tensor::zeros([3 * width])?)), Some(Param::new(Tensor::zeros([width])?)))
            }
            false => (None, None),
        };
        let out_proj = Linear::from_parts(uniform(&[width, width], width)?, out_bias)?;
        Ok(Self {
            in_proj_weight,
            q_proj_weight,
            k_proj_weight,
            v_proj_weight,
            in_proj_bias,
            out_proj,
            heads,
            dropout,
            mode: Mode::new(),
        })
    }

    /// The output for each query, which sees all keys. Single sequences, `[length, width]`, need no batch axis.
    ///
    /// # Errors
    /// [`Shape`](crate::ErrorKind::Shape) for other widths or unequal batches, and unless each key has a value.
    #[track_caller]
    pub fn forward(
        &self,
        query: impl On<D> + Of<E>,
        key: impl On<D> + Of<E>,
        value: impl On<D> + Of<E>,
    ) -> Result<Tensor<D, E>> {
        self.forward_with(query, key, value, AttentionOptions::new())
    }

    /// [`forward`](Self::forward) with the options of [`Tensor::attention_with`].
    ///
    /// A mask is `true` where a query may look, unlike those of PyTorch's layer. It broadcasts to
    /// `[batch, heads, queries, keys]`, so one for padding is `[batch, 1, 1, keys]`. A dropout above 0 takes the place of
    /// the layer's own. In evaluation there is neither.
    #[track_caller]
    pub fn forward_with(
        &self,
        query: impl On<D> + Of<E>,
        key: impl On<D> + Of<E>,
        value: impl On<D> + Of<E>,
        options: AttentionOptions<D, E>,
    ) -> Result<Tensor<D, E>> {
        let query = Tensor::<D, E>::raw_operand(&query).at_caller()?;
        let key = Tensor::<D, E>::raw_operand(&key).at_caller()?;
        let value = Tensor::<D, E>::raw_operand(&value).at_caller()?;
        let weights = [&self.in_proj_weight, &self.q_proj_weight, &self.k_proj_weight, &self.v_proj_weight];
        let layer = Layer {
            weights: weights.into_iter().flatten().map(|weight| weight.slot.get()).collect(),
            bias: self.in_proj_bias.as_ref().map(|bias| bias.slot.get()),
            heads: self.heads,
            dropout: self.mode.is_training().then_some(self.dropout),
        };
        let joined = layer.attend([&query, &key, &value], options.raw.at_caller()?);
        self.out_proj.forward(Tensor::<D, E>::wrap(joined)?)
    }
}

#[track_caller]
fn xavier<D: Device, E: Float>(outputs: usize, inputs: usize) -> Result<Param<D, E>> {
    within(&[outputs, inputs], (6.0 / (outputs as f64 + inputs as f64)).sqrt())
}

fn check_heads(width: usize, heads: usize) -> Result<()> {
    ensure!(
        width > 0 && width.is_multiple_of(heads),
        InvalidArgument,
        "attention: a width of {width} does not split into {heads} heads"
    );
    checked_len(&[3, width]).map(drop)
}

/// All but the last projection, without its types.
struct Layer {
    /// One, or three.
    weights: Vec<Raw>,
    bias: Option<Raw>,
    heads: usize,
    /// `None` in evaluation.
    dropout: Option<f64>,
}

impl Layer {
    /// The results of the heads, side by side.
    #[track_caller]
    fn attend(&self, inputs: [&Raw; 3], mut options: Attending) -> Result<Raw> {
        let _call = Call::start("multihead_attention");
        check_dropout(options.dropout)?;
        options.dropout =
            self.dropout.map_or(0.0, |own| if options.dropout > 0.0 { options.dropout } else { own });
        let in_heads = |x: &Raw| {
            let last = x.rank() - 1;
            let shape = spliced(x.shape(), last..last + 1, &[self.heads, x.shape()[last] / self.heads]);
            x.reshape(&shape)?.transpose(-3, -2)
        };
        let heads = self.project(inputs)?.iter().map(in_heads).collect::<Result<Vec<_>>>()?;
        let joined =
            heads[0].attention(&heads[1], &heads[2], &options)?.transpose(-3, -2)?.flatten(-2, -1)?;
        let operands = inputs.into_iter().chain(&self.weights).chain(&self.bias).chain(&options.bias);
        joined.check_for_nan(&operands.map(Arg::Tensor).collect::<Vec<_>>())?;
        Ok(joined)
    }

    /// The widths of the three inputs. The layer's fields are public, so they may have been replaced.
    fn widths(&self) -> Result<[usize; 3]> {
        let (weights, bias) =
            (Vec::from_iter(self.weights.iter().map(Raw::shape)), self.bias.as_ref().map(Raw::shape));
        let widths = match weights[..] {
            [&[rows, width]] if rows == width.saturating_mul(3) => Some([width; 3]),
            [&[q_rows, q], &[k_rows, k], &[v_rows, v]] if [q_rows, k_rows, v_rows] == [q; 3] => {
                Some([q, k, v])
            }
            _ => None,
        };
        let fits =
            |[q, ..]: &[usize; 3]| q.is_multiple_of(self.heads) && bias.is_none_or(|bias| bias == [3 * q]);
        widths.filter(fits).ok_or_else(|| {
            let (heads, bias) = (self.heads, bias.unwrap_or_default());
            error!(
                Shape,
                "attention in {heads} heads cannot project by weights of {weights:?} and a bias of {bias:?}"
            )
        })
    }

    fn project(&self, inputs: [&Raw; 3]) -> Result<Vec<Raw>> {
        let widths = self.widths()?;
        let ([query, key, value], bias) = (inputs.map(Raw::shape), self.bias.as_ref());
        let fits = match (query, key, value) {
            ([q_batch @ .., _, q], [k_batch @ .., keys, k], [v_batch @ .., values, v]) => {
                q_batch == k_batch && k_batch == v_batch && keys == values && [*q, *k, *v] == widths
            }
            _ => false,
        };
        let [q, k, v] = widths;
        ensure!(
            fits,
            Shape,
            "attention needs [batch, queries, {q}], [batch, keys, {k}] and [batch, keys, {v}], but got {query:?}, {key:?} and {value:?}"
        );

        let weights = match &self.weights[..] {
            [stacked] if inputs.iter().all(|&input| std::ptr::eq(input, inputs[0])) => {
                return linear(inputs[0], stacked, bias)?.chunk(3, -1);
            }
            [stacked] => stacked.chunk(3, 0)?,
            apart => apart.to_vec(),
        };
        let biases = bias.map_or(Ok(Vec::new()), |bias| bias.chunk(3, 0))?;
        (0..3).map(|input| linear(inputs[input], &weights[input], biases.get(input))).collect()
    }
}
