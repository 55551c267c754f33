//! Bodies that take each way through the library: taps, computed indices, and loops of every kind.

use situ::prelude::*;

use super::SMALL_TRIALS;
use super::harness::{Order, Trial, twins};
use crate::support::on_every_device;

twins! {
    #[edge = reflect]
    fn heat(u: Near<2>, g: Grid<1>, a, n) {
        u[[0, 0]] + a * (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]] - 4.0 * u[[0, 0]])
    }

    #[edge = wrap]
    fn lopsided(u: Near<2>, g: Grid<1>, a, n) {
        u[[-2, 1]] * u[[1, -7]] + (u[[0, 3]] * a).tanh()
    }

    #[edge = zero]
    fn cube(u: Near<3>, g: Grid<3>, a, n) {
        u[[1, 0, -1]] * g[[1, 2, 0]] + u[[-1, 1, 0]] * u[[0, 0, 2]] + g[[2, 0, 0]]
    }

    #[edge = clamp]
    fn signal(u: Near<1>, g: Grid<1>, a, n) {
        let ([x], [width]) = (u.position(), u.shape());
        u[[-3]] * u[[2]] * (x as f32 + 0.5) / width as f32 + g[[x]] * g.shape()[0] as f32
    }

    #[edge = clamp]
    fn farthest_clamped(u: Near<2>, g: Grid<2>, a, n) {
        u[[i32::MIN, i32::MAX]] * u[[i32::MAX, 1]] + g[[i32::MAX, i32::MIN]] * a
    }

    #[edge = wrap]
    fn farthest_wrapped(u: Near<2>, g: Grid<2>, a, n) {
        u[[i32::MIN, i32::MAX]] * u[[i32::MAX, 1]] + g[[i32::MAX, i32::MIN]] * a
    }

    #[edge = reflect]
    fn farthest_reflected(u: Near<2>, g: Grid<2>, a, n) {
        u[[i32::MIN, i32::MAX]] * u[[i32::MAX, 1]] + g[[i32::MAX, i32::MIN]] * a
    }

    #[edge = zero]
    fn farthest_zero(u: Near<2>, g: Grid<2>, a, n) {
        (u[[i32::MIN, i32::MAX]] + 1.0) * u[[0, 1]] + g[[i32::MAX, i32::MIN]] + u[[(a * 1e20) as i32, 0]]
    }

    #[edge = reflect]
    fn bilateral(u: Near<2>, g: Grid<2>, a, n) {
        let (mut sum, mut weights) = (0.0, 0.0);
        for y in -1..=1 {
            for x in -1..=1 {
                let difference = u[[y, x]] - u[[0, 0]];
                let weight = (-0.1 * difference * difference - (y * y + x * x) as f32).exp();
                sum += weight * u[[y, x]];
                weights += weight;
            }
        }
        sum / weights
    }

    #[edge = zero]
    fn sample(u: Near<1>, g: Grid<2>, a, n) {
        let (row, column, down) = (a.floor() as i32, u.position()[0] % 5 - 1, a - a.floor());
        g[[row, column]] * (1.0 - down) + g[[row + 1, column]] * down
    }

    #[edge = wrap]
    fn advect(u: Near<2>, g: Grid<1>, a, n) {
        let (step, part) = (a.floor() as i32, a - a.floor());
        u[[step, n]] * (1.0 - part) + u[[step + 1, n]] * part + u[[0, 1]]
    }

    #[edge = clamp]
    fn filter_of_any_size(u: Near<1>, g: Grid<1>, a, n) {
        let mut sum = 0.0;
        for i in 0..g.shape()[0] {
            sum += g[[i]] * u[[i - 1]];
        }
        sum
    }

    #[edge = reflect]
    fn blur_of_any_radius(u: Near<1>, g: Grid<1>, a, n) {
        let mut sum = a;
        for i in -n..=n {
            sum = 0.5 * sum + u[[i]] * u[[i]];
        }
        sum
    }

    #[edge = zero]
    fn march(u: Near<1>, g: Grid<1>, a, n) {
        let (mut light, mut step) = (a, 0);
        while u[[step]] > 0.5 {
            light += 0.3 * light * g[[step]] + u[[step]];
            step += 1;
        }
        light * u[[-1]]
    }
}

/// In the others, `f32` may take another branch.
fn is_continuous(name: &str) -> bool {
    !["march", "farthest_zero"].contains(&name)
}

fn agree_with_a_plain_loop_and_finite_differences<D: Device>() -> Result<()> {
    let is_cpu = D::open()? == DeviceId::Cpu;
    for body in all::<D>() {
        for (number, trial) in SMALL_TRIALS.into_iter().enumerate() {
            // Each layout and order is several more kernels to compile.
            let is_thorough = is_cpu || number == 0;
            let order =
                if is_cpu || number == 0 && body.name != "bilateral" { Order::Second } else { Order::First };
            body.check(trial, order, is_thorough && is_continuous(body.name))?;
        }
    }
    Ok(())
}

on_every_device!(agree_with_a_plain_loop_and_finite_differences);

/// The reference is slow, so each is just large enough for several tasks.
const LARGE_TRIALS: [Trial; 4] = [
    // Bands of one plane, with long rows and with odd ones.
    Trial::of(&[1, 72, 256]),
    Trial::of(&[1, 460, 37]),
    // Parts of one row.
    Trial::of(&[1, 1, 17_001]),
    // Channels that share `a`, and a grid for each image.
    Trial { a: &[2, 1, 6, 256], leading: &[2], ..Trial::of(&[2, 6, 6, 256]) },
];

#[test]
fn threads_share_large_calls() -> Result<()> {
    let chosen = ["heat", "lopsided", "signal", "sample", "advect"];
    for body in all::<Cpu>().into_iter().filter(|body| chosen.contains(&body.name)) {
        LARGE_TRIALS.into_iter().try_for_each(|trial| body.check(trial, Order::First, true))?;
    }
    Ok(())
}
