//! Sizes at which a back end changes its method.
//!
//! The CPU works in tiles of 2,048 elements and blocks of 4,096, and shares 32,768 or 65,536 among threads. A GPU
//! reduces a long axis in two steps, and gives a row of more than 1,024 a whole block.

use situ::options::{Conv2dOptions, Pool2dOptions};
use situ::{Device, DeviceId, Float, Module, Numeric, nn};

use crate::harness::Layout::{Contiguous, Offset, Transposed};
use crate::harness::Values::{Few, RarelySpecial};
use crate::harness::{Case, Sample, case, ids, is_exhaustive, run, tables};
use crate::reference::nets::{self, Sliding};
use crate::reference::{Array, Real};
use crate::support::{on_every_device, report_skip};

tables!(elements: [f32], halves: [situ::f16, situ::bf16], reductions: [f32], narrow_reductions: [situ::bf16, i32], rows: [f32], others: [f32], channels: [f32, situ::bf16], frozen_norms: [f32], pools: [f32], scatters: [f32, i64]);
on_every_device!(work_in_pieces_matches_the_reference);

const MANY_ROWS: &[usize] = &[2203, 31];
const LONG_ROWS: &[usize] = &[3, 22_003];

fn in_two_layouts(cases: impl IntoIterator<Item = Case>) -> Vec<Case> {
    cases.into_iter().map(|case| case.only_in(&[Contiguous, Transposed])).collect()
}

fn elements<D: Device, E: Float + Sample>() -> Vec<Case> {
    in_two_layouts([
        case!(|x| x.exp(), x.map(&Real::exp)).on(&[LONG_ROWS]),
        case!(|a, b| a * b, Array::zip([a, b], &|[a, b]| a * b))
            .on(&[MANY_ROWS, &[31]])
            .on(&[&[3, 1], &[4099]]),
        // The gradient of the row is summed while it is computed, in several groups of rows.
        case!(|a, b| a.maximum(b), Array::zip([a, b], &|pair| Real::extreme(&pair, 1.0)))
            .on(&[&[4301, 31], &[31]])
            .on(&[&[2, 4, 3], &[5, 7, 2, 4, 3]])
            .on(&[&[19, 1100], &[1, 1100]]),
        case!(|x| x.transpose(0, 1)?.contiguous(), x.transpose(0, 1)).on(&[&[263, 257]]),
        case!(|x| x.transpose(1, 2)?.contiguous(), x.transpose(1, 2)).on_each(&[&[3, 70, 45], &[2, 3, 1001]]),
    ])
}

/// The CPU converts these inside their loops.
fn halves<D: Device, E: Float + Sample>() -> Vec<Case> {
    let cases = [
        case!(|a, b| a - b, Array::zip([a, b], &|[a, b]| a - b))
            .on(&[LONG_ROWS, LONG_ROWS])
            .of(RarelySpecial)
            .on(&[&[131], &[131]]),
        case!(|x| x.cumsum(-1), x.cumsum(-1)).on(&[&[2, 1031]]),
        case!(|x| x * 0.75, x.map(&|x| x * 0.75)).on_each(&[&[32], &[37]]),
    ];
    cases.map(|case| case.only_in(&[Contiguous, Offset])).into()
}

fn along<D: Device, E: Numeric + Sample>(axis: isize) -> [Case; 4] {
    [
        case!(|x| x.sum(axis), x.reduce(axis, &Real::sum)),
        case!(|x| x.max(axis), x.reduce(axis, &|line| Real::extreme(line, 1.0))).of(Few),
        case!(
            |x| x.argmin(axis),
            x.reduce(axis, &|line| Real::constant(Real::first_extreme(line, -1.0) as f64))
        ),
        case!(|x| x.cumsum(axis), x.cumsum(axis)),
    ]
    .map(|case| case.given(&axis).only_in(&[Contiguous]))
}

fn reductions<D: Device, E: Float + Sample>() -> Vec<Case> {
    let leading = along::<D, E>(0).map(|case| case.on_each(&[MANY_ROWS, &[3, 4099], &[19, 523]]));
    let last = along::<D, E>(-1).map(|case| case.on_each(&[LONG_ROWS, &[1031, 5]]));
    let whole = case!(|x| x.mean_all(), Array::scalar(Real::mean(&x.items))).on(&[LONG_ROWS]);
    let tall = case!(|x| x.mean(1), x.reduce(1, &Real::mean)).on(&[&[2, 8203, 3]]);
    leading.into_iter().chain(last).chain(in_two_layouts([whole, tall])).collect()
}

/// Types that cannot hold their own partial results.
fn narrow_reductions<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    along::<D, E>(0).into_iter().chain(along::<D, E>(-1)).map(|case| case.on(&[&[4099]])).collect()
}

