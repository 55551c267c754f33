//! The workloads' arithmetic as plain `f64` loops.

use crate::array::{Array, mean};

pub const EPS: f64 = 1e-5;

pub fn gelu_tanh(u: f64) -> f64 {
    0.5 * u * (1.0 + (0.7978845608 * (u + 0.044715 * u * u * u)).tanh())
}

pub fn softmax(x: &Array, axis: usize, position: usize) -> f64 {
    x.at(position).exp() / x.line(axis, position).map(f64::exp).sum::<f64>()
}

/// What takes a row to mean 0 and variance 1.
#[derive(Clone, Copy)]
pub struct Standardizer {
    centre: f64,
    pub factor: f64,
}

impl Standardizer {
    /// That of the row of a matrix which holds `position`.
    pub fn of_row(matrix: &Array, position: usize) -> Self {
        let row = matrix.line(1, position);
        let centre = mean(row.clone());
        Self { centre, factor: (mean(row.map(|x| (x - centre).powi(2))) + EPS).sqrt().recip() }
    }

    pub fn apply(self, x: f64) -> f64 {
        (x - self.centre) * self.factor
    }
}

/// Either side may be a vector, or else both may have the same batch axis.
pub fn matmul(left: &Array, right: &Array, position: usize) -> f64 {
    let depth = left.shape[left.shape.len() - 1];
    let columns = if right.shape.len() == 1 { 1 } else { right.shape[right.shape.len() - 1] };
    let (row, column) = (position / columns, position % columns);
    let batch = if let [_, rows, _] = left.shape[..] { row / rows } else { 0 };
    (0..depth).map(|k| left.at(row * depth + k) * right.at((batch * depth + k) * columns + column)).sum()
}

/// Square kernels, with no padding and a stride of 1.
pub fn conv2d(images: &Array, weight: &Array, position: usize) -> f64 {
    let (&[_, channels, height, width], &[filters, _, size, _]) = (&images.shape[..], &weight.shape[..])
    else {
        unreachable!("images and weights have four axes")
    };
    let (rows, columns, taps) = (height - size + 1, width - size + 1, channels * size * size);
    let (plane, y, x) = (position / (rows * columns), position / columns % rows, position % columns);
    let term = |tap: usize| {
        let (channel, down, across) = (tap / (size * size), tap / size % size, tap % size);
        let pixel = ((plane / filters * channels + channel) * height + y + down) * width + x + across;
        images.at(pixel) * weight.at(plane % filters * taps + tap)
    };
    (0..taps).map(term).sum()
}
