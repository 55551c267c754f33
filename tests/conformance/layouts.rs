//! The CPU computes on views as they lie: permuted, in runs, or down columns. Plain loops are the references.

use situ::options::{Conv2dOptions, CrossEntropyOptions, Reduction};
use situ::{Cpu, Result, Tensor, bf16, device_fn, mixed_precision};

/// Eighths from -4 to 4, which `bf16` holds, and whose sums and products are exact.
fn value(at: &[usize]) -> f32 {
    (at.iter().fold(11, |hash, index| (hash * 31 + index * index + index) % 1009) % 65) as f32 / 8.0 - 4.0
}

fn tensor(shape: &[usize]) -> Result<Tensor<Cpu>> {
    Tensor::from_fn(shape, value)
}

/// The same values with the axes reversed in memory.
fn reversed(x: &Tensor<Cpu>) -> Result<Tensor<Cpu>> {
    let order = Vec::from_iter((0..x.rank().cast_signed()).rev());
    x.permute(&order)?.contiguous()?.permute(&order)
}

#[track_caller]
fn assert_holds(
    found: Result<Tensor<Cpu>>,
    tolerance: f64,
    expected: impl Fn(&[usize]) -> f64,
) -> Result<()> {
    let found = found?;
    let expected = Tensor::<Cpu, f64>::from_fn(found.shape(), expected)?.to_vec()?;
    for (position, (found, expected)) in found.to_vec()?.into_iter().map(f64::from).zip(expected).enumerate()
    {
        let is_near = expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(is_near || found == expected, "element {position} is {found}, not {expected}");
    }
    Ok(())
}

#[device_fn(inline)]
fn turn(x: f32, y: f32, factor: f32, term: f32) -> (f32, f32) {
    (x * factor - y + term, y * factor + x)
}

#[test]
fn runs_with_gaps_meet_rows_and_numbers() -> Result<()> {
    for shape @ [batch, rows, len] in [[3, 301, 32], [2, 700, 49], [5, 7, 1023], [40, 3, 100], [2, 9, 4096]] {
        let wide = tensor(&[batch, rows + 1, 2 * len + 1])?.narrow(1, 1, rows)?;
        let (x, y) = (wide.narrow(2, 1, len)?, wide.narrow(2, len + 1, len)?);
        let of = |at: &[usize], first: usize| f64::from(value(&[at[0], at[1] + 1, at[2] + first]));
        for other in [
            [1, 1, len],
            [1, rows, 1],
            [batch, rows, 1],
            [batch, 1, 1],
            [batch, 1, len],
            [1, rows, len],
            [1; 3],
            shape,
        ] {
            let factor = |at: &[usize]| f64::from(value(&[0, 1, 2].map(|axis| at[axis] % other[axis])));
            let (first, second) = turn::map(&x, &y, &tensor(&other)?, 0.5)?;
            assert_holds(Ok(first), 0.0, |at| of(at, 1) * factor(at) - of(at, len + 1) + 0.5)?;
            assert_holds(Ok(second), 0.0, |at| of(at, len + 1) * factor(at) + of(at, 1))?;
            let wide = (tensor(&shape)?.cast::<f64>()? - tensor(&other)?.cast::<f64>())?;
            assert_holds(wide.cast(), 0.0, |at| f64::from(value(at)) - factor(at))?;
        }
    }
    Ok(())
}

#[test]
fn functions_of_permuted_views_are_used_like_any_tensor() -> Result<()> {
    let shape = [37, 5, 211];
    let (plain, scales) = (tensor(&shape)?, tensor(&[5, 1])?);
    let expected = |at: &[usize]| f64::from((value(at) * value(&[at[1], 0])).max(0.0));
    let result = || reversed(&plain)?.mul(&scales)?.relu();
    assert_holds(result(), 0.0, expected)?;
    assert_holds(result()? + &plain, 0.0, |at| expected(at) + f64::from(value(at)))?;
    assert_holds(result()?.flatten(0, 1), 0.0, |at| expected(&[at[0] / 5, at[0] % 5, at[1]]))?;
    assert_holds(result()?.gt(1)?.select(&plain, 9), 0.0, |at| {
        if expected(at) > 1.0 { value(at).into() } else { 9.0 }
    })?;

    let (mut result, values) =
        (result()?, Tensor::<Cpu>::from_fn(shape, |at| expected(at) as f32)?.to_vec()?);
    assert_eq!(result.as_slice(), Some(&values[..]));
    for (row, values) in result.unbind(0)?.iter().zip(values.chunks(5 * 211)) {
        assert_eq!(row.as_slice(), Some(values));
    }
    assert_eq!(result.clone().into_vec()?, values);
    result.assign(0, 0, plain.narrow(0, 0, 1))?;
    assert_holds(Ok(result), 0.0, |at| if at[0] == 0 { value(at).into() } else { expected(at) })
}

