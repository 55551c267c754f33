//! Tensors as plain numbers, for checking results.

use situ::prelude::*;
use situ::{Element, Error, ErrorKind};

/// The positions of a result that are held against a formula, which may be slow.
const SAMPLES: usize = 97;

/// Values in row-major order.
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
    /// The error that is allowed, as a share of a value's size plus the typical size.
    pub tolerance: f64,
}

impl Array {
    pub fn of<D: Device, E: Element>(tensor: &Tensor<D, E>, tolerance: f64) -> Result<Self> {
        Ok(Self { shape: tensor.shape().to_vec(), values: tensor.cast()?.to_vec()?, tolerance })
    }

    /// The value that broadcasting along leading axes puts at `position`.
    pub fn at(&self, position: usize) -> f64 {
        self.values[position % self.values.len()]
    }

    /// The values along `axis` whose line passes through `position`.
    pub fn line(&self, axis: usize, position: usize) -> impl Iterator<Item = f64> + Clone {
        let (len, stride) = (self.shape[axis], self.shape[axis + 1..].iter().product::<usize>());
        let first = position - position / stride % len * stride;
        self.values[first..].iter().copied().step_by(stride).take(len)
    }

    /// Fails unless `formula(position)` gives the values at evenly spread positions, the first and last among them.
    pub fn matches_formula(&self, formula: impl Fn(usize) -> f64) -> Result<()> {
        let positions = (0..=SAMPLES).map(|sample| sample * (self.values.len() - 1) / SAMPLES);
        self.matches(&positions.map(|position| (position, formula(position))).collect::<Vec<_>>())
    }

    /// Fails unless `other` has the same shape and values.
    pub fn matches_all_of(&self, other: &Self) -> Result<()> {
        if self.shape != other.shape {
            return Err(wrong(format!("situ's shape is {:?}, not {:?}", self.shape, other.shape)));
        }
        self.matches(&other.values.iter().copied().enumerate().collect::<Vec<_>>())
    }

    fn matches(&self, expected: &[(usize, f64)]) -> Result<()> {
        let typical = mean(expected.iter().map(|(_, value)| value.abs()));
        expected.iter().try_for_each(|&(position, expected)| {
            let found = self.values[position];
            if typical.is_finite() && (found - expected).abs() <= self.tolerance * (expected.abs() + typical)
            {
                Ok(())
            } else {
                Err(wrong(format!("situ's value at position {position} is {found}, not {expected}")))
            }
        })
    }
}

/// The error of a check that has failed.
#[track_caller]
pub fn wrong(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (total, count) = values.fold((0.0, 0.0), |(total, count), value| (total + value, count + 1.0));
    total / count
}
