//! The CPU has ways of its own for many short lines, for columns and for permuted views. Plain loops are the references.

use situ::{Cpu, Pad, Result, Tensor, bf16};

use crate::harness::Random;

/// Shapes with an axis, around the lengths at which the kernels change their method. The larger are shared among threads.
const LINES: [(&[usize], usize); 12] = [
    (&[23_003, 3], 1),
    (&[7001, 10], 1),
    (&[1501, 31], 1),
    (&[1501, 49], 1),
    (&[37, 97], 1),
    (&[19, 4099], 1),
    (&[3, 40_003], 1),
    (&[7001, 10], 0),
    (&[13, 4099], 0),
    (&[131, 527], 0),
    (&[3, 19, 2063], 1),
    (&[5, 37, 21, 19], 1),
];

/// A tensor, and its lines along an axis.
struct Lines {
    x: Tensor<Cpu>,
    axis: isize,
    all: Vec<Vec<f32>>,
}

/// Each of `LINES` as it lies, with its axes reversed in memory, and with gaps. One value in 500 is `special`.
fn for_each_case(special: f32, check: impl Fn(&Lines) -> Result<bool>) -> Result<()> {
    for (number, (shape, axis)) in LINES.into_iter().enumerate() {
        // Eighths have exact sums, and many ties.
        let mut random = Random(number as u64);
        let mut draw = || {
            if random.unit() < 0.002 { special } else { ((random.unit() - 0.5) * 200.0).round() as f32 / 8.0 }
        };
        let values: Vec<_> = (0..shape.iter().product()).map(|_: usize| draw()).collect();
        let (x, last) = (Tensor::<Cpu>::from_slice(&values, shape)?, shape.len().cast_signed() - 1);
        let reversed: Vec<_> = (0..=last).rev().collect();
        let views = [
            x.permute(&reversed)?.contiguous()?.permute(&reversed)?,
            Tensor::concat(&[&x, &x], last)?.narrow(last, 0, x.dim(last)?)?,
            x,
        ];
        let mut lines =
            Lines { x: views[0].clone(), axis: axis.cast_signed(), all: along(&values, shape, axis) };
        for (view, x) in views.into_iter().enumerate() {
            lines.x = x;
            assert!(check(&lines)?, "view {view} of {shape:?} along {axis}, with {special}");
        }
    }
    Ok(())
}

