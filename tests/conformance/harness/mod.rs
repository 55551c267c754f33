//! What runs the tables, and the assertions that the other tests share.

mod case;
mod curvature;
mod layout;
mod sample;
mod values;

use situ::{Device, ErrorKind, Result, Tensor};

pub use self::case::{Case, is_exhaustive, run};
pub(crate) use self::case::{case, tables};
pub use self::layout::Layout;
pub use self::sample::{Kind, Sample, read};
pub use self::values::{Random, Values, ids};

/// An `f32` tensor.
#[track_caller]
pub fn floats<D: Device>(values: &[f32], shape: &[usize]) -> Result<Tensor<D>> {
    Tensor::from_slice(values, shape)
}

/// A tensor with one axis.
#[track_caller]
pub fn vector<D: Device, E: Sample>(values: &[E]) -> Result<Tensor<D, E>> {
    Tensor::from_slice(values, [values.len()])
}

/// Asserts that `tensor` holds `expected`, to the rounding of its type.
#[track_caller]
pub fn assert_close<D: Device, E: Sample>(tensor: &Tensor<D, E>, expected: &[f64]) {
    let found = read(tensor).expect("the tensor can be read");
    if let Err(difference) = E::KIND.compare(&found, expected) {
        panic!("{difference}");
    }
}

/// Asserts that `result` is an error of `kind` from the calling line, whose text has all of `words`.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("expected {kind:?}, but the call succeeded") };
    let (found, caller) = (error.location(), std::panic::Location::caller());
    assert_eq!(error.kind(), kind, "{error}");
    assert_eq!((found.file(), found.line()), (caller.file(), caller.line()), "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "`{word}` is missing from: {error}");
    }
}
