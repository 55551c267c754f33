//! What `#[device_fn]` needs at run time, and what its users get with it.

#[doc(hidden)]
pub mod contract;
mod field;
mod gradcheck;
#[doc(hidden)]
pub mod probe;
mod row;
pub(crate) mod support;

pub use self::field::{Grid, Near};
pub use self::gradcheck::gradcheck;
pub use self::row::Row;
