//! Filters of one tap that meet every pixel. Each image is then a matrix of channels by pixels as it lies.

use crate::cpu::machine::scratch::Shortage;
use crate::cpu::machine::threads;
use crate::cpu::ops::matmul::matmul;
use crate::cpu::{Dense, View};
use crate::{Convolution, Layout, Pass, Window};

/// Smaller images are better served several at a time, with the filters packed once.
const LEAST_PIXELS: usize = 128;

pub(super) fn has_one_tap(window: &Window) -> bool {
    (window.kernel, window.stride, window.padding) == ([1, 1], [1, 1], [0, 0])
}

pub(super) fn suits(pass: Pass, &Convolution { window, inputs, outputs, .. }: &Convolution) -> bool {
    has_one_tap(&window)
        // Each image has a gradient of the filters to itself, which must be small beside it.
        && window.pixels() >= LEAST_PIXELS.max(if pass == Pass::FilterGradients { 4 * inputs.min(outputs) } else { 0 })
}

pub(super) fn run(
    pass: Pass,
    sizes: &Convolution,
    [first, second]: [View<'_>; 2],
    bias: Option<&[f32]>,
    mut to: Dense<'_>,
) -> Result<bool, Shortage> {
    let Convolution { window, groups, inputs, outputs } = *sizes;
    let (batch, pixels) = (first.layout.shape()[0], window.pixels());
    let stack = |of: View<'_>, shape: [usize; 4]| Layout::contiguous(&shape).starting_at(of.layout.offset());
    let images = |of, channels| stack(of, [batch, groups, channels, pixels]);
    let filters =
        || stack(second, [1, groups, outputs, inputs]).broadcast_to(&[batch, groups, outputs, inputs]);
    let [(a, left), (b, right)] = match pass {
        Pass::Forward => [(second, filters()), (first, images(first, inputs))],
        Pass::ImageGradients => [(second, filters().transpose(2, 3)), (first, images(first, outputs))],
        Pass::FilterGradients => {
            [(first, images(first, outputs)), (second, images(second, inputs).transpose(2, 3))]
        }
    };
    matmul(View { layout: &left, ..a }, View { layout: &right, ..b }, None, to.reborrow())?;
    if let Some(bias) = bias {
        threads::for_each_part(to.elements::<f32>(), pixels, |plane, sums| {
            let bias = bias[plane % bias.len()];
            sums.iter_mut().for_each(|sum| *sum += bias);
        });
    }
    Ok(true)
}

/// The forward pass of one group, for images and results whose channels are innermost. It is a linear layer on all pixels.
pub(super) fn forward_by_pixel(
    &Convolution { inputs, outputs, .. }: &Convolution,
    [images, filters]: [View<'_>; 2],
    bias: Option<View<'_>>,
    to: Dense<'_>,
) -> Result<bool, Shortage> {
    let pixels =
        &Layout::contiguous(&[images.layout.len() / inputs, inputs]).starting_at(images.layout.offset());
    let weights = &Layout::strided(&[inputs, outputs], &[1, inputs], filters.layout.offset());
    matmul(View { layout: pixels, ..images }, View { layout: weights, ..filters }, bias, to).map(|()| true)
}
