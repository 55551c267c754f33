//! The search for NaN inside `detect_nan`, and what is said of one.

use std::panic::Location;

use situ_kernels::builtin::float;
use situ_kernels::{DType, Layout, Reducer, Scalar};

use super::node::Node;
use super::step::Share;
use super::{Saved, Site};
use crate::error::{AtCaller, Result, error};
use crate::raw::{Arg, Raw, args, broadcasts_to};
use crate::scope::detects_nan;

/// Something that a result was computed from, and what to call it.
pub(super) type Operand<'a> = (String, Arg<'a>);
type Caller = &'static Location<'static>;

impl Raw {
    /// Inside `detect_nan`, refuses this result of the current operation on `inputs` if it has a NaN.
    #[inline]
    pub(crate) fn check_for_nan(&self, inputs: &[Arg<'_>]) -> Result<()> {
        if detects_nan() { self.check_result(inputs) } else { Ok(()) }
    }

    #[cold]
    fn check_result(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let Some(Site { name, location, .. }) = Site::current() else { return Ok(()) };
        let title = |number| if inputs.len() == 1 { "its input".into() } else { format!("input {number}") };
        let operands: Vec<_> =
            inputs.iter().enumerate().map(|(number, &input)| (title(number), input)).collect();
        self.refuse_nan(name, &operands, location)
    }

    /// An error at `location` that blames `maker`, if there is a NaN.
    pub(super) fn refuse_nan(&self, maker: &str, operands: &[Operand<'_>], location: Caller) -> Result<()> {
        if !self.dtype().is_float() || self.is_empty() {
            return Ok(());
        }
        // The first NaN counts as the largest.
        let (position, value) = self.detach().largest(location)?;
        if !value.is_nan() {
            return Ok(());
        }
        let describe = |(title, operand): &Operand<'_>| {
            Ok(format!("{title} {}", describe(*operand, self.shape(), &position, location)?))
        };
        let causes = operands.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let causes =
            if causes.is_empty() { String::new() } else { format!(", where {}", causes.join(" and ")) };
        Err(error!(NotANumber, "{maker} made a NaN at position {position:?} of {:?}{causes}", self.shape()))
            .at(location)
    }

    /// The position and the value of the first largest element of an untracked tensor that has some.
    fn largest(&self, location: Caller) -> Result<(Vec<usize>, f64)> {
        let number =
            self.reduced(Reducer::ArgMax, 0..self.rank(), DType::I64)?.read_number(location)? as usize;
        let position: Vec<_> =
            Layout::contiguous(self.shape()).axes().map(|(size, stride)| number / stride % size).collect();
        self.value_at(&position, location).map(|value| (position, value))
    }

    /// The element that broadcasts to `position`.
    fn value_at(&self, position: &[usize], location: Caller) -> Result<f64> {
        let indices = position[position.len() - self.rank()..].iter().zip(self.shape());
        let narrowed = |part: Self, (axis, (&index, &size))| part.part(axis, index % size, 1);
        indices.enumerate().fold(self.detach(), narrowed).read_number(location)
    }

    /// The value of a single element, in a transfer that is listed but never refused.
    pub(crate) fn read_number(&self, location: Caller) -> Result<f64> {
        let number = self.inspect(location)?.cast(DType::F64)?.contiguous()?;
        Ok(bytemuck::pod_read_unaligned(number.host_bytes().unwrap_or_default()))
    }
}

/// Refuses the `shares` that a rule of `node` has made of `upstream` and `saved`, if one has a NaN.
#[cold]
pub(super) fn check_shares(
    node: &Node,
    shares: &[Share],
    upstream: &[Option<Raw>],
    saved: &[Saved],
) -> Result<()> {
    let Some(Site { name, location, .. }) = node.site else { return Ok(()) };
    let title =
        |number| if saved.len() == 1 { "its saved input".into() } else { format!("saved input {number}") };
    let operands: Vec<_> = (saved.iter().enumerate().map(|(number, saved)| (title(number), saved.arg())))
        .chain(
            upstream.iter().flatten().map(|upstream| ("the upstream gradient".into(), Arg::Tensor(upstream))),
        )
        .collect();
    for share in shares {
        if let Share::Input(input, Some(gradient)) = share {
            // The parts of a sum over rows have no position that the user knows.
            let gradient = gradient.detach();
            let has_own_shape =
                upstream.iter().flatten().any(|upstream| upstream.shape() == gradient.shape());
            let gradient =
                if has_own_shape { gradient } else { gradient.sum_to(&node.inputs[*input].shape)? };
            gradient.refuse_nan(&format!("the backward pass of {name}"), &operands, location)?;
        }
    }
    Ok(())
}

/// What `operand` holds at `position` of a result of `shape`, and anything elsewhere in it that is not finite.
fn describe(operand: Arg<'_>, shape: &[usize], position: &[usize], location: Caller) -> Result<String> {
    let tensor = match operand {
        Arg::Tensor(tensor) if !tensor.is_empty() => tensor.detach(),
        Arg::Number(Scalar::Int(number)) => return Ok(format!("is {number}")),
        Arg::Number(Scalar::Real(number)) => return Ok(format!("is {}", shown(number, DType::F64))),
        other => return Ok(format!("is of {:?}", other.shape())),
    };
    let (own, show) = (tensor.shape(), |value| shown(value, tensor.dtype()));
    let there = broadcasts_to(own, shape).then(|| tensor.value_at(position, location)).transpose()?;
    let mut text = match there {
        Some(value) if !value.is_finite() => return Ok(format!("is {}", show(value))),
        Some(value) => format!("is {}", show(value)),
        None => {
            let extreme =
                |reducer| tensor.reduced(reducer, 0..own.len(), tensor.dtype())?.read_number(location);
            format!("is {own:?} of {} to {}", show(extreme(Reducer::Min)?), show(extreme(Reducer::Max)?))
        }
    };
    if tensor.dtype().is_float() {
        let (elsewhere, size) = tensor.computed(float::abs::kernel(), args![&tensor])?.largest(location)?;
        if !size.is_finite() {
            text += &format!(" (it is {} at {elsewhere:?})", show(tensor.value_at(&elsewhere, location)?));
        }
    }
    Ok(text)
}

/// With no more digits than `dtype` has.
fn shown(value: f64, dtype: DType) -> String {
    let text = if dtype.is_float() && dtype != DType::F64 {
        format!("{:?}", value as f32)
    } else {
        format!("{value:?}")
    };
    text.trim_end_matches(".0").into()
}
