//! `with_gradient`.

use std::sync::Arc;

use situ::ErrorKind::{Autograd, InvalidArgument, Shape};
use situ::prelude::*;
use situ::{Error, gradcheck, no_grad};

use crate::harness::{assert_close, assert_fails, vector};
use crate::support::on_every_device;

on_every_device!(
    a_product_that_was_computed_on_the_host_has_its_gradients,
    the_rule_replaces_any_history_and_may_take_gradients_itself,
    a_wrong_shape_names_the_line_of_the_rule,
    a_second_derivative_is_refused_only_where_it_is_needed,
    the_rule_is_freed_once_it_has_run_and_never_kept_untracked,
);

fn tracked<D: Device>(values: &[f64]) -> Result<Tensor<D, f64>> {
    Ok(vector::<D, f64>(values)?.requires_grad())
}

fn product<D: Device>(a: &Tensor<D, f64>, b: &Tensor<D, f64>) -> Result<Tensor<D, f64>> {
    let values = a.to_vec()?.iter().zip(b.to_vec()?).map(|(a, b)| a * b).collect();
    let (by_a, by_b) = (b.clone(), a.clone());
    Tensor::from_vec(values, a.shape())?
        .with_gradient([a, b], move |upstream| Ok([upstream.mul(&by_a)?, upstream.mul(&by_b)?]))
}

fn a_product_that_was_computed_on_the_host_has_its_gradients<D: Device>() -> Result<()> {
    let (x, weight) = (tracked::<D>(&[1.0, 2.0])?, Param::new(vector::<D, f64>(&[3.0, 5.0])?));
    gradcheck(|[a, b]| product(&a.exp()?, b), [&x, &weight])?;
    assert_close(&product(&x, &x)?.sum_all()?.backward()?.get(&x)?, &[2.0, 4.0]);
    assert_close(&product(&x.detach(), &weight)?.sum_all()?.backward()?.get(&weight)?, &[1.0, 2.0]);
    Ok(())
}

fn the_rule_replaces_any_history_and_may_take_gradients_itself<D: Device>() -> Result<()> {
    let x = tracked::<D>(&[2.0])?;
    let at = x.detach();
    let cube = x.exp()?.with_gradient([&x], move |upstream| {
        let x = at.requires_grad();
        Ok([x.pow(3)?.backward_with(upstream)?.get(&x)?])
    })?;
    assert_close(&no_grad(|| cube.backward())?.get(&x)?, &[12.0]);
    Ok(())
}

fn a_wrong_shape_names_the_line_of_the_rule<D: Device>() -> Result<()> {
    let (x, bias) = (tracked::<D>(&[1.0, 2.0])?, tracked::<D>(&[1.0])?);
    let twice = |upstream: &Tensor<D, f64>| Ok([upstream.clone(), upstream.clone()]);
    let (y, line) = (x.with_gradient([&x, &bias], twice)?, line!());
    let error = y.sum_all()?.backward().unwrap_err();
    assert_eq!((error.kind(), error.location().file(), error.location().line()), (Shape, file!(), line));
    assert!(error.to_string().contains("input 1 is [1], but the rule gave it a gradient of [2]"), "{error}");

    let failing = x.with_gradient([&x], |_| Err(Error::new(InvalidArgument, "no convergence")))?;
    assert_eq!(failing.sum_all()?.backward().unwrap_err().kind(), InvalidArgument);
    Ok(())
}

fn a_second_derivative_is_refused_only_where_it_is_needed<D: Device>() -> Result<()> {
    let (x, other) = (tracked::<D>(&[3.0])?, tracked::<D>(&[2.0])?);
    let slope = product(&x, &x)?.grad(&x)?;
    assert_close(&slope, &[6.0]);
    for error in [slope.grad(&x).unwrap_err(), slope.backward().unwrap_err()] {
        assert!(
            error.kind() == Autograd && error.to_string().contains("with_gradient has no second"),
            "{error}"
        );
    }
    // Its gradient is linear in the upstream one, but only the rule knows how.
    let through_upstream = product(&x, &x)?.mul(&other)?.grad(&x)?.grad(&other);
    assert_eq!(through_upstream.unwrap_err().kind(), Autograd);
    assert_close(&product(&x, &x)?.mul(other.pow(2)?)?.grad(&other)?.backward()?.get(&x)?, &[24.0]);
    Ok(())
}

fn the_rule_is_freed_once_it_has_run_and_never_kept_untracked<D: Device>() -> Result<()> {
    let (x, witness) = (tracked::<D>(&[1.0])?, Arc::new(()));
    let attach = |x: &Tensor<D, f64>| {
        let witness = Arc::clone(&witness);
        x.with_gradient([x], move |upstream| Ok([upstream.mul(Arc::strong_count(&witness))?]))
    };
    let (untracked, y) = ([no_grad(|| attach(&x))?, attach(&x.detach())?], attach(&x)?);
    assert_close(&y.neg()?.backward()?.get(&x)?, &[-2.0]);
    assert_eq!(Arc::strong_count(&witness), 1);
    assert_fails(y.neg()?.backward(), Autograd, &["already"]);
    assert!(untracked.iter().all(|y| y.backward().is_err()));
    Ok(())
}
