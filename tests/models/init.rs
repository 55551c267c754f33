//! The values that parameters start from, against the moments of their distributions.

use std::ops::RangeInclusive;

use situ::ErrorKind::{InvalidArgument, Shape};
use situ::nn::init;
use situ::options::{ConvTranspose2dOptions, KaimingOptions};
use situ::prelude::*;

use crate::checks::{assert_fails, values};
use crate::support::on_every_device;

on_every_device!(xavier_and_kaiming_have_their_deviations, a_truncated_normal_has_its_quantiles);

/// The values have this standard deviation around 0, and are uniform or else reach further.
#[track_caller]
fn assert_spread(values: &[f64], deviation: f64, is_uniform: bool) {
    let found = (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt();
    let reach = values.iter().fold(0.0_f64, |reach, value| reach.max(value.abs())) / deviation;
    assert!((found / deviation - 1.0).abs() < 0.05, "the deviation is {found}, not {deviation}");
    assert!(if is_uniform { (1.7..1.7321).contains(&reach) } else { reach > 2.5 }, "they reach {reach}");
}

fn xavier_and_kaiming_have_their_deviations<D: Device>() -> Result<()> {
    situ::manual_seed(0);
    // Its fan-in is 80, and its fan-out 320.
    let mut weight = Param::new(Tensor::<D>::zeros([80, 20, 2, 2])?);
    let tied = weight.tie();
    init::xavier_uniform(&mut weight, 2.0)?;
    assert_spread(&values(&tied)?, 2.0 / 200.0_f64.sqrt(), true);
    init::xavier_normal(&mut weight, 1.0)?;
    assert_spread(&values(&tied)?, 1.0 / 200.0_f64.sqrt(), false);
    init::kaiming_uniform(&mut weight)?;
    assert_spread(&values(&tied)?, 1.0 / 40.0_f64.sqrt(), true);
    init::kaiming_normal_with(&mut weight, KaimingOptions::new().slope(3.0).fan_out(true))?;
    assert_spread(&values(&tied)?, 1.0 / 40.0, false);
    assert!(weight.is_trainable());
    Ok(())
}

fn a_truncated_normal_has_its_quantiles<D: Device>() -> Result<()> {
    const COUNT: usize = 4096;
    situ::manual_seed(0);
    let mut parameter = Param::new(Tensor::<D>::zeros([COUNT])?);
    let cases: [(f64, f64, RangeInclusive<f64>); 4] = [
        (0.0, 0.02, -2.0..=2.0),
        (1.0, 2.0, 0.0..=1.5),
        (0.0, 1.0, 5.5..=f64::INFINITY),
        (0.0, 1.0, -0.001..=0.001),
    ];
    for (mean, deviation, range) in cases {
        init::truncated_normal(&mut parameter, mean, deviation, range.clone())?;
        let above = |x: f64| libm::erfc((x - mean) / deviation / std::f64::consts::SQRT_2);
        let mut drawn = values(&parameter)?;
        drawn.sort_by(f64::total_cmp);
        assert!(range.contains(&drawn[0]) && range.contains(&drawn[COUNT - 1]));
        // Kolmogorov's test, which a true sample fails once in a thousand times.
        for (rank, x) in drawn.into_iter().enumerate() {
            let share = (above(*range.start()) - above(x)) / (above(*range.start()) - above(*range.end()));
            assert!(
                (share - rank as f64 / COUNT as f64).abs() < 1.95 / 64.0,
                "{range:?}: {x} has rank {rank}"
            );
        }
    }
    Ok(())
}

#[test]
fn layers_start_within_pytorchs_bounds() -> Result<()> {
    situ::manual_seed(0);
    let uniform = |fan_in: f64| (3.0 * fan_in).sqrt().recip();
    assert_spread(&values(&nn::Conv1d::<Cpu>::new(20, 80, 3)?.weight)?, uniform(60.0), true);
    let transposed = nn::ConvTranspose2d::<Cpu>::with(80, 20, 3, ConvTranspose2dOptions::new().groups(2))?;
    assert_spread(&values(&transposed.weight)?, uniform(90.0), true);
    let attention = nn::MultiheadAttention::<Cpu>::new(64, 4)?.state_dict();
    assert_spread(&values(&attention.get::<f32>("in_proj_weight")?)?, 128.0_f64.sqrt().recip(), true);
    assert_spread(&values(&attention.get::<f32>("out_proj.weight")?)?, uniform(64.0), true);
    assert_eq!(values(&attention.get::<f32>("out_proj.bias")?)?, [0.0; 64]);
    let lstm = nn::Lstm::<Cpu>::new(100, 16, 1)?.state_dict();
    assert_spread(&values(&lstm.get::<f32>("weight_ih_l0")?)?, uniform(16.0), true);
    Ok(())
}

#[test]
fn bad_arguments_and_without_init_draw_nothing() -> Result<()> {
    let (mut bias, mut weight) =
        (Param::new(Tensor::<Cpu>::ones([2])?), Param::new(Tensor::<Cpu>::ones([1, 2])?));
    let generator = situ::random_state();
    assert_fails(init::kaiming_normal(&mut bias), Shape, "[2]");
    assert_fails(init::xavier_normal(&mut weight, -1.0), InvalidArgument, "-1");
    assert_fails(init::truncated_normal(&mut bias, 0.0, 0.0, -1.0..=1.0), InvalidArgument, "deviation");
    assert_fails(init::truncated_normal(&mut bias, 0.0, 1.0, 1.0..=-1.0), InvalidArgument, "1.0..=-1.0");
    assert_fails(init::truncated_normal(&mut bias, 0.0, 0.1, 1.0..=2.0), InvalidArgument, "1.0..=2.0");
    situ::without_init(|| {
        init::kaiming_normal(&mut weight).and(init::truncated_normal(&mut bias, 0.0, 1.0, 1.0..=2.0))
    })?;
    assert_eq!(
        (weight.to_vec()?, bias.to_vec()?, situ::random_state()),
        (vec![0.0; 2], vec![0.0; 2], generator)
    );
    Ok(())
}
