//! New tensors, random ones included.

use situ::options::Conv2dOptions;
use situ::{Cpu, Device, Float, Numeric, Result, Tensor, bf16, f16, manual_seed, nn, s};

use crate::harness::{Sample, assert_close, read};
use crate::support::on_every_device;

on_every_device!(
    constructors_give_their_values_in_every_type,
    a_tensor_describes_itself,
    evenly_spaced_numbers_have_exact_ends,
    a_seed_gives_the_same_numbers_on_every_device_and_thread,
    random_numbers_have_their_distribution,
    random_numbers_stay_in_their_range,
);

fn check_constants<D: Device, E: Sample>() -> Result<()> {
    let (three, exactly) =
        (E::from_f64(3.0), |made: Result<Tensor<D, E>>, shape: &[usize], values: &[f64]| {
            made.and_then(|made| {
                read(&made)
                    .map(|found| assert_eq!((made.shape(), &found[..]), (shape, values), "{}", E::KIND.name))
            })
        });
    exactly(Tensor::zeros([2, 3]), &[2, 3], &[0.0; 6])?;
    exactly(Tensor::ones(vec![5]), &[5], &[1.0; 5])?;
    exactly(Tensor::ones([2, 0]), &[2, 0], &[])?;
    exactly(Tensor::full([3], three), &[3], &[three.to_f64(); 3])?;
    exactly(Tensor::scalar(three), &[], &[three.to_f64()])?;
    exactly(Tensor::from_vec(vec![three, E::default()], [2, 1]), &[2, 1], &[three.to_f64(), 0.0])?;
    let numbered = |index: &[usize]| E::from_f64((index[0] * index[1]) as f64);
    exactly(Tensor::from_fn([2, 3], numbered), &[2, 3], &[0.0, 0.0, 0.0, 0.0, 1.0, (E::KIND.round)(2.0)])?;
    exactly(Tensor::from_fn([], |_| three), &[], &[three.to_f64()])?;
    exactly(Tensor::from_fn([2, 0], numbered), &[2, 0], &[])?;
    exactly(Tensor::ones([3, 2])?.transpose(0, 1)?.zeros_like(), &[2, 3], &[0.0; 6])?;
    exactly(Tensor::zeros([5])?.ones_like(), &[5], &[1.0; 5])?;
    assert_eq!(Tensor::<D, E>::from_vec(vec![three; 2], [2])?.into_vec()?, [three; 2]);
    exactly(Tensor::eye(3), &[3, 3], &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0])?;
    exactly(Tensor::eye(0), &[0, 0], &[])
}

fn check_numeric<D: Device, E: Numeric + Sample>() -> Result<()> {
    assert_eq!(read(&Tensor::<D, E>::arange(256)?)?, (0..256).map(f64::from).collect::<Vec<_>>());
    assert_eq!(Tensor::<D, E>::arange(0)?.shape(), [0]);
    assert_close(&Tensor::<D, E>::linspace(7, 1, 5)?, &[7.0, 5.5, 4.0, 2.5, 1.0]);
    check_constants::<D, E>()
}

fn constructors_give_their_values_in_every_type<D: Device>() -> Result<()> {
    check_numeric::<D, f32>()?;
    check_numeric::<D, f64>()?;
    check_numeric::<D, f16>()?;
    check_numeric::<D, bf16>()?;
    check_numeric::<D, i64>()?;
    check_numeric::<D, i32>()?;
    check_numeric::<D, u32>()?;
    check_numeric::<D, u8>()?;
    check_constants::<D, bool>()
}

fn evenly_spaced_numbers_have_exact_ends<D: Device>() -> Result<()> {
    let values = Tensor::<D, f64>::linspace(0.1, 0.7, 50)?;
    assert_close(&values, &(0..50).map(|i| 0.1 + 0.6 * f64::from(i) / 49.0).collect::<Vec<_>>());
    assert_eq!(values.slice(s![..;49])?.to_vec()?, [0.1, 0.7]);
    assert_eq!(Tensor::<D, f64>::linspace(3, 9, 1)?.to_vec()?, [3.0]);
    assert_eq!(Tensor::<D, f64>::linspace(3, 9, 0)?.shape(), [0]);
    Ok(())
}

#[test]
fn a_vec_goes_in_and_out_without_a_copy_unless_it_is_shared_or_rearranged() -> Result<()> {
    let values = vec![1.0_f32, 2.0, 3.0, 4.0];
    let address = values.as_ptr();
    let mut x = Tensor::<Cpu>::from_vec(values, [4])?.reshape([2, 2])?;
    assert_eq!(x.clone().into_vec()?, [1.0, 2.0, 3.0, 4.0]);
    x.slice_assign(s![0, 1], 5)?;
    let values = x.into_vec()?;
    assert_eq!((values.as_ptr(), &values[..]), (address, &[1.0, 5.0, 3.0, 4.0][..]));

    let turned = Tensor::<Cpu>::from_vec(values, [2, 2])?.transpose(0, 1)?;
    let values = turned.into_vec()?;
    assert_eq!(values, [1.0, 3.0, 5.0, 4.0]);
    let part = Tensor::<Cpu>::from_vec(values, [4])?.slice(s![..3])?;
    assert_eq!(part.into_vec()?, [1.0, 3.0, 5.0]);
    Ok(())
}

fn a_tensor_describes_itself<D: Device>() -> Result<()> {
    let x = Tensor::<D, i32>::zeros([2, 3, 4])?;
    assert_eq!((x.rank(), x.len(), x.dim(-1)?, x.dims()?, x.device()), (3, 24, 4, [2, 3, 4], D::open()?));
    assert!(!x.is_empty() && x.narrow(1, 0, 0)?.is_empty());
    assert_eq!(format!("{x:?}"), format!("Tensor([2, 3, 4], i32, {})", D::open()?));
    Ok(())
}

