//! Losses.

use situ_kernels::builtin::{float, loss};
use situ_kernels::{Precision, Reducer};

use super::index::{BadId, valid_range};
use super::softmax::Columns;
use super::{Binary, Comparison, select};
use crate::dispatch::{apply, map_rows};
use crate::error::{Error, Result, ensure, error};
use crate::raw::{Arg, Raw, args, spliced};
use crate::scope::without_narrowing;

/// What a loss does with its value for each example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Their mean. With class weights it is weighted, and ignored examples do not count.
    #[default]
    Mean,
    /// Their sum.
    Sum,
    /// Keeps them, in the shape of the labels. An ignored example has loss 0.
    None,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CrossEntropy {
    pub ignored: Option<i64>,
    pub class_weights: Option<Raw>,
    pub smoothing: f64,
    pub reduction: Reduction,
    /// Unless it is the last.
    pub class_axis: Option<isize>,
}

/// A loss that compares each element with its own target.
#[derive(Clone, Copy)]
pub(crate) enum PairLoss {
    Mse,
    BceWithLogits,
    L1,
    Huber { delta: f64 },
    KlDiv,
}

fn bad_label(BadId { value, position, span: (low, high) }: BadId, classes: usize) -> Error {
    let valid = valid_range(classes);
    let error = error!(
        IndexOutOfRange,
        "label {value} at position {position} is out of range for {classes} classes (valid: {valid})"
    );
    error.with_hint(match value {
        ..0 => format!("if {value} marks examples to skip, use `cross_entropy_with` and `CrossEntropyOptions::new().ignore_index({value})`"),
        _ if low >= 1 && high == classes as i64 => format!("the labels span {low}..={high}; if they count from 1, subtract 1"),
        _ => format!("the labels span {low}..={high}; the last axis of the logits needs a place for each, unless {value} is the `ignore_index`"),
    })
}

fn misshapen_labels(logits: &[usize], labels: &[usize]) -> Error {
    let last = logits.len() - 1;
    let without = |axis: usize| spliced(logits, axis..axis + 1, &[]);
    // PyTorch has the classes on axis 1, so that is tried first.
    if let Some(axis) = (1..last).chain(0..last.min(1)).find(|&axis| without(axis)[..] == *labels) {
        let order: Vec<_> = (0..=last).filter(|&other| other != axis).chain([axis]).collect();
        let error = error!(
            Shape,
            "cross_entropy: the classes must be last, but for labels of {labels:?} they are on axis {axis} of the logits {logits:?}"
        );
        return error.with_hint(format!(
            "give `cross_entropy_with` the option `class_axis({axis})`, or move them to the end with `logits.permute({order:?})?`"
        ));
    }
    let expected = without(last);
    let error =
        error!(Shape, "cross_entropy: logits of {logits:?} need labels of {expected:?}, but got {labels:?}");
    if labels == logits {
        return error.with_hint("a label is the number of its class: for one-hot rows, take `argmax(-1)`");
    }
    error
}

impl Raw {
    #[track_caller]
    pub(crate) fn cross_entropy(&self, labels: &Self, options: &CrossEntropy) -> Result<Self> {
        let CrossEntropy { ignored, ref class_weights, smoothing, reduction, class_axis } = *options;
        let (logits, given) = (self.shape(), labels.shape());
        if let Some(axis) = class_axis {
            let axis = self.axis("cross_entropy", axis)?;
            let expected = spliced(logits, axis..axis + 1, &[]);
            ensure!(
                *given == *expected,
                Shape,
                "cross_entropy: logits of {logits:?} with the classes on axis {axis} need labels of {expected:?}, but got {given:?}"
            );
            return self
                .with_axis_last(axis)?
                .cross_entropy(labels, &CrossEntropy { class_axis: None, ..options.clone() });
        }
        let Some((&classes @ 1.., expected)) = logits.split_last() else {
            return Err(error!(
                Shape,
                "cross_entropy needs logits of [.., classes] with at least one class, but got {logits:?}"
            ));
        };
        if given != expected {
            return Err(misshapen_labels(logits, given));
        }
        ensure!(
            (0.0..=1.0).contains(&smoothing),
            InvalidArgument,
            "cross_entropy: label smoothing must be in 0..=1, but is {smoothing}"
        );
        if let Some(weights) = class_weights.as_ref().filter(|weights| weights.shape() != [classes]) {
            return Err(error!(
                Shape,
                "cross_entropy: {classes} classes need weights of [{classes}], but got {:?}",
                weights.shape()
            ));
        }
        if let Some(bad) = labels.find_bad_id(classes, ignored)? {
            return Err(bad_label(bad, classes));
        }

        // The kernel compares labels as floats, which must tell all classes apart.
        let precision =
            if classes < 1 << f32::MANTISSA_DIGITS { self.dtype().precision() } else { Precision::Double };
        let counts_equally = ignored.is_none() && class_weights.is_none() && !labels.is_empty();
        let (wide, ignored, class_weights) =
            (precision.dtype(), ignored.unwrap_or(-1), class_weights.as_ref().map(Self::detach));
        let of_rows = |kernel, rest: &[Arg<'_>]| {
            let rows = self.rows_along(given.len())?;
            map_rows(kernel, self.place(), precision, &[&args![&rows, labels, ignored], rest].concat(), wide)
        };
        let results = if class_weights.is_some() || smoothing != 0.0 {
            let weights = class_weights.as_ref().map_or(1.0.into(), Arg::Tensor);
            of_rows(loss::weighted_cross_entropy::kernel(), &args![weights, smoothing])?
        } else if let Some(results) = self.cross_entropy_of_columns(labels, ignored)? {
            results.into()
        } else {
            of_rows(loss::cross_entropy::kernel(), &[])?
        };
        let (losses, counts) = (&results[0], results[1].detach());
        let sum = |x: &Self| x.reduce_all("cross_entropy", Reducer::Sum);
        match reduction {
            Reduction::Mean if counts_equally => losses.reduce_all("cross_entropy", Reducer::Mean)?,
            Reduction::Mean => losses.apply(loss::average::kernel(), args![&sum(losses)?, &sum(&counts)?])?,
            Reduction::Sum => sum(losses)?,
            Reduction::None => losses.clone(),
        }
        .cast(self.dtype())
    }

