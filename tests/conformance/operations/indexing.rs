//! Picking elements by ids or by position.

use situ::{Device, Integer, Numeric};

use crate::harness::Values::{Few, RarelySpecial, Special};
use crate::harness::{Case, Layout, Sample, case, ids, tables};
use crate::reference::{Array, Real, resolve};

tables!(picks: elements, scatters: numbers, overwrites: elements, added_slices: numbers, one_hot_rows: [i64, i32, u32, u8], id_types: [f32], triangles: elements);

const TABLE: &[usize] = &[3, 5, 4];

/// Axes of [`TABLE`], each with a shape of ids for it: longer along the axis, shorter along others, and empty.
const PER_ELEMENT: [(isize, &[usize]); 5] =
    [(0, &[7, 5, 4]), (1, &[3, 2, 4]), (-1, &[3, 5, 9]), (1, &[2, 6, 3]), (1, &[3, 0, 4])];

fn ids_for(axis: isize, shape: &[usize]) -> Array {
    ids(shape, TABLE[resolve(axis, TABLE.len())])
}

fn index_select<D: Device, E: Sample, I: Integer + Sample>((axis, shape): (isize, &'static [usize])) -> Case {
    let ids = move || ids_for(axis, shape);
    case!(|x| x.index_select(axis, Layout::Offset.tensor::<D, I>(&ids())), x.index_select(axis, &ids()))
        .given(&(axis, shape))
        .on(&[TABLE])
        .of(Special)
        .on(&[TABLE])
}

fn gather<D: Device, E: Sample, I: Integer + Sample>((axis, shape): (isize, &'static [usize])) -> Case {
    let ids = move || ids_for(axis, shape);
    case!(|x| x.gather(axis, Layout::Transposed.tensor::<D, I>(&ids())), x.gather(axis, &ids()))
        .given(&(axis, shape))
        .on(&[TABLE])
}

fn scatter_add<D: Device, E: Numeric + Sample, I: Integer + Sample>(
    (axis, shape): (isize, &'static [usize]),
) -> Case {
    let ids = move || ids_for(axis, shape);
    case!(
        |x, values| x.scatter_add(axis, Layout::Contiguous.tensor::<D, I>(&ids()), values),
        x.scatter(axis, &ids(), values, |old, new| old + new)
    )
    .given(&(axis, shape))
    .on(&[TABLE, shape])
    .on(&[TABLE, &[]])
    .on(&[TABLE, &[8, 8, 9]])
    .of(RarelySpecial)
    .on(&[TABLE, shape])
}

fn picks<D: Device, E: Sample>() -> Vec<Case> {
    let slices =
        [(0, &[7][..]), (1, &[2, 3]), (-1, &[9]), (1, &[]), (0, &[0])].map(index_select::<D, E, i64>);
    slices.into_iter().chain(PER_ELEMENT.map(gather::<D, E, i64>)).collect()
}

fn scatters<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    PER_ELEMENT.map(scatter_add::<D, E, i64>).into()
}

fn overwrites<D: Device, E: Sample>() -> Vec<Case> {
    let scatter = |(axis, shape): (isize, &'static [usize])| {
        let ids = move || ids_for(axis, shape);
        case!(
            |x, values| x.scatter(axis, Layout::Transposed.tensor::<D, i32>(&ids()), values),
            x.scatter(axis, &ids(), values, |_, new| new)
        )
        .given(&(axis, shape))
        .on(&[TABLE, shape])
        .on(&[TABLE, &[]])
        .of(Special)
        .on(&[TABLE, shape])
    };
    // A GPU sorts so many ids first.
    PER_ELEMENT.into_iter().chain([(1, &[3, 301, 4][..])]).map(scatter).collect()
}

fn added_slices<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let index_add = |(axis, shape): (isize, &'static [usize])| {
        let (ids, resolved) = (move || ids_for(axis, shape), resolve(axis, TABLE.len()));
        let slices = [&TABLE[..resolved], shape, &TABLE[resolved + 1..]].concat();
        case!(|x, values| x.index_add(axis, Layout::Strided.tensor::<D, i64>(&ids()), values), {
            let (targets, mut sums) = (x.numbers().index_select(axis, &ids()), x.clone());
            for (target, value) in targets.values().into_iter().zip(values.broadcast_to(&targets.shape).items)
            {
                sums.items[target as usize] = sums.items[target as usize] + value;
            }
            sums
        })
        .given(&(axis, shape))
        .on(&[TABLE, &slices])
        .on(&[TABLE, &[]])
    };
    [(0, &[7][..]), (1, &[2, 3]), (-1, &[9]), (1, &[]), (0, &[0])].map(index_add).into()
}

fn one_hot_rows<D: Device, E: Integer + Sample>() -> Vec<Case> {
    let is_class = |[label, class]: [Real; 2]| Real::constant((label.value.abs() == class.value).into());
    let classes = || Array::constant(&[5], &[0.0, 1.0, 2.0, 3.0, 4.0]);
    let case = case!(|x| x.abs()?.one_hot(5), Array::zip([&x.unsqueeze(-1), &classes()], &is_class));
    vec![case.of(Few).on_each(&[TABLE, &[], &[0, 3]])]
}

fn id_types<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    fn with<D: Device, E: Numeric + Sample, I: Integer + Sample>() -> [Case; 3] {
        [
            index_select::<D, E, I>((0, &[7])),
            gather::<D, E, I>(PER_ELEMENT[2]),
            scatter_add::<D, E, I>(PER_ELEMENT[0]),
        ]
    }
    [with::<D, E, i32>(), with::<D, E, u32>(), with::<D, E, u8>()].into_iter().flatten().collect()
}

fn triangles<D: Device, E: Sample>() -> Vec<Case> {
    let at = |diagonal: isize| {
        [
            case!(|x| x.tril(diagonal), x.band(&|above| above <= diagonal)),
            case!(|x| x.triu(diagonal), x.band(&|above| above >= diagonal)),
        ]
        .map(|case| case.given(&diagonal).on_each(&[TABLE, &[2, 0]]).of(Special).on(&[TABLE]))
    };
    [0, 1, -2, isize::MAX, isize::MIN].into_iter().flat_map(at).collect()
}