#[test]
fn a_permuted_view_gets_the_dropout_and_the_gradients_of_its_copy() -> Result<()> {
    let plain = tensor(&[67, 131])?;
    let step = |x: Tensor<Cpu>| {
        situ::manual_seed(5);
        let (x, bias) = (x.requires_grad(), tensor(&[131])?.requires_grad());
        let y = x.add(&bias)?.dropout(0.5)?;
        let gradients = y.mul(&y)?.sum_all()?.backward()?;
        Result::<_>::Ok([y.to_vec()?, gradients.get(&x)?.to_vec()?, gradients.get(&bias)?.to_vec()?])
    };
    assert!(step(reversed(&plain)?)? == step(plain)?);
    Ok(())
}

const IMAGES: [usize; 4] = [3, 19, 25, 27];

/// Some classes are masked.
fn logit(at: &[usize]) -> f32 {
    if (at[1] + at[3]) % 11 == 10 { f32::NEG_INFINITY } else { value(at) + 200.0 * at[0] as f32 }
}

/// The sum of `term` over the classes of the pixel `at`.
fn over_classes(at: &[usize], term: impl Fn(&[usize]) -> f64) -> f64 {
    (0..IMAGES[1]).map(|class| term(&[at[0], class, at[2], at[3]])).sum()
}

fn share(at: &[usize]) -> f64 {
    let power = |at: &[usize]| f64::from(logit(at)).exp();
    power(at) / over_classes(at, power)
}

#[test]
fn softmax_runs_down_the_channels_of_images() -> Result<()> {
    let (x, upstream) = (Tensor::<Cpu>::from_fn(IMAGES, logit)?, tensor(&IMAGES)?);
    assert_holds(x.softmax(1), 1e-6, share)?;
    assert_holds(x.log_softmax(1), 1e-6, |at| share(at).ln())?;
    assert_holds(Ok(x.clone()), 0.0, |at| logit(at).into())?;
    assert_holds(mixed_precision::<bf16, _>(|| x.softmax(1)), 1e-6, share)?;
    assert_holds(x.cast::<bf16>()?.narrow(0, 0, 1)?.tile([3, 1, 1, 1])?.softmax(1)?.cast(), 4e-3, |at| {
        share(&[0, at[1], at[2], at[3]])
    })?;

    let (x, slope) = (x.requires_grad(), |at: &[usize]| f64::from(value(at)));
    let gradient = |y: Tensor<Cpu>| y.backward_with(&upstream)?.get(&x);
    assert_holds(gradient(x.softmax(1)?), 1e-5, |at| {
        share(at) * (slope(at) - over_classes(at, |at| share(at) * slope(at)))
    })?;
    assert_holds(gradient(x.log_softmax(1)?), 1e-5, |at| slope(at) - share(at) * over_classes(at, slope))
}

#[test]
fn a_share_or_a_gradient_of_zero_stays_zero_down_the_channels() -> Result<()> {
    // The first row of pixels has no class at all, and is left out of the loss.
    let x = Tensor::<Cpu>::from_fn(IMAGES, |at| if at[2] == 0 { f32::NEG_INFINITY } else { logit(at) })?
        .requires_grad();
    let counts = Tensor::<Cpu, bool>::from_fn(IMAGES, |at| at[2] > 0)?;
    let loss = counts.select(x.softmax(1)?.sqrt(), 0)?.sum_all()?;
    let root = |at: &[usize]| share(at).sqrt();
    let slope =
        |at: &[usize]| if at[2] == 0 { 0.0 } else { (root(at) - share(at) * over_classes(at, root)) / 2.0 };
    assert_holds(loss.backward()?.get(&x), 1e-5, slope)
}

#[test]
fn softmax_down_the_channels_has_a_second_derivative() -> Result<()> {
    let (x, weights) = (Tensor::<Cpu>::from_fn(IMAGES, logit)?.requires_grad(), tensor(&IMAGES)?);
    let counts = x.is_finite()?;
    // Each class that counts adds its share, negated, to the first derivative.
    let first = counts.select(x.log_softmax(1), 0)?.sum_all()?.grad(&x)?;
    let weight = |at: &[usize]| f64::from(value(at));
    let second = |at: &[usize]| {
        let classes = over_classes(at, |at| f64::from(logit(at).is_finite()));
        -classes * share(at) * (weight(at) - over_classes(at, |at| share(at) * weight(at)))
    };
    assert_holds(first.mul(&weights)?.sum_all()?.backward()?.get(&x), 1e-4, second)
}

