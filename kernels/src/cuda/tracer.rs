//! The back end that computes nothing, and writes down what it is asked as CUDA C.
//!
//! Every operation becomes one declaration. The text names three types, which its surroundings define:
//! `real`, `i64` and `bool`. NVRTC removes what is not used.

use std::cell::RefCell;
use std::fmt::{self, Display};

use super::emit;
use crate::lanes::{Lanes, Library};

/// The statements written so far.
#[derive(Default)]
struct Text {
    lines: String,
    variables: u32,
    depth: usize,
}

/// A variable of the C program.
#[derive(Clone, Copy)]
pub struct Var(u32);

impl Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tracer<'a>(&'a RefCell<Text>);

/// The statements that `body` asks of a tracer.
pub(super) fn record(body: impl FnOnce(Tracer<'_>)) -> String {
    let text = RefCell::default();
    body(Tracer(&text));
    text.into_inner().lines
}

impl Tracer<'_> {
    pub(super) fn statement(self, statement: fmt::Arguments<'_>) {
        let text = &mut *self.0.borrow_mut();
        emit!(text.lines, "{:indent$}{statement}", "", indent = 4 * text.depth);
    }

    fn new_variable(self) -> Var {
        let mut text = self.0.borrow_mut();
        text.variables += 1;
        Var(text.variables)
    }

    pub(super) fn declare(self, c_type: &str, value: fmt::Arguments<'_>) -> Var {
        let variable = self.new_variable();
        self.statement(format_args!("{c_type} {variable} = {value};"));
        variable
    }

    fn call(self, c_type: &str, template: &str, a: Var, b: Var) -> Var {
        self.declare(
            c_type,
            format_args!("{}", template.replace("$0", &a.to_string()).replace("$1", &b.to_string())),
        )
    }

    fn table(self, c_type: &str, entries: Vec<String>, index: Var) -> Var {
        if entries.is_empty() {
            return self.declare(c_type, format_args!("0"));
        }
        let table = self.new_variable();
        self.statement(format_args!("static const {c_type} {table}[] = {{{}}};", entries.join(", ")));
        self.declare(c_type, format_args!("(u64){index} < {} ? {table}[{index}] : 0", entries.len()))
    }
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

fn cast_for(signed: bool) -> &'static str {
    if signed { "" } else { "(u64)" }
}

/// Methods that declare a variable of some C type with a formatted value.
macro_rules! declarations {
    ($($c_type:ident $name:ident($($argument:ident $(: $type:ty)?),*) = $($format:expr),+;)*) => {$(
        #[inline(never)]
        fn $name(self, $($argument: declarations!(@type $($type)?)),*) -> Var {
            self.declare(stringify!($c_type), format_args!($($format),+))
        }
    )*};
    (@type) => { Var };
    (@type $type:ty) => { $type };
}

