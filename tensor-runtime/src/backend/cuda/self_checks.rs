//! A small case of each fast path, beside what the processor makes of it.
//!
//! The inputs are small whole numbers over a power of two, which every type holds. No two sizes of a case are equal, and
//! none is a whole number of tiles.

use situ_kernels::cuda::AttentionKernels;
use situ_kernels::{Convolution, DType, Dropout, Layout, Scalar, Window, builtin};

use super::Gpu;
use super::fast_paths::Case;
use super::graph::Recorder;
use crate::Result;
use crate::backend::{Attention, AttentionBackward, Backend, Convolve, CpuBackend, Input, Owned, Pass, View};

type Device = &'static dyn Backend;

/// From -1 to 1 in eighths.
fn numbers(shape: &[usize], seed: u64) -> Vec<f32> {
    let number = |position| ((builtin::random::bits(seed, position as u64) % 17) as f32 - 8.0) / 8.0;
    (0..shape.iter().product::<usize>()).map(number).collect()
}

fn tensor(device: Device, shape: &[usize], seed: u64, dtype: DType) -> Result<Owned> {
    let mut floats = Owned::unset(device, shape, DType::F32)?;
    device.upload(bytemuck::cast_slice(&numbers(shape, seed)), &mut floats.allocation)?;
    Owned::copy_of(device, floats.view(), Layout::contiguous(shape), dtype)
}

fn values(device: Device, view: View<'_>) -> Result<Vec<f32>> {
    let floats = Owned::copy_of(device, view, Layout::contiguous(view.layout.shape()), DType::F32)?;
    let mut values = vec![0.0; view.layout.len()];
    device.download(floats.view(), bytemuck::cast_slice_mut(&mut values)).map(|()| values)
}

/// Whether `found` is `expected`, apart from a few roundings to `dtype`.
fn agrees(gpu: &'static Gpu, found: &Owned, expected: &[f32], dtype: DType) -> Result<bool> {
    let largest = expected.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
    let tolerance = 4.0 * largest / (1 << dtype.mantissa_digits().min(16)) as f32;
    let found = values(gpu, found.view())?;
    Ok(found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance))
}

/// Whether a kernel changes anything at all.
pub(super) fn computes(gpu: &'static Gpu) -> Result<bool> {
    let (mut flag, mut found) = (Owned::unset(gpu, &[], DType::U8)?, [0]);
    gpu.upload(&found, &mut flag.allocation)?;
    gpu.copy(Input::Number(Scalar::Int(1)), &Layout::contiguous(&[]), flag.dense())?;
    gpu.download(flag.view(), &mut found).map(|()| found == [1])
}

pub(super) fn passes(gpu: &'static Gpu, case: Case) -> Result<bool> {
    match case {
        // With few queries, the keys are split.
        Case::Attention(kernels) => {
            Ok(attention(gpu, kernels, [70, 75])? && attention(gpu, kernels, [1, 300])?)
        }
        Case::Epilogue { factors, result } => epilogue(gpu, factors, result),
        Case::Cudnn(dtype) => convolution(gpu, dtype),
        Case::Graphs => graphs(gpu),
    }
}

/// Calls `work` with the operands of two heads, and a gradient for their result.
fn with_heads<T>(
    device: Device,
    AttentionKernels { dtype, width, has_extras }: AttentionKernels,
    [count, len]: [usize; 2],
    work: impl FnOnce(Attention<'_>, &AttentionBackward<'_>) -> Result<T>,
) -> Result<T> {
    let matrices = |rows, seed| tensor(device, &[2, rows, width], seed, dtype);
    let (queries, keys, values, upstream) =
        (matrices(count, 0)?, matrices(len, 1)?, matrices(len, 2)?, matrices(count, 3)?);
    let (mask, bias) =
        (tensor(device, &[2, count, len], 4, DType::Bool)?, tensor(device, &[2, count, len], 5, DType::F32)?);
    let operands = Attention {
        queries: queries.view(),
        keys: keys.view(),
        values: values.view(),
        mask: has_extras.then(|| mask.view()),
        bias: has_extras.then(|| bias.view()),
        scale: 0.25,
        dropout: has_extras.then(|| Dropout::new(6, 0.25)),
        is_causal: true,
        interleaved: 1,
    };
    let dtypes = [dtype, DType::F32, dtype];
    work(
        operands,
        &AttentionBackward { kept: None, upstream: upstream.view(), dtypes, wants_bias: has_extras },
    )
}

fn attention(gpu: &'static Gpu, kernels: AttentionKernels, lengths: [usize; 2]) -> Result<bool> {
    let expected = with_heads(&CpuBackend, kernels, lengths, |operands, backward| {
        let result = CpuBackend.attend(operands, None, DType::F32)?.map(|(result, _)| result);
        let all = result
            .into_iter()
            .chain(CpuBackend.attention_gradients(operands, None, backward)?.unwrap_or_default());
        all.map(|tensor| values(&CpuBackend, tensor.view())).collect::<Result<Vec<_>>>()
    })?;
    with_heads(gpu, kernels, lengths, |operands, backward| {
        let kept = gpu.attend_with(kernels, operands)?;
        let gradients =
            gpu.attention_gradients_with(kernels, operands, kept.each_ref().map(Owned::view), backward)?;
        let mut pairs = kept[..1].iter().chain(&gradients).zip(&expected);
        pairs.try_fold(!expected.is_empty(), |all, (found, expected)| {
            Ok(all && agrees(gpu, found, expected, kernels.dtype)?)
        })
    })
}

