//! What only rustc can see, since the macro knows no types.

use situ::prelude::*;

const PRECISE: f64 = 0.1;

fn plain(x: f32) -> f32 {
    x
}

#[device_fn]
fn calls_a_plain_function(x: f32) -> f32 {
    plain(x) // refused
}

#[device_fn]
fn calls_the_standard_library(n: i32) -> i32 {
    std::cmp::max(n, 0) // refused
}

#[device_fn]
fn uses_an_f64_constant(x: f32) -> f32 {
    if PRECISE.is_nan() { x } else { -x } // refused
}

#[device_fn]
fn compares_tuples(x: f32, y: f32) -> bool {
    (x, y) == (y, x) // refused
}

#[device_fn]
fn misspells_a_name(x: f32) -> f32 {
    x * scale // refused
}

#[device_fn]
fn multiplies_by_an_integer(x: f32, n: i32) -> f32 {
    x * n // refused
}

#[device_fn]
fn returns_another_type(x: f32) -> f32 {
    x > 0.0 // refused
}

#[device_fn]
fn returns_nothing(x: f32) -> f32 { // refused
    x.sqrt();
}

#[device_fn]
fn takes_a_condition_for_a_number(x: f32) -> f32 {
    (x > 0.0).sqrt() // refused
}

#[device_fn]
fn takes_an_integer_for_a_float(x: f32) -> f32 {
    (x as i32).sqrt() // refused
}

#[device_fn]
fn mistakes_a_result(x: f32) -> u32 {
    multiplies_by_an_integer(x, 2).count_ones() // refused
}

#[device_fn]
fn has_branches_of_two_types(x: f32, n: i32) -> f32 {
    let y = if x > 0.0 { x } else { n }; // refused
    y
}

#[device_fn]
fn forgets_an_argument(x: f32) -> f32 {
    multiplies_by_an_integer(x) // refused
}

#[device_fn]
fn assigns_to_a_parameter(x: f32) -> f32 {
    let doubled = 2.0 * x;
    x = doubled; // refused
    x
}

#[device_fn]
fn four_reductions(x: Row) -> Row {
    (x - x.mean()) / (x.max() - x.min()) + x.sum()
}

#[device_fn]
fn twenty_reductions(x: Row) -> Row { // refused
    four_reductions(four_reductions(four_reductions(four_reductions(four_reductions(x)))))
}

fn main() {}
