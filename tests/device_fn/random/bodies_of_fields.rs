//! Written by `generator.rs`. Do not edit it: `mod.rs` says how to write it again.
#![allow(unused, clippy::all, reason = "random code is not tidy")]

pub const SEED: u64 = 1;
crate::fields::harness::twins! {

#[edge = zero]
fn body0(u: Near<1>, g: Grid<1>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[k]], g[[-2]], a);
        let mut round0 = 0;
        'loop0: while round0 < 4 && ((a < b) && (x > 0.25)) {
            round0 += 1;
            x += (x / (y.abs() + 1.0)).min((x - 0.75));
            k = (((-u[[k]]).floor() * 3.0) as i32);
        }
        y += ((g[[-1]] - b) * a.min(y)).clamp(-8.0, 8.0);
        x + 0.5 * y * b
}

#[edge = clamp]
fn body1(u: Near<2>, g: Grid<1>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[k % 3, k]], g[[i32::MIN]], a);
        'loop0: for i in (-1..=((n / 3) % 3)).rev() {
            k = k.wrapping_add(i);
            k = (n.wrapping_mul(k) as u8 as i32);
            y -= ((-g[[5]]).floor().abs() + 0.5).sqrt();
        }
        let mut round0 = 0;
        'loop0: while round0 < 4 && ((k % 2 == 0) || (k % 2 == 0)) {
            round0 += 1;
            if (((k % 2 == 0) ^ (x > 0.25)) ^ ((y < a) && (k % 2 == 0))) { continue 'loop0; }
            y = (b + b).max((if (a < b) { u[[-2, 0]] } else { a }));
        }
        x + 0.5 * y * b
}

#[edge = wrap]
fn body2(u: Near<3>, g: Grid<1>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[k % 3, 0, (a * 1e20) as i32]], g[[k]], a);
        let mut round0 = 0;
        'loop0: while round0 < 4 && ((y < a) ^ (x > 0.25)) {
            round0 += 1;
            y += ([x, u[[0, (a * 1e20) as i32, k % 3]]][(n & 1) as usize] - 0.75);
            if (((u[[i32::MAX, i32::MAX, i32::MAX]] * 3.0) as i32) <= (n as u8 as i32)) { break 'loop0; }
        }
        'loop0: for i in 0..3 {
            k = k.wrapping_add(i);
            k = ((u[[1, -2, -2]].max(b) * 3.0) as i32);
            if (((a < b) ^ (y < a)) ^ (x >= 0.5)) { break 'loop0; }
        }
        x + 0.5 * y * b
}

#[edge = reflect]
fn body3(u: Near<1>, g: Grid<2>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[i32::MIN]], g[[(a * 2.0) as i32, 0]], a);
        'loop0: for i in 0..3 {
            k = k.wrapping_add(i);
            k = (i32::from((y < a)) / 3);
            k = ((k / 3) as u8 as i32);
        }
        k = n.rem_euclid(5).wrapping_sub(7);
        x + 0.5 * y * b
}

#[edge = zero]
fn body4(u: Near<2>, g: Grid<2>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[0, k.wrapping_mul(1 << 30)]], g[[k.wrapping_mul(1 << 30), k % 3]], a);
        let mut round0 = 0;
        'loop0: while round0 < 4 && (k <= k) {
            round0 += 1;
            x -= ((k.wrapping_sub(7) % 5) as f32);
            if ([x, a][(n & 1) as usize] < (x + u[[i32::MIN, -1]])) { break 'loop0; }
        }
        if (((x > 0.25) || (k % 2 == 0)) && (u[[(a * 2.0) as i32, (a * 1e20) as i32]] >= 0.5)) {
            y -= ([y, b][(k & 1) as usize].abs() + 0.5).sqrt();
            if (((k % 2 == 0) ^ (y < a)) && (a < x)) { return (u[[i32::MIN, 5]].abs() + 0.5).sqrt(); }
        }
        else {
            y += g[[k.wrapping_mul(1 << 30), k]].min(x).max((if (x > 0.25) { a } else { u[[-2, 5]] }));
            k = ((k ^ (k >> 1)) as u8 as i32);
        }
        x + 0.5 * y * b
}

#[edge = clamp]
fn body5(u: Near<3>, g: Grid<2>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[(a * 1e20) as i32, k % 3, (a * 2.0) as i32]], g[[k.wrapping_mul(1 << 30), (a * 2.0) as i32]], a);
        'loop0: for i in 0..(k.rem_euclid(5) & 3) {
            k = k.wrapping_add(i);
            x = ((if (a < b) { x } else { a }).abs() + 0.5).sqrt();
            x += ((y * y).clamp(-8.0, 8.0) * b.max(x)).clamp(-8.0, 8.0);
        }
        x += (((n % 5) as f32) - (y - 0.75));
        x + 0.5 * y * b
}

#[edge = wrap]
fn body6(u: Near<1>, g: Grid<3>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[-2]], g[[-1, 0, i32::MIN]], a);
        let mut round0 = 0;
        'loop0: while round0 < 4 && (y >= 0.5) {
            round0 += 1;
            y -= (((n ^ (n >> 1)) % 5) as f32);
            if (((y < a) ^ (x > 0.25)) || (k <= n)) { break 'loop0; }
        }
        if (((y < a) ^ (k % 2 == 0)) || (y >= 0.5)) { return (g[[i32::MAX, 5, 5]] + b); }
        x + 0.5 * y * b
}

#[edge = reflect]
fn body7(u: Near<2>, g: Grid<3>, a, n) {
        let mut k = n;
        let (b, mut x, mut y) = (u[[0, 5]], g[[(a * 2.0) as i32, k.wrapping_mul(1 << 30), (a * 2.0) as i32]], a);
        'loop0: for i in 0..3 {
            k = k.wrapping_add(i);
            if ((g[[1, -1, 1]] < u[[(a * 1e20) as i32, 0]]) && (k <= k)) { break 'loop0; }
            y -= (x - y).max((g[[k % 3, k, k]] * y).clamp(-8.0, 8.0));
        }
        if (k.wrapping_mul(n) <= n.wrapping_mul(k)) { return (y * b).clamp(-8.0, 8.0); }
        x + 0.5 * y * b
}
}
