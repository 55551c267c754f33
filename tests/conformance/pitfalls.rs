//! Values and gradients that tensor libraries are known to get wrong.

use situ::prelude::*;
use situ::{f16, manual_seed};

use crate::harness::{Layout, assert_close, floats, ids, read, vector};
use crate::support::on_every_device;

on_every_device!(
    matmul_takes_transposed_narrowed_and_broadcast_operands,
    searches_find_nan_and_the_first_of_equals,
    softmax_survives_extreme_logits,
    a_query_that_sees_no_key_gives_zeros,
    long_sums_do_not_stall,
    activations_saturate_without_nan,
    a_fused_norm_passes_gradients_in_any_layout,
    ties_share_a_maximum_but_not_a_pool,
    repeated_ids_add_up,
    powers_have_finite_gradients_at_zero,
    a_branch_not_selected_gets_no_gradient,
    shared_results_are_visited_once,
    a_seeded_run_repeats_bit_for_bit,
    softmax_takes_more_rows_than_a_grid_axis_has,
    writing_changes_no_other_tensor,
);

/// The gradient of the sum of `function`, at `x`.
fn gradient<D: Device>(
    x: Tensor<D>,
    function: impl Fn(&Tensor<D>) -> Result<Tensor<D>>,
) -> Result<Tensor<D>> {
    let x = x.requires_grad();
    function(&x)?.sum_all()?.backward()?.get(&x)
}

fn matmul_takes_transposed_narrowed_and_broadcast_operands<D: Device>() -> Result<()> {
    let (a, b) = (floats::<D>(&[1., 2., 3., 4., 5., 6.], &[2, 3])?, floats::<D>(&[1., 2., 3., 4.], &[2, 2])?);
    assert_eq!(a.transpose(0, 1)?.matmul(&a)?.to_vec()?, [17., 22., 27., 22., 29., 36., 27., 36., 45.]);
    assert_eq!(a.narrow(1, 1, 2)?.matmul(&b)?.to_vec()?, [11., 16., 23., 34.]);
    assert_eq!(Tensor::<D>::scalar(1.)?.broadcast_to([1, 2])?.matmul(&b)?.to_vec()?, [4., 6.]);
    Ok(())
}

fn searches_find_nan_and_the_first_of_equals<D: Device>() -> Result<()> {
    let x = vector::<D, f32>(&[1., f32::NAN, 3.])?;
    assert!(x.max(0)?.item()?.is_nan());
    assert_eq!(x.argmax(0)?.item()?, 1);
    assert_eq!(vector::<D, f32>(&[2., 7., 7.])?.argmax(0)?.item()?, 1);
    assert_eq!(Tensor::<D>::full([70], f32::NEG_INFINITY)?.argmax(0)?.item()?, 0);
    assert!(floats::<D>(&[1., f32::NAN, 3., 2.], &[1, 2, 2])?.max_pool2d(2)?.item()?.is_nan());
    Ok(())
}

fn softmax_survives_extreme_logits<D: Device>() -> Result<()> {
    let logits = floats::<D>(&[1000., 1000., -20000., -20000., 0., f32::NEG_INFINITY], &[3, 2])?;
    assert_eq!(logits.softmax(-1)?.to_vec()?, [0.5, 0.5, 0.5, 0.5, 1., 0.]);
    let (labels, sixth) = (vector::<D, u8>(&[0, 1, 0])?, 1. / 6.);
    assert_close(&logits.cross_entropy(&labels)?, &[2_f64.ln() * 2. / 3.]);
    assert_close(&gradient(logits, |x| x.cross_entropy(&labels))?, &[-sixth, sixth, sixth, -sixth, 0., 0.]);
    Ok(())
}

fn a_query_that_sees_no_key_gives_zeros<D: Device>() -> Result<()> {
    let (x, mask) = (
        floats::<D>(&[1., 2.], &[2, 1])?,
        Tensor::<D, bool>::from_slice(&[false, false, true, false], [2, 2])?,
    );
    assert_eq!(x.masked_attention(&x, &x, &mask)?.to_vec()?, [0., 1.]);
    assert_eq!(gradient(x, |x| x.masked_attention(x, x, &mask))?.to_vec()?, [1., 0.]);
    Ok(())
}

fn long_sums_do_not_stall<D: Device>() -> Result<()> {
    assert_eq!(read(&Tensor::<D, f16>::ones([4096, 2])?.sum(0)?)?, [4096.; 2]);
    assert_eq!(read(&Tensor::<D, f16>::ones([70_000])?.mean_all()?)?, [1.]);
    assert_eq!(read(&Tensor::<D, f16>::zeros([4096])?.softmax(0)?)?, [1. / 4096.; 4096]);
    // Added one by one in `f32`, these would be off in the third digit.
    assert_close(&Tensor::<D>::full([200_000, 2], 0.1)?.sum(0)?, &[20_000.; 2]);
    // A few of these together are too large for `f32`.
    assert_eq!(Tensor::<D>::full([17, 19], 3e38)?.mean(0)?.to_vec()?, [3e38; 19]);
    // The mean of the squares minus the square of the mean would lose every digit.
    assert_close(&vector::<D, f32>(&[10_001., 10_002., 10_003.])?.var(0)?, &[1.]);
    Ok(())
}

