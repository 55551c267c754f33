//! Users' stencils and look-ups, and what a contract costs.

use std::hint::black_box;

use situ::prelude::*;
use situ::{Grid, Near};

use super::sweep::are_finite;
use super::{BOTH_MODES, Build, Set, Unit, Workload};
use crate::case::{Case, Inputs};
use crate::peer::Peer;

const HEAT_STEPS: usize = 50;

#[device_fn(edge = reflect)]
fn heat(u: Near<2>, rate: f32) -> f32 {
    u[[0, 0]] + rate * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
}

#[device_fn(edge = clamp)]
fn bilateral(image: Near<2>) -> f32 {
    let (mut sum, mut weights) = (0.0, 0.0);
    for y in -2..=2 {
        for x in -2..=2 {
            let difference = image[[y, x]] - image[[0, 0]];
            let weight = (difference * difference * -8.0 - (y * y + x * x) as f32 / 8.0).exp();
            sum += weight * image[[y, x]];
            weights += weight;
        }
    }
    sum / weights
}

/// `x` and `y` run from -1 to 1, as for `grid_sample` with `align_corners`.
#[device_fn(edge = zero)]
fn bilinear(image: Grid<2>, x: f32, y: f32) -> f32 {
    let [height, width] = image.shape();
    let (y, x) = ((y + 1.0) * ((height - 1) as f32 / 2.0), (x + 1.0) * ((width - 1) as f32 / 2.0));
    let (row, column, down, right) = (y.floor() as i32, x.floor() as i32, y - y.floor(), x - x.floor());
    let upper = image[[row, column]] * (1.0 - right) + image[[row, column + 1]] * right;
    let lower = image[[row + 1, column]] * (1.0 - right) + image[[row + 1, column + 1]] * right;
    upper * (1.0 - down) + lower * down
}

fn diffused(u: &Tensor<Auto>) -> Result<Tensor<Auto>> {
    (0..HEAT_STEPS).try_fold(u.clone(), |u, _| heat::map(u, 0.1))
}

fn heat_steps() -> Result<Case> {
    let mut inputs = Inputs::default();
    let u = inputs.normal([512, 512])?;
    Ok(Case::new(format!("heat {HEAT_STEPS}"), inputs, None, move || Ok([diffused(&u)?]), are_finite))
}

/// A filter of a tensor of `shape`, with its gradient.
fn with_gradient(
    name: &str,
    shape: &[usize],
    filter: fn(&Tensor<Auto>) -> Result<Tensor<Auto>>,
) -> Result<Case> {
    let mut inputs = Inputs::default();
    let (x, upstream) = (inputs.keep(Tensor::rand(shape)?).requires_grad(), inputs.normal::<f32>(shape)?);
    Ok(Case::new(
        name,
        inputs,
        None,
        move || Ok([filter(&x)?.backward_with(&upstream)?.get(&x)?]),
        are_finite,
    ))
}

/// Each pixel comes from up to four pixels away, and never from a whole number of them, where the gradient jumps.
fn sampling() -> Result<Case> {
    const SIDE: usize = 128;
    let mut inputs = Inputs::default();
    let images = inputs.normal::<f32>([8, 32, SIDE, SIDE])?.requires_grad();
    let shape = [8, SIDE, SIDE, 2];
    let pixels = Tensor::<Auto>::from_fn(shape, |at| at[2 - at[3]] as f32)?;
    let (whole, part) = (Tensor::<Auto, i32>::randint(-4..4, shape)?, Tensor::rand(shape)?);
    let grid = situ::fuse!(|pixels, whole: i32, part| (pixels + whole as f32 + 0.1 + 0.8 * part) * 2.0
        / (SIDE - 1) as f32
        - 1.0)?;
    let (grid, upstream) = (inputs.keep(grid).requires_grad(), inputs.normal::<f32>(images.shape())?);
    let call = move || {
        let [x, y] = grid.permute([0, 3, 1, 2])?.chunks(1)?;
        let gradients = bilinear::map(&images, x, y)?.backward_with(&upstream)?;
        Ok([gradients.get(&images)?, gradients.get(&grid)?])
    };
    Ok(Case::new("bilinear_grad", inputs, None, call, are_finite))
}

pub const SET: Set = Set {
    name: "fields",
    title: "Stencils and look-ups",
    unit: Unit::Milliseconds,
    peers: BOTH_MODES,
    workloads: &[
        Workload::new("heat", Build::Fixed(heat_steps)).on_cpu(2.0, BOTH_MODES),
        Workload::new(
            "heat_grad",
            Build::Fixed(|| with_gradient(&format!("heat_grad {HEAT_STEPS}"), &[512, 512], diffused)),
        )
        .on_cpu(2.0, BOTH_MODES),
        Workload::new(
            "bilateral_grad",
            Build::Fixed(|| with_gradient("bilateral_grad", &[8, 3, 256, 256], |x| bilateral::map(x))),
        )
        .on_cpu(2.0, BOTH_MODES),
        Workload::new("bilinear_grad", Build::Fixed(sampling)).on_cpu(1.0, BOTH_MODES),
    ],
};

#[device_fn(shapes(x = [.., n], w = [n, m], b = [m], return = [.., n]))]
#[inline(never)]
fn checked<'a, D: Device>(x: &'a Tensor<D>, w: &Tensor<D>, b: &Tensor<D>) -> Result<&'a Tensor<D>> {
    unchecked(x, w, b)
}

#[inline(never)]
fn unchecked<'a, D: Device>(x: &'a Tensor<D>, w: &Tensor<D>, b: &Tensor<D>) -> Result<&'a Tensor<D>> {
    Ok(black_box((x, w, b)).0)
}

type Callee = for<'a> fn(&'a Tensor<Auto>, &Tensor<Auto>, &Tensor<Auto>) -> Result<&'a Tensor<Auto>>;

/// With a million calls, the milliseconds are the nanoseconds of one.
fn million_calls(callee: Callee) -> Result<Case> {
    let mut inputs = Inputs::default();
    let (x, w, b) = (inputs.normal([2, 8, 3])?, inputs.normal([3, 4])?, inputs.normal([4])?);
    let call = move || Ok([(0..1_000_000).try_fold(&x, |x, _| callee(x, &w, &b))?.clone()]);
    Ok(Case::new("contract", inputs, None, call, are_finite))
}

pub const CONTRACTS: Set = Set {
    name: "contracts",
    title: "A million calls with a contract of four shapes, beside the same without",
    unit: Unit::Milliseconds,
    peers: &[Peer::BuiltIn],
    workloads: &[Workload::new("contract", Build::Fixed(|| million_calls(checked)))
        .beside(|| million_calls(unchecked))],
};
