//! `fuse!`.

use situ::prelude::*;
use situ::{ErrorKind, activation, fuse};

use crate::harness::{assert_close, vector};
use crate::support::on_every_device;

on_every_device!(
    a_formula_borrows_any_operand_and_has_its_gradient,
    annotations_choose_other_types_and_rows,
    an_error_and_the_profile_name_the_formulas_line,
);

fn a_formula_borrows_any_operand_and_has_its_gradient<D: Device>() -> Result<()> {
    const SHIFT: f32 = 0.5;
    let (x, weight) = (vector::<D, f64>(&[-1.0, 2.0])?.requires_grad(), Param::new(vector(&[3.0, 4.0])?));
    let (borrowed, doubled, fuse) = (&x, &x * 2.0, 10.0);
    let y = fuse!(|borrowed, weight, doubled, fuse| borrowed * weight + doubled.max(0.0) * fuse + SHIFT)?;
    assert_eq!(y.to_vec()?, [-2.5, 48.5]);
    let gradients = y.sum_all()?.backward()?;
    assert_eq!(
        (gradients.get(&x)?.to_vec()?, gradients.get(&weight)?.to_vec()?),
        (vec![3.0, 24.0], vec![-1.0, 2.0])
    );

    let gated = fuse!(|mut x| {
        x *= 2.0;
        let gate = activation::sigmoid(x);
        gate * gate
    })?;
    assert_close("the gate", &gated.to_vec()?, &[-2.0, 4.0].map(|x: f64| (1.0 + (-x).exp()).powi(-2)), 1e-12);
    Ok(())
}

#[device_fn]
fn cube(x: f32) -> f32 {
    x * x * x
}

fn annotations_choose_other_types_and_rows<D: Device>() -> Result<()> {
    let (x, count) = (vector::<D, f32>(&[1.0, 3.0])?, vector::<D, i32>(&[2, 3])?);
    let (power, is_odd) = fuse!(|x, count: i32| -> (f32, bool) { (x.powi(count), count % 2 == 1) })?;
    assert_eq!((power.to_vec()?, is_odd.to_vec()?), (vec![1.0, 27.0], vec![false, true]));
    assert_eq!(fuse!(|x: Row| -> Row { x.map(cube) - x.mean() })?.to_vec()?, [-1.0, 25.0]);
    Ok(())
}

fn an_error_and_the_profile_name_the_formulas_line<D: Device>() -> Result<()> {
    let (x, y) = (Tensor::<D>::ones([2])?, Tensor::<D>::ones([3])?);
    let (error, line) = (fuse!(|x, y| x + y).unwrap_err(), line!());
    assert_eq!(
        (error.kind(), error.location().file(), error.location().line()),
        (ErrorKind::Shape, file!(), line)
    );

    let ((result, profile), line) = (situ::profile(|| fuse!(|x| (x * x + x).exp() - 1.0)), line!());
    assert_eq!(result?.shape(), [2]);
    let rows: Vec<_> =
        profile.operations().iter().map(|row| (row.name, row.location.line(), row.calls)).collect();
    assert_eq!(rows, [("fuse!", line, 1)]);
    Ok(())
}
