//! The options of attention, and the widths that run on tensor cores. Those take 64 queries and keys at a time, and split
//! more than 256 keys among blocks if there are few queries.

use situ::options::AttentionOptions;
use situ::{Cpu, Device, Float, Tensor};

use crate::harness::Layout::{self, Contiguous, Offset, Padded, Transposed};
use crate::harness::{Case, Sample, case, ids, tables};
use crate::reference::nets::{self, Attending};
use crate::reference::{Array, Real};

tables!(options: floats, tensor_cores: [situ::f16, situ::bf16], mixed: [f32]);

const DROPOUT: f64 = 0.25;

/// `options` with a dropout that is the same in every call.
fn dropping<D: Device, E: Float>(options: AttentionOptions<D, E>) -> AttentionOptions<D, E> {
    situ::manual_seed(5);
    options.dropout(DROPOUT)
}

/// What [`dropping`] multiplies weights of this shape by.
fn dropped(shape: &[usize]) -> Array {
    situ::manual_seed(5);
    let factors = Tensor::<Cpu, f64>::ones(shape).and_then(|ones| ones.dropout(DROPOUT)?.to_vec());
    Array::constant(shape, &factors.expect("dropout works on the CPU"))
}

/// With each head of `x` repeated for the `queries` that it serves.
fn ungrouped(x: &Array, queries: &Array) -> Array {
    let [heads, groups] = [queries, x].map(|x| x.shape[x.rank() - 3]);
    let served: Vec<_> = (0..heads).map(|head| (head / (heads / groups)) as f64).collect();
    x.index_select(-3, &Array::constant(&[heads], &served))
}

fn causal(q: &Array, k: &Array) -> impl Fn(&[usize]) -> bool + use<> {
    let [queries, keys] = [q, k].map(|x| x.shape[x.rank() - 2]);
    move |index| index[index.len() - 1] + queries <= index[index.len() - 2] + keys
}

fn grouped<D: Device, E: Float + Sample>() -> Case {
    case!(
        |q, k, v| q.attention_with(k, v, AttentionOptions::new().causal(true)),
        nets::causal_attention(q, &ungrouped(k, q), &ungrouped(v, q))
    )
}

/// The mask has one row for each query and one column for each key.
fn with_everything<D: Device, E: Float + Sample>() -> Case {
    let mask = |q: &[usize], k: &[usize]| {
        ids(&[q[q.len() - 2], k[k.len() - 2]], 3).map(&|id| Real::constant(id.value.min(1.0)))
    };
    case!(
        |q, k, v, bias| {
            let visible = Transposed.tensor::<D, bool>(&mask(q.shape(), k.shape()));
            q.attention_with(
                k,
                v,
                dropping(AttentionOptions::new().causal(true).mask(visible).bias(bias).scale(0.1)),
            )
        },
        {
            let (mask, is_past) = (mask(&q.shape, &k.shape), causal(q, k));
            let sees = &|index: &[usize]| is_past(index) && mask.at(index).value == 1.0;
            let options = Attending { sees, scale: Some(0.1), bias: Some(bias), factors: Some(dropped) };
            nets::attention_with(q, &ungrouped(k, q), &ungrouped(v, q), &options)
        }
    )
}

fn options<D: Device, E: Float + Sample>() -> Vec<Case> {
    const QUERIES: &[usize] = &[2, 4, 5, 3];
    const KEYS: &[usize] = &[2, 2, 7, 3];
    let plain = Attending { sees: &|_| true, scale: None, bias: None, factors: None };
    vec![
        grouped::<D, E>()
            .on(&[QUERIES, KEYS, &[2, 2, 7, 6]])
            .on(&[&[6, 1, 3], &[3, 4, 3], &[3, 4, 2]])
            .on(&[QUERIES, &[1, 4, 3], &[1, 4, 3]])
            .on(&[&[0, 4, 5, 3], &[2, 7, 3], &[2, 7, 3]]),
        case!(
            |q, k, bias| q.attention_with(k, k, AttentionOptions::new().bias(bias)),
            nets::attention_with(q, k, k, &Attending { bias: Some(bias), ..plain })
        )
        .on(&[&[2, 5, 3], &[2, 7, 3], &[5, 7]])
        .on(&[&[2, 5, 3], &[7, 3], &[2, 1, 7]])
        .on(&[&[37, 3], &[4, 3], &[]]),
        case!(
            |q, k| q.attention_with(k, k, AttentionOptions::new().scale(-0.5)),
            nets::attention_with(q, k, k, &Attending { scale: Some(-0.5), ..plain })
        )
        .on(&[&[5, 3], &[7, 3]]),
        with_everything::<D, E>().on(&[QUERIES, KEYS, KEYS, &[4, 5, 7]]).on(&[
            &[2, 37, 2],
            &[1, 35, 2],
            &[1, 35, 2],
            &[35],
        ]),
    ]
}

fn tensor_cores<D: Device, E: Float + Sample>() -> Vec<Case> {
    const LAYOUTS: &[Layout] = &[Contiguous, Padded, Offset];
    let whole = || case!(|q, k, v| q.attention(k, v), nets::attention(q, k, v, &|_| true));
    let cases = [
        // Heads as one projection leaves them.
        case!(
            |x| {
                let [q, k, v] = x.transpose(0, 1)?.chunks(0)?;
                q.causal_attention(k, v)
            },
            {
                let [q, k, v] = [0, 2, 4].map(|head| x.transpose(0, 1).narrow(0, head, 2));
                nets::causal_attention(&q, &k, &v)
            }
        )
        .on(&[&[67, 6, 32]]),
        whole().on(&[&[3, 64], &[65, 64], &[65, 64]]).on(&[&[1, 64], &[1, 64], &[1, 64]]),
        whole().on(&[&[35, 128], &[9, 128], &[9, 128]]),
        // More queries than keys, so the first see none.
        grouped::<D, E>().on(&[&[1, 131, 32], &[1, 5, 32], &[1, 5, 32]]),
        grouped::<D, E>().on(&[&[4, 1, 32], &[2, 531, 32], &[2, 531, 32]]),
        with_everything::<D, E>().on(&[&[2, 2, 19, 32], &[2, 1, 70, 32], &[2, 1, 70, 32], &[2, 19, 70]]),
    ];
    cases.map(|case| case.only_in(LAYOUTS)).into()
}

/// Under `mixed_precision`, `f32` takes the tensor cores too.
fn mixed<D: Device, E: Float + Sample>() -> Vec<Case> {
    vec![grouped::<D, E>().on(&[&[2, 7, 32], &[1, 9, 32], &[1, 9, 32]]).only_in(&[Contiguous])]
}