impl Lanes for Tracer<'_> {
    type Real = Var;
    type Int = Var;
    type Mask = Var;

    // A body is traced once, so its speed is not worth the time that inlining adds to every build.
    const IS_OUTLINED: bool = true;

    // Signed overflow is undefined in C, so integers are added and multiplied as unsigned ones.
    declarations! {
        real real(value: f64) = "{}", real_literal(value);
        real add(a, b) = "{a} + {b}";
        real sub(a, b) = "{a} - {b}";
        real mul(a, b) = "{a} * {b}";
        real div(a, b) = "{a} / {b}";
        real mul_add(a, b, c) = "fma({a}, {b}, {c})";
        real copysign(a, b) = "copysign({a}, {b})";
        real powf(a, b) = "{b} == 2 ? {a} * {a} : {b} == 1 ? {a} : pow({a}, {b})";
        real neg(x) = "-{x}";
        real abs(x) = "fabs({x})";
        real sqrt(x) = "sqrt({x})";
        real floor(x) = "floor({x})";
        real ceil(x) = "ceil({x})";
        real trunc(x) = "trunc({x})";
        real round(x) = "round({x})";
        real round_ties_even(x) = "rint({x})";
        real exp(x) = "exp({x})";
        real exp_m1(x) = "expm1({x})";
        real ln(x) = "log({x})";
        real ln_1p(x) = "log1p({x})";
        real tanh(x) = "tanh({x})";
        real erf(x) = "erf({x})";
        real sin(x) = "sin({x})";
        real cos(x) = "cos({x})";
        bool lt(a, b) = "{a} < {b}";
        bool le(a, b) = "{a} <= {b}";
        bool eq(a, b) = "{a} == {b}";
        bool is_normal(x) = "is_normal({x})";
        real select(mask, a, b) = "{mask} ? {a} : {b}";
        real copy(x) = "{x}";

        bool mask(value: bool) = "{value}";
        bool and(a, b) = "{a} & {b}";
        bool or(a, b) = "{a} | {b}";
        bool xor(a, b) = "{a} != {b}";
        bool not(mask) = "!{mask}";
        bool mask_copy(mask) = "{mask}";

        i64 int(value: i64) = "{}", int_literal(value);
        i64 int_add(a, b) = "(u64){a} + (u64){b}";
        i64 int_sub(a, b) = "(u64){a} - (u64){b}";
        i64 int_mul(a, b) = "(u64){a} * (u64){b}";
        i64 int_and(a, b) = "{a} & {b}";
        i64 int_or(a, b) = "{a} | {b}";
        i64 int_xor(a, b) = "{a} ^ {b}";
        i64 int_shl(a, b) = "(u64){a} << {b}";
        i64 int_shr(a, b, signed: bool) = "{}{a} >> {b}", cast_for(signed);
        i64 int_wrap(x, bits: u32, signed: bool) = "{0}(i64)((u64){x} << {1}) >> {1}", cast_for(signed), 64 - bits;
        bool int_lt(a, b, signed: bool) = "{0}{a} < {0}{b}", cast_for(signed);
        bool int_eq(a, b) = "{a} == {b}";
        i64 int_select(mask, a, b) = "{mask} ? {a} : {b}";
        real int_to_real(x, signed: bool) = "(real){}{x}", cast_for(signed);
        i64 real_to_int(x, signed: bool) = "{x} != {x} ? 0 : truncate{}({x})", if signed { "" } else { "_unsigned" };
        i64 int_copy(x) = "{x}";
    }

    fn library(self, function: Library, a: Var, b: Var) -> Var {
        self.call("real", function.cuda, a, b)
    }

    fn int_library(self, _: impl Fn(i64, i64) -> i64, cuda: &str, a: Var, b: Var) -> Var {
        self.call("i64", cuda, a, b)
    }

    fn look_up(self, len: usize, entry: impl Fn(usize) -> f64, index: Var) -> Var {
        self.table("real", (0..len).map(entry).map(real_literal).collect(), index)
    }

    fn int_look_up(self, len: usize, entry: impl Fn(usize) -> i64, index: Var) -> Var {
        self.table("i64", (0..len).map(entry).map(int_literal).collect(), index)
    }

    fn store(self, variable: &mut Var, x: Var) {
        self.statement(format_args!("{variable} = {x};"));
    }

    fn int_store(self, variable: &mut Var, x: Var) {
        self.store(variable, x);
    }

    fn mask_store(self, variable: &mut Var, mask: Var) {
        self.store(variable, mask);
    }

    fn open_loop(self) {
        self.statement(format_args!("for (;;) {{"));
        self.0.borrow_mut().depth += 1;
    }

    fn stay_in_loop(self, running: Var) -> bool {
        self.statement(format_args!("if (!{running}) break;"));
        true
    }

    fn close_loop(self) -> bool {
        self.0.borrow_mut().depth -= 1;
        self.statement(format_args!("}}"));
        false
    }
}