fn rows<D: Device, E: Float + Sample>() -> Vec<Case> {
    let labels = |shape: &[usize]| ids(&shape[..1], shape[1]);
    let cases = [
        case!(|x| x.softmax(-1), x.map_lines(-1, &nets::softmax)).on_each(&[
            &[2, 4099],
            &[3, 1028],
            &[300, 16],
            &[2, 40_003],
        ]),
        case!(|x, weight, bias| x.layer_norm(weight, bias, 1e-5), nets::layer_norm(x, weight, bias, 1e-5))
            .on(&[&[5, 4101], &[4101], &[4101]])
            .on(&[MANY_ROWS, &[31], &[31]]),
        case!(
            |x| x.cross_entropy(Contiguous.tensor::<D, i64>(&labels(x.shape()))),
            nets::mean_cross_entropy(x, &labels(&x.shape))
        )
        .on_each(&[LONG_ROWS, &[517, 10]]),
    ];
    cases.map(|case| case.only_in(&[Contiguous])).into()
}

fn others<D: Device, E: Float + Sample>() -> Vec<Case> {
    let (rows, touching) = (|| ids(&[2203], 50), Sliding { stride: [2; 2], ..Sliding::PLAIN });
    let mut cases = in_two_layouts([case!(|a, b| a.matmul(b), nets::matmul(a, b))
        .on(&[&[67, 35], &[35, 65]])
        // A small result of many terms, which threads share out.
        .on(&[&[7, 1301], &[1301, 13]])]);
    cases.extend(
        [
            case!(|x| x.index_select(0, Contiguous.tensor::<D, i64>(&rows())), x.index_select(0, &rows()))
                .on(&[&[50, 31]]),
            // The gradient is written in many short runs.
            case!(|x| x.narrow(1, 1, 3), x.narrow(1, 1, 3)).on(&[&[301, 5]]),
            case!(|x| x.max_pool2d(2), nets::max_pool2d(x, 2, touching)).on(&[&[5, 7, 45, 43]]),
        ]
        .map(|case| case.only_in(&[Contiguous])),
    );
    cases
}

/// Images with their channels innermost, as a GPU's convolution leaves them, and outermost.
fn channels<D: Device, E: Float + Sample>() -> Vec<Case> {
    let (options, sliding) = (
        Pool2dOptions::new().stride(2).padding(1),
        Sliding { stride: [2; 2], padding: [1; 2], ..Sliding::PLAIN },
    );
    let normalize = |x: &situ::Tensor<D, E>| nn::BatchNorm2d::<D, E>::new(x.dim(1)?)?.forward(x);
    let cases = [
        case!(|x| normalize(x), nets::batch_norm(x, 1e-5)).on_each(&[
            &[3, 2, 40, 44],
            &[5, 3, 3, 7],
            &[9, 70, 1, 1],
            &[3, 131, 1, 1],
            &[4, 2, 1, 5],
            &[3, 37, 7, 7],
            &[2, 3, 4, 6],
            &[2207, 11, 1, 3],
        ]),
        case!(|x| normalize(&x.permute([0, 3, 1, 2])?), nets::batch_norm(&x.permute(&[0, 3, 1, 2]), 1e-5))
            .on_each(&[&[2, 9, 11, 64], &[3, 31, 29, 3], &[3, 37, 31, 21]]),
        case!(
            |x| x.permute([0, 3, 1, 2])?.max_pool2d_with(3, options),
            nets::max_pool2d(&x.permute(&[0, 3, 1, 2]), 3, sliding)
        )
        .of(Few)
        .on_each(&[&[2, 7, 6, 16], &[2, 7, 6, 3]]),
        case!(
            |x, weight| x
                .permute([0, 3, 1, 2])?
                .conv2d_with(weight, Conv2dOptions::new().stride(2).padding(1)),
            nets::conv2d(&x.permute(&[0, 3, 1, 2]), weight, sliding, 1)
        )
        .on(&[&[2, 7, 6, 8], &[16, 8, 3, 3]]),
    ];
    cases.map(|case| case.only_in(&[Contiguous])).into()
}

/// Batch norm in evaluation.
fn frozen_norms<D: Device, E: Float + Sample>() -> Vec<Case> {
    let evaluate = |x: situ::Tensor<D, E>| {
        let (mut layer, ramp) = (nn::BatchNorm2d::<D, E>::new(x.dim(1)?)?, situ::Tensor::arange(x.dim(1)?)?);
        layer.set_training(false);
        layer.running_mean.set(ramp.mul(0.25)?)?;
        layer.running_var.set(ramp.add(1)?)?;
        layer.forward(x)
    };
    let expected = |x: Array| {
        Array::from_fn(&x.shape, &|at| {
            let channel = at[1] as f64;
            (x.at(at) - Real::constant(0.25 * channel)) * (channel + 1.0 + 1e-5).sqrt().recip()
        })
    };
    in_two_layouts([
        case!(|x| evaluate(x.clone()), expected(x.clone())).on_each(&[
            &[3, 37, 7, 7],
            &[5, 3, 1, 3],
            &[1, 2, 65, 67],
        ]),
        case!(|x| evaluate(x.permute([0, 3, 1, 2])?), expected(x.permute(&[0, 3, 1, 2])))
            .on(&[&[2, 9, 11, 19]]),
    ])
}

