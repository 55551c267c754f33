//! A row-major array without views: every operation says which elements each of its results is made of.

use super::Real;

#[derive(Clone, Debug)]
pub struct Array {
    pub shape: Vec<usize>,
    pub items: Vec<Real>,
}

/// `axis`, counted from the start.
pub fn resolve(axis: isize, rank: usize) -> usize {
    axis.rem_euclid(rank.max(1).cast_signed()).cast_unsigned()
}

/// An index or a shape with another `value` along `axis`.
pub fn with(index: &[usize], axis: usize, value: usize) -> Vec<usize> {
    [&index[..axis], &[value], &index[axis + 1..]].concat()
}

pub fn broadcast_shape(shapes: &[&[usize]]) -> Vec<usize> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let size = |from_end| {
        shapes
            .iter()
            .filter_map(|shape| shape.iter().nth_back(from_end))
            .find(|&&size| size != 1)
            .map_or(1, |&size| size)
    };
    (0..rank).rev().map(size).collect()
}

impl Array {
    pub fn constant(shape: &[usize], values: &[f64]) -> Self {
        Self::new(shape, values.iter().copied().map(Real::constant).collect())
    }

    pub fn new(shape: &[usize], items: Vec<Real>) -> Self {
        assert_eq!(items.len(), shape.iter().product::<usize>());
        Self { shape: shape.to_vec(), items }
    }

    pub fn scalar(item: Real) -> Self {
        Self::new(&[], vec![item])
    }