#[test]
fn cross_entropy_runs_down_the_channels_of_images() -> Result<()> {
    const IGNORED: i64 = 255;
    let [batch, classes, height, width] = IMAGES;
    let label = |[row, column]: [usize; 2]| {
        let class = (row * 7 + column) % classes;
        (row > 1 && (class + column) % 11 != 10).then_some(class)
    };
    let labels = Tensor::<Cpu, i64>::from_fn([batch, height, width], |at| {
        label([at[1], at[2]]).map_or(IGNORED, |class| class as i64)
    })?;
    // Pixels that are ignored may have no class at all.
    let x = Tensor::<Cpu>::from_fn(IMAGES, |at| if at[2] == 0 { f32::NEG_INFINITY } else { logit(at) })?
        .requires_grad();
    let options = CrossEntropyOptions::new().ignore_index(IGNORED).reduction(Reduction::None);
    let loss =
        |at: &[usize]| label([at[1], at[2]]).map_or(0.0, |class| -share(&[at[0], class, at[1], at[2]]).ln());
    for losses in [
        x.cross_entropy_with(&labels, options.clone().class_axis(1))?,
        x.permute([0, 2, 3, 1])?.cross_entropy_with(&labels, options)?,
    ] {
        assert_holds(Ok(losses.detach()), 1e-6, loss)?;
        let slope =
            |at: &[usize]| label([at[2], at[3]]).map_or(0.0, |class| share(at) - f64::from(class == at[1]));
        assert_holds(losses.sum_all()?.backward()?.get(&x), 1e-6, slope)?;
    }
    let pixels = (0..height).flat_map(|row| (0..width).map(move |column| [row, column]));
    let counted = pixels.filter(|&pixel| label(pixel).is_some());
    let losses = Vec::from_iter(
        counted.flat_map(|[row, column]| (0..batch).map(move |image| loss(&[image, row, column]))),
    );
    let mean = x.cross_entropy_with(&labels, CrossEntropyOptions::new().ignore_index(IGNORED).class_axis(1));
    assert_holds(mean, 1e-6, |_| losses.iter().sum::<f64>() / losses.len() as f64)
}

#[test]
fn one_tap_mixes_channels_that_are_innermost() -> Result<()> {
    let images = tensor(&[4, 9, 7, 21])?.narrow(0, 1, 3)?.permute([0, 3, 1, 2])?;
    let filters = tensor(&[11, 21, 1, 1])?.narrow(0, 1, 10)?;
    let term = |at: &[usize], input| {
        f64::from(value(&[at[0] + 1, at[2], at[3], input]) * value(&[at[1] + 1, input, 0, 0]))
    };
    let sum = |at: &[usize]| (0..21).map(|input| term(at, input)).sum::<f64>();
    assert_holds(images.conv2d_with(&filters, Conv2dOptions::new()), 0.0, sum)?;
    let mut layer = situ::nn::Conv2d::<Cpu>::new(21, 10, 1)?;
    (layer.weight, layer.bias) = (situ::Param::new(filters), Some(situ::Param::new(tensor(&[10])?)));
    assert_holds(layer.forward(&images), 0.0, |at| sum(at) + f64::from(value(&at[1..2])))
}

#[test]
fn short_rows_are_repeated_whole() -> Result<()> {
    for [height, width] in [[32, 3], [4099, 5], [700, 33]] {
        let rows = tensor(&[7, 1, 2 * width])?.slice(situ::s![.., .., 1..;2])?;
        assert_holds(rows.broadcast_to([7, height, width])?.contiguous(), 0.0, |at| {
            value(&[at[0], 0, 2 * at[2] + 1]).into()
        })?;
    }
    Ok(())
}

#[test]
fn transposes_of_any_size_move_every_bit() -> Result<()> {
    for [rows, columns] in [[16, 4], [17, 5], [15, 40], [49, 16], [70, 3], [131, 128], [128, 67]] {
        // As floats, these are signalling NaNs.
        let bits = |row: usize, column: usize| 0x7f80_0001 + (row * columns + column) as u32;
        let x = Tensor::<Cpu, u32>::from_fn([rows, columns], |at| bits(at[0], at[1]))?;
        let expected = (0..columns).flat_map(|column| (0..rows).map(move |row| bits(row, column)));
        assert!(x.transpose(0, 1)?.contiguous()?.to_vec()?.into_iter().eq(expected), "{rows} by {columns}");
    }
    Ok(())
}

#[test]
fn columns_that_threads_share_get_all_their_terms() -> Result<()> {
    let (shape, id) = ([301, 277], |at: &[usize]| (at[0] * at[0] + at[1]) % 37);
    let ids = Tensor::<Cpu, i64>::from_fn(shape, |at| id(at) as i64)?;
    let terms = |at: &[usize]| {
        (0..301)
            .map(|row| [row, at[1]])
            .filter(|from| id(from) == at[0])
            .map(|from| value(&from))
            .sum::<f32>()
    };
    assert_holds(Tensor::<Cpu>::zeros([37, 277])?.scatter_add(0, &ids, tensor(&shape)), 0.0, |at| {
        terms(at).into()
    })
}

#[test]
fn a_few_rows_of_halves_meet_a_weight_as_it_lies() -> Result<()> {
    for [rows, terms, columns] in [[3, 64, 5], [8, 96, 67], [5, 4160, 9], [7, 80, 13]] {
        // An odd offset leaves the pairs unaligned.
        for first in [0, 1, 2] {
            let x = tensor(&[rows, terms + 2])?.cast::<bf16>()?.narrow(1, first, terms)?;
            let weight = tensor(&[columns, terms])?.cast::<bf16>()?.transpose(0, 1)?;
            let sum = |at: &[usize]| {
                (0..terms).map(|i| f64::from(value(&[at[0], first + i]) * value(&[at[1], i]))).sum()
            };
            assert_holds(x.matmul(weight)?.cast(), 4e-3, sum)?;
        }
    }
    Ok(())
}