fn activations_saturate_without_nan<D: Device>() -> Result<()> {
    assert_eq!(vector::<D, f32>(&[-100., 44., 100.])?.tanh()?.to_vec()?, [-1., 1., 1.]);
    let far = vector::<D, f32>(&[-100., 100.])?;
    for gate in [Tensor::gelu, Tensor::gelu_tanh, Tensor::silu] {
        assert_close(&gate(&far)?, &[0., 100.]);
        assert_close(&gradient(far.clone(), gate)?, &[0., 1.]);
    }
    let (logits, targets) = (vector::<D, f32>(&[100., -100., 0.])?, vector::<D, f32>(&[0., 1., 0.])?);
    assert_close(&logits.bce_with_logits(&targets)?, &[66.8977]);
    assert_close(&gradient(logits, |x| x.bce_with_logits(&targets))?, &[1. / 3., -1. / 3., 1. / 6.]);
    Ok(())
}

fn a_fused_norm_passes_gradients_in_any_layout<D: Device>() -> Result<()> {
    manual_seed(0);
    let norm = (Param::new(Tensor::<D>::ones([5])?), Param::new(Tensor::<D>::zeros([5])?));
    let model = (nn::Linear::<D>::new(3, 5)?, norm, nn::Linear::<D>::new(5, 2)?);
    for layout in Layout::ALL {
        let (first, (weight, bias), second) = &model;
        let hidden =
            first.forward(layout.tensor::<D, f32>(&ids(&[4, 3], 9)))?.layer_norm(weight, bias, 1e-5)?;
        let gradients = second.forward(hidden)?.mse(1.)?.backward()?.named(&model);
        assert_eq!(gradients.len(), 6, "{layout:?}");
        for name in gradients.names() {
            assert!(
                gradients.get::<f32>(&name)?.to_vec()?.iter().any(|x| x.is_normal()),
                "{name} in {layout:?}"
            );
        }
    }
    Ok(())
}

fn ties_share_a_maximum_but_not_a_pool<D: Device>() -> Result<()> {
    let x = floats::<D>(&[1., 2., 2., 2.], &[1, 2, 2])?;
    assert_eq!(gradient(x.clone(), |x| x.max_pool2d(2))?.to_vec()?, [0., 1., 0., 0.]);
    assert_close(&gradient(x, Tensor::max_all)?, &[0., 1. / 3., 1. / 3., 1. / 3.]);
    Ok(())
}

fn repeated_ids_add_up<D: Device>() -> Result<()> {
    let (x, upstream) =
        (vector::<D, f32>(&[1., 2., 3.])?.requires_grad(), vector::<D, f32>(&[10., 20., 30.])?);
    let gradients = x.gather(0, vector::<D, i64>(&[0, 0, 2]))?.backward_with(upstream)?;
    assert_eq!(gradients.get(&x)?.to_vec()?, [30., 0., 30.]);
    let sums =
        Tensor::<D>::zeros([3])?.scatter_add(0, vector::<D, i64>(&[2, 2]), vector::<D, f32>(&[5., 7.]))?;
    assert_eq!(sums.to_vec()?, [0., 0., 12.]);
    Ok(())
}

fn powers_have_finite_gradients_at_zero<D: Device>() -> Result<()> {
    let (x, zero) = (vector::<D, f32>(&[0., -3.])?, Tensor::<D>::scalar(0.)?);
    assert_close(&gradient(x.clone(), |x| x.pow(2))?, &[0., -6.]);
    assert_close(&gradient(x, |x| x.pow(0))?, &[0., 0.]);
    assert_close(&gradient(vector::<D, f32>(&[0., 2.])?, |x| zero.pow(x))?, &[0., 0.]);
    Ok(())
}

fn a_branch_not_selected_gets_no_gradient<D: Device>() -> Result<()> {
    let x = vector::<D, f32>(&[f32::NAN, f32::INFINITY, 2.])?;
    assert_eq!(gradient(x, |x| x.lt(3.)?.select(x, 0.))?.to_vec()?, [0., 0., 1.]);
    Ok(())
}

