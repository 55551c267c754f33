//! Sizes that cross the edges of the CPU's blocks in products, convolution and attention.
//!
//! A product works on strips of 6 rows, bands of 48, panels of up to 64 columns and runs of up to 512 terms. A
//! convolution takes bands of about 384 windows and blocks of 64 channels, and attention takes 32 queries at a time.

use situ::options::Conv2dOptions;
use situ::{Cpu, Device, DeviceId, Float, Param, nn};

use crate::harness::Layout::{Contiguous, Offset, Padded, Strided, Transposed};
use crate::harness::{Case, Sample, case, ids, run};
use crate::reference::Array;
use crate::reference::nets::{self, Sliding};

fn products<D: Device, E: Float + Sample>() -> Vec<Case> {
    let product = || case!(|a, b| a.matmul(b), nets::matmul(a, b));
    vec![
        product()
            .on(&[&[7, 523], &[523, 19]])
            .on(&[&[101, 70], &[70, 8]])
            .on(&[&[8, 3], &[3, 1100]])
            .on(&[&[3, 13, 20], &[3, 20, 35]])
            .only_in(&[Contiguous, Transposed, Transposed, Padded]),
        // Terms in pairs, as they lie and gathered.
        product()
            .on(&[&[53, 190], &[190, 67]])
            .only_in(&[Contiguous, Transposed, Transposed, Offset, Strided, Contiguous]),
        // Threads share bands of rows.
        product().on(&[&[3001, 41], &[41, 3]]).only_in(&[Contiguous, Transposed]),
        // Stacks of tiny matrices, whose rows end inside a vector.
        product()
            .on(&[&[9, 8, 8], &[9, 8, 8]])
            .on(&[&[5, 11, 3], &[5, 3, 13]])
            .on(&[&[21, 1, 16], &[21, 16, 2]])
            .only_in(&[Contiguous, Transposed, Contiguous, Padded]),
        // Few rows or columns, for which nothing is packed.
        product()
            .on(&[&[1, 301], &[301, 230]])
            .on(&[&[1, 261], &[261, 512]])
            .on(&[&[3, 77], &[77, 70]])
            .on(&[&[70, 133], &[133]])
            .on(&[&[1, 4100], &[4100, 5]])
            .only_in(&[Contiguous, Contiguous, Transposed, Strided]),
    ]
}

fn linear_layers() -> Vec<Case> {
    type D = Cpu;
    type E = f64;
    const OUTPUTS: usize = 75;
    let parameters = |inputs| (ids(&[OUTPUTS, inputs], 5), ids(&[OUTPUTS], 9));
    let case = case!(
        |x| {
            let (weight, bias) = parameters(x.dim(-1)?);
            let [weight, bias] =
                [weight, bias].map(|values| Contiguous.tensor::<D, E>(&values).map(Param::new));
            nn::Linear::from_parts(weight?, Some(bias?))?.forward(x)
        },
        {
            let (weight, bias) = parameters(x.shape[x.shape.len() - 1]);
            Array::zip([&nets::matmul(x, &weight.transpose(0, 1)), &bias], &|[sum, bias]| sum + bias)
        }
    );
    vec![case.on_each(&[&[330], &[7, 330], &[2, 31, 20], &[2, 0]]).only_in(&[Contiguous])]
}

fn convolutions<D: Device, E: Float + Sample>() -> Vec<Case> {
    let with = |padding: [usize; 2], dilation: usize, groups: usize| {
        let options =
            Conv2dOptions::new().padding_2d(padding[0], padding[1]).dilation(dilation).groups(groups);
        let sliding = Sliding { padding, dilation: [dilation; 2], ..Sliding::PLAIN };
        case!(|x, weight| x.conv2d_with(weight, options), nets::conv2d(x, weight, sliding, groups))
            .given(&options)
            .only_in(&[Contiguous])
    };
    vec![
        with([1, 1], 1, 1)
            .on(&[&[1, 2, 53, 47], &[1, 2, 3, 3]])
            .on(&[&[1, 67, 3, 4], &[7, 67, 3, 3]])
            .on(&[&[35, 1, 2, 5], &[3, 1, 3, 3]]),
        with([0, 0], 1, 1).on(&[&[2, 3, 2, 3], &[131, 3, 1, 1]]),
        with([2, 1], 2, 3).on(&[&[3, 6, 7, 9], &[9, 2, 2, 3]]),
        // Some windows lie wholly in the padding.
        with([3, 4], 1, 1).on(&[&[2, 2, 4, 3], &[3, 2, 2, 2]]),
    ]
}

fn attentions<D: Device, E: Float + Sample>() -> Vec<Case> {
    let cases = [
        case!(|q, k, v| q.causal_attention(k, v), nets::causal_attention(q, k, v))
            .on(&[&[37, 5], &[150, 5], &[150, 3]])
            .on(&[&[70, 3], &[20, 3], &[20, 17]])
            .on(&[&[2, 1, 35], &[2, 41, 35], &[2, 41, 35]]),
        case!(
            |q, k, v| q.transpose(0, 1)?.causal_attention(k, v),
            nets::causal_attention(&q.transpose(0, 1), k, v)
        )
        .on(&[&[67, 3, 2], &[3, 40, 2], &[3, 40, 5]]),
        case!(|q, k, v| q.attention(k, v), nets::attention(q, k, v, &|_| true)).on(&[
            &[200, 1],
            &[170, 1],
            &[170, 1],
        ]),
    ];
    cases.map(|case| case.only_in(&[Contiguous, Transposed])).into()
}

#[test]
fn products_match_the_reference() {
    run(DeviceId::Cpu, &products::<Cpu, f32>());
    run(DeviceId::Cpu, &products::<Cpu, f64>());
    run(DeviceId::Cpu, &products::<Cpu, situ::bf16>());
    run(DeviceId::Cpu, &linear_layers());
}

#[test]
fn convolutions_match_the_reference() {
    run(DeviceId::Cpu, &convolutions::<Cpu, f32>());
    run(DeviceId::Cpu, &convolutions::<Cpu, f64>());
}

#[test]
fn attention_matches_the_reference() {
    run(DeviceId::Cpu, &attentions::<Cpu, f32>());
    run(DeviceId::Cpu, &attentions::<Cpu, f64>());
}
