//! The types in which stencils and look-ups are written.

use std::convert::Infallible;
use std::ops::Index;

/// A tensor around the element that a [`macro@crate::device_fn`] computes, along its last `N` axes, for `N` of 1 to 3.
///
/// `u[[0, 0]]` is the element at the result's position, and `u[[-1, 0]]` the one above it. The tensor broadcasts as any
/// argument does. The attribute's `edge` says what lies beyond it, so no index is out of bounds. No value of this type
/// exists: such a function runs through its `map`.
///
/// ```
/// use situ::Near;
/// use situ::prelude::*;
///
/// #[device_fn(edge = clamp)]
/// fn slope(u: Near<1>) -> f32 {
///     (u[[1]] - u[[-1]]) / 2.0
/// }
/// let u = Tensor::<Auto>::from_slice(&[0.0, 1.0, 4.0, 9.0], [4])?;
/// assert_eq!(slope::map(&u)?.to_vec()?, [0.5, 2.0, 4.0, 2.5]);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Near<const N: usize>(Infallible);

/// The last `N` axes of a tensor, indexed from 0 in a [`macro@crate::device_fn`], for `N` of 1 to 3.
///
/// These axes count as size 1 when the arguments broadcast. The attribute's `edge` says what lies beyond them, so no index
/// is out of bounds. No value of this type exists: such a function runs through its `map`.
///
/// ```
/// use situ::Grid;
/// use situ::prelude::*;
///
/// #[device_fn(edge = clamp)]
/// fn look_up(table: Grid<1>, x: f32) -> f32 {
///     let (i, part) = (x.floor() as i32, x - x.floor());
///     table[[i]] * (1.0 - part) + table[[i.saturating_add(1)]] * part
/// }
/// let table = Tensor::<Auto>::from_slice(&[0.0, 10.0, 40.0], [3])?;
/// let x = Tensor::from_slice(&[0.5, 1.5, 7.0, -3.0], [4])?;
/// assert_eq!(look_up::map(&table, &x)?.to_vec()?, [5.0, 25.0, 40.0, 0.0]);
/// # Ok::<(), situ::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Grid<const N: usize>(Infallible);

impl<const N: usize> Near<N> {
    /// The size of each indexed axis, after broadcasting.
    pub fn shape(self) -> [i32; N] {
        match self.0 {}
    }

    /// Where the element that is being computed lies along these axes.
    pub fn position(self) -> [i32; N] {
        match self.0 {}
    }
}

impl<const N: usize> Grid<N> {
    /// The size of each indexed axis.
    pub fn shape(self) -> [i32; N] {
        match self.0 {}
    }
}

impl<const N: usize> Index<[i32; N]> for Near<N> {
    type Output = f32;

    fn index(&self, _: [i32; N]) -> &f32 {
        match self.0 {}
    }
}

impl<const N: usize> Index<[i32; N]> for Grid<N> {
    type Output = f32;

    fn index(&self, _: [i32; N]) -> &f32 {
        match self.0 {}
    }
}
