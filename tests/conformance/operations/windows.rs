//! Convolution of signals, transposed convolution, and pooling with uneven windows.

use situ::options::{Conv1dOptions, ConvTranspose2dOptions, Pool2dOptions};
use situ::{Device, Float, Numeric};

use crate::harness::Values::{Few, RarelySpecial};
use crate::harness::{Case, Sample, case, tables};
use crate::reference::Real;
use crate::reference::nets::{self, Sliding};

tables!(signals: floats, transposed: floats, cut_max_pools: numbers, cut_mean_pools: floats, adaptive_pools: floats);

fn signals<D: Device, E: Float + Sample>() -> Vec<Case> {
    let options = Conv1dOptions::new().stride(2).padding(3).dilation(2).groups(2);
    vec![
        case!(|x, weight| x.conv1d(weight), nets::conv1d(x, weight, [1, 0, 1], 1))
            .on(&[&[2, 3, 7], &[2, 3, 3]])
            .on(&[&[3, 4], &[2, 3, 4]])
            .on(&[&[0, 3, 5], &[2, 3, 1]]),
        case!(|x, weight| x.conv1d_with(weight, options), nets::conv1d(x, weight, [2, 3, 2], 2))
            .on(&[&[2, 4, 5], &[6, 2, 3]]),
    ]
}

fn transposed<D: Device, E: Float + Sample>() -> Vec<Case> {
    let with = |options: ConvTranspose2dOptions, sliding: Sliding, extra: [usize; 2], groups: usize| {
        case!(
            |x, weight| x.conv_transpose2d_with(weight, options),
            nets::conv_transpose2d(x, weight, sliding, extra, groups)
        )
        .given(&options)
        .on(&[&[2, 4, 3, 4], &[4, 3, 3, 2]])
    };
    let (options, plain) = (ConvTranspose2dOptions::new(), Sliding::PLAIN);
    vec![
        case!(|x, weight| x.conv_transpose2d(weight), nets::conv_transpose2d(x, weight, plain, [0; 2], 1))
            .on(&[&[2, 3, 3, 5], &[3, 2, 3, 3]])
            .on(&[&[3, 1, 1], &[3, 2, 2, 1]])
            .on(&[&[0, 3, 2, 2], &[3, 2, 2, 2]])
            .on(&[&[1, 0, 2, 2], &[0, 2, 2, 2]]),
        with(
            options.stride(2).padding(1).output_padding(1),
            Sliding { stride: [2; 2], padding: [1; 2], ..plain },
            [1; 2],
            1,
        ),
        // The first has room for a window more than there are pixels, and the second leaves gaps.
        with(
            options.stride_2d(1, 4).padding_2d(2, 0).dilation_2d(2, 1).output_padding_2d(1, 3).groups(2),
            Sliding { stride: [1, 4], padding: [2, 0], dilation: [2, 1] },
            [1, 3],
            2,
        ),
    ]
}

/// Sizes, strides and paddings: the last window is cut short on one side or both, is larger than the image, or would
/// start in the padding.
const WINDOWS: [(usize, usize, usize); 4] = [(2, 2, 0), (3, 2, 0), (3, 2, 1), (2, 3, 1)];

fn on_windows(case: &dyn Fn(usize, Pool2dOptions, Sliding) -> Case) -> Vec<Case> {
    let on_window = |(size, stride, padding)| {
        let sliding = Sliding { stride: [stride; 2], padding: [padding; 2], ..Sliding::PLAIN };
        let options = Pool2dOptions::new().stride(stride).padding(padding);
        case(size, options, sliding).given(&(size, sliding)).of(Few).on_each(&[
            &[2, 2, 5, 6],
            &[2, 2, 3],
            &[0, 1, 3, 3],
        ])
    };
    WINDOWS.map(on_window).into()
}

fn cut_max_pools<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    on_windows(&|size, options, sliding| {
        case!(
            |x| x.max_pool2d_with(size, options.ceil_mode(true)),
            nets::pool_rounding_up(x, size, sliding, &|pixels, _| pixels[Real::first_extreme(pixels, 1.0)])
        )
    })
}

fn cut_mean_pools<D: Device, E: Float + Sample>() -> Vec<Case> {
    let mut cases = on_windows(&|size, options, sliding| {
        case!(
            |x| x.avg_pool2d_with(size, options.ceil_mode(true)),
            nets::pool_rounding_up(x, size, sliding, &|pixels, padded| Real::sum(pixels) / padded as f64)
        )
    });
    let options = Pool2dOptions::new().stride(2).padding(1).count_include_pad(false);
    let sliding = Sliding { stride: [2; 2], padding: [1; 2], ..Sliding::PLAIN };
    let without_padding = [
        case!(|x| x.avg_pool2d_with(3, options), nets::pool(x, 3, sliding, &Real::mean)),
        case!(
            |x| x.avg_pool2d_with(3, options.ceil_mode(true)),
            nets::pool_rounding_up(x, 3, sliding, &|pixels, _| Real::mean(pixels))
        ),
    ];
    cases.extend(without_padding.map(|case| case.on(&[&[2, 2, 5, 6]])));
    cases
}

fn adaptive_pools<D: Device, E: Float + Sample>() -> Vec<Case> {
    const IMAGES: &[usize] = &[2, 2, 6, 7];
    let to = |size: [usize; 2]| {
        case!(|x| x.adaptive_avg_pool2d(size), nets::adaptive_avg_pool2d(x, size)).given(&size).on(&[IMAGES])
    };
    vec![
        to([1, 1]).on(&[&[3, 1, 2]]),
        to([3, 7]),
        to([4, 3]).on_each(&[&[2, 3, 2], &[0, 2, 5, 5]]).of(RarelySpecial).on(&[IMAGES]),
        to([0, 2]),
    ]
}
