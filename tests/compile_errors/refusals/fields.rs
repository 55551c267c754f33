//! What a `Near` and a `Grid` cannot do.

use situ::prelude::*;
use situ::{Grid, Near};

#[device_fn]
fn without_an_edge(u: Near<1>) -> f32 { // refused
    u[[0]]
}

#[device_fn(edge = mirror)] // refused
fn with_an_unknown_edge(u: Near<1>) -> f32 {
    u[[0]]
}

#[device_fn(edge = zero)] // refused
fn with_an_edge_alone(x: f32) -> f32 {
    x
}

#[device_fn(edge = zero)]
fn of_four_axes(u: Near<4>) -> f32 { // refused
    u[[0, 0, 0, 0]]
}

#[device_fn(edge = zero)]
fn returns_a_field(u: Grid<1>) -> Grid<1> { // refused
    loop {}
}

#[device_fn(edge = zero)]
fn beside_a_row(x: Row, table: Grid<1>) -> Row { // refused
    x * table[[0]]
}

#[device_fn(edge = zero, gradient = one)] // refused
fn with_a_gradient(u: Near<1>) -> f32 {
    u[[0]]
}

#[device_fn(edge = zero, inline)] // refused
fn inlined(u: Near<1>) -> f32 {
    u[[0]]
}

#[device_fn(edge = zero)]
fn writes(u: Near<1>) -> f32 {
    u[[0]] += 1.0; // refused
    u[[0]]
}

#[device_fn(edge = zero)]
fn forgets_the_index(u: Near<1>) -> f32 {
    2.0 * u // refused
}

#[device_fn(edge = zero)]
fn changes_its_field(mut u: Near<1>, v: Near<1>) -> f32 {
    u = v; // refused
    u[[0]]
}

#[device_fn(edge = zero)]
fn has_too_few_indices(u: Near<2>) -> f32 {
    u[[0]] // refused
}

#[device_fn(edge = zero)]
fn has_a_bare_index(u: Near<1>) -> f32 {
    u[0] // refused
}

#[device_fn(edge = zero)]
fn has_an_unsigned_index(table: Grid<1>, x: f32) -> f32 {
    table[[x as usize]] // refused
}

#[device_fn(edge = zero)]
fn asks_a_grid_for_a_position(table: Grid<1>) -> i32 {
    table.position()[0] // refused
}

#[device_fn(edge = zero)]
fn passes_a_grid_as_a_near(table: Grid<1>) -> f32 {
    without_an_edge(table) // refused
}

#[device_fn]
fn one(_x: f32) -> f32 {
    1.0
}

fn main() -> Result<()> {
    without_an_edge::map(Tensor::<Cpu>::ones([2])).map(drop)
}
