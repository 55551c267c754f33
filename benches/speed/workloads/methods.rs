//! Single methods on about a million elements: alone, and then with the gradient of their first operand.

use situ::options::Pool2dOptions;
use situ::prelude::*;
use situ::{Pad, Resize, s};

use self::First::{Images, Matrix, NearOne, Shares};
use super::{Build, EAGER, Set, Unit, Workload};
use crate::array::{Array, wrong};
use crate::case::{Case, Checked, Inputs};

const SIDE: usize = 1024;

#[derive(Clone, Copy)]
enum First {
    Matrix,
    Images,
    /// A matrix of 0.05 to 0.95.
    Shares,
    /// A matrix whose rows have products that fit an `f32`.
    NearOne,
}

/// What a method may take besides. `benches/pytorch/methods.py` has the same, in this order.
struct Others {
    /// Shares.
    y: Tensor<Auto>,
    /// Each row is a permutation.
    ids: Tensor<Auto, i64>,
    labels: Tensor<Auto, i64>,
    mask: Tensor<Auto, bool>,
    ramp: Tensor<Auto>,
}

type Method<E> = fn(&Tensor<Auto>, &Others) -> Result<Tensor<Auto, E>>;

fn operands(first: First) -> Result<(Inputs, Tensor<Auto>, Others)> {
    let (mut inputs, square) = (Inputs::default(), [SIDE, SIDE]);
    let between = |low: f64, high: f64| Tensor::rand(square)?.mul(high - low)? + low;
    let x = inputs.keep(match first {
        Matrix => Tensor::randn(square)?,
        Images => Tensor::randn([8, 32, 64, 64])?,
        Shares => between(0.05, 0.95)?,
        NearOne => between(0.95, 1.05)?,
    });
    let others = Others {
        y: inputs.keep(between(0.05, 0.95)?),
        ids: inputs.keep(Tensor::from_fn(square, |index| ((index[0] + 389 * index[1]) % SIDE) as i64)?),
        labels: inputs.keep(Tensor::randint(0..SIDE as i64, [SIDE])?),
        mask: inputs.keep(between(0.0, 1.0)?.gt(0.5)?),
        ramp: inputs.keep(Tensor::linspace(-3, 3, SIDE)?),
    };
    Ok((inputs, x, others))
}

/// There is no formula here: the peer must give the same results, and the conformance suite has the references.
pub fn are_finite(_: &Inputs, results: &[Array]) -> Result<()> {
    match results[0].values.iter().position(|value| !value.is_finite()) {
        Some(position) => Err(wrong(format!("situ's value at position {position} is not finite"))),
        None => Ok(()),
    }
}

fn forward<E: Checked>(name: &str, first: First, method: Method<E>) -> Result<Case> {
    let (inputs, x, others) = operands(first)?;
    Ok(Case::new(name, inputs, None, move || Ok([method(&x, &others)?]), are_finite))
}

fn backward(name: &str, first: First, method: Method<f32>) -> Result<Case> {
    let (mut inputs, x, others) = operands(first)?;
    let (upstream, x) = (inputs.normal(method(&x, &others)?.shape())?, x.requires_grad());
    let call = move || Ok([method(&x, &others)?.backward_with(&upstream)?.get(&x)?]);
    Ok(Case::new(name, inputs, None, call, are_finite))
}

fn written(whole: &Tensor<Auto>, values: Tensor<Auto>) -> Result<Tensor<Auto>> {
    let mut whole = whole.clone();
    whole.slice_assign(s![..-2, 2..], values).map(|()| whole)
}

pub const fn workload(name: &'static str, build: fn() -> Result<Case>) -> Workload {
    Workload::new(name, Build::Fixed(build)).on_cpu(0.67, EAGER)
}

macro_rules! workloads {
    (with_gradients { $($name:ident of $first:ident: $method:expr;)* } without { $($plain:ident: $plain_method:expr;)* }) => {
        &[
            $(
                workload(stringify!($name), || forward(stringify!($name), $first, $method)),
                workload(concat!(stringify!($name), "_grad"), || backward(concat!(stringify!($name), "_grad"), $first, $method)),
            )*
            $(workload(stringify!($plain), || forward(stringify!($plain), Matrix, $plain_method)),)*
        ]
    };
}

