//! Copies between tensors on the CPU and the arrays of `ndarray`.

use ndarray::{Array, ArrayBase, ArrayD, Data, Dimension};

use super::Tensor;
use crate::error::{AtCaller, Error, Result, error};
use crate::memory::vec_with_room;
use crate::{Cpu, Element};

/// Copies an array or a view, with any strides.
///
/// ```
/// use situ::prelude::*;
///
/// let array = ndarray::array![[1.0_f32, 2.0], [3.0, 4.0]];
/// let x = Tensor::try_from(&array)?;
/// let doubled = ndarray::Array2::try_from((x * 2.0)?)?;
/// assert_eq!(doubled, array * 2.0);
/// # Ok::<(), situ::Error>(())
/// ```
impl<E: Element, S: Data<Elem = E>, Axes: Dimension> TryFrom<&ArrayBase<S, Axes>> for Tensor<Cpu, E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: &ArrayBase<S, Axes>) -> Result<Self> {
        if let Some(values) = array.as_slice() {
            return Self::from_slice(values, array.shape());
        }
        let mut values = vec_with_room(array.len()).at_caller()?;
        values.extend(array.iter().copied());
        Self::from_vec(values, array.shape())
    }
}

impl<E: Element, S: Data<Elem = E>, Axes: Dimension> TryFrom<ArrayBase<S, Axes>> for Tensor<Cpu, E> {
    type Error = Error;

    #[track_caller]
    fn try_from(array: ArrayBase<S, Axes>) -> Result<Self> {
        Self::try_from(&array)
    }
}

/// Copies a tensor. It is a [`Shape`](crate::ErrorKind::Shape) error if the array's type has another number of axes.
impl<E: Element, Axes: Dimension> TryFrom<&Tensor<Cpu, E>> for Array<E, Axes> {
    type Error = Error;

    #[track_caller]
    fn try_from(tensor: &Tensor<Cpu, E>) -> Result<Self> {
        let shape = tensor.shape();
        let array = ArrayD::from_shape_vec(shape, tensor.to_vec()?).and_then(ArrayD::into_dimensionality);
        let rank = Axes::NDIM.unwrap_or(shape.len());
        array
            .map_err(|_| error!(Shape, "an array with {rank} axes cannot have the shape {shape:?}"))
            .at_caller()
    }
}

impl<E: Element, Axes: Dimension> TryFrom<Tensor<Cpu, E>> for Array<E, Axes> {
    type Error = Error;

    #[track_caller]
    fn try_from(tensor: Tensor<Cpu, E>) -> Result<Self> {
        Self::try_from(&tensor)
    }
}
