//! `detect_nan`.

use situ::ErrorKind::NotANumber;
use situ::prelude::*;
use situ::{Scope, detect_nan, f16};

use crate::harness::{assert_fails, floats, vector};
use crate::support::on_every_device;

on_every_device!(
    the_first_nan_is_named_with_its_position_and_inputs,
    a_nan_from_outside_is_found_where_it_is_computed_with,
    a_backward_pass_names_the_line_of_the_forward_operation,
    gradients_that_cancel_and_steps_are_checked_too,
    it_changes_no_result_and_holds_only_in_its_scope,
);

#[device_fn]
fn entropy(p: f32) -> f32 {
    -p * p.ln()
}

#[device_fn]
fn share(x: Row) -> Row {
    x / x.sum()
}

fn the_first_nan_is_named_with_its_position_and_inputs<D: Device>() -> Result<()> {
    let x = floats::<D>(&[1.0, 2.0, 3.0, 0.0, -0.1, -4.0], &[2, 3])?;
    let (row, far) = (vector::<D, f32>(&[0.0, 1.0, 1.0])?, x.recip()?);
    detect_nan(|| {
        assert_fails(x.exp()?.ln()?.ln(), NotANumber, &["ln made a NaN at position [1, 1] of [2, 3]"]);
        assert_fails(x.transpose(0, 1)?.sqrt(), NotANumber, &["[1, 1] of [3, 2]", "its input is -0.1,"]);
        assert_fails(&x / &row, NotANumber, &["div", "[1, 0]", "input 0 is 0 and input 1 is 0"]);
        assert_fails(&far * 0, NotANumber, &["mul", "input 0 is inf and input 1 is 0"]);
        assert_fails(x.cast::<f16>()?.pow(0.5), NotANumber, &["pow", "input 1 is 0.5"]);
        assert_fails(far.softmax(-1), NotANumber, &["softmax", "[1, 0]", "is inf"]);
        assert_fails(far.matmul(&row), NotANumber, &["matmul", "[1] of [2]", "(it is inf at [1, 0])"]);
        assert_fails(entropy::map(&x), NotANumber, &["entropy", "[1, 0]", "its input is 0"]);
        assert_fails(share::map(x.mul(0)), NotANumber, &["share", "[0, 0]"]);
        Ok(())
    })
}

fn a_nan_from_outside_is_found_where_it_is_computed_with<D: Device>() -> Result<()> {
    let layer = nn::Linear::<D>::new(2, 1)?;
    detect_nan(|| {
        let batch = floats::<Cpu>(&[1.0, 2.0, 3.0, f32::NAN], &[4])?.to::<D>()?.reshape([2, 2])?;
        assert_eq!(batch.eq(&batch)?.select(&batch, 0.0)?.sum_all()?.item()?, 6.0);
        assert_fails(layer.forward(&batch), NotANumber, &["linear", "[1, 0]", "(it is NaN at [1, 1])"]);
        Ok(())
    })
}

fn a_backward_pass_names_the_line_of_the_forward_operation<D: Device>() -> Result<()> {
    let x = vector::<D, f32>(&[3.0, 0.0])?.requires_grad();
    for is_tracked in [false, true] {
        // The root has an infinite slope at 0, and the square multiplies that by 0.
        let (squares, line) = ((&x * &x)?, line!());
        let loss = squares.sqrt()?.sum_all()?;
        let pass = || if is_tracked { loss.grad(&x).map(drop) } else { loss.backward().map(drop) };
        let error = detect_nan(pass).unwrap_err();
        assert_eq!(
            (error.kind(), error.location().file(), error.location().line()),
            (NotANumber, file!(), line)
        );
        let text = "backward pass of mul made a NaN at position [1] of [2], where its saved input is 0 and the upstream gradient is inf";
        assert!(error.to_string().contains(text), "{error}");
    }
    Ok(())
}

fn gradients_that_cancel_and_steps_are_checked_too<D: Device>() -> Result<()> {
    let mut weight = Param::new(vector::<D, f32>(&[1.0, 0.0])?);
    let mut optimizer = optim::AdamW::new(0.1);
    detect_nan(|| {
        let loss = (weight.sqrt()? - weight.sqrt())?.sum_all()?;
        assert_fails(loss.backward(), NotANumber, &["adding up the gradients", "[1]"]);
        let mut gradients = weight.sqrt()?.sum_all()?.backward()?;
        assert_fails(gradients.clip_norm(1.0), NotANumber, &["clip_norm", "[1]", "is inf"]);
        let entries = optimizer.state_dict()?.len();
        assert_fails(optimizer.step(&mut weight, &gradients), NotANumber, &["step", "[1]", "is inf"]);
        assert_eq!((weight.to_vec()?, optimizer.state_dict()?.len()), (vec![1.0, 0.0], entries));
        let gradients = weight.sum_all()?.backward()?;
        optimizer.step(&mut weight, &gradients)
    })
}

fn it_changes_no_result_and_holds_only_in_its_scope<D: Device>() -> Result<()> {
    let (x, layer) = (Tensor::<D>::randn([16, 8])?, nn::LayerNorm::<D>::new(8)?);
    let gradient = || {
        let hidden = x.gt(1)?.select(f32::NEG_INFINITY, layer.forward(&x)?)?;
        hidden.exp()?.sum_all()?.backward()?.get(&layer.weight)?.to_vec()
    };
    assert_eq!(detect_nan(gradient)?, gradient()?);

    let on_a_thread =
        |scope: Scope| std::thread::scope(|threads| threads.spawn(|| scope.enter(|| x.ln())).join());
    assert!(on_a_thread(detect_nan(Scope::current)).expect("it does not panic").is_err());
    assert!(x.ln().is_ok() && detect_nan(|| Tensor::<D>::zeros([0])?.ln()).is_ok());
    Ok(())
}
