//! The objects of cuDNN's graph interface, each of which is a list of attributes.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use situ_kernels::cuda::Address;

use super::super::driver::Handle;
use super::super::sys::{SUCCESS, Status, cudnn as sys};
use super::library::BINDING;
use crate::error::{Error, error};

/// A function that has failed, and its status.
pub(super) struct Failure(&'static str, Status);

impl Failure {
    pub(super) fn check(function: &'static str, status: Status) -> Result<(), Self> {
        if status == SUCCESS { Ok(()) } else { Err(Self(function, status)) }
    }

    /// Whether the library only does not take what it was asked for.
    pub(super) fn is_refusal(&self) -> bool {
        (sys::CUDNN_STATUS_BAD_PARAM..sys::CUDNN_STATUS_INTERNAL_ERROR).contains(&self.1)
    }

    pub(super) fn into_error(self) -> Error {
        let Self(function, status) = self;
        match status {
            sys::CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED => {
                error!(OutOfMemory, "{function} failed with status {status}")
            }
            _ => error!(Driver, "{function} failed with status {status}"),
        }
    }
}

/// Calls a function of cuDNN, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        Failure::check(stringify!($function), sys::$function(&BINDING, $($argument),*))
    };
}
pub(super) use call;

pub(super) enum Value<'a> {
    Integers(&'a [i64]),
    Float(f32),
    /// The type of a C enum, and one of its values.
    Enum(i32, i32),
    Addresses(&'a [Address]),
    Descriptor(&'a Descriptor),
    Handle(Handle<sys::cudnnContext>),
}

/// It must outlive the descriptors that name it.
pub(super) struct Descriptor(pub Handle<c_void>);

impl Descriptor {
    fn empty(kind: i32) -> Result<Self, Failure> {
        let mut handle = null_mut();
        // SAFETY: The pointer is to a local.
        unsafe { call!(cudnnBackendCreateDescriptor(kind, &mut handle)) }.map(|()| Self(Handle(handle)))
    }

    pub(super) fn new(kind: i32, attributes: &[(i32, Value<'_>)]) -> Result<Self, Failure> {
        let descriptor = Self::empty(kind)?;
        for (name, value) in attributes {
            let (kind, count, values): (_, _, *const c_void) = match value {
                Value::Integers(all) => (sys::CUDNN_TYPE_INT64, all.len(), all.as_ptr().cast()),
                Value::Addresses(all) => (sys::CUDNN_TYPE_VOID_PTR, all.len(), all.as_ptr().cast()),
                Value::Float(one) => (sys::CUDNN_TYPE_FLOAT, 1, from_ref(one).cast()),
                Value::Enum(kind, one) => (*kind, 1, from_ref(one).cast()),
                Value::Descriptor(one) => (sys::CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, from_ref(&one.0.0).cast()),
                Value::Handle(one) => (sys::CUDNN_TYPE_HANDLE, 1, from_ref(&one.0).cast()),
            };
            // SAFETY: The descriptor is alive, and the values have the type and the number that are given.
            unsafe { call!(cudnnBackendSetAttribute(descriptor.0.0, *name, kind, count as i64, values)) }?;
        }
        // SAFETY: The descriptor is alive.
        unsafe { call!(cudnnBackendFinalize(descriptor.0.0)) }.map(|()| descriptor)
    }

    /// Fills the start of `values` from an attribute, and returns how many the library has given.
    ///
    /// # Safety
    /// `T` must be what `kind` stands for.
    unsafe fn read<T>(&self, name: i32, kind: i32, values: &mut [T]) -> Result<usize, Failure> {
        let (mut count, room) = (0, values.len());
        // SAFETY: The descriptor is alive, and there is as much room as is said.
        unsafe {
            call!(cudnnBackendGetAttribute(
                self.0.0,
                name,
                kind,
                room as i64,
                &mut count,
                values.as_mut_ptr().cast()
            ))
        }?;
        Ok(room.min(count as usize))
    }

    pub(super) fn integer(&self, name: i32) -> Result<i64, Failure> {
        let mut value = [0_i64];
        // SAFETY: The types agree.
        unsafe { self.read(name, sys::CUDNN_TYPE_INT64, &mut value) }.map(|_| value[0])
    }

    /// What an engine says of its arithmetic.
    pub(super) fn numerical_notes(&self) -> Result<Vec<i32>, Failure> {
        let mut notes = [0_i32; 32];
        // SAFETY: A C enum is an `i32`.
        unsafe {
            self.read(sys::CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, sys::CUDNN_TYPE_NUMERICAL_NOTE, &mut notes)
        }
        .map(|count| notes[..count].into())
    }

    /// The first `most` descriptors in an attribute, which are of this `kind`.
    pub(super) fn children(&self, name: i32, kind: i32, most: usize) -> Result<Vec<Self>, Failure> {
        let mut children = (0..most).map(|_| Self::empty(kind)).collect::<Result<Vec<_>, _>>()?;
        let mut handles: Vec<_> = children.iter().map(|child| child.0.0).collect();
        // SAFETY: The types agree. The library fills the descriptors that it is given.
        children.truncate(unsafe { self.read(name, sys::CUDNN_TYPE_BACKEND_DESCRIPTOR, &mut handles) }?);
        Ok(children)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: The descriptor is alive, and is not used again.
        _ = unsafe { call!(cudnnBackendDestroyDescriptor(self.0.0)) };
    }
}
