//! NaN and infinities: the CPU and CUDA agree on them in every operation, in results and in gradients.

use situ::options::{Conv2dOptions, CrossEntropyOptions, Pool2dOptions, Reduction};
use situ::prelude::*;
use situ::{ErrorKind, Float, bf16, f16, manual_seed};

use crate::harness::{Kind, Layout, Random, Sample, assert_close, floats, ids, is_exhaustive, read};
use crate::support::{is_present, on_every_device};

on_every_device!(
    a_query_whose_scores_are_all_minus_infinity_gives_zeros,
    an_infinite_weight_reaches_only_the_pixels_under_it,
);

const INFINITY: f32 = f32::INFINITY;

fn a_query_whose_scores_are_all_minus_infinity_gives_zeros<D: Device>() -> Result<()> {
    let (queries, keys) = (floats::<D>(&[-INFINITY, 0.], &[2, 1])?, floats::<D>(&[1., 2.], &[2, 1])?);
    let (values, mask) = (floats::<D>(&[3., 5.], &[2, 1])?.requires_grad(), Tensor::<D, bool>::ones([2, 2])?);
    for result in [
        queries.attention(&keys, &values)?,
        queries.causal_attention(&keys, &values)?,
        queries.masked_attention(&keys, &values, &mask)?,
    ] {
        assert_close(&result, &[0., 4.]);
        assert_close(&result.sum_all()?.backward()?.get(&values)?, &[0.5, 0.5]);
    }
    Ok(())
}

fn an_infinite_weight_reaches_only_the_pixels_under_it<D: Device>() -> Result<()> {
    let image = Tensor::<D>::ones([1, 1, 4])?.requires_grad();
    let sum = image.conv2d(floats::<D>(&[INFINITY, 2.], &[1, 1, 1, 2]))?.sum_all()?;
    assert_eq!(sum.backward()?.get(&image)?.to_vec()?, [INFINITY, INFINITY, INFINITY, 2.]);
    Ok(())
}

#[test]
fn the_cpu_and_cuda_agree_in_every_operation() -> Result<()> {
    if !is_present::<Cuda<0>>() {
        return Ok(());
    }
    let mut differences = compare::<f32>()?;
    if is_exhaustive() {
        differences.extend([compare::<f64>()?, compare::<f16>()?, compare::<bf16>()?].concat());
    }
    assert!(differences.is_empty(), "{differences:#?}");
    Ok(())
}

/// For each operation in which the devices differ, the first difference.
fn compare<E: Float + Sample>() -> Result<Vec<String>> {
    const SEEDS: u64 = 24;
    // The devices round their own ways, and a sum of few finite terms may cancel.
    let kind = Kind { tolerance: 10. * E::KIND.tolerance, ..E::KIND };
    let mut differences = Vec::new();
    for (on_cpu, on_cuda) in operations::<Cpu, E>().iter().zip(operations::<Cuda<0>, E>()) {
        'seeds: for seed in 0..SEEDS {
            for ((part, expected), (_, found)) in
                on_cpu.outcome(seed)?.into_iter().zip(on_cuda.outcome(seed)?)
            {
                if let Err(difference) = kind.compare(&found, &expected) {
                    let (text, name) = (on_cpu.text, kind.name);
                    differences.push(format!("{text} in {name}, seed {seed}, {part} on CUDA: {difference}"));
                    break 'seeds;
                }
            }
        }
    }
    Ok(differences)
}

type Function<D, E> = fn(&[Tensor<D, E>]) -> Result<Tensor<D, E>>;

struct Operation<D: Device, E: Float> {
    text: &'static str,
    shapes: Vec<Vec<usize>>,
    function: Function<D, E>,
}

impl<D: Device, E: Float + Sample> Operation<D, E> {
    /// The result and, if that is tracked, the gradient of each input.
    fn outcome(&self, seed: u64) -> Result<Vec<(String, Vec<f64>)>> {
        manual_seed(seed);
        let mut random = Random(seed);
        let draw = |shape: &Vec<_>| Ok(spoiled::<D, E>(shape, &mut random)?.requires_grad());
        let inputs = self.shapes.iter().map(draw).collect::<Result<Vec<_>>>()?;
        let result = (self.function)(&inputs)?;
        let mut parts = vec![("the result".into(), read(&result)?)];
        let gradients = match result.backward_with(spoiled::<D, E>(result.shape(), &mut random)?) {
            // It was cast from flags or ids.
            Err(error) if error.kind() == ErrorKind::Autograd && self.text.ends_with(".cast()") => {
                return Ok(parts);
            }
            gradients => gradients?,
        };
        for (i, input) in inputs.iter().enumerate() {
            parts.push((format!("the gradient of input {i}"), read(&gradients.get(input)?)?));
        }
        Ok(parts)
    }
}

/// Ordinary values with none, one, a few or many special ones. With few, some sums stay free of them.
fn spoiled<D: Device, E: Sample>(shape: &[usize], random: &mut Random) -> Result<Tensor<D, E>> {
    const SPECIAL: [f64; 5] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY, 0.];
    let len = shape.iter().product();
    let mut values: Vec<_> = (0..len).map(|_| E::from_f64(4. * random.unit() - 2.)).collect();
    for _ in 0..[0, 0, 0, 1, 1, 3, len][random.below(7)] {
        values[random.below(len)] = E::from_f64(SPECIAL[random.below(SPECIAL.len())]);
    }
    Tensor::from_vec(values, shape)
}

