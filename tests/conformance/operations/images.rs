//! Images at another size.

use situ::{Device, Float, Resize, Result, Tensor};

use crate::harness::Values::{RarelySpecial, Special};
use crate::harness::{Case, Sample, case, tables};
use crate::reference::{Array, Real};
use crate::support::on_every_device;

tables!(nearest: elements, blends: floats);
on_every_device!(blends_of_integers_are_rounded_and_saturate);

const IMAGES: &[usize] = &[2, 5, 7];

/// Keys' filter with a = -0.75.
fn cubic(distance: f64) -> f64 {
    match distance.abs() {
        d @ ..1.0 => 1.25 * d.powi(3) - 2.25 * d * d + 1.0,
        d => -0.75 * d.powi(3) + 3.75 * d * d - 6.0 * d + 3.0,
    }
}

fn resized_line(line: &[Real], len: usize, mode: Resize) -> Vec<Real> {
    let at = |position: f64| line[position.clamp(0.0, (line.len() - 1) as f64) as usize];
    let pixel = |i: usize| {
        let centre = (i as f64 + 0.5) * line.len() as f64 / len as f64 - 0.5;
        let blend = |centre: f64, taps: &[f64], filter: fn(f64) -> f64| {
            let term = |tap: &f64| at(centre.floor() + tap) * filter(centre.floor() + tap - centre);
            Real::sum(&taps.iter().map(term).collect::<Vec<_>>())
        };
        match mode {
            Resize::Nearest => line[i * line.len() / len],
            Resize::Bilinear => blend(centre.max(0.0), &[0.0, 1.0], |distance| 1.0 - distance.abs()),
            _ => blend(centre, &[-1.0, 0.0, 1.0, 2.0], cubic),
        }
    };
    (0..len).map(pixel).collect()
}

fn resize<D: Device, E: Sample>(size: [usize; 2], mode: Resize) -> Case {
    case!(|x| x.resize(size, mode), {
        let side = |x: Array, (axis, len)| x.remake_lines(axis, len, &|line| resized_line(line, len, mode));
        (x.rank() - 2..).zip(size).fold(x.clone(), side)
    })
    .given(&(size, mode))
    .on(&[IMAGES])
}

fn nearest<D: Device, E: Sample>() -> Vec<Case> {
    let to = |size| {
        resize::<D, E>(size, Resize::Nearest).on_each(&[&[0, 5, 7], &[1, 1]]).of(Special).on(&[IMAGES])
    };
    [[10, 14], [3, 11], [5, 2]].map(to).into()
}

fn blends<D: Device, E: Float + Sample>() -> Vec<Case> {
    let in_mode = |mode| {
        [
            resize::<D, E>([10, 14], mode).on_each(&[&[0, 5, 7], &[1, 1]]).of(RarelySpecial).on(&[IMAGES]),
            resize::<D, E>([3, 11], mode),
            resize::<D, E>([5, 2], mode),
        ]
    };
    [Resize::Bilinear, Resize::Bicubic].into_iter().flat_map(in_mode).collect()
}

fn blends_of_integers_are_rounded_and_saturate<D: Device>() -> Result<()> {
    let edge = Tensor::<D, u8>::from_slice(&[0, 255], [1, 2])?;
    // 63.75 and 191.25; then -26.9, 57.8, 197.2 and 281.9.
    assert_eq!(edge.resize([1, 4], Resize::Bilinear)?.to_vec()?, [0, 64, 191, 255]);
    assert_eq!(edge.resize([1, 4], Resize::Bicubic)?.to_vec()?, [0, 58, 197, 255]);
    assert_eq!(edge.cast::<i32>()?.resize([1, 4], Resize::Bicubic)?.to_vec()?, [-27, 58, 197, 282]);
    Ok(())
}
