//! Sizes, layouts and types that the main workloads lack, so that speed there alone would show.

use situ::{Result, bf16, f16};

use super::operations::Shape::{self, Plain, Transposed};
use super::operations::{add, contiguous, conv2d, gelu, layer_norm, matmul, max, softmax, sum};
use super::{Build, EAGER, Set, Unit, Workload};
use crate::case::Case;

const ODD: Shape<'_> = Plain(&[1021, 1031]);
const NARROW: Shape<'_> = Plain(&[100_003, 10]);
const TALL: &[usize] = &[4096, 1024];
const SQUARE: Shape<'_> = Plain(&[1024, 1024]);
const SQUARE_TRANSPOSED: Shape<'_> = Transposed([1024, 1024]);
/// PyTorch multiplies halves very slowly on processors without instructions for them.
const SMALL: Shape<'_> = Plain(&[256, 256]);

const fn level(name: &'static str, build: fn() -> Result<Case>) -> Workload {
    Workload::new(name, Build::Fixed(build)).on_cpu(1.0, EAGER)
}

pub const SET: Set = Set {
    name: "general",
    title: "Other sizes, layouts and types",
    unit: Unit::Milliseconds,
    peers: EAGER,
    workloads: &[
        level("odd_add", || add::<f32>(ODD, ODD)),
        level("odd_gelu", || gelu::<f32>(ODD)),
        level("odd_softmax", || softmax::<f32>(ODD, 1)),
        level("odd_layer_norm", || layer_norm::<f32>(ODD)),
        level("odd_matmul", || matmul::<f32>(Plain(&[509, 1021]), Plain(&[1021, 251]))),
        level("odd_conv2d", || conv2d([7, 13, 37, 41], 19, 5)),
        level("narrow_add", || add::<f32>(NARROW, Plain(&[10]))),
        level("narrow_softmax", || softmax::<f32>(NARROW, 1)),
        level("transposed_copy", || contiguous(SQUARE_TRANSPOSED)),
        level("transposed_add", || add::<f32>(SQUARE_TRANSPOSED, SQUARE)),
        level("transposed_softmax", || softmax::<f32>(SQUARE_TRANSPOSED, 1)),
        level("transposed_left", || matmul::<f32>(Transposed([512, 768]), Plain(&[768, 640]))),
        level("transposed_right", || matmul::<f32>(Plain(&[512, 768]), Transposed([768, 640]))),
        level("leading_sum", || sum(TALL, 0)),
        level("leading_max", || max(TALL, 0)),
        level("leading_softmax", || softmax::<f32>(SQUARE, 0)),
        level("middle_sum", || sum(&[64, 256, 96], 1)),
        level("batched_8", || matmul::<f32>(Plain(&[4096, 8, 8]), Plain(&[4096, 8, 8]))),
        level("batched_32", || matmul::<f32>(Plain(&[256, 32, 64]), Plain(&[256, 64, 32]))),
        level("matrix_vector", || matmul::<f32>(Plain(&[3072, 768]), Plain(&[768]))),
        level("vector_matrix", || matmul::<f32>(Plain(&[768]), Plain(&[768, 3072]))),
        level("f16_add", || add::<f16>(SQUARE, SQUARE)),
        level("f16_softmax", || softmax::<f16>(SQUARE, 1)),
        level("f16_matmul", || matmul::<f16>(SMALL, SMALL)),
        level("bf16_add", || add::<bf16>(SQUARE, SQUARE)),
        level("bf16_layer_norm", || layer_norm::<bf16>(SQUARE)),
        level("bf16_matmul", || matmul::<bf16>(SMALL, SMALL)),
    ],
};