pub const SET: Set = Set {
    name: "methods",
    title: "Single methods",
    unit: Unit::Milliseconds,
    peers: EAGER,
    workloads: workloads! {
        with_gradients {
            slice of Matrix: |x, _| x.slice(s![1..-1, ..;2])?.contiguous();
            slice_assign of Matrix: |x, o| written(&o.y, x.slice(s![1..-1, 1..-1])?);
            diagonal of Images: |x, _| x.diagonal(0)?.contiguous();
            split of Matrix: |x, _| Tensor::concat_all(x.split([256, 768], 1)?.iter().rev(), 1);
            unbind of Images: |x, _| Tensor::stack_all(x.unbind(0)?, 1);
            pad_constant of Images: |x, _| x.pad([(2, 2); 2], Pad::Constant(0.0));
            pad_reflect of Images: |x, _| x.pad([(2, 2); 2], Pad::Reflect);
            pad_circular of Images: |x, _| x.pad([(2, 2); 2], Pad::Circular);
            resize_nearest of Images: |x, _| x.resize([128, 128], Resize::Nearest);
            resize_bilinear of Images: |x, _| x.resize([128, 128], Resize::Bilinear);
            resize_bicubic of Images: |x, _| x.resize([48, 48], Resize::Bicubic);
            einsum of Images: |x, _| Tensor::einsum("bhqd,bhkd->bhqk", &[x, x]);
            flip of Images: |x, _| x.flip(-1);
            roll of Matrix: |x, _| x.roll(100, 1);
            tile of Matrix: |x, _| x.tile([2]);
            repeat_heads of Images: |x, _| x.repeat_interleave(2, 1);
            repeat_elements of Matrix: |x, _| x.repeat_interleave(2, 1);
            scatter of Matrix: |x, o| o.y.scatter(1, &o.ids, x);
            index_add of Matrix: |x, o| o.y.index_add(0, &o.labels, x);
            masked_select of Matrix: |x, o| x.masked_select(&o.mask);
            mean_over of Images: |x, _| x.mean_over([0, 2, 3]);
            max_over of Images: |x, _| x.max_over([0, 2, 3]);
            var_over of Images: |x, _| x.var_over([0, 2, 3]);
            prod of NearOne: |x, _| x.prod(1);
            cumprod of NearOne: |x, _| x.cumprod(1);
            std of Matrix: |x, _| x.std(1);
            norm of Matrix: |x, _| x.norm(1);
            logsumexp of Matrix: |x, _| x.logsumexp(1);
            normalize of Matrix: |x, _| x.normalize(1);
            sort of Matrix: |x, _| Ok(x.sort(1)?.0);
            adaptive_pool of Images: |x, _| x.adaptive_avg_pool2d([7, 7]);
            ceil_pool of Images: |x, _| x.avg_pool2d_with(3, Pool2dOptions::new().stride(2).ceil_mode(true));
            rem of Matrix: |x, _| x % 0.75;
            rsqrt of Shares: |x, _| x.rsqrt();
            tan of Shares: |x, _| x.tan();
            asin of Shares: |x, _| x.asin();
            acos of Shares: |x, _| x.acos();
            atan of Matrix: |x, _| x.atan();
            atan2 of Matrix: |x, o| x.atan2(&o.y);
            sinh of Matrix: |x, _| x.sinh();
            cosh of Matrix: |x, _| x.cosh();
            exp_m1 of Matrix: |x, _| x.exp_m1();
            ln_1p of Shares: |x, _| x.ln_1p();
            log2 of Shares: |x, _| x.log2();
            softplus of Matrix: |x, _| x.softplus();
            leaky_relu of Matrix: |x, _| x.leaky_relu(0.1);
            elu of Matrix: |x, _| x.elu(1.0);
            l1 of Matrix: |x, o| x.l1(&o.y);
            huber of Matrix: |x, o| x.huber(&o.y, 1.0);
            kl_div of Matrix: |x, o| x.kl_div(&o.y);
            nll of Matrix: |x, o| x.nll(&o.labels);
        }
        without {
            linspace: |x, _| Tensor::<Auto>::linspace(0, 1, x.len());
            one_hot: |x, o| o.labels.one_hot(x.dim(1)?);
            searchsorted: |x, o| o.ramp.searchsorted(x);
            nonzero: |_, o| o.mask.nonzero();
            is_nan: |x, _| x.is_nan();
            is_finite: |x, _| x.is_finite();
            xor: |_, o| o.mask.xor(&o.mask);
        }
    },
};
