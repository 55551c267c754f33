//! How `#[derive(Module)]` learns whether a field that does not name the device may hold parameters.
//!
//! It calls a method on `&&&Concrete<T>`. Rust prefers the impl for the most references, and the two that mean trouble
//! are deprecated, which is the only warning that a macro can cause.
#![allow(missing_docs, missing_debug_implementations, reason = "only generated code uses these")]

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock};

use super::Module;
use crate::Device;

pub struct Concrete<T: ?Sized>(PhantomData<T>);
pub struct Parameter<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Concrete<T> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T: ?Sized> Parameter<T> {
    pub const NEW: Self = Self(PhantomData);
}

/// A module, or a pointer to one. `Path` keeps the impls apart.
pub trait LeadsToModule<Path> {}

impl<D: Device, M: Module<D> + ?Sized> LeadsToModule<(D,)> for M {}

macro_rules! pointers {
    ($($type:ty),*) => {$(
        impl<Path, M: LeadsToModule<Path> + ?Sized> LeadsToModule<[Path; 1]> for $type {}
    )*};
}
pointers!(&M, Arc<M>, Rc<M>, Mutex<M>, RwLock<M>, RefCell<M>);

pub trait Holds<Path> {
    #[deprecated(
        note = "this field is a module on a device of its own: write the device parameter in its type, or mark it `#[module(skip)]`"
    )]
    fn neither_trained_nor_saved(&self) {}
}

impl<Path, T: LeadsToModule<Path> + ?Sized> Holds<Path> for &&Concrete<T> {}

pub trait IsPlain {
    fn neither_trained_nor_saved(&self) {}
}

// A `Param` is not `Clone`. A model may be, by hand, so a bound that says no more than that is not enough.
impl<T: Clone> IsPlain for &Concrete<T> {}
impl<T: Copy> IsPlain for &Parameter<T> {}

pub trait MayHold {
    #[deprecated(
        note = "if this field can hold parameters, say so in its type or on the struct, as in `M: Module<D>`; if not, mark it `#[module(skip)]`"
    )]
    fn neither_trained_nor_saved(&self) {}
}

impl<T: ?Sized> MayHold for Concrete<T> {}
impl<T: ?Sized> MayHold for Parameter<T> {}
