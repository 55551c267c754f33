//! The same elements in another order, several times over, or with borders.

use situ::{Device, Pad};

use crate::harness::Values::Special;
use crate::harness::{Case, Sample, case, tables};
use crate::reference::{Array, Real, resolve};

tables!(reorderings: elements, repeats: elements, borders: elements);

const CUBE: &[usize] = &[3, 5, 4];
const EMPTY: &[usize] = &[0, 5, 4];

fn rolled(line: &[Real], shift: isize) -> Vec<Real> {
    let len = line.len() as i128;
    (0..len).map(|i| line[(i - shift as i128).rem_euclid(len) as usize]).collect()
}

fn reorderings<D: Device, E: Sample>() -> Vec<Case> {
    let along = |(axis, shift): (isize, isize)| {
        [
            case!(|x| x.flip(axis), x.map_lines(axis, &|line| line.iter().rev().copied().collect())),
            case!(|x| x.roll(shift, axis), x.map_lines(axis, &|line| rolled(line, shift))),
        ]
        .map(|case| case.given(&(axis, shift)).on_each(&[CUBE, EMPTY, &[1, 1]]).of(Special).on(&[CUBE]))
    };
    let of_scalars =
        [case!(|x| x.flip(0), x.clone()), case!(|x| x.roll(1, -1), x.clone())].map(|case| case.on(&[&[]]));
    [(0, isize::MIN), (1, 7), (-1, -1)].into_iter().flat_map(along).chain(of_scalars).collect()
}

fn tiled(x: &Array, counts: &[usize]) -> Array {
    let ones = |list: &[usize]| [&vec![1; x.rank().max(counts.len()) - list.len()], list].concat();
    let (sizes, counts) = (ones(&x.shape), ones(counts));
    let picks = sizes.iter().zip(counts).map(|(&size, count)| Vec::from_iter(0..size).repeat(count));
    x.reshape(&sizes).pick(&picks.collect::<Vec<_>>())
}

fn repeats<D: Device, E: Sample>() -> Vec<Case> {
    let tile = |counts: &'static [usize]| {
        case!(|x| x.tile(counts), tiled(x, counts)).given(&counts).on_each(&[CUBE, EMPTY, &[]])
    };
    let interleave = |(count, axis): (usize, isize)| {
        case!(|x| x.repeat_interleave(count, axis), {
            let axis = resolve(axis, x.rank());
            x.remake_lines(axis, count * x.shape[axis], &|line| {
                line.iter().flat_map(|&x| vec![x; count]).collect()
            })
        })
        .given(&(count, axis))
        .on_each(&[CUBE, EMPTY])
    };
    let tiles = [&[2, 3][..], &[2, 1, 1, 2], &[0], &[]].map(tile);
    tiles.into_iter().chain([(2, 0), (2, 1), (3, -1), (0, 0)].map(interleave)).collect()
}

pub fn padded(x: &Array, widths: &[(usize, usize)], mode: Pad) -> Array {
    (x.rank() - widths.len()..).zip(widths).fold(x.clone(), |x, (axis, &(before, after))| {
        x.remake_lines(axis, before + x.shape[axis] + after, &|line| {
            let len = line.len();
            // What lies 1, 2 and so on beyond the start of the line, and beyond its end.
            let beyond = |distance: usize| match mode {
                Pad::Constant(number) => [Real::constant(number); 2],
                Pad::Reflect => [distance, len.wrapping_sub(distance + 1)].map(|i| line[i]),
                Pad::Replicate => [line[0], line[len - 1]],
                _ => [line[len - distance], line[distance - 1]],
            };
            let start = (1..=before).rev().map(|distance| beyond(distance)[0]);
            start.chain(line.iter().copied()).chain((1..=after).map(|distance| beyond(distance)[1])).collect()
        })
    })
}

fn borders<D: Device, E: Sample>() -> Vec<Case> {
    let pad = |widths: &'static [(usize, usize)], mode| {
        case!(|x| x.pad(widths, mode), padded(x, widths, mode)).given(&(widths, mode))
    };
    let in_mode = |mode| pad(&[(1, 4), (3, 0)], mode).on_each(&[CUBE, EMPTY]).of(Special).on(&[CUBE]);
    let mut cases = Vec::from([Pad::Constant(1.0), Pad::Reflect, Pad::Replicate, Pad::Circular].map(in_mode));
    cases.extend([
        pad(&[(2, 1), (0, 0), (1, 1)], Pad::Reflect).on(&[CUBE]),
        pad(&[(6, 9)], Pad::Replicate).on_each(&[&[2, 3], &[1]]),
        pad(&[(3, 3)], Pad::Circular).on(&[&[2, 3]]),
        pad(&[(1, 2)], Pad::Constant(0.0)).on(&[&[2, 0]]),
        pad(&[], Pad::Reflect).on(&[&[]]),
    ]);
    cases
}
