//! Matrix products, normalisation, convolution, pooling and attention.

use situ::options::{Conv2dOptions, Pool2dOptions};
use situ::{Device, Float, Numeric};

use crate::harness::Values::{Few, RarelySpecial};
use crate::harness::{Case, Layout, Sample, case, ids, tables};
use crate::reference::Array;
use crate::reference::nets::{self, Sliding};

tables!(products: numbers, norms: floats, lengths: floats, convolutions: floats, max_pools: numbers, mean_pools: floats, attentions: floats);

fn products<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let product = || case!(|a, b| a.matmul(b), nets::matmul(a, b));
    vec![
        product()
            .on(&[&[5, 7], &[7, 3]])
            .on(&[&[17, 9], &[9, 19]])
            .on(&[&[1, 1], &[1, 1]])
            .on(&[&[4, 1], &[1, 3]])
            .on(&[&[0, 7], &[7, 3]])
            .on(&[&[5, 0], &[0, 3]])
            .of(RarelySpecial)
            .on(&[&[9, 3], &[3, 9]]),
        product()
            .on(&[&[7], &[7, 3]])
            .on(&[&[5, 7], &[7]])
            .on(&[&[7], &[7]])
            .on(&[&[3], &[2, 3, 4]])
            .on(&[&[2, 4, 3], &[3]]),
        product()
            .on(&[&[2, 1, 3, 4], &[3, 4, 2]])
            .on(&[&[2, 3, 4], &[2, 4, 5]])
            .on(&[&[2, 3, 4], &[4, 5]])
            .on(&[&[3, 4], &[2, 4, 5]])
            .on(&[&[0, 3, 4], &[1, 4, 5]]),
    ]
}

fn norms<D: Device, E: Float + Sample>() -> Vec<Case> {
    const CUBE: &[usize] = &[3, 5, 7];
    let along = |axis: isize| {
        [
            case!(|x| x.softmax(axis), x.map_lines(axis, &nets::softmax)),
            case!(|x| x.log_softmax(axis), x.map_lines(axis, &nets::log_softmax)),
        ]
        .map(|case| {
            case.given(&axis).on_each(&[CUBE, &[], &[0, 3], &[3, 0], &[2, 67]]).of(RarelySpecial).on(&[CUBE])
        })
    };
    let number = |value| Array::constant(&[], &[value]);
    let layer_norms = [
        case!(|x, weight, bias| x.layer_norm(weight, bias, 0.01), nets::layer_norm(x, weight, bias, 0.01))
            .on(&[CUBE, &[7], &[7]])
            .on(&[CUBE, &[5, 7], &[5, 7]])
            .on(&[&[67], &[67], &[]])
            .on(&[&[0, 3], &[3], &[3]]),
        case!(|x| x.layer_norm(2.0, 0.5, 0.01), nets::layer_norm(x, &number(2.0), &number(0.5), 0.01))
            .on_each(&[CUBE, &[3, 0]])
            .of(RarelySpecial)
            .on(&[CUBE]),
    ];
    [0, -1].into_iter().flat_map(along).chain(layer_norms).collect()
}

fn lengths<D: Device, E: Float + Sample>() -> Vec<Case> {
    const CUBE: &[usize] = &[3, 5, 7];
    let along = |axis: isize| {
        case!(|x| x.normalize(axis), x.map_lines(axis, &nets::normalize)).given(&axis).on_each(&[
            CUBE,
            &[0, 3],
            &[3, 0],
        ])
    };
    vec![
        case!(|x, weight| x.rms_norm(weight, 0.01), nets::rms_norm(x, weight, 0.01))
            .on(&[CUBE, &[7]])
            .on(&[CUBE, &[5, 7]])
            .on(&[&[67], &[]])
            .on(&[&[0, 3], &[3]]),
        case!(|x| x.rms_norm(2.0, 0.01), nets::rms_norm(x, &Array::constant(&[], &[2.0]), 0.01))
            .on_each(&[CUBE, &[3, 0]])
            .of(RarelySpecial)
            .on(&[CUBE]),
        along(0),
        along(-1).on(&[&[2, 67]]),
    ]
}