    pub fn from_fn(shape: &[usize], item: &dyn Fn(&[usize]) -> Real) -> Self {
        let (len, mut index, mut items) = (shape.iter().product(), vec![0; shape.len()], Vec::new());
        while items.len() < len {
            items.push(item(&index));
            for axis in (0..shape.len()).rev() {
                index[axis] = (index[axis] + 1) % shape[axis];
                if index[axis] != 0 {
                    break;
                }
            }
        }
        Self::new(shape, items)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn values(&self) -> Vec<f64> {
        self.items.iter().map(|item| item.value).collect()
    }

    /// Where the element at `index` is, in this array or in any that it broadcasts to.
    fn position(&self, index: &[usize]) -> usize {
        let (index, mut position) = (&index[index.len() - self.rank()..], 0);
        for (axis, &size) in self.shape.iter().enumerate() {
            position = position * size + if size == 1 { 0 } else { index[axis] };
        }
        position
    }

    pub fn at(&self, index: &[usize]) -> Real {
        self.items[self.position(index)]
    }

    fn id_at(&self, index: &[usize]) -> usize {
        self.at(index).value as usize
    }

    pub fn map(&self, function: &dyn Fn(Real) -> Real) -> Self {
        Self::new(&self.shape, self.items.iter().copied().map(function).collect())
    }

    /// `function` of the elements that meet when `arrays` broadcast.
    pub fn zip<const N: usize>(arrays: [&Self; N], function: &dyn Fn([Real; N]) -> Real) -> Self {
        let shape = broadcast_shape(&arrays.map(|array| &array.shape[..]));
        Self::from_fn(&shape, &|index| function(arrays.map(|array| array.at(index))))
    }

    pub fn reshape(&self, shape: &[usize]) -> Self {
        Self::new(shape, self.items.clone())
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Self {
        Self::from_fn(shape, &|index| self.at(index))
    }

    pub fn permute(&self, axes: &[usize]) -> Self {
        Self::from_fn(&axes.iter().map(|&axis| self.shape[axis]).collect::<Vec<_>>(), &|index| {
            let mut source = index.to_vec();
            axes.iter().zip(index).for_each(|(&axis, &i)| source[axis] = i);
            self.at(&source)
        })
    }

    pub fn transpose(&self, a: isize, b: isize) -> Self {
        let mut axes: Vec<_> = (0..self.rank()).collect();
        axes.swap(resolve(a, self.rank()), resolve(b, self.rank()));
        self.permute(&axes)
    }

    pub fn narrow(&self, axis: isize, start: usize, len: usize) -> Self {
        let axis = resolve(axis, self.rank());
        Self::from_fn(&with(&self.shape, axis, len), &|index| {
            self.at(&with(index, axis, start + index[axis]))
        })
    }

    pub fn squeeze(&self, axis: isize) -> Self {
        let mut shape = self.shape.clone();
        shape.remove(resolve(axis, self.rank()));
        self.reshape(&shape)
    }

    pub fn unsqueeze(&self, axis: isize) -> Self {
        let mut shape = self.shape.clone();
        shape.insert(resolve(axis, self.rank() + 1), 1);
        self.reshape(&shape)
    }

    pub fn concat(&self, other: &Self, axis: isize) -> Self {
        let axis = resolve(axis, self.rank());
        let first = self.shape[axis];
        Self::from_fn(&with(&self.shape, axis, first + other.shape[axis]), &|index| {
            index[axis].checked_sub(first).map_or_else(|| self.at(index), |i| other.at(&with(index, axis, i)))
        })
    }

    /// Replaces each line along `axis` by the `len` numbers that `function` makes of it.
    pub fn remake_lines(&self, axis: usize, len: usize, function: &dyn Fn(&[Real]) -> Vec<Real>) -> Self {
        let [outer, inner] =
            [&self.shape[..axis], &self.shape[axis + 1..]].map(|sizes| sizes.iter().product());
        let (size, mut items) = (self.shape[axis], vec![Real::ZERO; outer * len * inner]);
        for (i, k) in (0..outer).flat_map(|i: usize| (0..inner).map(move |k| (i, k))) {
            let line: Vec<_> = (0..size).map(|j| self.items[(i * size + j) * inner + k]).collect();
            for (j, item) in function(&line).into_iter().enumerate() {
                items[(i * len + j) * inner + k] = item;
            }
        }
        Self::new(&with(&self.shape, axis, len), items)
    }

    /// Replaces each line along `axis` by another of its length. A scalar is a line of one.
    pub fn map_lines(&self, axis: isize, function: &dyn Fn(&[Real]) -> Vec<Real>) -> Self {
        let axis = resolve(axis, self.rank());
        match self.shape.get(axis) {
            Some(&len) => self.remake_lines(axis, len, function),
            None => Self::new(&[], function(&self.items)),
        }
    }

    pub fn reduce(&self, axis: isize, function: &dyn Fn(&[Real]) -> Real) -> Self {
        if self.rank() == 0 {
            return Self::scalar(function(&self.items));
        }
        self.remake_lines(resolve(axis, self.rank()), 1, &|line| vec![function(line)]).squeeze(axis)
    }

    pub fn cumsum(&self, axis: isize) -> Self {
        let add = |sum: &mut Real, &term: &Real| {
            *sum = *sum + term;
            Some(*sum)
        };
        self.map_lines(axis, &|line| line.iter().scan(Real::ZERO, add).collect())
    }

    pub fn index_select(&self, axis: isize, ids: &Self) -> Self {
        let axis = resolve(axis, self.rank());
        self.remake_lines(axis, ids.items.len(), &|line| {
            ids.items.iter().map(|id| line[id.value as usize]).collect()
        })
        .reshape(&[&self.shape[..axis], &ids.shape, &self.shape[axis + 1..]].concat())
    }

    pub fn gather(&self, axis: isize, ids: &Self) -> Self {
        let axis = resolve(axis, self.rank());
        Self::from_fn(&ids.shape, &|index| self.at(&with(index, axis, ids.id_at(index))))
    }

    /// For each axis, takes the indices that `picks` lists, in that order.
    pub fn pick(&self, picks: &[Vec<usize>]) -> Self {
        Self::from_fn(&picks.iter().map(Vec::len).collect::<Vec<_>>(), &|index| {
            self.at(&index.iter().zip(picks).map(|(&i, picks)| picks[i]).collect::<Vec<_>>())
        })
    }

    /// The number of each element, in row-major order.
    pub fn numbers(&self) -> Self {
        Self::from_fn(&self.shape, &|index| Real::constant(self.position(index) as f64))
    }

    /// Puts each of `values` at its id, by `merge` of the old element and the new one.
    pub fn scatter(&self, axis: isize, ids: &Self, values: &Self, merge: fn(Real, Real) -> Real) -> Self {
        let (axis, mut sums) = (resolve(axis, self.rank()), self.clone());
        let target =
            |index: &[usize]| Real::constant(self.position(&with(index, axis, ids.id_at(index))) as f64);
        for (target, value) in
            Self::from_fn(&ids.shape, &target).items.iter().zip(values.broadcast_to(&ids.shape).items)
        {
            let sum = &mut sums.items[target.value as usize];
            *sum = merge(*sum, value);
        }
        sums
    }

    /// Zeroes the elements of each matrix unless `keeps` takes their column minus their row.
    pub fn band(&self, keeps: &dyn Fn(isize) -> bool) -> Self {
        Self::from_fn(&self.shape, &|index| match *index {
            [.., row, column] if keeps(column.cast_signed() - row.cast_signed()) => self.at(index),
            _ => Real::ZERO,
        })
    }
}
