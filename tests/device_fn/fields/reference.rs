//! `Near` and `Grid` as plain values of `f64`, and the loop that applies a function of them.

use std::ops::Index;

use crate::harness::{Random, widen};

#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

impl Array {
    pub fn random(shape: &[usize], random: &mut Random) -> Self {
        Self { shape: shape.to_vec(), values: widen(&random.floats(shape.iter().product(), -3.0..3.0)) }
    }

    pub fn moved(&self, direction: &Self, step: f64) -> Self {
        let values = self.values.iter().zip(&direction.values).map(|(x, direction)| x + step * direction);
        Self { shape: self.shape.clone(), values: values.collect() }
    }

    pub fn dot(&self, other: &[f64]) -> f64 {
        assert_eq!(self.values.len(), other.len());
        self.values.iter().zip(other).map(|(a, b)| a * b).sum()
    }

    /// The element at `index` of a shape that this broadcasts to.
    pub fn at(&self, index: &[usize]) -> &f64 {
        let index = &index[index.len() - self.shape.len()..];
        &self.values
            [index.iter().zip(&self.shape).fold(0, |place, (index, size)| place * size + index % size)]
    }
}

/// Every index of `shape`, in row-major order.
pub fn indices(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |number: usize| {
        (0..shape.len())
            .map(|axis| number / shape[axis + 1..].iter().product::<usize>() % shape[axis])
            .collect()
    })
}

/// What an argument is to one element of the result.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub array: &'a Array,
    pub edge: &'a str,
    /// The result's shape, and the element's index.
    pub shape: &'a [usize],
    pub index: &'a [usize],
}

impl Site<'_> {
    fn read<const N: usize>(&self, at: [i64; N], sizes: [i32; N]) -> &f64 {
        let mut index = self.index.to_vec();
        for ((own, at), size) in index[self.index.len() - N..].iter_mut().zip(at).zip(sizes.map(i64::from)) {
            let there_and_back: Vec<_> = match self.edge {
                _ if (0..size).contains(&at) => vec![at],
                _ if size == 0 => return &0.0,
                "zero" => return &0.0,
                "clamp" => vec![at.clamp(0, size - 1)],
                "wrap" => (0..size).collect(),
                _ => (0..size).chain((1..size - 1).rev()).collect(),
            };
            *own = there_and_back[at.rem_euclid(there_and_back.len() as i64) as usize] as usize;
        }
        self.array.at(&index)
    }
}

fn last<const N: usize>(numbers: &[usize]) -> [i32; N] {
    numbers.last_chunk().expect("there are enough axes").map(|number| number as i32)
}

#[derive(Clone, Copy)]
pub struct Near<'a, const N: usize>(pub Site<'a>);

#[derive(Clone, Copy)]
pub struct Grid<'a, const N: usize>(pub Site<'a>);

impl<const N: usize> Near<'_, N> {
    pub fn shape(self) -> [i32; N] {
        last(self.0.shape)
    }

    pub fn position(self) -> [i32; N] {
        last(self.0.index)
    }
}

impl<const N: usize> Grid<'_, N> {
    pub fn shape(self) -> [i32; N] {
        last(&self.0.array.shape)
    }
}

impl<const N: usize> Index<[i32; N]> for Near<'_, N> {
    type Output = f64;

    fn index(&self, offset: [i32; N]) -> &f64 {
        let at = std::array::from_fn(|axis| i64::from(self.position()[axis]) + i64::from(offset[axis]));
        self.0.read(at, self.shape())
    }
}

impl<const N: usize> Index<[i32; N]> for Grid<'_, N> {
    type Output = f64;

    fn index(&self, at: [i32; N]) -> &f64 {
        self.0.read(at.map(i64::from), self.shape())
    }
}
