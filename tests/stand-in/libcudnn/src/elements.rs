//! Moves the values of an attribute to and from the caller's array.

use std::ffi::c_void;
use std::sync::Arc;

use stand_in_library::{Handle, Handles, Result};

use crate::descriptor::{Descriptor, Values};
use crate::names::{BAD_PARAM, Element};

pub static DESCRIPTORS: Handles<Arc<Descriptor>> = Handles::new("descriptor", BAD_PARAM);

/// A descriptor that is ready for use.
pub fn finalized(handle: Handle) -> Result<Arc<Descriptor>> {
    let descriptor = DESCRIPTORS.get(handle)?;
    descriptor.check_finalized()?;
    Ok(descriptor)
}

/// # Safety
/// `array` points at `count` values of `T`.
unsafe fn each<T>(array: *const c_void, count: usize) -> impl Iterator<Item = T> {
    // SAFETY: the caller vouches for each index below `count`.
    (0..count).map(move |index| unsafe { array.cast::<T>().add(index).read_unaligned() })
}

/// # Safety
/// `array` points at `count` values of the C type that `element` names.
pub unsafe fn read(element: Element, array: *const c_void, count: usize) -> Result<Values> {
    use Element::*;
    // SAFETY: each arm reads the C type of its elements.
    Ok(unsafe {
        match element {
            Boolean => Values::Integers(each::<u8>(array, count).map(i64::from).collect()),
            DataType | ConvolutionMode | HeuristicMode | NumericalNote => {
                Values::Integers(each::<i32>(array, count).map(i64::from).collect())
            }
            Handle | Int64 | Pointer => Values::Integers(each(array, count).collect()),
            Float => Values::Reals(each::<f32>(array, count).map(f64::from).collect()),
            Double => Values::Reals(each(array, count).collect()),
            Descriptor => Values::Descriptors(each(array, count).map(finalized).collect::<Result<_>>()?),
        }
    })
}

/// Writes as many values as there is room for, and returns how many. A descriptor is copied into the one
/// that the caller has put at its place.
///
/// # Safety
/// `array` has room for `room` values of the C type that `element` names. Descriptors there are initialised.
pub unsafe fn write(element: Element, values: Values, array: *mut c_void, room: usize) -> Result<usize> {
    let count = values.len().min(room);
    match values {
        Values::Integers(values) => {
            for (index, &value) in values[..count].iter().enumerate() {
                // SAFETY: the index is below `room`. Only these two types of integer can be read back.
                unsafe {
                    match element {
                        Element::Int64 => array.cast::<i64>().add(index).write_unaligned(value),
                        _ => array.cast::<i32>().add(index).write_unaligned(value as i32),
                    }
                }
            }
        }
        Values::Descriptors(values) => {
            // SAFETY: `count` is at most `room`.
            for (handle, value) in unsafe { each::<Handle>(array, count) }.zip(values) {
                DESCRIPTORS.get(handle)?.check_kind(value.kind)?;
                DESCRIPTORS.with(handle, |descriptor| *descriptor = value)?;
            }
        }
        Values::Reals(_) => unreachable!("no such attribute can be read back"),
    }
    Ok(count)
}
