//! Options of losses.

use std::marker::PhantomData;

use crate::ops::{CrossEntropy, Reduction};
use crate::{Device, Float, Tensor};

/// For [`Tensor::cross_entropy_with`]. Its parameters are those of the logits, and are inferred.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct CrossEntropyOptions<D: Device, E: Float = f32> {
    pub(crate) raw: CrossEntropy,
    types: PhantomData<(D, E)>,
}

impl<D: Device, E: Float> CrossEntropyOptions<D, E> {
    /// The mean over all examples, with no label ignored.
    pub fn new() -> Self {
        Self::default()
    }

    /// Examples with this label add nothing to the loss or the gradient. If all have it, the loss is 0.
    pub fn ignore_index(mut self, label: i64) -> Self {
        self.raw.ignored = Some(label);
        self
    }

    /// A factor for each class, of shape `[classes]`. It gets no gradient.
    pub fn class_weights(mut self, weights: &Tensor<D, E>) -> Self {
        self.raw.class_weights = Some(weights.raw().detach());
        self
    }

    /// The share of each target, from 0 to 1, that is spread evenly over all classes.
    pub fn label_smoothing(mut self, share: f64) -> Self {
        self.raw.smoothing = share;
        self
    }

    /// The axis of the logits that has the classes, instead of the last. In PyTorch it is 1.
    pub fn class_axis(mut self, axis: isize) -> Self {
        self.raw.class_axis = Some(axis);
        self
    }

    /// What to do with the loss of each example.
    pub fn reduction(mut self, reduction: Reduction) -> Self {
        self.raw.reduction = reduction;
        self
    }
}
