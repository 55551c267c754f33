//! The built-in element and row operations, in the language that users get.
//!
//! `#[device_fn(builtin)]` leaves out the plain function and `map`, which needs tensors. In their place
//! a type has `kernel()`. Its bodies may also use `erf`, `detach`, `maximum`, `minimum` and `position`
//! as methods, and hand rows to element functions. With `no_gradient`, no backward pass is compiled.
//! With `interpreted`, no loop is, which suits whatever is seldom much of a model's time.

pub mod activation;
pub mod batch_norm;
pub mod float;
pub mod group_norm;
pub mod integer;
pub mod loss;
pub mod positions;
pub mod random;
pub mod recurrent;
pub mod rows;
pub mod update;
