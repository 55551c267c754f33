//! Convolution. Images and results are `[batch, groups × channels, pixels]`, and filters `[groups, outputs, inputs, taps]`.
//! All are contiguous, unless a method asks for another order.
//!
//! Most methods turn a few rows of pixels into a sheet, whose channels are innermost. A vector then holds channels, so it is
//! full at any stride and on the smallest image, and a window is a few runs of the sheet as it lies.

mod depthwise;
mod direct;
mod filters;
mod planar;
mod pointwise;
mod sheet;
mod split;
mod transforms;
mod winograd;

pub use self::filters::Packing;
use crate::cpu::machine::scratch::Shortage;
use crate::cpu::machine::simd::MAX_LANES;
use crate::cpu::{Dense, View};
use crate::{Convolution, DType, Pass, Window};

/// With fewer channels across, most of a vector would be idle.
const LEAST_CHANNELS: usize = 8;

/// A way to compute a convolution.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    DepthwiseByPixel,
    PointwiseByPixel,
    Depthwise,
    Pointwise,
    Winograd,
    Direct,
    Planar,
}

/// One pass of a convolution, by one method.
#[derive(Clone, Copy, Debug)]
pub struct Convolver {
    method: Method,
    pass: Pass,
    sizes: Convolution,
}

impl Convolver {
    /// Those that suit these sizes, the fastest first. If the first operand `is_by_pixel`, its channels are innermost.
    pub fn all(
        pass: Pass,
        sizes: Convolution,
        dtype: DType,
        is_by_pixel: bool,
    ) -> impl Iterator<Item = Self> {
        ([Method::DepthwiseByPixel, Method::PointwiseByPixel].into_iter().filter(move |_| is_by_pixel))
            .chain([Method::Depthwise, Method::Pointwise, Method::Winograd, Method::Direct, Method::Planar])
            .map(move |method| Self { method, pass, sizes })
            .filter(move |convolver| convolver.suits(dtype))
    }

    fn suits(&self, dtype: DType) -> bool {
        let Convolution { window, groups, inputs, outputs } = self.sizes;
        match self.method {
            Method::Planar => self.as_forward().is_some_and(|sizes| planar::suits(&sizes)),
            _ if dtype != DType::F32 || !is_modest(&window) => false,
            Method::DepthwiseByPixel => {
                self.pass == Pass::Forward && [inputs, outputs, groups % MAX_LANES] == [1, 1, 0]
            }
            Method::PointwiseByPixel => {
                self.pass == Pass::Forward && groups == 1 && pointwise::has_one_tap(&window)
            }
            Method::Depthwise => [inputs, outputs] == [1, 1] && groups >= LEAST_CHANNELS,
            Method::Winograd => self.as_forward().is_some_and(|sizes| winograd::suits(&sizes)),
            Method::Pointwise => pointwise::suits(self.pass, &self.sizes),
            Method::Direct => {
                LEAST_CHANNELS <= if self.pass == Pass::ImageGradients { inputs } else { outputs }
            }
        }
    }

    /// The sizes for a method that takes the images' gradient as another convolution.
    fn as_forward(&self) -> Option<Convolution> {
        if self.pass == Pass::ImageGradients { self.sizes.transposed() } else { Some(self.sizes) }
    }

    /// The form in which [`run`](Self::run) takes the filters, unless that is as they are.
    pub fn packing(&self) -> Option<Packing> {
        let is_transposed = self.pass == Pass::ImageGradients;
        match self.method {
            _ if self.pass == Pass::FilterGradients => None,
            Method::DepthwiseByPixel | Method::Depthwise | Method::PointwiseByPixel | Method::Pointwise => {
                None
            }
            Method::Winograd => Some(Packing::Transformed { is_transposed }),
            Method::Direct => Some(Packing::Panels { is_transposed }),
            Method::Planar => is_transposed.then_some(Packing::Swapped),
        }
    }

    /// The number of results that [`run`](Self::run) writes one after another, and whose sum is the one that is wanted. Only
    /// the filters' gradient has several: one for each part of the batch. It does not depend on the threads, so the sum doesn't.
    pub fn parts(&self, batch: usize) -> usize {
        match self.method {
            _ if self.pass != Pass::FilterGradients => 1,
            Method::DepthwiseByPixel | Method::Depthwise => depthwise::stretches(&self.sizes, batch).parts(),
            Method::PointwiseByPixel | Method::Pointwise => batch,
            Method::Winograd => winograd::stretches(&self.sizes, batch).parts(),
            Method::Direct => direct::stretches(&self.sizes, batch).parts(),
            Method::Planar => planar::filter_gradient_parts(&self.sizes, batch),
        }
    }

    /// The orders in memory of the axes of the first operand and of the result.
    pub fn orders(&self) -> [[usize; 4]; 2] {
        let (plain, second_innermost) = ([0, 1, 2, 3], [0, 2, 3, 1]);
        match (self.method, self.pass) {
            (Method::DepthwiseByPixel | Method::PointwiseByPixel, _) => [second_innermost; 2],
            (Method::Planar, Pass::FilterGradients) => [plain, second_innermost],
            _ => [plain; 2],
        }
    }

    /// Computes the pass from its two operands, with a `bias` for each output in the forward pass.
    ///
    /// With `false` it declines, and leaves anything in `to`: a row does not fit the scratch memory, or the method would be
    /// wrong for an infinity that it has met.
    pub fn run(
        &self,
        [first, second]: [View<'_>; 2],
        bias: Option<View<'_>>,
        to: Dense<'_>,
    ) -> Result<bool, Shortage> {
        let (sizes, forward) = (&self.sizes, &self.as_forward().unwrap_or(self.sizes));
        let (operands, numbers) =
            (|| [first.elements(), second.elements()], || bias.map(|bias| bias.elements()));
        match (self.method, self.pass) {
            (Method::DepthwiseByPixel, _) => {
                depthwise::forward_by_pixel(sizes, operands(), numbers(), to.elements())
            }
            (Method::Depthwise, Pass::Forward) => {
                depthwise::forward(sizes, operands(), false, numbers(), to.elements())
            }
            (Method::Depthwise, Pass::ImageGradients) => {
                depthwise::image_gradients(sizes, operands(), to.elements())
            }
            (Method::Depthwise, Pass::FilterGradients) => {
                depthwise::filter_gradients(sizes, operands(), to.elements())
            }
            (Method::PointwiseByPixel, _) => pointwise::forward_by_pixel(sizes, [first, second], bias, to),
            (Method::Pointwise, pass) => pointwise::run(pass, sizes, [first, second], numbers(), to),
            (Method::Winograd, Pass::FilterGradients) => {
                winograd::filter_gradients(sizes, operands(), to.elements())
            }
            (Method::Winograd, _) => winograd::forward(forward, operands(), numbers(), to.elements()),
            (Method::Direct, Pass::Forward) => direct::forward(sizes, operands(), numbers(), to.elements()),
            (Method::Direct, Pass::ImageGradients) => {
                direct::image_gradients(sizes, operands(), to.elements())
            }
            (Method::Direct, Pass::FilterGradients) => {
                direct::filter_gradients(sizes, operands(), to.elements())
            }
            (Method::Planar, pass) => planar::run(pass, forward, [first, second], bias, to),
        }
    }
}

/// Whether no size is so absurd that the places in a sheet could overflow.
fn is_modest(window: &Window) -> bool {
    let Window { kernel, stride, padding, dilation, .. } = *window;
    [kernel, stride, padding, dilation].as_flattened().iter().all(|&size| size <= 256)
        && window.taps() <= 1024
}
