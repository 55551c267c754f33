//! The macros work with the dependency renamed, and a body can call a function of another crate.
//!
//! These functions are `inline`, so they also run the code of a release build, on the widest vectors at hand.

use situ_downstream::{Gain, amplify};
use tensors::prelude::*;

#[device_fn(inline)]
fn weighted_remainder(x: f32) -> f32 {
    const WEIGHTS: [f32; 4] = [1.0, 3.0, 5.0, 7.0];
    let (count, rest) = situ_downstream::halvings(x);
    rest * WEIGHTS[count as usize % WEIGHTS.len()]
}

#[test]
fn a_body_calls_an_element_function_of_another_crate() -> Result<()> {
    let values: Vec<_> = (1..100_u8).map(|i| f32::from(i) * 0.75).collect();
    let x = Tensor::<Auto>::from_slice(&values, [values.len()])?.requires_grad();
    let y = weighted_remainder::map(&x)?;
    assert_eq!(y.to_vec()?, values.iter().map(|&x| weighted_remainder(x)).collect::<Vec<_>>());
    // Each piece is a line through the origin.
    let slopes: Vec<_> = values.iter().map(|&x| weighted_remainder(x) / x).collect();
    assert_eq!(y.sum_all()?.backward()?.get(&x)?.to_vec()?, slopes);
    Ok(())
}

#[test]
fn the_derives_and_the_tensor_form_find_the_renamed_crate() -> Result<()> {
    let gain = Gain { factor: Param::new(Tensor::<Cpu>::scalar(3.0)?) };
    assert_eq!(amplify::on::<Auto>(&gain, &Tensor::scalar(2.0)?)?.item()?, 6.0);
    assert_eq!(gain.to::<Auto>()?.parameter_count(), 1);
    Ok(())
}

#[device_fn(edge = wrap)]
fn smoothed(u: tensors::Near<1>) -> f32 {
    u[[0]] + 0.25 * situ_downstream::curvature(u)
}

#[test]
fn a_stencil_of_another_crate_takes_its_callers_edge() -> Result<()> {
    let u = Tensor::<Auto>::from_slice(&[4.0, 0.0, 0.0, 0.0], [4])?;
    assert_eq!(smoothed::map(&u)?.to_vec()?, [2.0, 1.0, 0.0, 1.0]);
    assert_eq!(situ_downstream::scaled_square(&u, &u)?.to_vec()?, [64.0, 0.0, 0.0, 0.0]);
    Ok(())
}
