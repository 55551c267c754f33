//! Sorting and selecting. A GPU sorts up to 2,048 elements in one block, selects up to 512 of more by a tournament, and
//! sorts the rest by their digits.

use situ::{Device, Numeric};

use crate::harness::Layout::Contiguous;
use crate::harness::Values::{Few, RarelySpecial, Special};
use crate::harness::{Case, Sample, case, tables};
use crate::reference::{Array, Real};

tables!(sorts: elements, long_lines: [f32, f64, situ::f16, situ::bf16, i64, u8]);

/// The ids that sort each line along `axis`. NaN is the largest, and equal elements keep their order.
fn order(x: &Array, axis: isize, is_descending: bool) -> Array {
    x.map_lines(axis, &|line| {
        let ascending = |a: f64, b: f64| a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()));
        let mut ids: Vec<_> = (0..line.len()).collect();
        ids.sort_by(|&a, &b| {
            let ordering = ascending(line[a].value, line[b].value);
            if is_descending { ordering.reverse() } else { ordering }
        });
        ids.into_iter().map(|id| Real::constant(id as f64)).collect()
    })
}

fn sorted(x: &Array, axis: isize, is_descending: bool) -> Array {
    if x.rank() == 0 { x.clone() } else { x.gather(axis, &order(x, axis, is_descending)) }
}

fn sorts<D: Device, E: Sample>() -> Vec<Case> {
    const CUBE: &[usize] = &[3, 5, 7];
    let along = |axis: isize| {
        [
            case!(|x| Ok(x.sort(axis)?.0), sorted(x, axis, false)),
            case!(|x| Ok(x.sort_descending(axis)?.1), order(x, axis, true)),
        ]
        .map(|case| {
            let case = case.given(&axis).on_each(&[CUBE, &[], &[0, 3], &[3, 0], &[2, 67]]);
            case.of(Few).on(&[CUBE]).of(Special).on(&[CUBE])
        })
    };
    [0, -1].into_iter().flat_map(along).collect()
}

fn long_lines<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let largest = |k: usize| case!(|x| Ok(x.topk(k, -1)?.1), order(x, -1, true).narrow(-1, 0, k)).given(&k);
    let cases = [
        case!(|x| Ok(x.sort(-1)?.1), order(x, -1, false)).on_each(&[&[2, 4099], &[3, 2048]]),
        case!(|x| Ok(x.sort_descending(0)?.1), order(x, 0, true)).of(Few).on(&[&[2049, 2]]),
        largest(1).of(Few).on(&[&[2, 4099]]),
        largest(3).on(&[&[2, 4099]]),
        largest(500).of(Few).on(&[&[10_003]]),
        largest(513).on(&[&[2100]]),
    ];
    cases.map(|case| case.of(RarelySpecial).on(&[&[2101]]).only_in(&[Contiguous])).into()
}