/// As a linear layer has them: the inputs, the transposed weight and the bias.
fn layer(device: Device, factors: DType, result: DType) -> Result<[Owned; 3]> {
    let weight = tensor(device, &[40, 24], 1, factors)?;
    let transposed = Owned { layout: weight.layout.transpose(0, 1), ..weight };
    Ok([tensor(device, &[13, 24], 0, factors)?, transposed, tensor(device, &[40], 2, result)?])
}

fn epilogue(gpu: &'static Gpu, factors: DType, result: DType) -> Result<bool> {
    let [x, weight, bias] = layer(&CpuBackend, DType::F32, DType::F32)?;
    let expected = CpuBackend.affine(x.view(), weight.view(), bias.view(), DType::F32)?;
    let found = gpu.product_with_bias(layer(gpu, factors, result)?.each_ref().map(Owned::view), result)?;
    let Some((found, expected)) = found.zip(expected) else { return Ok(false) };
    agrees(gpu, &found, &values(&CpuBackend, expected.view())?, result)
}

fn convolution(gpu: &'static Gpu, dtype: DType) -> Result<bool> {
    const PASSES: [Pass; 3] = [Pass::ImageGradients, Pass::FilterGradients, Pass::Forward];
    let window = Window {
        image: [9, 7],
        kernel: [3, 2],
        stride: [2, 1],
        padding: [1, 0],
        dilation: [1, 2],
        output: [5, 5],
    };
    let sizes = Convolution { window, groups: 2, inputs: 8, outputs: 16 };
    let shapes = PASSES.map(|pass| pass.shape(&sizes, 3));
    let make = |number: usize| tensor(gpu, &shapes[number], number as u64, dtype);
    let (images, filters, results) = (make(0)?, make(1)?, make(2)?);
    let operands = [[&results, &filters], [&results, &images], [&images, &filters]];
    let expected = convolved(&sizes, shapes, [0, 1, 2].map(|number| numbers(&shapes[number], number as u64)));
    for ((pass, operands), expected) in PASSES.into_iter().zip(operands).zip(expected) {
        let call = Convolve {
            packed: None,
            pass,
            sizes,
            rounding: (dtype != DType::F32).then_some(dtype),
            operands: operands.map(Owned::view),
            bias: None,
        };
        let Some(found) = gpu.by_cudnn(&call, dtype)? else { return Ok(false) };
        if !agrees(gpu, &found, &expected, dtype)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Each of the images, the filters and the results, as the product of the two others.
fn convolved(
    sizes: &Convolution,
    shapes: [[usize; 4]; 3],
    [images, filters, results]: [Vec<f32>; 3],
) -> [Vec<f32>; 3] {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let mut sums = shapes.map(|shape| vec![0.0; shape.iter().product()]);
    let pixel = |side: usize, number: usize, tap: usize| {
        let padded = number * window.stride[side] + tap * window.dilation[side];
        padded.checked_sub(window.padding[side]).filter(|&pixel| pixel < window.image[side])
    };
    for result in 0..results.len() {
        let (plane, number) = (result / window.positions(), result % window.positions());
        for term in 0..inputs * window.taps() {
            let (channel, tap) = (plane / outputs * inputs + term / window.taps(), term % window.taps());
            let row = pixel(0, number / window.output[1], tap / window.kernel[1]);
            let Some((row, column)) = row.zip(pixel(1, number % window.output[1], tap % window.kernel[1]))
            else {
                continue;
            };
            let image = channel * window.pixels() + row * window.image[1] + column;
            let filter = plane % (groups * outputs) * inputs * window.taps() + term;
            sums[0][image] += results[result] * filters[filter];
            sums[1][filter] += results[result] * images[image];
            sums[2][result] += images[image] * filters[filter];
        }
    }
    sums
}

/// A fill and a product, and then the same with another number and another place for the result.
fn graphs(gpu: &'static Gpu) -> Result<bool> {
    const SIDE: usize = 5;
    let (mut recorder, mut results) = (Recorder::new(gpu), Vec::new());
    let (mut x, layout) = (Owned::unset(gpu, &[SIDE; 2], DType::F32)?, Layout::contiguous(&[SIDE; 2]));
    for number in [2.0, 3.0] {
        recorder.record(&mut || {
            let filled = gpu.copy(Input::Number(Scalar::Real(number)), &layout, x.dense());
            results
                .push((number * number, filled.and_then(|()| gpu.product(x.view(), x.view(), DType::F32))));
        })?;
    }
    // A wrong graph may leave a result unwritten, which a kernel must not read.
    results.into_iter().try_fold(true, |all, (square, result)| {
        let mut found = [0.0_f32; SIDE * SIDE];
        gpu.download(result?.view(), bytemuck::cast_slice_mut(&mut found))?;
        Ok(all && found == [square as f32 * SIDE as f32; SIDE * SIDE])
    })
}
