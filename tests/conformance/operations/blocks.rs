//! Sizes that cross the edges of the CPU's blocks in products, convolution and attention.
//!
//! A product works on strips of 6 rows, bands of 48, panels of up to 64 columns and runs of up to 512 terms. A
//! convolution takes bands of some hundred windows and blocks of 64 channels or more, and attention takes 32 queries at a time.

use situ::options::Conv2dOptions;
use situ::{Cpu, Device, DeviceId, Float, Param, Tensor, nn};

use crate::harness::Layout::{Contiguous, Offset, Padded, Strided, Transposed};
use crate::harness::{Case, Sample, Values, assert_close, case, ids, read, run};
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
        // Only the left factor is packed.
        product().on(&[&[9, 523], &[523, 18]]).on(&[&[17, 34], &[34, 53]]).only_in(&[Transposed, Contiguous]),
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
            .on(&[&[70, 133], &[133]])
            .on(&[&[1, 4100], &[4100, 5]])
            .only_in(&[Contiguous, Contiguous, Transposed, Strided]),
        few_rows::<D, E>(),
    ]
}

/// Halves are widened in the loop itself here, which is compiled for each type.
fn few_rows<D: Device, E: Float + Sample>() -> Case {
    case!(|a, b| a.matmul(b), nets::matmul(a, b))
        .on(&[&[1, 77], &[77, 70]])
        .on(&[&[2, 45], &[45, 19]])
        .on(&[&[5, 77], &[77, 37]])
        .only_in(&[Contiguous, Contiguous, Transposed, Strided])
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
    vec![case.on_each(&[&[330], &[7, 330], &[11, 330], &[2, 31, 20], &[2, 0]]).only_in(&[Contiguous])]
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
        // Winograd's method, which must leave infinities to another; and a filter for each channel.
        with([1, 1], 1, 1)
            .on(&[&[2, 48, 5, 4], &[17, 48, 3, 3]])
            .of(Values::RarelySpecial)
            .on(&[&[1, 16, 5, 4], &[16, 16, 3, 3]]),
        with([1, 1], 1, 9).on(&[&[2, 9, 5, 4], &[9, 1, 3, 3]]),
        case!(
            |x, weight| x.permute([0, 3, 1, 2])?.conv2d_with(weight, Conv2dOptions::new().groups(16)),
            nets::conv2d(&x.permute(&[0, 3, 1, 2]), weight, Sliding::PLAIN, 16)
        )
        .on(&[&[2, 5, 4, 16], &[16, 1, 3, 2]])
        .only_in(&[Contiguous, Offset]),
        // Some windows lie wholly in the padding.
        with([3, 4], 1, 1).on(&[&[2, 2, 4, 3], &[3, 2, 2, 2]]),
    ]
}

fn attentions<D: Device, E: Float + Sample>() -> Vec<Case> {
    let cases = [
        case!(|q, k, v| q.causal_attention(k, v), nets::causal_attention(q, k, v))
            .on(&[&[37, 5], &[150, 5], &[150, 3]])
            .on(&[&[70, 3], &[20, 3], &[20, 17]])
            .on(&[&[3, 32], &[131, 32], &[131, 41]])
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
    run(DeviceId::Cpu, &[few_rows::<Cpu, situ::f16>()]);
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

/// Sums of 4,608 terms that mostly cancel, as in the last layers of a ResNet.
#[test]
fn winograds_method_keeps_the_tolerance_on_deep_layers() -> situ::Result<()> {
    situ::manual_seed(0);
    let (x, filters) =
        (Tensor::<Cpu>::randn([1, 512, 8, 8])?.relu()?, Tensor::<Cpu>::randn([16, 512, 3, 3])?);
    let (pixels, taps) = (read(&x)?, read(&filters)?);
    let result = |i: usize| {
        let pixel = |term: usize| pixels[term / 9 * 64 + (i % 36 / 6 + term % 9 / 3) * 8 + i % 6 + term % 3];
        (0..4608).map(|term| pixel(term) * taps[i / 36 * 4608 + term] / 64.0).sum()
    };
    assert_close(&x.conv2d(filters / 64.0)?, &(0..16 * 36).map(result).collect::<Vec<f64>>());
    Ok(())
}
