//! Sums of products over named axes, as views, sums and matrix products.

mod equation;

use situ_kernels::{Dims, Reducer};

use self::equation::{Equation, Label};
use super::{Binary, Statistic};
use crate::error::Result;
use crate::raw::Raw;

/// A tensor with a label for each axis.
struct Named {
    tensor: Raw,
    labels: Vec<Label>,
}

impl Raw {
    pub(crate) fn einsum(text: &str, operands: &[&Self]) -> Result<Self> {
        let shapes: Vec<_> = operands.iter().map(|operand| operand.shape()).collect();
        let equation = Equation::parse(text, &shapes)
            .map_err(|error| error.within(format_args!("einsum \"{text}\"")))?;
        let mut factors = Vec::new();
        for (&tensor, labels) in operands.iter().zip(&equation.inputs) {
            let factor = Named { tensor: tensor.clone(), labels: labels.clone() };
            factors.push(factor.without_repeats()?.without_broadcasts(&equation)?);
        }
        let mut product = factors.remove(0);
        while !factors.is_empty() {
            let factor = factors.remove(0);
            let later = factors.iter().flat_map(|factor| &factor.labels);
            product = product.times(factor, &later.chain(&equation.output).copied().collect::<Vec<_>>())?;
        }
        product.summed_except(&[&equation.output])?.arranged(&equation.output)
    }
}

impl Named {
    fn axis(&self, label: &Label) -> Option<usize> {
        self.labels.iter().position(|own| own == label)
    }

    fn sizes(&self, labels: &[Label]) -> Dims {
        labels.iter().map(|label| self.axis(label).map_or(1, |axis| self.tensor.shape()[axis])).collect()
    }

    /// With an axis for each of `labels`, which include its own. Those that it lacks have size 1.
    fn arranged(&self, labels: &[Label]) -> Result<Raw> {
        let order: Vec<_> =
            labels.iter().filter_map(|label| self.axis(label)).map(usize::cast_signed).collect();
        self.tensor.permute(&order)?.reshape(&self.sizes(labels))
    }

    /// Takes the diagonal of any two axes of one label.
    fn without_repeats(mut self) -> Result<Self> {
        let repeat = |labels: &[Label]| {
            (0..labels.len()).find_map(|second| {
                Some([labels[..second].iter().position(|&label| label == labels[second])?, second])
            })
        };
        while let Some(pair) = repeat(&self.labels) {
            let order: Vec<_> =
                (0..self.labels.len()).filter(|axis| !pair.contains(axis)).chain(pair).collect();
            self.labels = order[..order.len() - 1].iter().map(|&axis| self.labels[axis]).collect();
            self.tensor = self
                .tensor
                .permute(&order.into_iter().map(usize::cast_signed).collect::<Vec<_>>())?
                .diagonal(0)?;
        }
        Ok(self)
    }

    /// Drops the axes that broadcast. It is the same all along those, as if it had no such label.
    fn without_broadcasts(self, equation: &Equation) -> Result<Self> {
        let axes = self.labels.iter().copied().zip(self.tensor.shape().iter().copied());
        let (labels, shape): (_, Dims) = axes.filter(|(label, size)| equation.sizes[label] == *size).unzip();
        Ok(Self { tensor: self.tensor.reshape(&shape)?, labels })
    }

    fn summed_except(self, kept: &[&[Label]]) -> Result<Self> {
        let is_kept = |label: &Label| kept.iter().any(|labels| labels.contains(label));
        let axes: Vec<_> = (0..self.labels.len())
            .filter(|&axis| !is_kept(&self.labels[axis]))
            .map(usize::cast_signed)
            .collect();
        if axes.is_empty() {
            return Ok(self);
        }
        let tensor = self.tensor.reduce_over("einsum", Statistic::Of(Reducer::Sum), &axes, false)?;
        Ok(Self { tensor, labels: self.labels.into_iter().filter(is_kept).collect() })
    }

    /// The product, summed over every label that is not `wanted`.
    fn times(self, other: Self, wanted: &[Label]) -> Result<Self> {
        let a = self.summed_except(&[wanted, &other.labels])?;
        let b = other.summed_except(&[wanted, &a.labels])?;
        let (shared, rows): (Vec<_>, Vec<_>) = a.labels.iter().partition(|label| b.labels.contains(label));
        let (stack, terms): (Vec<_>, Vec<_>) = shared.iter().partition(|label| wanted.contains(label));
        let columns: Vec<_> = b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let labels = [&stack[..], &rows, &columns].concat();
        if terms.is_empty() {
            return Ok(Self {
                tensor: a.arranged(&labels)?.binary(Binary::Mul, &b.arranged(&labels)?)?,
                labels,
            });
        }
        // The axes of the stack stay apart, since merging them could take a copy.
        let matrices = |x: &Self, sides: [&[Label]; 2]| {
            let shape: Dims =
                x.sizes(&stack).into_iter().chain(sides.map(|side| x.sizes(side).iter().product())).collect();
            x.arranged(&[&stack, sides[0], sides[1]].concat())?.reshape(&shape)
        };
        let product = matrices(&a, [&rows, &terms])?.matmul(&matrices(&b, [&terms, &columns])?)?;
        let shape = [a.sizes(&stack), a.sizes(&rows), b.sizes(&columns)].concat();
        Ok(Self { tensor: product.reshape(&shape)?, labels })
    }
}
