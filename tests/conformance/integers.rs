//! Integer arithmetic at the ends of each type, which an `f64` reference cannot hold.

use situ::{Device, Integer, Result, Tensor};

use crate::harness::{Layout, Sample, vector};
use crate::reference::Array;
use crate::support::on_every_device;

on_every_device!(
    logic_holds_on_many_flags,
    arithmetic_wraps_and_never_panics,
    sums_wrap_and_searches_are_exact,
    numbers_are_operands
);

/// Checks each operation on every pair of `edges` against `i128` arithmetic, which `wrap` cuts to the type.
fn check_arithmetic<D: Device, E: Integer + Into<i128>>(wrap: fn(i128) -> E) -> Result<()> {
    const EDGES: [i64; 14] = [
        0,
        1,
        -1,
        2,
        -2,
        7,
        -7,
        255,
        1 << 31,
        (1 << 31) - 1,
        (1 << 53) + 1,
        i64::MAX - 1,
        i64::MAX,
        i64::MIN,
    ];
    let edges = EDGES.map(|edge| wrap(edge.into()));
    let (column, row) =
        (Tensor::<D, E>::from_slice(&edges, [edges.len(), 1])?, Tensor::from_slice(&edges, [edges.len()])?);
    check_pairs(&edges, &column, &row, wrap)?;
    // The CPU has other loops for operands that are contiguous.
    let whole = |x: Tensor<D, E>| x.broadcast_to([edges.len(); 2])?.contiguous();
    check_pairs(&edges, &whole(column)?, &whole(row)?, wrap)
}

fn check_pairs<D: Device, E: Integer + Into<i128>>(
    edges: &[E],
    column: &Tensor<D, E>,
    row: &Tensor<D, E>,
    wrap: fn(i128) -> E,
) -> Result<()> {
    let check = |name: &str, result: Result<Tensor<D, E>>, reference: fn(i128, i128) -> i128| {
        let expected: Vec<_> = edges
            .iter()
            .flat_map(|&a| edges.iter().map(move |&b| wrap(reference(a.into(), b.into()))))
            .collect();
        let found = result?.broadcast_to([edges.len(); 2])?.to_vec();
        found.map(|found| assert_eq!(found, expected, "{name} of {}", std::any::type_name::<E>()))
    };
    check("add", column + row, |a, b| a + b)?;
    check("sub", column - row, |a, b| a - b)?;
    check("mul", column * row, |a, b| a * b)?;
    check("div", column / row, |a, b| a.checked_div(b).unwrap_or(0))?;
    check("rem", column % row, |a, b| a.checked_rem(b).unwrap_or(0))?;
    check("pow", column.pow(row), power)?;
    check("maximum", column.maximum(row), i128::max)?;
    check("minimum", column.minimum(row), i128::min)?;
    check("eq", column.eq(row)?.cast(), |a, b| (a == b).into())?;
    check("lt", column.lt(row)?.cast(), |a, b| (a < b).into())?;
    check("ne", column.ne(row)?.cast(), |a, b| (a != b).into())?;
    check("ge", column.ge(row)?.cast(), |a, b| (a >= b).into())?;
    check("neg", -row, |_, b| -b)?;
    check("abs", row.abs(), |_, b| b.abs())?;
    check("sign", row.sign(), |_, b| b.signum())?;
    check("relu", row.relu(), |_, b| b.max(0))
}

/// A negative power is truncated, as a division is.
fn power(base: i128, exponent: i128) -> i128 {
    match exponent {
        0 => 1,
        ..0 if base.abs() == 1 => power(base, -exponent),
        ..0 => 0,
        _ => power(base.wrapping_mul(base), exponent / 2).wrapping_mul(if exponent % 2 == 1 {
            base
        } else {
            1
        }),
    }
}

fn arithmetic_wraps_and_never_panics<D: Device>() -> Result<()> {
    check_arithmetic::<D, i64>(|value| value as i64)?;
    check_arithmetic::<D, i32>(|value| value as i32)?;
    check_arithmetic::<D, u32>(|value| value as u32)?;
    check_arithmetic::<D, u8>(|value| value as u8)
}