#[test]
fn only_a_contiguous_tensor_lends_its_elements() -> Result<()> {
    let x = Tensor::<Cpu, u8>::arange(6)?.reshape([3, 2])?;
    assert_eq!(x.narrow(0, 1, 2)?.as_slice(), Some(&[2, 3, 4, 5][..]));
    assert_eq!(x.narrow(0, 3, 0)?.as_slice(), Some(&[][..]));
    assert_eq!(x.transpose(0, 1)?.as_slice(), None);
    Ok(())
}

#[test]
fn results_whose_channels_stay_innermost_lend_their_elements() -> Result<()> {
    let images = Tensor::<Cpu>::arange(2 * 4 * 4 * 16)?.reshape([2, 4, 4, 16])?.permute([0, 3, 1, 2])?;
    let each_channel = Conv2dOptions::new().groups(16);
    for result in [
        images.max_pool2d(2)?,
        images.avg_pool2d(2)?.relu()?,
        nn::BatchNorm2d::new(16)?.forward(&images)?,
        images.conv2d_with(Tensor::ones([16, 1, 2, 2]), each_channel)?,
    ] {
        let (second, values) = (result.narrow(0, 1, 1)?, result.to_vec()?);
        let lent = [result.as_slice(), second.as_slice(), result.as_slice()];
        assert_eq!(lent, [&values[..], &values[values.len() / 2..], &values[..]].map(Some));
    }
    Ok(())
}

fn a_seed_gives_the_same_numbers_on_every_device_and_thread<D: Device>() -> Result<()> {
    /// The numbers that are exact, and those that agree to rounding.
    fn draw<D: Device>(seed: u64) -> Result<(Vec<Vec<f64>>, Tensor<D>)> {
        manual_seed(seed);
        let exact = vec![
            read(&Tensor::<D>::rand([70_001])?)?,
            read(&Tensor::<D, f64>::rand([5, 7])?)?,
            read(&Tensor::<D, bf16>::rand([35])?)?,
            read(&Tensor::<D, i64>::randint(-5..1 << 40, [35])?)?,
        ];
        Ok((exact, Tensor::randn([1001])?))
    }
    let (expected, normal) = std::thread::spawn(|| draw::<Cpu>(7)).join().expect("drawing does not panic")?;
    let (same_seed, other_seed) = (draw::<D>(7)?, draw::<D>(8)?);
    assert!(same_seed.0 == expected);
    assert_close(&same_seed.1, &read(&normal)?);
    assert!(other_seed.0.iter().zip(&expected).all(|(other, expected)| other != expected));
    assert_ne!(Tensor::<D>::rand([35])?.to_vec()?, Tensor::<D>::rand([35])?.to_vec()?);
    Ok(())
}

const SAMPLES: usize = 10_000;

/// Asserts that `values` are uniform in `0..1` and unrelated to their neighbours, each at a level of about 1e-4.
#[track_caller]
fn assert_uniform(mut values: Vec<f64>) {
    let count = values.len() as f64;
    let correlation =
        values.windows(2).map(|pair| 12.0 * (pair[0] - 0.5) * (pair[1] - 0.5)).sum::<f64>() / count;
    assert!(correlation.abs() < 4.0 / count.sqrt(), "neighbours correlate by {correlation}");
    values.sort_by(f64::total_cmp);
    let distance =
        values.iter().enumerate().map(|(i, value)| (value - i as f64 / count).abs()).fold(0.0, f64::max);
    assert!(distance < 2.2 / count.sqrt(), "the Kolmogorov-Smirnov distance is {distance}");
}

fn random_numbers_have_their_distribution<D: Device>() -> Result<()> {
    fn check<D: Device, E: Float + Sample>() -> Result<()> {
        let uniform = read(&Tensor::<D, E>::rand([SAMPLES])?)?;
        assert!(uniform.iter().all(|value| (0.0..1.0).contains(value)));
        assert_uniform(uniform);
        let normal = read(&Tensor::<D, E>::randn([SAMPLES])?)?;
        assert!(normal.iter().all(|x| x.abs() < 7.0) && normal.iter().any(|x| x.abs() > 3.0));
        assert_uniform(normal.iter().map(|x| 0.5 * libm::erfc(-x / 2_f64.sqrt())).collect());
        Ok(())
    }
    manual_seed(1);
    check::<D, f32>()?;
    check::<D, f64>()?;
    check::<D, f16>()?;
    check::<D, bf16>()?;
    // Taking a remainder would make the first third of this range twice as likely.
    let (start, len) = (i64::MIN, 0.75 * 2_f64.powi(64));
    let integers = read(&Tensor::<D, i64>::randint(start..1 << 62, [SAMPLES])?)?;
    assert_uniform(integers.iter().map(|x| (x - start as f64) / len).collect());
    Ok(())
}

fn random_numbers_stay_in_their_range<D: Device>() -> Result<()> {
    let ends = |values: Vec<f64>| {
        values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)))
    };
    manual_seed(2);
    assert_eq!(ends(read(&Tensor::<D, i32>::randint(-3..4, [500])?)?), (-3.0, 3.0));
    assert_eq!(
        ends(read(&Tensor::<D, u32>::randint(u32::MAX - 1.., [500])?)?),
        (4_294_967_294.0, 4_294_967_295.0)
    );
    assert_eq!(ends(read(&Tensor::<D, u8>::randint(.., [SAMPLES])?)?), (0.0, 255.0));
    assert_eq!(Tensor::<D, i64>::randint(9..=9, [])?.item()?, 9);
    assert_eq!(Tensor::<D>::randn([0, 2])?.shape(), [0, 2]);
    Ok(())
}
