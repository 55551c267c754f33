//! The exact solution, by the Cole-Hopf transform.

use std::f64::consts::PI;

/// The points of the integral on each side of `x`, and the widths of the heat kernel that they cover.
const POINTS: i32 = 2000;
const REACH: f64 = 20.0;

/// `u(x, t)` is a mean of the starting values around `x`, weighted by the heat kernel and by the starting potential.
pub fn solution(x: f64, t: f64, viscosity: f64) -> f64 {
    let term = |i| {
        let distance = REACH * f64::from(i) / f64::from(POINTS);
        let angle = PI * (x - distance * (4.0 * viscosity * t).sqrt());
        (-angle.sin(), -angle.cos() / (2.0 * PI * viscosity) - distance * distance)
    };
    let terms: Vec<_> = (-POINTS..=POINTS).map(term).collect();
    // The weights themselves would overflow.
    let largest = terms.iter().map(|&(_, exponent)| exponent).fold(f64::MIN, f64::max);
    let weighted = terms.iter().map(|&(value, exponent)| (value, (exponent - largest).exp()));
    let (sum, total) =
        weighted.fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + value * weight, total + weight));
    sum / total
}