fn sums_wrap_and_searches_are_exact<D: Device>() -> Result<()> {
    let x = vector::<D, i64>(&[i64::MAX - 1, i64::MAX, 5])?;
    assert_eq!((x.sum_all()?.item()?, x.max_all()?.item()?, x.argmax(0)?.item()?), (2, i64::MAX, 1));
    assert_eq!(x.cumsum(0)?.to_vec()?, [i64::MAX - 1, -3, 2]);
    assert_eq!(x.matmul(vector::<D, i64>(&[1, -1, 0]))?.item()?, -1);
    assert_eq!(vector::<D, u8>(&[200, 100])?.sum(0)?.item()?, 44);
    Ok(())
}

fn numbers_are_operands<D: Device>() -> Result<()> {
    fn check<D: Device, E: Integer + Sample>() -> Result<()> {
        let x = Layout::Strided.tensor::<D, E>(&Array::constant(&[3], &[1.0, 4.0, 9.0]))?;
        let results = [&x + 2, 10 - &x, &x / 2_usize, 20 / &x, x.pow(2), x.gt(3)?.select(7, &x)];
        let found =
            results.into_iter().map(|result| result?.cast::<i64>()?.to_vec()).collect::<Result<Vec<_>>>()?;
        assert_eq!(found, [[3, 6, 11], [9, 6, 1], [0, 2, 4], [20, 5, 2], [1, 16, 81], [1, 7, 7]]);
        Ok(())
    }
    check::<D, i64>()?;
    check::<D, u8>()?;
    // The number is not cut to the tensor's type first, which would make it 44.
    assert_eq!(vector::<D, u8>(&[44, 100])?.lt(300)?.to_vec()?, [true, true]);
    Ok(())
}

/// The CPU has a way of its own for long runs of them.
fn logic_holds_on_many_flags<D: Device>() -> Result<()> {
    const LEN: usize = 300_001;
    let flags =
        |period: usize| Tensor::<D, bool>::from_fn([LEN + 1], |at| at[0] % period == 1)?.narrow(0, 1, LEN);
    let (a, b) = (flags(2)?, flags(3)?);
    let expected =
        |rule: fn(bool, bool) -> bool| Vec::from_iter((1..=LEN).map(|i| rule(i % 2 == 1, i % 3 == 1)));
    assert!(a.and(&b)?.to_vec()? == expected(|a, b| a & b));
    assert!(a.or(&b)?.to_vec()? == expected(|a, b| a | b));
    assert!(a.xor(&b)?.to_vec()? == expected(|a, b| a ^ b));
    assert!(a.not()?.to_vec()? == expected(|a, _| !a));
    assert!(situ::fuse!(|a: bool, b: bool| -> bool { a || !b })?.to_vec()? == expected(|a, b| a | !b));
    Ok(())
}

#[test]
fn narrow_integers_that_threads_share_meet_numbers() -> Result<()> {
    const LEN: usize = 300_001;
    let element = |i: usize| (i % 251) as u8;
    let x = Tensor::<situ::Cpu, u8>::from_fn([LEN + 1], |at| element(at[0]))?.narrow(0, 1, LEN)?;
    assert!((7 - &x)?.to_vec()?.into_iter().eq((1..=LEN).map(|i| 7_u8.wrapping_sub(element(i)))));
    let words = x.cast::<i32>()?;
    assert!(words.gt(100)?.to_vec()?.into_iter().eq((1..=LEN).map(|i| element(i) > 100)));
    assert!(words.mul(&words)?.to_vec()?.into_iter().eq((1..=LEN).map(|i| i32::from(element(i)).pow(2))));
    assert_eq!(words.cast::<i64>()?.sum(0)?.item()?, (1..=LEN).map(|i| i64::from(element(i))).sum::<i64>());
    Ok(())
}
