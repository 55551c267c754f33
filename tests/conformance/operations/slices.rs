//! Slices, diagonals and the other ways to cut a tensor up, to write into it and to join it again.

use situ::{Device, INFER, Of, On, Result, Slice, Tensor, s};

use crate::harness::Values::Special;
use crate::harness::{Case, Layout, Sample, case, tables};
use crate::reference::{Array, Real};

tables!(slices: elements, writes: elements, large_writes: [i32, u8], diagonals: elements, cuts: elements);

const CUBE: &[usize] = &[3, 5, 4];
const EMPTY: &[usize] = &[0, 5, 4];

/// A slice of [`CUBE`], the indices that it takes of each axis, and its shape.
type Part = (Vec<Slice>, [Vec<usize>; 3], Vec<usize>);

fn parts() -> Vec<Part> {
    let all = |size| Vec::from_iter(0..size);
    vec![
        (s![.., 1..-1, ..;2].into(), [all(3), vec![1, 2, 3], vec![0, 2]], vec![3, 3, 2]),
        (s![-1, 1_usize..;3].into(), [vec![2], vec![1, 4], all(4)], vec![2, 4]),
        (s![..=1_u8, -2, -3..=-1_i64].into(), [vec![0, 1], vec![3], vec![1, 2, 3]], vec![2, 3]),
        (s![1, 0, -4].into(), [vec![1], vec![0], vec![0]], vec![]),
        (s![..;usize::MAX, ..4;2].into(), [vec![0], vec![0, 2], all(4)], vec![1, 2, 4]),
        (s![3.., 4..2].into(), [vec![], vec![], all(4)], vec![0, 0, 4]),
        (s![].into(), [all(3), all(5), all(4)], CUBE.into()),
    ]
}

fn slices<D: Device, E: Sample>() -> Vec<Case> {
    let of_cubes = parts().into_iter().map(|(slices, picks, shape)| {
        let given = format!("{slices:?}");
        case!(|x| x.slice(&slices), x.pick(&picks).reshape(&shape)).given(&given).on(&[CUBE])
    });
    let others = [
        // The gradients of parts that overlap add up.
        case!(
            |x| Tensor::stack_all([x.slice(s![.., ..3, 1]), x.slice(s![.., ..;2, 1])], 0),
            x.pick(&[vec![0, 1, 2], vec![0, 1, 2, 0, 2, 4], vec![1]]).reshape(&[3, 2, 3]).transpose(0, 1)
        )
        .on(&[CUBE]),
        case!(|x| x.slice(s![.., -1]), x.narrow(1, 4, 1).squeeze(1)).on(&[EMPTY]).of(Special).on(&[CUBE]),
        case!(|x| x.slice(s![]), x.clone()).on(&[&[]]),
        case!(|x| x.reshape([2, INFER, 5]), x.reshape(&[2, x.items.len() / 10, 5])).on_each(&[CUBE, EMPTY]),
    ];
    of_cubes.chain(others).collect()
}

fn written<D: Device, E: Sample>(
    x: &Tensor<D, E>,
    slices: &[Slice],
    values: impl On<D> + Of<E>,
) -> Result<Tensor<D, E>> {
    let mut x = x.clone();
    x.slice_assign(slices, values).map(|()| x)
}

fn overwritten(x: &Array, picks: &[Vec<usize>], shape: &[usize], values: &Array) -> Array {
    let (mut result, values) =
        (x.clone(), values.reshape(&values.shape[values.rank().saturating_sub(shape.len())..]));
    for (number, value) in x.numbers().pick(picks).values().into_iter().zip(values.broadcast_to(shape).items)
    {
        result.items[number as usize] = value;
    }
    result
}

fn writes<D: Device, E: Sample>() -> Vec<Case> {
    let of_tensors = parts().into_iter().map(|(slices, picks, shape)| {
        let (given, part) = (format!("{slices:?}"), shape.clone());
        case!(|x, values| written(x, &slices, values), overwritten(x, &picks, &part, values))
            .given(&given)
            .on(&[CUBE, &shape])
            .on(&[CUBE, &shape[shape.len().saturating_sub(1)..]])
            .on(&[CUBE, &[1, 1, 1, 1]])
    });
    let ((slices, picks, shape), one) = (parts().remove(0), Array::scalar(Real::constant(1.0)));
    let others = [
        case!(|x| written(x, &slices, E::from_f64(1.0)), overwritten(x, &picks, &shape, &one))
            .on(&[CUBE])
            .of(Special)
            .on(&[CUBE]),
        // The values are a view of what is written to.
        case!(|x| written(x, &s![1..], x.slice(s![..-1])), x.narrow(0, 0, 1).concat(&x.narrow(0, 0, 2), 0))
            .on(&[CUBE]),
    ];
    of_tensors.chain(others).collect()
}

/// Parts that threads share out in the middle of a run: long runs, short ones, and runs with gaps.
fn large_writes<D: Device, E: Sample>() -> Vec<Case> {
    const BLOCK: &[usize] = &[3, 71, 1301];
    let write = |[start, end, step]: [usize; 3]| {
        let picks = [Vec::from_iter(0..3), Vec::from_iter(1..71), (start..end).step_by(step).collect()];
        let shape = [3, 70, picks[2].len()];
        case!(
            |x, values| written(x, &s![.., 1.., start..end;step], values),
            overwritten(x, &picks, &shape, values)
        )
        .given(&(start, end, step))
        .on(&[BLOCK, &shape])
        .only_in(&[Layout::Contiguous])
    };
    [[1, 1300, 1], [7, 20, 1], [0, 1301, 2]].map(write).into()
}

fn diagonals<D: Device, E: Sample>() -> Vec<Case> {
    let at = |offset: isize| {
        case!(|x| x.diagonal(offset), {
            let (stack, &[rows, columns]) = x.shape.split_last_chunk().expect("a matrix has two axes");
            let cells = (0..rows).flat_map(|row| (0..columns).map(move |column| [row, column]));
            let cells: Vec<_> =
                cells.filter(|[row, column]| column.cast_signed() - row.cast_signed() == offset).collect();
            Array::from_fn(&[stack, &[cells.len()]].concat(), &|index| {
                x.at(&[&index[..stack.len()], &cells[index[stack.len()]]].concat())
            })
        })
        .given(&offset)
        .on_each(&[CUBE, &[2, 7], &[2, 0], EMPTY])
    };
    [0, 1, -2, 4, isize::MAX, isize::MIN].map(at).into()
}

fn cuts<D: Device, E: Sample>() -> Vec<Case> {
    [
        case!(|x| Tensor::stack_all(x.unbind(1)?, -1), x.permute(&[0, 2, 1])),
        case!(|x| Ok(x.unbind(-1)?.remove(2)), x.narrow(-1, 2, 1).squeeze(-1)),
        case!(
            |x| Tensor::concat_all(x.split([1, 0, 4], 1)?.iter().rev(), 1),
            x.narrow(1, 1, 4).concat(&x.narrow(1, 0, 1), 1)
        ),
        case!(|x| Ok(x.split([1, 2, 1], -1)?.remove(1)), x.narrow(-1, 1, 2)),
    ]
    .map(|case| case.on_each(&[CUBE, EMPTY]))
    .into()
}
