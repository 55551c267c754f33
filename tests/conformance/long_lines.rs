//! The CPU has ways of its own for long lines, which the suite's small shapes do not reach.

use situ::{Cpu, Pad, Result, Tensor};

#[test]
fn a_number_for_each_line_reaches_all_of_it() -> Result<()> {
    for width in [512, 528, 1000, 2064, 5120] {
        let shape = [3, 11, width];
        let x = Tensor::<Cpu>::from_fn(shape, |at| (at[2] % 7) as f32)?.requires_grad();
        let factors = Tensor::from_fn([11, 1], |at| at[0] as f32)?.requires_grad();
        let (terms, ramp) =
            (Tensor::from_fn([3, 1, 1], |at| 100.0 * at[0] as f32)?, Tensor::arange(width)?.requires_grad());
        let y = situ::fuse!(|x, factors, terms, ramp| (x + ramp) * factors + terms)?;
        let expected =
            Tensor::<Cpu>::from_fn(shape, |at| ((at[2] % 7 + at[2]) * at[1] + 100 * at[0]) as f32)?;
        assert!(y.to_vec()? == expected.to_vec()?, "{width}");

        let gradients = y.sum_all()?.backward()?;
        assert!(gradients.get(&x)?.to_vec()? == Tensor::<Cpu>::from_fn(shape, |at| at[1] as f32)?.to_vec()?);
        assert!(gradients.get(&ramp)?.to_vec()? == vec![3.0 * 55.0; width]);
        let total = (3 * (0..width).map(|column| column % 7 + column).sum::<usize>()) as f32;
        assert!(gradients.get(&factors)?.to_vec()?.iter().all(|sum| (sum / total - 1.0).abs() < 1e-6));
    }
    Ok(())
}

#[test]
fn extremes_find_a_nan_and_are_not_misled_by_infinities() -> Result<()> {
    for place in [0, 31, 32, 500, 999] {
        let with = |value: f32| Tensor::<Cpu>::from_fn([1000], |at| if at[0] == place { value } else { 1.0 });
        assert!(with(f32::NAN)?.max(0)?.item()?.is_nan() && with(f32::NAN)?.min(0)?.item()?.is_nan());
        assert_eq!((with(2.0)?.max(0)?.item()?, with(-2.0)?.min(0)?.item()?), (2.0, -2.0));
    }
    let both = Tensor::<Cpu>::from_fn([64], |at| if at[0] < 32 { f32::INFINITY } else { f32::NEG_INFINITY })?;
    assert_eq!((both.max(0)?.item()?, both.min(0)?.item()?), (f32::INFINITY, f32::NEG_INFINITY));
    Ok(())
}

#[test]
fn wide_borders_repeat_the_right_elements() -> Result<()> {
    let x = Tensor::<Cpu>::from_fn([2, 90, 400], |at| (at[0] * 100_000 + at[1] * 1000 + at[2]) as f32)?;
    let padded = x.pad([(3, 1), (300, 200)], Pad::Circular)?;
    let source = |at: &[usize]| at[0] * 100_000 + (at[1] + 87) % 90 * 1000 + (at[2] + 100) % 400;
    assert!(padded.to_vec()? == Tensor::<Cpu>::from_fn([2, 94, 900], |at| source(at) as f32)?.to_vec()?);
    Ok(())
}