#[test]
fn a_deep_graph_needs_no_deep_stack() -> Result<()> {
    let work = || {
        let x = Tensor::<Cpu>::scalar(0.)?.requires_grad();
        let chain = || (0..1_000_000).try_fold(x.clone(), |sum, _| sum + 1.);
        drop(chain()?);
        chain()?.backward()?.get(&x)?.item()
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(work)?;
    assert_eq!(thread.join().expect("the thread does not panic")?, 1.);
    Ok(())
}

fn shared_results_are_visited_once<D: Device>() -> Result<()> {
    let doubled = gradient(Tensor::<D>::scalar(1.)?, |x| (0..60).try_fold(x.clone(), |y, _| &y + &y))?;
    assert_eq!(doubled.item()?, 2_f32.powi(60));
    Ok(())
}

fn a_seeded_run_repeats_bit_for_bit<D: Device>() -> Result<()> {
    let train = |seed| {
        manual_seed(seed);
        let (mut table, mut optimizer) = (Param::new(Tensor::<D>::randn([5, 8])?), optim::AdamW::new(0.01));
        for _ in 0..20 {
            let rows = table.index_select(0, Tensor::<D, i64>::randint(0..5, [64]))?;
            let kept = Tensor::<D>::rand([64, 8])?.lt(0.8)?.select(rows, 0.)?;
            optimizer
                .step(&mut table, &kept.cross_entropy(Tensor::<D, i64>::randint(0..8, [64]))?.backward()?)?;
        }
        table.to_vec()
    };
    let first = train(3)?;
    assert_eq!(train(3)?, first);
    assert_ne!(train(4)?, first);
    Ok(())
}

fn softmax_takes_more_rows_than_a_grid_axis_has<D: Device>() -> Result<()> {
    assert!(Tensor::<D>::zeros([70_000, 2])?.softmax(-1)?.to_vec()? == vec![0.5; 140_000]);
    Ok(())
}

#[test]
fn no_count_is_cut_to_32_bits() -> Result<()> {
    const COUNT: usize = (1 << 32) + 1;
    let ones = Tensor::<Cpu, i64>::ones([])?.broadcast_to([COUNT])?;
    assert_eq!((ones.len(), ones.narrow(0, 1 << 32, 1)?.item()?), (COUNT, 1));
    assert_eq!(ones.sum_all()?.item()?, COUNT as i64);
    Ok(())
}

fn writing_changes_no_other_tensor<D: Device>() -> Result<()> {
    let mut cache = vector::<D, f32>(&[1., 2., 3., 4.])?;
    let (clone, view) = (cache.clone(), cache.narrow(0, 0, 3)?);
    cache.assign(0, 1, &view)?;
    cache.assign(0, 0, vector::<D, f32>(&[9.]))?;
    assert_eq!(cache.to_vec()?, [9., 1., 2., 3.]);
    assert_eq!((clone.to_vec()?, view.to_vec()?), (vec![1., 2., 3., 4.], vec![1., 2., 3.]));

    let mut repeated = Tensor::<D>::zeros([2])?.broadcast_to([2, 2])?;
    repeated.assign(0, 1, Tensor::<D>::ones([1, 2]))?;
    assert_eq!(repeated.to_vec()?, [0., 0., 1., 1.]);
    Ok(())
}

#[test]
fn a_product_is_finite_where_only_some_of_its_factors_overflow() -> Result<()> {
    let columns =
        Tensor::<Cpu, f64>::from_vec(vec![0.0, 1e-200, 1.0, 1.0, 1e200, 1e200, 1e200, 1e200], [4, 2])?;
    assert_eq!(columns.prod(0)?.to_vec()?, [0.0, 1e-200 * 1e200 * 1e200]);
    Ok(())
}

#[test]
fn batch_norm_takes_images_and_a_gradient_that_lie_in_different_orders() -> Result<()> {
    let by_pixel = |shape: [usize; 4]| Tensor::<Cpu>::randn(shape)?.permute([0, 3, 1, 2]);
    let (images, factors) = (by_pixel([2, 4, 6, 16])?, by_pixel([2, 12, 8, 16])?.max_pool2d(2)?);
    let x = images.clone().requires_grad();
    let loss = (situ::nn::BatchNorm2d::new(16)?.forward(&x)?.transpose(2, 3)? * &factors)?.sum_all()?;
    let (values, upstream) = (read(&images)?, read(&factors.transpose(2, 3)?)?);
    let expected = |i: usize| {
        let channel = (0..48).map(|pixel| pixel / 24 * 384 + i % 384 / 24 * 24 + pixel % 24);
        let mean_of = |term: &dyn Fn(usize) -> f64| channel.clone().map(term).sum::<f64>() / 48.0;
        let mean = mean_of(&|j| values[j]);
        let deviation = (mean_of(&|j| (values[j] - mean).powi(2)) + 1e-5).sqrt();
        let normal = |j: usize| (values[j] - mean) / deviation;
        (upstream[i] - mean_of(&|j| upstream[j]) - normal(i) * mean_of(&|j| upstream[j] * normal(j)))
            / deviation
    };
    assert_close(&loss.backward()?.get(&x)?, &(0..768).map(expected).collect::<Vec<_>>());
    Ok(())
}
