//! The checks of `shapes(..)`. The macro has decided what is compared with what.
#![allow(missing_docs, reason = "only generated code calls these")]

use std::fmt;

use situ_kernels::Dims;

use crate::error::{Error, ErrorKind, Result};
use crate::operand::Located;

/// What a contract says of one argument or result.
#[derive(Debug)]
pub struct Clause {
    pub function: &'static str,
    /// What to call the tensor, and its pattern as it was written.
    pub subject: &'static str,
    pub pattern: &'static str,
    /// The entries other than `..`, and how many of them stand before that.
    pub entries: usize,
    pub rest: Option<usize>,
}

#[diagnostic::on_unimplemented(
    message = "a contract needs a tensor here, but this is a `{Self}`",
    label = "no shape",
    note = "name a tensor, a `Param`, an `Option` of one, or a field such as `self.weight`"
)]
pub trait Shaped {
    fn checked_shape(&self) -> Result<&[usize]>;
}

#[diagnostic::do_not_recommend]
impl<T: Located + ?Sized> Shaped for T {
    #[inline]
    fn checked_shape(&self) -> Result<&[usize]> {
        self.own_shape()
    }
}

/// An argument of `on`. Rust prefers the method below to that of [`Unshaped`], and finds it only for a tensor.
#[derive(Debug)]
pub struct Early<'a, T: ?Sized>(pub &'a T);

impl<'a, T: Shaped + ?Sized> Early<'a, T> {
    #[inline]
    pub fn shaped(self) -> &'a T {
        self.0
    }
}

/// Keeps `on` from repeating the error that the function itself gets for a shape of something else.
pub trait Unshaped: Sized {
    fn shaped(self) -> &'static crate::Tensor<crate::Cpu> {
        unreachable!("such a program does not compile")
    }
}

impl<T: ?Sized> Unshaped for Early<'_, T> {}

/// A tensor of the right rank for its clause. It has its own copy of the shape, since the body may take the tensor.
#[derive(Debug)]
pub struct Subject {
    clause: &'static Clause,
    shape: Dims,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.clause.subject, self.shape)
    }
}

impl Subject {
    #[inline]
    #[track_caller]
    pub fn new<T: Shaped + ?Sized>(clause: &'static Clause, tensor: &T) -> Result<Self> {
        let subject = Self { clause, shape: Dims::from_slice(tensor.checked_shape()?) };
        match subject.shape.len().checked_sub(clause.entries) {
            Some(others) if others == 0 || clause.rest.is_some() => Ok(subject),
            _ => Err(subject.mismatch(format_args!(""))),
        }
    }

    /// The size at an entry, which are counted without `..`.
    #[inline]
    pub fn size(&self, entry: usize) -> usize {
        let is_after_the_rest = self.clause.rest.is_some_and(|before| entry >= before);
        self.shape[if is_after_the_rest { entry + self.shape.len() - self.clause.entries } else { entry }]
    }

    #[inline]
    fn rest(&self) -> &[usize] {
        &self.shape[self.clause.rest.unwrap_or(0)..][..self.shape.len() - self.clause.entries]
    }

    /// Checks an entry that is a `name`, which was given its `value` by the subject `first`.
    #[inline]
    #[track_caller]
    pub fn repeats(&self, entry: usize, name: &str, value: usize, first: &Self) -> Result<()> {
        let own = self.size(entry);
        if own == value {
            return Ok(());
        }
        Err(self.breach(format_args!("`{name}` is {value} in {first}, but {own} in {self}")))
    }

    #[inline]
    #[track_caller]
    pub fn repeats_the_rest(&self, first: &Self) -> Result<()> {
        let (own, value) = (self.rest(), first.rest());
        if own.iter().eq(value) {
            return Ok(());
        }
        Err(self.breach(format_args!("`..` is {value:?} in {first}, but {own:?} in {self}")))
    }

    /// Checks an entry that is a number or a `formula`, which has no `value` if its arithmetic fails.
    #[inline]
    #[track_caller]
    pub fn equals(&self, entry: usize, formula: Option<&str>, value: Option<usize>) -> Result<()> {
        match (formula, value) {
            _ if value == Some(self.size(entry)) => Ok(()),
            (None, _) => Err(self.mismatch(format_args!(""))),
            (Some(formula), Some(value)) => {
                Err(self.mismatch(format_args!(", where `{formula}` is {value}")))
            }
            (Some(formula), None) => {
                Err(self.mismatch(format_args!(", where `{formula}` is negative, overflows or divides by 0")))
            }
        }
    }

    #[cold]
    #[track_caller]
    fn mismatch(&self, cause: fmt::Arguments<'_>) -> Error {
        let Clause { subject, pattern, .. } = self.clause;
        self.breach(format_args!("{subject} is {:?}, but must be {pattern}{cause}", self.shape))
    }

    #[cold]
    #[track_caller]
    fn breach(&self, message: fmt::Arguments<'_>) -> Error {
        Error::new(ErrorKind::Shape, format!("{}: {message}", self.clause.function))
    }
}

/// Runs a function's body. As a closure it does not track the function's caller, so its errors keep their own lines.
#[inline(always)]
pub fn body<R>(body: impl FnOnce() -> R) -> R {
    body()
}
