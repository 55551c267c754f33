//! Operations on constants. Floats are left alone, since their results depend on the precision of a call.

use super::Op;

/// The constant that `op` gives, if the instructions that made its operands decide that.
pub(super) fn folded(op: &Op, makers: &[&Op]) -> Option<Op> {
    use Op::*;
    Some(match (op, makers) {
        (IntAdd, [Int(a), Int(b)]) => Int(a.wrapping_add(*b)),
        (IntSub, [Int(a), Int(b)]) => Int(a.wrapping_sub(*b)),
        (IntMul, [Int(a), Int(b)]) => Int(a.wrapping_mul(*b)),
        (IntAnd, [Int(a), Int(b)]) => Int(a & b),
        (IntOr, [Int(a), Int(b)]) => Int(a | b),
        (IntXor, [Int(a), Int(b)]) => Int(a ^ b),
        (IntShl, [Int(a), Int(bits @ 0..64)]) => Int(a << bits),
        (&IntShr { signed }, [Int(a), Int(bits @ 0..64)]) => Int(shifted_right(*a, *bits as u32, signed)),
        (&IntWrap { bits, signed }, [Int(a)]) => Int(shifted_right(a << (64 - bits), 64 - bits, signed)),
        (IntLibrary(function), [Int(a), Int(b)]) => Int(function.of(*a, *b)),
        (IntLookUp(table), [Int(index)]) => Int(entry(table, *index)),
        (LookUp(table), [Int(index)]) => Real(entry(table, *index)),
        (IntSelect, [Mask(true), Int(chosen), _] | [Mask(false), _, Int(chosen)]) => Int(*chosen),

        (IntEq, [Int(a), Int(b)]) => Mask(a == b),
        (IntLt { signed: true }, [Int(a), Int(b)]) => Mask(a < b),
        (IntLt { signed: false }, [Int(a), Int(b)]) => Mask(a.cast_unsigned() < b.cast_unsigned()),
        (Eq, [Real(a), Real(b)]) => Mask(f64::from_bits(*a) == f64::from_bits(*b)),
        (Not, [Mask(a)]) => Mask(!a),
        (Xor, [Mask(a), Mask(b)]) => Mask(a ^ b),
        (And, [Mask(false), _] | [_, Mask(false)]) | (Or, [Mask(false), Mask(false)]) => Mask(false),
        (Or, [Mask(true), _] | [_, Mask(true)]) | (And, [Mask(true), Mask(true)]) => Mask(true),
        _ => return None,
    })
}

fn shifted_right(value: i64, bits: u32, signed: bool) -> i64 {
    if signed { value >> bits } else { (value.cast_unsigned() >> bits).cast_signed() }
}

fn entry<T: Copy + Default>(table: &[T], index: i64) -> T {
    usize::try_from(index).ok().and_then(|index| table.get(index)).copied().unwrap_or_default()
}
