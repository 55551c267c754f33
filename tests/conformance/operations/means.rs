//! Means of elements that are large beside their spread. A norm magnifies any error in them.

use situ::prelude::*;

use crate::harness::{Random, read};
use crate::support::on_every_device;

on_every_device!(equal_elements_are_exactly_their_mean, a_large_mean_is_rounded_only_once);

#[device_fn]
fn row_mean(x: Row) -> f32 {
    x.mean()
}

fn equal_elements_are_exactly_their_mean<D: Device>() -> Result<()> {
    for value in [1000.1_f32, -0.3, 7.7e18] {
        // Less than a vector, some with a rest, and more than a block.
        for width in [3, 49, 768, 9001] {
            let (x, case) = (Tensor::<D>::full([2, width], value)?, format!("{width} times {value}"));
            assert!(x.layer_norm(1., 0., 1e-5)?.to_vec()? == vec![0.; 2 * width], "{case}");
            assert_eq!(x.var(1)?.to_vec()?, [0.; 2], "{case}");
            assert_eq!(x.mean(1)?.to_vec()?, [value; 2], "{case}");
            assert_eq!(row_mean::map(&x)?.to_vec()?, [value; 2], "{case}");
        }
        let images = Tensor::<D>::full([11, 2, 7, 7], value)?;
        assert!(
            nn::BatchNorm2d::<D>::new(2)?.forward(&images)?.to_vec()? == vec![0.; images.len()],
            "{value}"
        );
    }
    Ok(())
}

fn a_large_mean_is_rounded_only_once<D: Device>() -> Result<()> {
    const WIDTH: usize = 1000;
    /// A little over half of the distance between floats near 1000.
    const ROUNDING: f64 = 3.5e-5;
    let mut random = Random(1);
    let values = (0..16 * WIDTH).map(|_| (1000. + 0.1 * random.unit()) as f32).collect();
    let x = Tensor::<D>::from_vec(values, [16, WIDTH])?;
    let (means, normalized) = (read(&row_mean::map(&x)?)?, read(&x.layer_norm(1., 0., 0.)?)?);
    for (i, row) in read(&x)?.chunks(WIDTH).enumerate() {
        let mean = row.iter().sum::<f64>() / WIDTH as f64;
        let deviation = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / WIDTH as f64).sqrt();
        assert!((means[i] - mean).abs() < ROUNDING, "row {i}: {} is not {mean}", means[i]);
        let error = normalized[i * WIDTH] - (row[0] - mean) / deviation;
        assert!(error.abs() < ROUNDING / deviation, "row {i} is off by {error}");
    }
    Ok(())
}
