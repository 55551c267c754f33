//! `map` gives what the function gives, wherever a `#[cfg]` stands.

use situ::prelude::*;

use crate::harness::vector;
use crate::support::on_every_device;

on_every_device!(map_sees_the_code_that_the_compiler_keeps);

#[device_fn]
fn statements(x: f32) -> f32 {
    #[cfg(test)]
    let k = 1.0;
    #[cfg(not(test))]
    let k = 5.0;
    let mut y = k * x;
    #[cfg(not(test))]
    {
        y += 100.0;
    }
    #[cfg(not(test))]
    if x > 0.0 {
        return 7.0;
    }
    #[cfg(not(test))]
    println!("{y} would be refused");
    #[cfg_attr(test, cfg(not(test)))]
    let y = 0.0;
    #[cfg_attr(not(test), cfg(not(test)))]
    for _ in 0..2 {
        y *= 2.0;
    }
    y
}

#[device_fn]
fn results(x: f32) -> f32 {
    #[cfg(test)]
    const STEP: f32 = 1.0;
    #[cfg(not(test))]
    const STEP: f32 = 2.0;
    #[cfg(test)]
    {
        x + STEP
    }
    #[cfg(not(test))]
    {
        x - STEP
    }
}

#[device_fn]
fn members(#[cfg(not(test))] unused: f64, x: f32) -> f32 {
    let list = [
        #[cfg(not(test))]
        10.0,
        x,
        3.0,
    ];
    let pair = (
        #[cfg(not(test))]
        20.0,
        list[0],
        1.0,
    );
    match x as i32 {
        #[cfg(not(test))]
        1 => 30.0,
        #[cfg(test)]
        2 => results(
            #[cfg(not(test))]
            40.0,
            #[cfg(test)]
            x,
        ),
        _ => pair.0.max(
            #[cfg(not(test))]
            50.0,
            #[cfg(test)]
            pair.1,
        ),
    }
}

#[device_fn]
fn rows(x: Row) -> f32 {
    #[cfg(not(test))]
    let x = x - x.max();
    x.sum()
}

#[device_fn]
fn doubled<D: Device>(#[cfg(not(test))] other: &Tensor<D>, x: &Tensor<D>) -> Result<Tensor<D>> {
    x * 2.0
}

fn map_sees_the_code_that_the_compiler_keeps<D: Device>() -> Result<()> {
    const INPUTS: [f32; 3] = [1.0, 2.0, 4.0];
    let x = vector::<D, f32>(&INPUTS)?;
    assert_eq!([INPUTS.map(statements), INPUTS.map(results)], [[4.0, 8.0, 16.0], [2.0, 3.0, 5.0]]);
    assert_eq!(statements::map(&x)?.to_vec()?, INPUTS.map(statements));
    assert_eq!(results::map(&x)?.to_vec()?, INPUTS.map(results));
    assert_eq!(members::map(&x)?.to_vec()?, INPUTS.map(members));
    assert_eq!(rows::map(&x)?.item()?, 7.0);
    assert_eq!(doubled::on::<D>(&x.cpu()?)?.to_vec()?, [2.0, 4.0, 8.0]);
    Ok(())
}