fn below<D: Device>(end: usize, shape: &[usize]) -> Result<Tensor<D, i64>> {
    Layout::Contiguous.tensor(&ids(shape, end))
}

#[device_fn]
fn gated(x: f32, gate: f32) -> f32 {
    x / (1.0 + (-gate).exp()) + x.max(0.0).sqrt()
}

#[device_fn]
fn rescaled(x: Row, weight: Row) -> Row {
    (x - x.mean()) / (x.max() - x.min()) * weight
}

/// A list of operations, from lines of `(input: shape, ..) => expression, ..;`.
macro_rules! operations {
    ($($inputs:tt => $($value:expr),+;)*) => {
        vec![$($(operations!(@one $inputs $value)),+),*]
    };
    (@one ($($input:ident: $shape:expr),+) $value:expr) => {
        Operation {
            text: stringify!($value),
            shapes: vec![$($shape.to_vec()),+],
            function: |inputs| {
                let [$($input),+] = inputs else { unreachable!("one for each shape") };
                $value
            },
        }
    };
}

fn operations<D: Device, E: Float + Sample>() -> Vec<Operation<D, E>> {
    const ROWS: [usize; 2] = [9, 19];
    const IMAGES: [usize; 4] = [2, 2, 5, 6];
    operations! {
        (x: ROWS) => x.neg(), x.abs(), x.sign(), x.sqrt(), x.recip(), x.exp(), x.ln(), x.sin(), x.cos(), x.tanh(),
            x.erf(), x.floor(), x.ceil(), x.round(), x.relu(), x.sigmoid(), x.silu(), x.gelu(), x.gelu_tanh(),
            x.pow(2), x.pow(-1.5), x.dropout(0.5), x.tril(1), x.triu(1);
        (x: ROWS) => x.cast::<f16>()?.cast(), x.cast::<bf16>()?.cast(), x.cast::<f64>()?.cast(),
            x.cast::<i64>()?.sign()?.cast(), x.cast::<u8>()?.cast(), x.cast::<bool>()?.cast();
        (a: ROWS, b: ROWS) => a + b, a - b, a * b, a / b, a.pow(b), a.maximum(b), a.minimum(b), a.eq(b)?.cast(),
            a.ne(b)?.cast(), a.lt(b)?.cast(), a.le(b)?.cast(), a.gt(0)?.select(a, b), a.mse(b),
            a.bce_with_logits(b), Tensor::concat(&[a, b], 1), gated::map(a, b);
        (x: ROWS, row: [19]) => x / row, rescaled::map(x, row);
        (x: ROWS, low: ROWS, high: ROWS) => x.clamp(low, high);

        (x: ROWS) => x.sum(0), x.sum(1), x.mean(0), x.mean(1), x.max(0), x.max(1), x.min(1), x.max_all(), x.var(1),
            x.argmax(0)?.cast(), x.argmin(1)?.cast(), x.any(1)?.cast(), x.all(0)?.cast(), x.cumsum(0), x.cumsum(1),
            x.softmax(1), x.log_softmax(1), Ok(x.topk(3, 1)?.0);
        (x: [6, 2]) => x.softmax(1), x.log_softmax(1), x.cross_entropy(below::<D>(2, &[6]));
        (x: ROWS) => x.index_select(0, below::<D>(9, &[12])), x.gather(1, below::<D>(19, &ROWS)),
            x.cross_entropy_with(below::<D>(19, &[9]), each_loss().ignore_index(3)),
            x.cross_entropy_with(below::<D>(19, &[9]), each_loss().label_smoothing(0.1));
        (x: ROWS, values: ROWS) => x.scatter_add(1, below::<D>(19, &ROWS), values);
        (x: ROWS, weight: [19], bias: [19]) => x.layer_norm(weight, bias, 1e-5);

        (a: ROWS, b: [19, 17]) => a.matmul(b);
        (a: [19], b: [19, 17]) => a.matmul(b);
        (a: [4, 3, 5], b: [4, 5, 2]) => a.matmul(b);
        (x: IMAGES, filters: [3, 2, 3, 3]) => x.conv2d(filters),
            x.conv2d_with(filters, Conv2dOptions::new().padding(1)),
            x.conv2d_with(filters, Conv2dOptions::new().padding(1).stride(2));
        (x: IMAGES) => x.max_pool2d(2), x.max_pool2d_with(3, Pool2dOptions::new().padding(1)),
            x.avg_pool2d_with(3, Pool2dOptions::new().padding(1)), nn::BatchNorm2d::<D, E>::new(2)?.forward(x);
        (q: [2, 5, 2], k: [2, 3, 2], v: [2, 3, 3]) => q.attention(k, v), q.causal_attention(k, v),
            q.masked_attention(k, v, below::<D>(2, &[5, 3])?.cast::<bool>());
        // The CPU takes these queries in two blocks.
        (q: [40, 2], k: [41, 2], v: [41, 2]) => q.causal_attention(k, v);
    }
}

fn each_loss<D: Device, E: Float>() -> CrossEntropyOptions<D, E> {
    CrossEntropyOptions::new().reduction(Reduction::None)
}
