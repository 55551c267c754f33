//! Losses, with every combination of their options.

use situ::options::{CrossEntropyOptions, Reduction};
use situ::{Device, Float};

use crate::harness::Values::{Few, Positive, RarelySpecial};
use crate::harness::{Case, Layout, Sample, case, ids, tables};
use crate::reference::{Array, Real, nets};

tables!(pair_losses: floats, likelihoods: floats, cross_entropies: floats);

fn mean(array: &Array) -> Array {
    Array::scalar(Real::mean(&array.items))
}

fn pair_losses<D: Device, E: Float + Sample>() -> Vec<Case> {
    let squared = |[x, target]: [Real; 2]| (x - target) * (x - target);
    let binary_entropy = |[x, target]: [Real; 2]| (x.exp() + 1.0).ln() - x * target;
    let absolute =
        |[x, target]: [Real; 2]| (x - target).apply(|e| (e.abs(), if e == 0.0 { 0.0 } else { e.signum() }));
    let huber = move |pair| match absolute(pair) {
        error if error.value <= 1.5 => squared(pair) * 0.5,
        error => (error - 0.75) * 1.5,
    };
    let divergence = |x: &Array, target: &Array| {
        let terms = Array::zip([x, target], &|[x, target]| target * (target.ln() - x));
        Array::scalar(Real::sum(&terms.items) / x.shape.first().map_or(1.0, |&batch| batch as f64))
    };
    let on_pairs = |case: Case| case.on(&[&[5, 7], &[5, 7]]).on(&[&[], &[]]).on(&[&[0, 3], &[0, 3]]);
    vec![
        on_pairs(case!(|x, target| x.mse(target), mean(&Array::zip([x, target], &squared))))
            .of(RarelySpecial)
            .on(&[&[9], &[9]]),
        on_pairs(
            case!(|x, target| x.bce_with_logits(target), mean(&Array::zip([x, target], &binary_entropy)))
                .of(Few),
        ),
        on_pairs(case!(|x, target| x.l1(target), mean(&Array::zip([x, target], &absolute))).of(Few))
            .of(RarelySpecial)
            .on(&[&[9], &[9]]),
        on_pairs(case!(|x, target| x.huber(target, 1.5), mean(&Array::zip([x, target], &huber))).of(Few))
            .of(RarelySpecial)
            .on(&[&[9], &[9]]),
        on_pairs(case!(|x, target| x.kl_div(target), divergence(x, target)).of(Positive)),
        case!(|x| x.mse(1), mean(&x.map(&|x| squared([x, Real::constant(1.0)])))).on(&[&[5, 7]]),
    ]
}

/// Labels for logits of `shape`.
fn labels(shape: &[usize]) -> Array {
    let (&classes, examples) = shape.split_last().expect("logits have an axis");
    ids(examples, classes)
}

fn likelihoods<D: Device, E: Float + Sample>() -> Vec<Case> {
    let on_axis_1 = |shape: &[usize]| ids(&[shape[0], shape[2], shape[3]], shape[1]);
    vec![
        case!(
            |x| x.nll(Layout::Transposed.tensor::<D, u8>(&labels(x.shape()))),
            mean(&x.gather(-1, &labels(&x.shape).unsqueeze(-1)).map(&|x| x * -1.0))
        )
        .on_each(&[&[2, 3, 7], &[7], &[0, 3]])
        .of(RarelySpecial)
        .on(&[&[5, 7]]),
        // With as many classes as columns, the wrong axis would fit too.
        case!(
            |x| x.cross_entropy_with(
                Layout::Contiguous.tensor::<D, i64>(&on_axis_1(x.shape())),
                CrossEntropyOptions::new().class_axis(1)
            ),
            nets::mean_cross_entropy(&x.permute(&[0, 2, 3, 1]), &on_axis_1(&x.shape))
        )
        .on_each(&[&[2, 4, 3, 5], &[2, 3, 3, 3]]),
    ]
}

fn with_options<D: Device, E: Float + Sample>(
    weights: Option<[f64; 4]>,
    smoothing: f64,
    ignored: Option<i64>,
    reduction: Reduction,
) -> Case {
    let options = move || {
        let options = CrossEntropyOptions::<D, E>::new().label_smoothing(smoothing).reduction(reduction);
        let options = ignored.into_iter().fold(options, CrossEntropyOptions::ignore_index);
        match weights {
            Some(weights) => Layout::Strided
                .tensor(&Array::constant(&[4], &weights))
                .map(|weights| options.class_weights(&weights)),
            None => Ok(options),
        }
    };
    let labels = move |shape: &[usize]| {
        labels(shape).map(&|label| {
            ignored.filter(|_| label.value == 2.0).map_or(label, |ignored| Real::constant(ignored as f64))
        })
    };
    case!(|x| x.cross_entropy_with(Layout::Contiguous.tensor::<D, i64>(&labels(x.shape())), options()?), {
        let (losses, count) =
            nets::cross_entropy(x, &labels(&x.shape), &weights.unwrap_or([1.0; 4]), smoothing, ignored);
        match reduction {
            Reduction::Mean => Array::scalar(Real::sum(&losses.items) / count),
            Reduction::Sum => Array::scalar(Real::sum(&losses.items)),
            _ => losses,
        }
    })
    .given(&(weights, smoothing, ignored, reduction))
    .on(&[&[3, 5, 4]])
    .only_in(&[Layout::Contiguous, Layout::Transposed])
}

fn cross_entropies<D: Device, E: Float + Sample>() -> Vec<Case> {
    let mut cases = vec![
        case!(
            |x| x.cross_entropy(Layout::Transposed.tensor::<D, i32>(&labels(x.shape()))),
            nets::mean_cross_entropy(x, &labels(&x.shape))
        )
        .on_each(&[&[5, 7], &[2, 3, 37], &[7], &[4, 1]])
        .of(RarelySpecial)
        .on(&[&[2, 7]]),
    ];
    for reduction in [Reduction::Mean, Reduction::Sum, Reduction::None] {
        for weights in [None, Some([0.5, 2.0, 1.0, 0.25])] {
            for (smoothing, ignored) in [(0.0, None), (0.0, Some(-100)), (0.25, Some(2)), (1.0, None)] {
                cases.push(with_options::<D, E>(weights, smoothing, ignored, reduction));
            }
        }
    }
    cases
}