    /// What `loss::cross_entropy` gives, if these logits are permuted images that [`Columns`] suit.
    fn cross_entropy_of_columns(&self, labels: &Self, ignored: i64) -> Result<Option<[Self; 2]>> {
        let (strides, last) = (self.layout().strides(), labels.rank());
        let Some(axis) = (0..last).find(|&axis| strides[axis] < strides[last]) else { return Ok(None) };
        let images = self.with_last_axis_at(axis)?;
        if !Columns::suit(&images, axis) {
            return Ok(None);
        }
        let Columns { shifted, total, .. } = Columns::new(&images, axis)?;
        let (counts, wide) = (labels.compared(Comparison::NotEqual, ignored)?, total.dtype());
        let ids = select(&counts, labels.dtype(), labels.into(), 0_i64.into())?;
        let picked = shifted.gathered(axis, &ids.reshape(total.shape())?, true)?;
        let losses =
            total.unary(float::ln::kernel())?.binary(Binary::Sub, &picked)?.reshape(labels.shape())?;
        Ok(Some([select(&counts, wide, (&losses).into(), 0.0.into())?, counts.cast(wide)?]))
    }

    /// The mean of the negated log-probabilities, `[.., classes]`, that `labels` pick.
    #[track_caller]
    pub(crate) fn nll(&self, labels: &Self) -> Result<Self> {
        let (shape, given) = (self.shape(), labels.shape());
        let Some((&classes, _)) = shape.split_last().filter(|&(_, expected)| expected == given) else {
            return Err(error!(
                Shape,
                "nll needs log-probabilities of [.., classes] and labels of [..], but got {shape:?} and {given:?}"
            ));
        };
        if let Some(bad) = labels.find_bad_id(classes, None)? {
            return Err(bad_label(bad, classes));
        }
        self.gathered(given.len(), &labels.unsqueeze(-1)?, true)?.reduce_all("nll", Reducer::Mean)?.neg()
    }

    /// The mean of `loss`. A tensor as the target must have the same shape: one that broadcasts is usually a mistake.
    pub(crate) fn pair_loss(&self, loss: PairLoss, target: Arg<'_>) -> Result<Self> {
        let (name, kernel) = match loss {
            PairLoss::Mse => ("mse", loss::squared_error::kernel()),
            PairLoss::BceWithLogits => ("bce_with_logits", loss::bce_with_logits::kernel()),
            PairLoss::L1 => ("l1", loss::absolute_error::kernel()),
            PairLoss::Huber { .. } => ("huber", loss::huber::kernel()),
            PairLoss::KlDiv => ("kl_div", loss::divergence::kernel()),
        };
        let (shape, given) = (self.shape(), target.shape());
        ensure!(
            shape == given || matches!(target, Arg::Number(_)),
            Shape,
            "{name}: the prediction is {shape:?}, but the target is {given:?}; a loss does not broadcast"
        );
        let (place, wide) = (self.place(), self.wide_type());
        let terms = without_narrowing(|| match loss {
            PairLoss::Huber { delta } => {
                ensure!(delta > 0.0, InvalidArgument, "huber: delta must be positive, but is {delta}");
                apply(kernel, place, wide, args![self, target, delta])
            }
            _ => apply(kernel, place, wide, args![self, target]),
        })?;
        match (loss, shape) {
            // A divergence is the sum over a distribution, so only the batch is averaged.
            (PairLoss::KlDiv, &[batch, ..]) => {
                terms.reduce_all(name, Reducer::Sum)?.binary(Binary::Div, batch as f64)?
            }
            _ => terms.reduce_all(name, Reducer::Mean)?,
        }
        .cast(self.dtype())
    }
}