fn convolutions<D: Device, E: Float + Sample>() -> Vec<Case> {
    let with = |options: Conv2dOptions, sliding: Sliding, groups: usize| {
        case!(|x, weight| x.conv2d_with(weight, options), nets::conv2d(x, weight, sliding, groups))
            .given(&options)
            .on(&[&[2, 4, 6, 5], &[4, 4 / groups, 3, 2]])
    };
    let (options, plain) = (Conv2dOptions::new(), Sliding::PLAIN);
    vec![
        case!(|x, weight| x.conv2d(weight), nets::conv2d(x, weight, plain, 1))
            .on(&[&[2, 3, 5, 6], &[2, 3, 3, 3]])
            .on(&[&[3, 5, 4], &[2, 3, 1, 1]])
            .on(&[&[1, 1, 3, 3], &[1, 1, 3, 3]])
            .on(&[&[0, 3, 5, 6], &[2, 3, 3, 3]])
            .of(RarelySpecial)
            .on(&[&[2, 1, 5, 6], &[3, 1, 2, 2]]),
        with(options.stride(2).padding(1), Sliding { stride: [2; 2], padding: [1; 2], ..plain }, 1),
        with(options.dilation(2).groups(2), Sliding { dilation: [2; 2], ..plain }, 2),
        with(
            options.stride_2d(1, 3).padding_2d(0, 3).dilation_2d(2, 1).groups(4),
            Sliding { stride: [1, 3], padding: [0, 3], dilation: [2, 1] },
            4,
        ),
    ]
}

/// Sizes, strides and paddings: windows that overlap, that leave gaps, and that are one pixel.
const WINDOWS: [(usize, usize, usize); 3] = [(3, 2, 1), (2, 3, 0), (1, 1, 0)];
const TOUCHING: Sliding = Sliding { stride: [2; 2], ..Sliding::PLAIN };

/// The plain case of a pooling operation, and `with_options` for each of [`WINDOWS`].
fn pools(plain: Case, with_options: &dyn Fn(usize, Pool2dOptions, Sliding) -> Case) -> Vec<Case> {
    const IMAGES: &[usize] = &[2, 2, 7, 6];
    let others = WINDOWS.map(|(size, stride, padding)| {
        let sliding = Sliding { stride: [stride; 2], padding: [padding; 2], ..Sliding::PLAIN };
        with_options(size, Pool2dOptions::new().stride(stride).padding(padding), sliding)
            .given(&(size, sliding))
    });
    let add_trials = |case: Case| {
        case.of(Few).on_each(&[IMAGES, &[2, 3, 3], &[0, 2, 4, 4]]).of(RarelySpecial).on(&[IMAGES])
    };
    [plain].into_iter().chain(others).map(add_trials).collect()
}

fn max_pools<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    pools(case!(|x| x.max_pool2d(2), nets::max_pool2d(x, 2, TOUCHING)), &|size, options, sliding| {
        case!(|x| x.max_pool2d_with(size, options), nets::max_pool2d(x, size, sliding))
    })
}

fn mean_pools<D: Device, E: Float + Sample>() -> Vec<Case> {
    pools(case!(|x| x.avg_pool2d(2), nets::avg_pool2d(x, 2, TOUCHING)), &|size, options, sliding| {
        case!(|x| x.avg_pool2d_with(size, options), nets::avg_pool2d(x, size, sliding))
    })
}

fn attentions<D: Device, E: Float + Sample>() -> Vec<Case> {
    const BATCH: [&[usize]; 3] = [&[2, 5, 4], &[2, 7, 4], &[2, 7, 3]];
    let on_any_lengths = |case: Case| {
        case.on(&BATCH)
            .on(&[&[5, 4], &[3, 4], &[3, 2]])
            .on(&[&[2, 3, 1, 4], &[2, 1, 6, 4], &[6, 4]])
            .on(&[&[0, 4], &[3, 4], &[3, 2]])
            .on(&[&[2, 4], &[0, 4], &[0, 2]])
    };
    let masked = |shape: &'static [usize]| {
        case!(|q, k, v| q.masked_attention(k, v, Layout::Transposed.tensor::<D, bool>(&ids(shape, 2))), {
            let mask = ids(shape, 2);
            nets::attention(q, k, v, &|index| mask.at(index).value == 1.0)
        })
        .given(&shape)
        .on(&BATCH)
    };
    vec![
        on_any_lengths(case!(|q, k, v| q.attention(k, v), nets::attention(q, k, v, &|_| true))),
        on_any_lengths(case!(|q, k, v| q.causal_attention(k, v), nets::causal_attention(q, k, v))),
        case!(|x| x.attention(x, x), nets::attention(x, x, x, &|_| true)).on(&[BATCH[0]]),
        // One projection made all heads, so their rows alternate.
        case!(
            |x| {
                let [q, k, v] = x.transpose(1, 2)?.chunks(1)?;
                q.causal_attention(k, v)
            },
            {
                let [q, k, v] = [0, 2, 4].map(|head| x.transpose(1, 2).narrow(1, head, 2));
                nets::causal_attention(&q, &k, &v)
            }
        )
        .on(&[&[2, 5, 6, 3]])
        .only_in(&[Layout::Contiguous, Layout::Transposed]),
        masked(&[5, 7]),
        masked(&[2, 1, 7]),
        masked(&[2, 5, 1]),
    ]
}
