//! Products that cuBLAS does not take as they are: too many at once, or of a type that the GPU lacks.

use situ::bf16;
use situ::prelude::*;

use crate::fixtures::{Gpu, alone, require};

const TURING: &[(&str, &str)] = &[("STAND_IN_CAPABILITY", "7.5")];

/// This one runs on a real GPU too.
#[test]
fn a_batch_of_70_000_products_is_right_to_its_end() -> Result<()> {
    require!(Gpu);
    const COUNT: usize = 70_000;
    // Small integers, which `bf16` holds exactly. Their periods are primes, so that no offset goes unseen.
    let a: Vec<f32> = (0..COUNT * 6).map(|i| (i % 251) as f32).collect();
    let b: Vec<f32> = (0..COUNT * 3).map(|i| (i % 241) as f32).collect();
    let expected = |b_stride: usize| -> Vec<f32> {
        let row = |row: usize| (0..3).map(|k| a[3 * row + k] * b[row / 2 * b_stride + k]).sum();
        (0..2 * COUNT).map(row).collect()
    };
    let left = Tensor::<Gpu>::from_slice(&a, [COUNT, 2, 3])?;
    let right = Tensor::<Gpu>::from_slice(&b, [COUNT, 3, 1])?;
    assert!(left.matmul(&right)?.to_vec()? == expected(3));
    assert!(left.matmul(right.narrow(0, 0, 1)?)?.to_vec()? == expected(0), "with one right factor");
    assert!(situ::autocast::<bf16, _>(|| left.matmul(&right))?.to_vec()? == expected(3), "with halves");
    Ok(())
}

/// Rounds to 1 in `bf16` and in TF32.
const NEARLY_ONE: f32 = 1.0 + 1.0 / 4096.0;

#[test]
fn below_capability_8_autocast_rounds_to_bf16_and_multiplies_in_f32() -> Result<()> {
    alone(TURING, || {
        let x = Tensor::<Gpu>::from_slice(&[NEARLY_ONE, 256.0, 3.0, 4.0], [2, 2])?.requires_grad();
        let w = Tensor::<Gpu>::from_slice(&[NEARLY_ONE, 0.0, 1.0, 2.0], [2, 2])?;
        let product = situ::autocast::<bf16, _>(|| x.matmul(&w))?;
        // 257 is no `bf16`, so the sum was not rounded.
        assert_eq!(product.to_vec()?, [257.0, 512.0, 7.0, 8.0]);
        assert_eq!(product.sum_all()?.backward()?.get(&x)?.to_vec()?, [1.0, 3.0, 1.0, 3.0]);

        let (image, filter) = (x.reshape([1, 1, 2, 2])?, w.reshape([1, 1, 2, 2])?);
        let convolved = situ::autocast::<bf16, _>(|| image.conv2d(&filter))?;
        assert_eq!(convolved.to_vec()?, [12.0]);
        assert_eq!(convolved.sum_all()?.backward()?.get(&x)?.to_vec()?, [1.0, 0.0, 1.0, 2.0]);

        // Equal keys make each result the mean of the values.
        let keys = Tensor::<Gpu>::from_slice(&[1.0; 4], [2, 2])?;
        let attended = situ::autocast::<bf16, _>(|| w.attention(&keys, &x))?;
        assert_eq!(attended.to_vec()?, [2.0, 130.0, 2.0, 130.0]);
        assert_eq!(attended.sum_all()?.backward()?.get(&x)?.to_vec()?, [1.0; 4]);
        Ok(())
    })
}

#[test]
fn below_capability_8_tensors_of_bf16_multiply() -> Result<()> {
    alone(TURING, || {
        let halves = |values: [f32; 4]| values.map(bf16::from_f32);
        let x = Tensor::<Gpu, bf16>::from_slice(&halves([1.0, 2.0, 3.0, 4.0]), [2, 2])?;
        assert_eq!(x.matmul(x.transpose(0, 1)?)?.to_vec()?, halves([5.0, 11.0, 11.0, 25.0]));
        Ok(())
    })
}

#[test]
fn below_capability_8_allowing_tf32_changes_nothing() -> Result<()> {
    alone(TURING, || {
        situ::cuda::allow_tf32(true);
        let [x, one] = [NEARLY_ONE, 1.0].map(|value| Tensor::<Gpu>::from_slice(&[value], [1, 1]));
        assert_eq!(x?.matmul(one)?.to_vec()?, [NEARLY_ONE]);
        Ok(())
    })
}