fn along<T: Copy>(values: &[T], shape: &[usize], axis: usize) -> Vec<Vec<T>> {
    let (len, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let line =
        |line: usize| (0..len).map(|i| values[(line / inner * len + i) * inner + line % inner]).collect();
    (0..values.len() / len).map(line).collect()
}

impl Lines {
    /// Whether `found` has `expected` of each line, within this share of it.
    fn give(
        &self,
        found: Result<Tensor<Cpu>>,
        tolerance: f64,
        expected: impl Fn(&[f32]) -> f64,
    ) -> Result<bool> {
        Ok(found?.to_vec()?.into_iter().map(f64::from).zip(&self.all).all(|(found, line)| {
            let expected = expected(line);
            let is_near = expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs();
            is_near || found == f64::from(expected as f32) || found.is_nan() && expected.is_nan()
        }))
    }

    fn of<E: situ::Element>(&self, result: &Tensor<Cpu, E>) -> Result<Vec<Vec<E>>> {
        Ok(along(&result.to_vec()?, result.shape(), self.axis.cast_unsigned()))
    }
}

fn wide(line: &[f32]) -> impl Iterator<Item = f64> {
    line.iter().copied().map(f64::from)
}

/// The positions from the largest value to the smallest, times `sign`. NaN comes first, and equal values keep their order.
fn ranking(line: &[f32], sign: f32) -> Vec<i64> {
    let key = |&position: &i64| {
        let value = line[position as usize];
        (!value.is_nan(), (-sign * value * 8.0) as i64)
    };
    let mut positions = Vec::from_iter(0..line.len() as i64);
    positions.sort_by_cached_key(key);
    positions
}

#[test]
fn sums_and_products_take_each_element_once() -> Result<()> {
    for special in [0.0, f32::NAN] {
        for_each_case(special, |lines @ &Lines { ref x, axis, .. }| {
            let near_one = |value: f64| f64::from(value as f32 / 1024.0 + 1.0);
            Ok(lines.give(x.sum(axis), 0.0, |line| wide(line).sum())?
                && lines.give(x.cast::<bf16>()?.sum(axis)?.cast(), 4e-3, |line| wide(line).sum())?
                && lines.give(x.norm(axis), 1e-6, |line| wide(line).map(|x| x * x).sum::<f64>().sqrt())?
                && lines
                    .give(x.div(1024)?.add(1)?.prod(axis), 1e-6, |line| wide(line).map(near_one).product())?)
        })?;
    }
    Ok(())
}

#[test]
fn a_mean_survives_sums_that_overflow() -> Result<()> {
    for (shape, axis) in [([40, 1000], 1), ([1000, 40], 0)] {
        assert_eq!(Tensor::<Cpu>::full(shape, 3e38)?.mean(axis)?.to_vec()?, [3e38; 40]);
    }
    Ok(())
}

#[test]
fn a_product_survives_parts_that_leave_the_range() -> Result<()> {
    for size in [2_f32.powi(70), 2_f32.powi(-70)] {
        let factors = Tensor::<Cpu>::from_fn([200], |at| match at[0] {
            0..64 if at[0] % 16 == 0 => size * 1.5,
            64..128 if at[0] % 16 == 0 => size.recip(),
            _ => 1.0,
        })?;
        assert_eq!(factors.prod(0)?.item()?, 1.5_f32.powi(4));
    }
    Ok(())
}

#[test]
fn slices_that_threads_share_get_all_their_terms() -> Result<()> {
    let (ids, width) = (Tensor::<Cpu, i64>::from_fn([2003], |at| (at[0] * at[0] % 37) as i64)?, 67);
    let terms = Tensor::<Cpu>::from_fn([2003, width], |at| (at[0] + at[1]) as f32)?;
    let sum =
        |at: &[usize]| (0..2003).filter(|row| row * row % 37 == at[0]).map(|row| row + at[1]).sum::<usize>();
    let expected = Tensor::<Cpu>::from_fn([37, width], |at| sum(at) as f32)?;
    assert!(expected.zeros_like()?.index_add(0, &ids, &terms)?.to_vec()? == expected.to_vec()?);
    Ok(())
}

#[test]
fn extremes_are_the_first_nan_or_the_first_of_equals() -> Result<()> {
    for special in [f32::NEG_INFINITY, f32::NAN] {
        for_each_case(special, |lines @ &Lines { ref x, axis, .. }| {
            let first = |line: &[f32], sign| ranking(line, sign)[0];
            Ok(lines.give(x.argmax(axis)?.cast(), 0.0, |line| first(line, 1.0) as f64)?
                && lines.give(x.argmin(axis)?.cast(), 0.0, |line| first(line, -1.0) as f64)?
                && lines.give(x.max(axis), 0.0, |line| line[first(line, 1.0) as usize].into())?)
        })?;
    }
    Ok(())
}

#[test]
fn the_largest_few_keep_their_order_and_their_values() -> Result<()> {
    for_each_case(f32::NAN, |lines @ &Lines { ref x, axis, ref all }| {
        let (k, bits) = ((all[0].len() / 70).max(2), |value: &f32| value.to_bits());
        let (values, ids) = x.topk(k, axis)?;
        Ok(all.iter().zip(lines.of(&ids)?).zip(lines.of(&values)?).all(|((line, ids), values)| {
            ids == ranking(line, 1.0)[..k]
                && values.iter().map(bits).eq(ids.iter().map(|&id| bits(&line[id as usize])))
        }))
    })
}

#[test]
fn picks_running_sums_and_borders_stay_in_their_lines() -> Result<()> {
    for_each_case(1.0, |lines @ &Lines { ref x, axis, ref all }| {
        let (len, after) = (all[0].len(), x.rank() - 1 - axis.cast_unsigned());
        let ids = Tensor::<Cpu, i64>::from_fn([len + 2], |at| (at[0] * 7 % len) as i64)?;
        let widths = Vec::from_iter([(2, 1)].into_iter().chain(vec![(0, 0); after]));
        let have = |result: Result<Tensor<Cpu>>, expected: &dyn Fn(&[f32]) -> Vec<f32>| {
            Result::<_>::Ok(lines.of(&result?)?.into_iter().eq(all.iter().map(|line| expected(line))))
        };
        let running = |sum: &mut f32, &term: &f32| {
            *sum += term;
            Some(*sum)
        };
        Ok(have(x.index_select(axis, &ids), &|line| (0..len + 2).map(|i| line[i * 7 % len]).collect())?
            && have(x.roll(-1, axis), &|line| [&line[1..], &line[..1]].concat())?
            && have(x.cumsum(axis), &|line| line.iter().scan(0.0, running).collect())?
            && have(x.pad(&widths, Pad::Constant(0.5)), &|line| [&[0.5, 0.5], line, &[0.5]].concat())?
            && have(x.contiguous(), &<[f32]>::to_vec)?)
    })
}

#[test]
fn stacking_on_the_last_axis_interleaves_the_parts() -> Result<()> {
    for (count, len) in [(2, 40_003), (3, 30_011), (37, 2063), (128, 131), (5, 1)] {
        let part = |number| Tensor::<Cpu, i32>::from_fn([len], |at| (at[0] * count + number) as i32);
        let mut parts = (0..count).map(part).collect::<Result<Vec<_>>>()?;
        let is_ramp = |whole: Tensor<Cpu, i32>| {
            Result::<_>::Ok(whole.to_vec()?.into_iter().eq(0..(count * len) as i32))
        };
        assert!(is_ramp(Tensor::stack_all(&parts, 1)?)?, "{count} of {len}");
        // One that has gaps is not taken with the others.
        parts[1] = Tensor::stack(&[&parts[1], &parts[0]], 1)?.narrow(1, 0, 1)?.squeeze(1)?;
        assert!(is_ramp(Tensor::stack_all(&parts, 1)?)?, "{count} of {len}, with a view");
    }
    Ok(())
}

#[test]
fn triangles_of_many_matrices_are_cut_at_their_own_diagonal() -> Result<()> {
    let numbered = |keeps: &dyn Fn(isize) -> bool| {
        let value = |at: &[usize]| {
            if keeps(at[2].cast_signed() - at[1].cast_signed()) { 1 + at[0] + at[2] } else { 0 }
        };
        Tensor::<Cpu, i32>::from_fn([7, 101, 131], |at| value(at) as i32)
    };
    let x = numbered(&|_| true)?;
    for diagonal in [isize::MIN, -3, 0, 40, isize::MAX] {
        assert!(x.tril(diagonal)?.to_vec()? == numbered(&|above| above <= diagonal)?.to_vec()?, "{diagonal}");
        assert!(x.triu(diagonal)?.to_vec()? == numbered(&|above| above >= diagonal)?.to_vec()?, "{diagonal}");
    }
    Ok(())
}
