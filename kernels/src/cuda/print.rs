//! A traced function as CUDA C.
//!
//! Every operation becomes one declaration. The text names three types, which its surroundings define: `real`, `i64`
//! and `bool`. It computes `y0..` from `x0..`, and in a row function from `reduced`, `cotangent`, `width` and `position`.

use super::emit;
use crate::ir::{Function, Instruction, Op, Source, Type, Var};

pub(super) fn statements(function: &Function) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for (number, Instruction { op, operands }) in function.0.iter().enumerate() {
        let fill =
            |text: String, (i, var): (usize, &Var)| text.replace(&format!("${i}"), &format!("v{}", var.0));
        let statement = match op.result() {
            Some(of) => declaration(op, c_type(of), number),
            None => template(op),
        };
        depth -= usize::from(*op == Op::CloseLoop);
        emit!(text, "{}{}", "    ".repeat(depth), operands.iter().enumerate().fold(statement, fill));
        depth += usize::from(*op == Op::OpenLoop);
    }
    text
}

fn c_type(of: Type) -> &'static str {
    match of {
        Type::Real => "real",
        Type::Int => "i64",
        Type::Mask => "bool",
    }
}

fn declaration(op: &Op, c_type: &str, number: usize) -> String {
    let entries: Vec<_> = match op {
        Op::LookUp(entries) => entries.iter().map(|&bits| real_literal(f64::from_bits(bits))).collect(),
        Op::IntLookUp(entries) => entries.iter().copied().map(int_literal).collect(),
        _ => Vec::new(),
    };
    if entries.is_empty() {
        return format!("{c_type} v{number} = {};", template(op));
    }
    let table = format!("static const {c_type} table{number}[] = {{{}}};", entries.join(", "));
    format!("{table} {c_type} v{number} = (u64)$0 < {} ? table{number}[$0] : 0;", entries.len())
}

/// The expression of an operation with a result, or the statement of one without. `$0..` stand for the operands.
fn template(op: &Op) -> String {
    let cast = |signed: bool| if signed { "" } else { "(u64)" };
    let text: &str = match *op {
        Op::Read(Source::Input(i)) | Op::ReadInt(i) => &format!("x{i}"),
        Op::Read(Source::Reduced(i)) => &format!("reduced[{i}]"),
        Op::Read(Source::Cotangent(i)) => &format!("cotangent[{i}]"),
        Op::Read(Source::Width) => "width",
        Op::Read(Source::Position) => "position",
        Op::Write(i) => &format!("y{i} = $0;"),
        Op::Load { input, dtype } => &format!("widen(((const {}*)x{input})[$0])", super::c_type(dtype)),
        Op::Fetch(_) | Op::Deposit(_) | Op::Size { .. } | Op::Coordinate(_) => {
            unreachable!("fields have been lowered")
        }

        Op::Real(bits) => &real_literal(f64::from_bits(bits)),
        Op::Add => "$0 + $1",
        Op::Sub => "$0 - $1",
        Op::Mul => "$0 * $1",
        Op::Div => "$0 / $1",
        Op::MulAdd => "fma($0, $1, $2)",
        Op::Copysign => "copysign($0, $1)",
        Op::Powf => "$1 == 2 ? $0 * $0 : $1 == 1 ? $0 : pow($0, $1)",
        Op::Neg => "-$0",
        Op::Abs => "fabs($0)",
        Op::Sqrt => "sqrt($0)",
        Op::Floor => "floor($0)",
        Op::Ceil => "ceil($0)",
        Op::Trunc => "trunc($0)",
        Op::Round => "round($0)",
        Op::RoundTiesEven => "rint($0)",
        Op::Exp => "exp($0)",
        Op::ExpM1 => "expm1($0)",
        Op::Ln => "log($0)",
        Op::Ln1p => "log1p($0)",
        Op::Tanh => "tanh($0)",
        Op::Erf => "erf($0)",
        Op::Sin => "sin($0)",
        Op::Cos => "cos($0)",
        Op::Library(function) => function.cuda(),
        Op::Select | Op::IntSelect => "$0 ? $1 : $2",
        Op::IntToReal { signed } => &format!("(real){}$0", cast(signed)),
        // Those with entries have a table.
        Op::LookUp(_) | Op::IntLookUp(_) => "0",

        Op::Mask(value) => &value.to_string(),
        Op::Lt => "$0 < $1",
        Op::Le => "$0 <= $1",
        Op::Eq | Op::IntEq => "$0 == $1",
        Op::IsNormal => "is_normal($0)",
        Op::And | Op::IntAnd => "$0 & $1",
        Op::Or | Op::IntOr => "$0 | $1",
        Op::Xor => "$0 != $1",
        Op::Not => "!$0",
        Op::IntLt { signed } => &format!("{0}$0 < {0}$1", cast(signed)),

        Op::Int(value) => &int_literal(value),
        // Signed overflow is undefined in C, so integers are added and multiplied as unsigned ones.
        Op::IntAdd => "(u64)$0 + (u64)$1",
        Op::IntSub => "(u64)$0 - (u64)$1",
        Op::IntMul => "(u64)$0 * (u64)$1",
        Op::IntXor => "$0 ^ $1",
        Op::IntShl => "(u64)$0 << $1",
        Op::IntShr { signed } => &format!("{}$0 >> $1", cast(signed)),
        Op::IntWrap { bits, signed } => &format!("{0}(i64)((u64)$0 << {1}) >> {1}", cast(signed), 64 - bits),
        Op::IntLibrary(function) => function.cuda(),
        Op::RealToInt { signed: true } => "$0 != $0 ? 0 : truncate($0)",
        Op::RealToInt { signed: false } => "$0 != $0 ? 0 : truncate_unsigned($0)",

        Op::Guard | Op::Detach | Op::WithSlope => unreachable!("an executable function has only arithmetic"),
        Op::Copy(_) => "$0",
        Op::Store(_) => "$0 = $1;",
        Op::OpenLoop => "for (;;) {",
        Op::StayInLoop => "if (!$0) break;",
        Op::CloseLoop => "}",
    };
    text.into()
}

pub(super) fn real_literal(value: f64) -> String {
    match value {
        f64::INFINITY => "(real)INF".into(),
        f64::NEG_INFINITY => "(real)-INF".into(),
        _ if value.is_nan() => "(real)NAN".into(),
        _ => format!("(real){value:?}"),
    }
}

fn int_literal(value: i64) -> String {
    // C has no literal for the minimum: it is the negation of a number that does not fit.
    if value == i64::MIN { "(i64)0x8000000000000000ULL".into() } else { format!("{value}LL") }
}
