//! Tensors whose device is part of their type.
//!
//! - **Mixing devices does not compile.** A [`Tensor<Cpu>`] and a [`Tensor<Cuda<0>>`](Tensor) are different types,
//!   and the error names both.
//! - **Data moves only where the code says so**, and [`record_transfers`] lists every move with its line.
//! - **A function is written once.** [`macro@device_fn`] makes its CPU path, its CUDA path, its transfers and its
//!   gradient.
//!
//! What types cannot catch is an [`Error`] that names your line, and the program can go on.
//!
//! ```
//! use situ::prelude::*;
//!
//! fn fit<D: Device>(x: &Tensor<Cpu>, y: &Tensor<Cpu>) -> Result<f32> {
//!     let (x, y) = (x.to::<D>()?, y.to::<D>()?); // without this line it does not compile
//!     let mut model = nn::Linear::<D>::new(1, 1)?;
//!     let mut optimizer = optim::Sgd::new(0.1);
//!     for _ in 0..200 {
//!         let loss = model.forward(&x)?.mse(&y)?;
//!         optimizer.step(&mut model, &loss.backward()?)?;
//!     }
//!     model.weight.item()
//! }
//!
//! let x = Tensor::from_slice(&[-1.0, 0.0, 1.0], [3, 1])?;
//! let slope = fit::<Auto>(&x, &(2.0 * &x)?)?;
//! assert!((slope - 2.0).abs() < 1e-3);
//! # Ok::<(), situ::Error>(())
//! ```
//!
//! # Where to look
//!
//! | For | See |
//! |---|---|
//! | Arithmetic | [`Tensor`], [`s!`] for its parts, and [`options`] for its rarer arguments |
//! | Devices and their memory | [`Device`], [`Auto`], [`cuda`], [`diagnose`] |
//! | Gradients | [`Tensor::backward`], [`Gradients`], [`no_grad`], [`Tensor::grad`], [`Tensor::with_gradient`], [`recompute`] |
//! | Finding faults | [`profile`], [`detect_nan`], [`record_transfers`] |
//! | Models | [`trait@Module`], [`Param`], [`nn`] |
//! | Training | [`optim`], [`data`], [`mixed_precision`], [`Graph`], [`Scope`] for threads, [`distributed`] for several GPUs and machines |
//! | Kernels of your own | [`macro@device_fn`], [`fuse!`], [`Row`], [`Near`], [`Grid`], [`math`], [`activation`], [`gradcheck`] |
//! | Files | [`StateDict`], [`io`], [`without_init`], [`random_state`] |
//!
//! # Features
//!
//! `cuda-bindings` is on by default, and picks the version of cudarc's bindings for a program that uses cudarc too.
//! Turn it off only to name your own. No build needs CUDA.
//!
//! Two more are off by default. `pytorch` lets [`io::Archive`] and every `load` read the files of `torch.save`.
//! `ndarray` gives `TryFrom` both ways between a [`Tensor<Cpu>`] and the arrays of `ndarray` 0.17.
#![warn(missing_debug_implementations)]

// Lets the macros name this crate from inside it.
extern crate self as situ;

pub mod activation;
mod autograd;
mod backend;
pub mod cuda;
pub mod data;
mod device;
mod diagnosis;
mod dispatch;
pub mod distributed;
mod element;
mod error;
mod function;
mod gradients;
mod graph;
pub mod io;
pub mod math;
mod memory;
mod module;
pub mod nn;
mod operand;
mod ops;
pub mod optim;
pub mod options;
mod profile;
mod raw;
mod scope;
mod sync;
mod tensor;

pub use half::{bf16, f16};
#[doc = include_str!("module/derive_module.md")]
pub use situ_macros::Module;
#[doc = include_str!("module/derive_to_device.md")]
pub use situ_macros::ToDevice;
#[doc = include_str!("function/device_fn.md")]
pub use situ_macros::device_fn;
#[doc = include_str!("function/fuse.md")]
pub use situ_macros::fuse;

pub use self::device::{Auto, Cpu, Cuda, Device, DeviceId};
pub use self::diagnosis::diagnose;
pub use self::element::{Element, Float, Integer, Numeric};
pub use self::error::{Error, ErrorKind, Result};
pub use self::function::{Grid, Near, Row, gradcheck};
pub use self::gradients::Gradients;
pub use self::graph::Graph;
pub use self::memory::Memory;
pub use self::module::{Forward, Module, MoveTo, NamedParam, StateDict, ToDevice, recompute};
pub use self::operand::{Of, On};
pub use self::ops::{Pad, Resize, Slice, manual_seed, random_state, set_random_state};
pub use self::optim::Optimizer;
pub use self::profile::{Operation, Profile, profile};
pub use self::raw::INFER;
pub use self::scope::{NoGrad, Scope, Transfer, detect_nan, no_grad, record_transfers, without_init};
pub use self::tensor::{Buffer, Param, Pending, Tensor, autocast, mixed_precision};

/// What most programs need: `use situ::prelude::*;`.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{
        Auto, Cpu, Cuda, Device, DeviceId, Forward, Module, Optimizer, Param, Result, Row, Tensor, ToDevice,
        device_fn, nn, optim,
    };
}

/// What generated code uses. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use situ_kernels as kernels;

    pub use crate::function::support::{Becomes, dtype, map_elements, map_fields, map_rows, typed};
    pub use crate::function::{contract, probe};
    pub use crate::module::{Mover, Visitor, overlooked};
    pub use crate::scope::Resident;
}
