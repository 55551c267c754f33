//! Finding positions: of values in sorted rows, and of the elements that are set.

use situ::{Device, Numeric, Result, Tensor, f16};

use crate::harness::Values::{Few, Special};
use crate::harness::{Case, Layout, Sample, case, ids, tables, vector};
use crate::reference::{Array, Real};
use crate::support::on_every_device;

tables!(insertions: numbers, nonzeros: elements);
on_every_device!(a_search_is_exact_and_puts_nan_last);

const CUBE: &[usize] = &[3, 5, 4];

/// Ascending rows of 0 to 3, with repeats.
fn sorted(shape: &[usize]) -> Array {
    ids(shape, 4).map_lines(-1, &|line| {
        let mut line = line.to_vec();
        line.sort_by(|a, b| a.value.total_cmp(&b.value));
        line
    })
}

fn insertions<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let search = |rows: &'static [usize]| {
        case!(|values| Layout::Strided.tensor::<D, E>(&sorted(rows))?.searchsorted(values), {
            Array::from_fn(&values.shape, &|index| {
                let (stack, len) = (&index[..rows.len() - 1], rows[rows.len() - 1]);
                let entry = |i| sorted(rows).at(&[stack, &[i]].concat()).value;
                let value = values.at(index).value;
                Real::constant((0..len).filter(|&i| entry(i) < value || value.is_nan()).count() as f64)
            })
        })
        .given(&rows)
        .of(Few)
    };
    vec![
        search(&[13]).on_each(&[CUBE, &[], &[0, 3]]).of(Special).on(&[CUBE]),
        search(&[3, 5, 8]).on_each(&[CUBE, &[3, 5, 0]]),
        search(&[1]).on(&[&[7]]),
        search(&[0]).on(&[&[7]]),
    ]
}

fn indices_of_nonzeros(x: &Array) -> Array {
    let along = |axis| Array::from_fn(&x.shape, &|index| Real::constant(index[axis] as f64));
    let (indices, numbers): (Vec<_>, Vec<_>) = (
        (0..x.rank()).map(along).collect(),
        (0..x.items.len()).filter(|&i| x.items[i].value != 0.0).collect(),
    );
    Array::from_fn(&[numbers.len(), x.rank()], &|index| indices[index[1]].items[numbers[index[0]]])
}

fn nonzeros<D: Device, E: Sample>() -> Vec<Case> {
    let select = |shape: &'static [usize], end| {
        case!(|x| x.masked_select(Layout::Transposed.tensor::<D, bool>(&ids(shape, end))), {
            let [values, flags] = [0, 1].map(|i| Array::zip([x, &ids(shape, end)], &|pair| pair[i]).items);
            let kept: Vec<_> =
                values.into_iter().zip(flags).filter(|(_, flag)| flag.value != 0.0).map(|(x, _)| x).collect();
            Array::new(&[kept.len()], kept)
        })
        .given(&(shape, end))
    };
    vec![
        case!(|x| x.nonzero(), indices_of_nonzeros(x))
            .of(Few)
            .on_each(&[CUBE, &[37], &[4, 1], &[], &[3, 0]])
            .of(Special)
            .on(&[CUBE]),
        select(&[5, 4], 2).on_each(&[CUBE, &[4], &[], &[0, 5, 4]]).of(Special).on(&[CUBE]),
        select(&[4], 1).on(&[CUBE]),
    ]
}

fn a_search_is_exact_and_puts_nan_last<D: Device>() -> Result<()> {
    let sorted = vector::<D, f32>(&[1.0, f32::INFINITY, f32::NAN, f32::NAN])?;
    assert_eq!(sorted.searchsorted(vector(&[0.0, 2.0, f32::INFINITY, f32::NAN]))?.to_vec()?, [0, 1, 1, 2]);
    assert_eq!(vector::<D, i64>(&[i64::MAX - 1, i64::MAX])?.searchsorted(i64::MAX)?.item()?, 1);
    assert_eq!(vector::<D, u8>(&[7, 255])?.searchsorted(300)?.item()?, 2);
    assert_eq!(Tensor::<D, f16>::full([2], f16::from_f32(0.1))?.searchsorted(0.1)?.item()?, 0);
    Ok(())
}
