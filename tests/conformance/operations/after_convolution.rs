//! Operations that pick, write or sum in steps, on a tensor whose order in memory a GPU's convolution has chosen.

use situ::{Device, Float, Pad, Resize, Result, Tensor, bf16, mixed_precision, s};

use super::rearranging::padded;
use super::statistics::over;
use crate::harness::Values::Few;
use crate::harness::{Case, Layout, Sample, case, tables};
use crate::reference::Real;

// The gradient is rounded on its way back through the convolution, so the tolerance is that of `bf16`.
tables!(operations: [situ::bf16]);

const IMAGES: &[usize] = &[2, 8, 3, 5];

/// The same values in `f32`, if `bf16` holds them. `operation` gets them as a convolution leaves them.
fn convolved<D: Device, E: Float>(
    x: &Tensor<D, E>,
    operation: fn(Tensor<D>) -> Result<Tensor<D>>,
) -> Result<Tensor<D, E>> {
    let identity = Tensor::<D>::eye(IMAGES[1])?.reshape([IMAGES[1], IMAGES[1], 1, 1])?;
    operation(mixed_precision::<bf16, _>(|| x.cast::<f32>()?.conv2d(&identity))?)?.cast()
}

fn operations<D: Device, E: Float + Sample>() -> Vec<Case> {
    let shifted = |mut x: Tensor<D>| x.slice_assign(s![.., 1..], x.slice(s![.., ..-1])).map(|()| x);
    let cases = [
        case!(|x| convolved(x, shifted), x.narrow(1, 0, 1).concat(&x.narrow(1, 0, 7), 1)),
        case!(|x| convolved(x, |x| x.pad([(1, 2); 2], Pad::Reflect)), padded(x, &[(1, 2); 2], Pad::Reflect)),
        case!(|x| convolved(x, |x| x.resize([3, 1], Resize::Bilinear)), x.narrow(3, 2, 1)),
        case!(|x| convolved(x, |x| x.mean_keep([0, 2, 3])), over(x, &[0, 2, 3], true, &Real::mean)),
        case!(|x| convolved(x, |x| x.slice(s![.., ..2])?.prod(1)), x.reduce(1, &|line| line[0] * line[1])),
        case!(|x| convolved(x, |x| x.masked_select(x.is_finite())), x.reshape(&[x.items.len()])),
    ];
    cases.map(|case| case.of(Few).on(&[IMAGES]).only_in(&[Layout::Contiguous])).into()
}