/// The CPU pools 16 channels abreast, and turns planes that way in bands of about 1,024 pixels.
fn pools<D: Device, E: Float + Sample>() -> Vec<Case> {
    let mut cases = Vec::new();
    for (size, stride, padding) in [(3, 2, 1), (2, 3, 0), (3, 1, 1)] {
        let options = Pool2dOptions::new().stride(stride).padding(padding);
        let sliding = Sliding { stride: [stride; 2], padding: [padding; 2], ..Sliding::PLAIN };
        for (order, large, small) in
            [([0, 1, 2, 3], [2, 19, 47, 41], [1, 19, 7, 6]), ([0, 3, 1, 2], [2, 23, 21, 37], [1, 7, 6, 19])]
        {
            let axes = order.map(usize::cast_signed);
            let pair = [
                case!(
                    |x| x.permute(axes)?.max_pool2d_with(size, options),
                    nets::max_pool2d(&x.permute(&order), size, sliding)
                ),
                case!(
                    |x| x.permute(axes)?.avg_pool2d_with(size, options),
                    nets::avg_pool2d(&x.permute(&order), size, sliding)
                ),
            ];
            let large: &[&[usize]] = if stride > 1 { &[&large] } else { &[] };
            cases.extend(pair.map(|case| {
                case.given(&(size, stride, order))
                    .of(Few)
                    .on_each(large)
                    .of(RarelySpecial)
                    .on(&[&small])
                    .only_in(&[Contiguous])
            }));
        }
    }
    cases
}

/// A GPU sorts more than 64 ids, and shares a run of more than 256 equal ones among threads.
fn scatters<D: Device, E: Numeric + Sample>() -> Vec<Case> {
    let scatter = |axis: usize, table: &[usize], shape: &'static [usize]| {
        let (end, axis) = (table[axis], axis.cast_signed());
        case!(
            |x, values| x.scatter_add(axis, Contiguous.tensor::<D, i64>(&ids(shape, end)), values),
            x.scatter(axis, &ids(shape, end), values, |old, new| old + new)
        )
        .on(&[table, shape])
        .only_in(&[Contiguous])
    };
    vec![
        scatter(0, &[3], &[2500]),
        scatter(0, &[1], &[700]),
        scatter(0, &[5000, 3], &[2100, 3]),
        scatter(1, &[2, 9], &[2, 65]),
    ]
}

/// Convolution and attention, on batches whose temporaries have more than twice `budget` elements.
///
/// Each batch is two examples, repeated in no order, so the reference needs to compute only those.
fn pieces<D: Device, E: Float + Sample>(budget: usize) -> Vec<Case> {
    const LENGTH: usize = 70;
    let (images, sequences) = (2 * budget / (4 * 25 * 36) + 3, budget / (32 * LENGTH) + 1);
    let repeat =
        |x: &situ::Tensor<D, E>, count| x.index_select(0, Contiguous.tensor::<D, i64>(&ids(&[count], 2)));
    let repeated = |x: Array, count| x.index_select(0, &ids(&[count], 2));
    let mask = || ids(&[LENGTH, LENGTH], 2);
    let attentions = [
        case!(
            |q, k, v| repeat(q, sequences)?.causal_attention(k, v),
            repeated(nets::causal_attention(q, k, v), sequences)
        ),
        case!(
            |q, k, v| repeat(q, sequences)?.masked_attention(k, v, Contiguous.tensor::<D, bool>(&mask())),
            {
                let mask = mask();
                repeated(nets::attention(q, k, v, &|index| mask.at(index).value == 1.0), sequences)
            }
        ),
    ];
    let convolution = case!(
        |x, weight| repeat(x, images)?.conv2d_with(weight, Conv2dOptions::new().stride(2)),
        repeated(nets::conv2d(x, weight, Sliding { stride: [2; 2], ..Sliding::PLAIN }, 1), images)
    );
    let attentions = attentions.map(|case| case.on(&[&[2, LENGTH, 2], &[LENGTH, 2], &[LENGTH, 1]]));
    attentions
        .into_iter()
        .chain([convolution.on(&[&[2, 4, 15, 15], &[1, 4, 5, 5]])])
        .map(|case| case.only_in(&[Contiguous]))
        .collect()
}

fn work_in_pieces_matches_the_reference<D: Device>() -> situ::Result<()> {
    // The gradients are sums of very many terms, whose rounding in `f32` could hide a small mistake.
    match D::open()? {
        DeviceId::Cpu => run(DeviceId::Cpu, &pieces::<D, f64>(1 << 19)),
        gpu if is_exhaustive() => run(gpu, &pieces::<D, f64>(1 << 24)),
        _ => report_skip("a GPU's pieces are very large; set SITU_TEST_EXHAUSTIVE=1"),
    }
    Ok(())
}
