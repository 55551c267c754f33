//! The kernels that skip bounds checks, on buffers with not a byte to spare.
//!
//! The runtime's pool rounds its blocks up, which would hide a small overrun from a memory checker.

use std::fmt::Debug;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use situ_kernels::{DType, Dense, Input, Layout, View, cpu};

/// Small whole numbers, whose sums are exact, with a layout that may be transposed.
struct Matrix<T> {
    elements: Box<[T]>,
    layout: Layout,
}

impl<T: Pod + From<u8> + Into<f64>> Matrix<T> {
    fn new([rows, columns]: [usize; 2], is_transposed: bool) -> Self {
        let layout = match is_transposed {
            true => Layout::contiguous(&[columns, rows]).transpose(0, 1),
            false => Layout::contiguous(&[rows, columns]),
        };
        Self { elements: (0..rows * columns).map(|place| T::from((place % 23) as u8)).collect(), layout }
    }

    fn view(&self, dtype: DType) -> View<'_, &[u8]> {
        View { memory: cast_slice(&self.elements), dtype, layout: &self.layout }
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.elements[row * self.layout.strides()[0] + column * self.layout.strides()[1]].into()
    }
}

fn check_products<T: Pod + From<u8> + Into<f64>>(dtype: DType) {
    // Around the heights of strips and the widths of vectors and panels. The last is shared among threads.
    let small = [1, 2, 5, 6, 7].into_iter().flat_map(|m| [1, 3, 8, 15, 16, 17, 33, 65].map(|n| [m, 3, n]));
    for [m, k, n] in small.chain([
        [7, 1, 9],
        [3, 331, 19],
        [13, 331, 1],
        [8, 77, 35],
        [9, 523, 101],
        [21, 50, 49],
        [2, 1100, 130],
    ]) {
        for transposed in [[false, false], [false, true], [true, false], [true, true]] {
            let (a, b) = (Matrix::<T>::new([m, k], transposed[0]), Matrix::<T>::new([k, n], transposed[1]));
            let mut result = Matrix::<T>::new([m, n], false);
            let to = Dense { memory: cast_slice_mut(&mut result.elements), dtype };
            cpu::matmul(a.view(dtype), b.view(dtype), None, to).unwrap();
            for (row, column) in (0..m * n).map(|place| (place / n, place % n)) {
                let expected: f64 = (0..k).map(|term| a.at(row, term) * b.at(term, column)).sum();
                assert_eq!(result.at(row, column), expected, "{:?}, {transposed:?}", [m, k, n]);
            }
        }
    }
}

fn check_tiny_stacks<T: Pod + From<u8> + Into<f64>>(dtype: DType) {
    const COUNT: usize = 11;
    for [m, k, n] in [[1, 2, 2], [8, 8, 8], [9, 3, 5], [16, 16, 16], [3, 5, 13]] {
        let (a, b) = (Matrix::<T>::new([COUNT * m, k], false), Matrix::<T>::new([COUNT * k, n], false));
        let mut result = Matrix::<T>::new([COUNT * m, n], false);
        let [left, right] = [[COUNT, m, k], [COUNT, k, n]].map(|shape| Layout::contiguous(&shape));
        let to = Dense { memory: cast_slice_mut(&mut result.elements), dtype };
        cpu::matmul(
            View { layout: &left, ..a.view(dtype) },
            View { layout: &right, ..b.view(dtype) },
            None,
            to,
        )
        .unwrap();
        for (row, column) in (0..COUNT * m * n).map(|place| (place / n, place % n)) {
            let expected: f64 = (0..k).map(|term| a.at(row, term) * b.at(row / m * k + term, column)).sum();
            assert_eq!(result.at(row, column), expected, "{:?}", [m, k, n]);
        }
    }
}

fn check_transposes<T: Pod + From<u8> + PartialEq + Debug>(dtype: DType) {
    const SIDES: [usize; 7] = [2, 7, 8, 16, 17, 32, 49];
    for [rows, columns] in SIDES.into_iter().flat_map(|rows| SIDES.map(|columns| [rows, columns])) {
        let from: Box<[T]> = (0..rows * columns).map(|place| T::from((place % 251) as u8)).collect();
        let (mut result, layout) = (from.clone(), Layout::contiguous(&[columns, rows]).transpose(0, 1));
        let view = View { memory: cast_slice(&from), dtype, layout: &layout };
        let to = Dense { memory: cast_slice_mut(&mut result), dtype };
        cpu::copy(Input::View(view), &Layout::contiguous(&[rows, columns]), to);
        let expected = (0..rows * columns).map(|place| from[place % columns * rows + place / columns]);
        assert_eq!(result, expected.collect(), "[{rows}, {columns}]");
    }
}

#[test]
fn products_stay_inside_their_operands() {
    check_products::<f32>(DType::F32);
    check_products::<f64>(DType::F64);
    check_tiny_stacks::<f32>(DType::F32);
    check_tiny_stacks::<f64>(DType::F64);
}

#[test]
fn transposes_stay_inside_their_operands() {
    check_transposes::<u8>(DType::U8);
    check_transposes::<half::f16>(DType::F16);
    check_transposes::<f32>(DType::F32);
    check_transposes::<i64>(DType::I64);
}
