//! Random bodies mean the same as plain functions, on the CPU and on CUDA.
//!
//! A macro needs its source at compile time, so one batch is committed. To try 100 others from the seed 7:
//!
//! ```sh
//! SITU_RANDOM_BODIES=7,100 cargo test --test device_fn the_committed_bodies
//! tests/with-cuda cargo test --test device_fn random
//! ```

/// Lists the generated functions, each in its three guises.
macro_rules! bodies {
    ($($name:ident),*) => {
        pub fn all<D: situ::Device>() -> Vec<super::Body<D>> {
            vec![$(super::Body {
                name: stringify!($name),
                plain: $name,
                single: |x, n| $name::map(&x[0], &x[1], n),
                double: |x, n| $name::map(&x[0], &x[1], n),
            }),*]
        }
    };
}

#[rustfmt::skip]
mod bodies;
#[rustfmt::skip]
mod bodies_of_fields;
mod generator;

use std::path::Path;

use situ::prelude::*;

use crate::fields::SMALL_TRIALS;
use crate::fields::harness::Order;
use crate::harness::{Random, SAMPLES, STEP, assert_close, check_second_derivatives, shifted, vector, widen};
use crate::support::on_every_device;

type Map<D, E> = fn(&[Tensor<D, E>], &Tensor<D, i32>) -> Result<Tensor<D, E>>;

struct Body<D> {
    name: &'static str,
    plain: fn(f32, f32, i32) -> f32,
    single: Map<D, f32>,
    double: Map<D, f64>,
}

fn inputs() -> ([Vec<f32>; 2], Vec<i32>) {
    let mut random = Random(bodies::SEED);
    let floats = [(); 2].map(|()| random.floats(SAMPLES, -3.0..3.0));
    (floats, (0..SAMPLES).map(|_| random.below(41) as i32 - 20).collect())
}

#[test]
fn the_committed_bodies_are_what_the_generator_writes() -> Result<()> {
    if let Ok(request) = std::env::var("SITU_RANDOM_BODIES") {
        let numbers =
            request.split_once(',').and_then(|(seed, count)| seed.parse().ok().zip(count.parse().ok()));
        let (seed, count) = numbers.expect("SITU_RANDOM_BODIES is SEED,COUNT");
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/device_fn/random");
        std::fs::write(folder.join("bodies.rs"), generator::module(seed, count))?;
        return Ok(std::fs::write(
            folder.join("bodies_of_fields.rs"),
            generator::module_of_fields(seed, count),
        )?);
    }
    let count = bodies::all::<Cpu>().len();
    assert_eq!(include_str!("bodies.rs"), generator::module(bodies::SEED, count));
    assert_eq!(include_str!("bodies_of_fields.rs"), generator::module_of_fields(bodies::SEED, count));
    Ok(())
}

fn values_equal_those_of_the_plain_function<D: Device>() -> Result<()> {
    let ([a, b], n) = inputs();
    let (floats, integers) = ([vector(&a)?, vector(&b)?], vector(&n)?);
    for Body { name, plain, single, .. } in bodies::all::<D>() {
        let expected: Vec<_> = (0..SAMPLES).map(|i| plain(a[i], b[i], n[i])).collect();
        assert_close(name, &single(&floats, &integers)?.to_vec()?, &expected, 0.0);
    }
    Ok(())
}

fn gradients_match_finite_differences<D: Device>() -> Result<()> {
    let (columns, n) = inputs();
    let floats = [vector(&widen(&columns[0]))?.requires_grad(), vector(&widen(&columns[1]))?.requires_grad()];
    let integers = vector(&n)?;
    for Body { name, double, .. } in bodies::all::<D>() {
        let grads = double(&floats, &integers)?.sum_all()?.backward()?;
        let mut is_smooth = [true; SAMPLES];
        for (moved, input) in floats.iter().enumerate() {
            let at = |step| shifted(&|x| double(x, &integers), &columns, moved, step);
            let (below, center, above, gradient) =
                (at(-STEP)?, at(0.0)?, at(STEP)?, grads.get(input)?.to_vec()?);
            // Differences say nothing at a corner or a jump, where those of the two sides disagree.
            let has_no_corner = |&i: &usize| (above[i] - 2.0 * center[i] + below[i]).abs() < 1e-3 * STEP;
            is_smooth.iter_mut().enumerate().for_each(|(i, is_smooth)| *is_smooth &= has_no_corner(&i));
            let smooth = (0..SAMPLES).filter(has_no_corner);
            let (got, estimates): (Vec<_>, Vec<_>) =
                smooth.map(|i| (gradient[i], (above[i] - below[i]) / (2.0 * STEP))).unzip();
            assert!(got.len() > SAMPLES / 2, "{name} is smooth at only {} points", got.len());
            assert_close(name, &got, &estimates, 1e-5);
        }
        check_second_derivatives(&|x| double(x, &integers), &columns, &|i| is_smooth[i])?;
    }
    Ok(())
}

fn fields_agree_with_a_plain_loop_and_finite_differences<D: Device>() -> Result<()> {
    // The second derivative of such a body is too long to compile quickly.
    let order = if D::open()? == DeviceId::Cpu { Order::Second } else { Order::First };
    for body in bodies_of_fields::all::<D>() {
        SMALL_TRIALS.into_iter().try_for_each(|trial| body.check(trial, order, false))?;
    }
    Ok(())
}

on_every_device!(
    values_equal_those_of_the_plain_function,
    gradients_match_finite_differences,
    fields_agree_with_a_plain_loop_and_finite_differences,
);
