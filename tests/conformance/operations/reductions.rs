//! Reductions and running sums, along every axis.

use situ::{Device, Float, Numeric};

use crate::harness::Values::{Few, RarelySpecial};
use crate::harness::{Case, Sample, case, tables};
use crate::reference::{Array, Real};

tables!(sums: numbers, moments: floats, extremes: elements);

const CUBE: &[usize] = &[3, 5, 7];

/// The cases that `rows` gives for the first, the middle and the last axis. `with_empty` also reduces no elements.
pub fn along_each_axis(with_empty: bool, rows: &dyn Fn(isize) -> Vec<Case>) -> Vec<Case> {
    let along = |(axis, shapes, empty): (isize, &[&[usize]], &[usize])| {
        let add_trials = |case: Case| {
            let case = case.given(&axis).on(&[CUBE]).on_each(shapes);
            if with_empty { case.on(&[empty]) } else { case }.of(RarelySpecial).on(&[CUBE])
        };
        rows(axis).into_iter().map(add_trials).collect::<Vec<_>>()
    };
    [
        (0, &[&[][..], &[3, 0]][..], &[0, 3][..]),
        (1, &[&[2, 37, 2]], &[2, 0, 2]),
        (-1, &[&[2, 67], &[0, 3]], &[3, 0]),
    ]
    .into_iter()
    .flat_map(along)
    .collect()
}

fn on_any_shape(case: Case) -> Case {
    case.on_each(&[CUBE, &[], &[1], &[131]]).of(RarelySpecial).on_each(&[&[9], &[131]])
}

fn sums<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let mut cases = along_each_axis(true, &|axis| {
        vec![case!(|x| x.sum(axis), x.reduce(axis, &Real::sum)), case!(|x| x.cumsum(axis), x.cumsum(axis))]
    });
    cases.push(on_any_shape(
        case!(|x| x.sum_all(), Array::scalar(Real::sum(&x.items))).on_each(&[CUBE, &[0, 3]]),
    ));
    cases
}

pub fn variance(line: &[Real]) -> Real {
    Real::spread(line) / line.len().saturating_sub(1) as f64
}

fn moments<D: Device, E: Float + Sample>() -> Vec<Case> {
    let mut cases = along_each_axis(true, &|axis| {
        vec![
            case!(|x| x.mean(axis), x.reduce(axis, &Real::mean)),
            case!(|x| x.var(axis), x.reduce(axis, &variance)),
        ]
    });
    cases.push(on_any_shape(
        case!(|x| x.mean_all(), Array::scalar(Real::mean(&x.items))).on_each(&[CUBE, &[0, 3]]),
    ));
    cases
}

fn extremes<D: Device, E: Sample>() -> Vec<Case> {
    let place = |sign| move |line: &[Real]| Real::constant(Real::first_extreme(line, sign) as f64);
    let zeros = |line: &[Real]| line.iter().filter(|x| x.value == 0.0).count();
    let mut cases = along_each_axis(false, &|axis| {
        vec![
            case!(|x| x.max(axis), x.reduce(axis, &|line| Real::extreme(line, 1.0))).of(Few),
            case!(|x| x.min(axis), x.reduce(axis, &|line| Real::extreme(line, -1.0))).of(Few),
            case!(|x| x.argmax(axis), x.reduce(axis, &place(1.0))).of(Few),
            case!(|x| x.argmin(axis), x.reduce(axis, &place(-1.0))).of(Few),
        ]
    });
    cases.extend(along_each_axis(true, &|axis| {
        vec![
            case!(|x| x.any(axis), x.reduce(axis, &|line| Real::constant((zeros(line) < line.len()).into())))
                .of(Few),
            case!(|x| x.all(axis), x.reduce(axis, &|line| Real::constant((zeros(line) == 0).into()))).of(Few),
        ]
    }));
    cases.extend([
        on_any_shape(case!(|x| x.max_all(), Array::scalar(Real::extreme(&x.items, 1.0))).of(Few)),
        on_any_shape(case!(|x| x.min_all(), Array::scalar(Real::extreme(&x.items, -1.0)))),
    ]);
    cases
}
