//! The comparison of a row function with an `f64` loop, and with that loop's finite differences.

use situ::prelude::*;

use crate::harness::{Random, STEP, assert_close};

/// What is passed for a parameter.
#[derive(Clone, Copy)]
pub enum Argument {
    /// `[rows, width]`.
    Rows,
    /// `[width]`, which all rows share.
    Shared,
    /// `[rows]`, for an `f32`. These are positive.
    Numbers,
}

/// From one row of each argument to one row of each result. A number is a row of one.
pub type Reference = fn(&[&[f64]]) -> Vec<Vec<f64>>;

pub type Map<D> = fn(&[Tensor<D>]) -> Result<Vec<Tensor<D>>>;

pub struct Case<D> {
    pub arguments: &'static [Argument],
    pub map: Map<D>,
    pub reference: Reference,
}

impl<D: Device> Case<D> {
    /// Checks it on rows of one element, of less than a vector, of two that overlap, and of several vectors and warps.
    pub fn check(&self) -> Result<()> {
        [(3, 1), (5, 3), (4, 11), (2, 131)]
            .into_iter()
            .try_for_each(|(rows, width)| self.check_at(rows, width))
    }

    pub fn check_at(&self, rows: usize, width: usize) -> Result<()> {
        let mut random = Random(3);
        let draw = |argument: &Argument| {
            let (shape, range) = match argument {
                Argument::Rows => (vec![rows, width], -2.0..2.0),
                Argument::Shared => (vec![width], -2.0..2.0),
                Argument::Numbers => (vec![rows], 0.5..1.5),
            };
            Ok(Tensor::from_vec(random.floats(shape.iter().product(), range), shape)?.requires_grad())
        };
        let inputs: Vec<Tensor<D>> = self.arguments.iter().map(draw).collect::<Result<_>>()?;
        let mut values: Vec<_> = inputs.iter().map(read).collect::<Result<_>>()?;
        let (mut total, mut weights) = (Tensor::scalar(0.0)?, Vec::new());
        for (output, expected) in (self.map)(&inputs)?.iter().zip(self.expected(&values, rows, width)) {
            assert_close(&format!("values of [{rows}, {width}]"), &output.to_vec()?, &expected, 2e-5);
            let weight = Tensor::from_vec(random.floats(output.len(), -1.0..1.0), output.shape())?;
            total = (total + (output * &weight)?.sum_all())?;
            weights.extend(read(&weight)?);
        }

        self.check_curvature(&total, &inputs, [rows, width], &weights, &mut random)?;
        let grads = total.backward()?;
        for (i, input) in inputs.iter().enumerate() {
            let gradient = grads.get(input)?.to_vec()?;
            for position in [0, random.below(input.len()), input.len() - 1] {
                let center = values[i][position];
                let [above, below] = [STEP, -STEP].map(|step| {
                    values[i][position] = center + step;
                    self.expected(&values, rows, width).concat()
                });
                values[i][position] = center;
                let change: f64 = (0..weights.len()).map(|k| weights[k] * (above[k] - below[k])).sum();
                let what = format!("gradient of parameter {i} at {position} of [{rows}, {width}]");
                assert_close(&what, &[gradient[position]], &[change / (2.0 * STEP)], 2e-4);
            }
        }
        Ok(())
    }

    /// Checks the second derivative of `total`, which is the results times `weights`, along a random direction.
    fn check_curvature(
        &self,
        total: &Tensor<D>,
        inputs: &[Tensor<D>],
        [rows, width]: [usize; 2],
        weights: &[f64],
        random: &mut Random,
    ) -> Result<()> {
        const WIDE_STEP: f64 = 3e-5;
        let direction =
            |input: &Tensor<D>| Tensor::<D>::from_vec(random.floats(input.len(), -1.0..1.0), input.shape());
        let directions = inputs.iter().map(direction).collect::<Result<Vec<_>>>()?;
        let along = |value: Tensor<D>| {
            let gradients = value.backward_tracked()?;
            let term = |(input, direction)| gradients.get(input)?.mul(direction)?.sum_all();
            inputs.iter().zip(&directions).try_fold(Tensor::scalar(0.0)?, |sum, pair| sum + term(pair))
        };
        let at = |step: f64| -> Result<f64> {
            let moved = |(input, direction)| {
                Ok(read(input)?.iter().zip(read(direction)?).map(|(x, v)| x + step * v).collect())
            };
            let values = inputs.iter().zip(&directions).map(moved).collect::<Result<Vec<_>>>()?;
            Ok(self
                .expected(&values, rows, width)
                .concat()
                .iter()
                .zip(weights)
                .map(|(y, weight)| y * weight)
                .sum())
        };
        let estimate = (at(WIDE_STEP)? - 2.0 * at(0.0)? + at(-WIDE_STEP)?) / (WIDE_STEP * WIDE_STEP);
        let what = format!("second derivative of [{rows}, {width}]");
        assert_close(&what, &[along(along(total.clone())?)?.item()?], &[estimate], 2e-3);
        Ok(())
    }

    /// Each result of the reference, for all rows.
    fn expected(&self, values: &[Vec<f64>], rows: usize, width: usize) -> Vec<Vec<f64>> {
        let results_of = |row: usize| {
            let parts = self.arguments.iter().zip(values).map(|(argument, values)| match argument {
                Argument::Rows => &values[row * width..][..width],
                Argument::Shared => &values[..],
                Argument::Numbers => &values[row..=row],
            });
            (self.reference)(&parts.collect::<Vec<_>>())
        };
        let mut results = results_of(0);
        for row in 1..rows {
            results.iter_mut().zip(results_of(row)).for_each(|(result, more)| result.extend(more));
        }
        results
    }
}

fn read<D: Device>(tensor: &Tensor<D>) -> Result<Vec<f64>> {
    Ok(crate::harness::widen(&tensor.to_vec()?))
}
