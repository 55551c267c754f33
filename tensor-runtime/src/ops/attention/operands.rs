//! The checks of attention, and its operands over the same leading axes.

use situ_kernels::Dims;

use crate::error::{Result, ensure, error};
use crate::raw::{Raw, broadcast, broadcasts_to, spliced};

/// The options of a call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attending {
    /// Whether the last query sees the last key, and each one before it a key less.
    pub is_causal: bool,
    pub mask: Option<Raw>,
    pub bias: Option<Raw>,
    pub scale: Option<f64>,
    pub dropout: f64,
    /// Whether consecutive heads of the queries may share one of the keys and values.
    pub may_group: bool,
}

pub(super) struct Operands {
    /// The queries, keys and values, which broadcast to `stack`.
    pub matrices: [Raw; 3],
    pub stack: Dims,
    /// Both have the shape of the scores.
    pub mask: Option<Raw>,
    pub bias: Option<Raw>,
    pub is_causal: bool,
    /// The shape in which the caller expects the result.
    pub shape: Dims,
}

/// The size of the axis before the last two, if there is one.
fn heads_of(stack: &[usize]) -> usize {
    stack.last().copied().unwrap_or(1)
}

impl Operands {
    pub(super) fn new(matrices: [&Raw; 3], options: &Attending) -> Result<Self> {
        let [q, k, v] = matrices.map(Raw::shape);
        let given = format_args!("attention of queries {q:?}, keys {k:?} and values {v:?}");
        let (
            Some((q_stack, &[count, width])),
            Some((k_stack, &[len, key_width])),
            Some((v_stack, &[value_count, value_width])),
        ) = (q.split_last_chunk(), k.split_last_chunk(), v.split_last_chunk())
        else {
            return Err(error!(Shape, "{given}: each must be [.., length, width]"));
        };
        ensure!(width == key_width, Shape, "{given}: queries have width {width}, but keys {key_width}");
        ensure!(len == value_count, Shape, "{given}: there are {len} keys, but {value_count} values");
        let shared =
            broadcast("leading axes", [k_stack, v_stack].into_iter()).map_err(|error| error.within(given))?;
        let (heads, groups) = (heads_of(q_stack), heads_of(&shared));
        let is_grouped = options.may_group && heads > 1 && heads != groups && groups > 0;
        ensure!(
            !is_grouped || heads.is_multiple_of(groups),
            Shape,
            "{given}: the {heads} heads of the queries do not split into {groups} groups"
        );
        let shared = &shared[..shared.len().saturating_sub(is_grouped.into())];
        let shared: Dims = shared.iter().copied().chain(is_grouped.then_some(1)).collect();
        let stack =
            broadcast("leading axes", [q_stack, &shared].into_iter()).map_err(|error| error.within(given))?;

        let scores: Dims = stack.iter().copied().chain([count, len]).collect();
        let over_scores = |name: &str, x: &Option<Raw>| {
            let Some(x) = x else { return Ok(None) };
            let shape = x.shape();
            ensure!(
                broadcasts_to(shape, &scores),
                Shape,
                "{given}: the {name} {shape:?} does not broadcast to {scores:?}"
            );
            x.as_wide().broadcast_to(&scores).map(Some)
        };
        let operands = Self {
            matrices: matrices.map(Raw::as_wide),
            mask: over_scores("mask", &options.mask)?,
            bias: over_scores("bias", &options.bias)?,
            is_causal: options.is_causal,
            shape: stack.iter().copied().chain([count, value_width]).collect(),
            stack,
        };
        if is_grouped { operands.in_groups(groups) } else { Ok(operands) }
    }

    /// With an axis for the groups and one for the heads of a group, along which the keys and values broadcast.
    ///
    /// If each head has a single query, those of a group are the queries of one head instead, so that its keys are read once.
    fn in_groups(self, groups: usize) -> Result<Self> {
        let Self { matrices: [queries, keys, values], stack, mask, bias, is_causal, shape } = self;
        let (size, last, is_single) = (heads_of(&stack) / groups, stack.len() - 1, shape[stack.len()] == 1);
        let split = |x: Raw| {
            let heads = x.rank() - 3;
            x.reshape(&spliced(x.shape(), heads..heads + 1 + usize::from(is_single), &[groups, size]))
        };
        let share = |x: Raw| if is_single { Ok(x) } else { x.unsqueeze(-3) };
        Ok(Self {
            matrices: [split(queries)?, share(keys)?, share(values)?],
            stack: spliced(&stack, last..last + 1, &[groups, size][..2 - usize::from(is_single)]),
            mask: mask.map(split).transpose()?,
            bias: bias.map(split).transpose()?,
            is_causal: is_causal && !is_single,
            shape,
        })
    }
}
