//! Random arguments. Most are valid, so that calls get past their checks, and the rest are as bad as can be.

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// The least size whose elements no memory holds. Between this and the small sizes, work is honest but slow.
pub const VAST: usize = 1 << 40;

const SMALL_SIZES: [usize; 12] = [1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 7, 8];
/// Around the widths of vectors and tiles.
const MIDDLE_SIZES: [usize; 10] = [15, 16, 17, 31, 32, 33, 48, 64, 65, 130];
const VAST_SIZES: [usize; 6] = [VAST, VAST + 1, 1 << 62, isize::MAX as usize, 1 << 63, usize::MAX];
const ODD_REALS: [f64; 10] =
    [0.0, -0.0, 1.0, -1.0, 1e-45, 7e4, 1e300, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
const ODD_INTEGERS: [i64; 9] = [0, -1, -100, 255, 256, i32::MIN as i64, (1 << 32) + 1, i64::MIN, i64::MAX];

pub struct Draw(TestRng);

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    /// From `0..end`, or 0 if that is empty.
    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end.max(1))
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn size(&mut self) -> usize {
        match self.below(24) {
            0 | 1 => 0,
            2 => self.one_of(&VAST_SIZES),
            3..8 => self.one_of(&MIDDLE_SIZES),
            _ => self.one_of(&SMALL_SIZES),
        }
    }

    /// Mostly `valid`.
    pub fn size_or(&mut self, valid: usize) -> usize {
        match self.below(24) {
            0 => self.size(),
            1 => self.one_of(&[0, valid.wrapping_sub(1), valid.wrapping_add(1), VAST, usize::MAX]),
            _ => valid,
        }
    }

    /// Mostly from `1..=most`.
    pub fn size_up_to(&mut self, most: usize) -> usize {
        let valid = 1 + self.below(most);
        self.size_or(valid)
    }

    pub fn sizes(&mut self, rank: usize) -> Vec<usize> {
        let mut shape: Vec<_> = (0..rank).map(|_| self.size()).collect();
        // An empty tensor takes no memory, so its other sizes reach the arithmetic behind the checks.
        if rank >= 2 && self.one_in(8) {
            let axes = self.permutation(rank);
            shape[axes[0]] = 0;
            shape[axes[1]] = self.one_of(&[1 << 31, (1 << 32) + 1, VAST, 1 << 56, isize::MAX as usize]);
        }
        shape
    }

    pub fn shape(&mut self) -> Vec<usize> {
        match self.below(40) {
            0 => (0..self.one_of(&[7, 9, 12])).map(|_| 1 + self.below(2)).collect(),
            1 => (0..70).map(|_| if self.one_in(20) { 2 } else { 1 }).collect(),
            // Enough to be shared among threads.
            2 => self
                .one_of(&[&[70_001][..], &[257, 300], &[35_000, 2], &[3, 23_000], &[2, 9, 64, 65]])
                .to_vec(),
            _ => {
                let rank = self.one_of(&[0, 1, 1, 2, 2, 2, 3, 3, 4, 5]);
                self.sizes(rank)
            }
        }
    }

    /// Mostly `shape`.
    pub fn shape_or(&mut self, shape: &[usize]) -> Vec<usize> {
        let (mut shape, axis) = (shape.to_vec(), self.below(shape.len()));
        match self.below(40) {
            0 => shape = self.shape(),
            1 => shape.insert(axis, self.size()),
            2 if !shape.is_empty() => _ = shape.remove(axis),
            3 if !shape.is_empty() => shape[axis] = self.size(),
            _ => {}
        }
        shape
    }

    /// A shape that broadcasts to `shape`.
    pub fn within(&mut self, shape: &[usize]) -> Vec<usize> {
        let first = if self.one_in(3) { self.below(shape.len() + 1) } else { 0 };
        shape[first..].iter().map(|&size| if self.one_in(4) { 1 } else { size }).collect()
    }

    /// A shape that `shape` broadcasts to.
    pub fn around(&mut self, shape: &[usize]) -> Vec<usize> {
        let added = self.one_of(&[0, 0, 1, 2]);
        let padded = std::iter::repeat_n(1, added).chain(shape.iter().copied());
        padded.map(|size| if size == 1 { self.size() } else { size }).collect()
    }

    /// A shape that broadcasts with `shape`.
    pub fn beside(&mut self, shape: &[usize]) -> Vec<usize> {
        let larger = if self.one_in(4) { self.around(shape) } else { shape.to_vec() };
        self.within(&larger)
    }

    /// An axis for a tensor of `rank`, and its index, which is 0 if there is no such axis.
    pub fn axis(&mut self, rank: usize) -> (isize, usize) {
        let (index, rank) = (self.below(rank), rank.cast_signed());
        match self.below(16) {
            0 => (self.one_of(&[rank, -rank - 1, isize::MIN, isize::MAX]), 0),
            1..8 => (index.cast_signed() - rank, index),
            _ => (index.cast_signed(), index),
        }
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..len).collect();
        order.sort_by_cached_key(|_| self.below(usize::MAX));
        order
    }

    /// Mostly from 0 to 1, which is valid for any probability, rate or epsilon.
    pub fn fraction(&mut self) -> f64 {
        if self.one_in(6) { self.one_of(&ODD_REALS) } else { self.0.random() }
    }

    pub fn integer(&mut self) -> i64 {
        if self.one_in(3) { self.one_of(&ODD_INTEGERS) } else { self.0.random_range(-4..5) }
    }

    /// Small numbers, and sometimes a few odd ones among them.
    pub fn values(&mut self, len: usize) -> Vec<f64> {
        let mut values = self.repeating(len, |draw| f64::from(draw.0.random_range(-16..48)) / 8.0);
        while len > 0 && self.one_in(4) {
            values[self.below(len)] = self.one_of(&ODD_REALS);
        }
        values
    }

    /// Ids below `end`, and sometimes a few others among them.
    pub fn ids(&mut self, len: usize, end: usize) -> Vec<i64> {
        let mut ids = self.repeating(len, |draw| draw.below(end) as i64);
        while len > 0 && self.one_in(8) {
            ids[self.below(len)] = if self.one_in(2) { end as i64 } else { self.one_of(&ODD_INTEGERS) };
        }
        ids
    }

    /// Drawing each of many values would take most of the test's time.
    fn repeating<T: Copy>(&mut self, len: usize, value: impl Fn(&mut Self) -> T) -> Vec<T> {
        const PERIOD: usize = 101;
        let period: Vec<_> = (0..len.min(PERIOD)).map(|_| value(self)).collect();
        let mut values = period.repeat(len.div_ceil(PERIOD));
        values.truncate(len);
        values
    }
}
