//! The version of this file. One process may meet several, so the environment cannot give it.

use std::mem::MaybeUninit;

/// `install` makes the other versions by changing these bytes in a copy of the file.
static STAMP: [u8; 20] = *b"stand-in cuBLAS 13.1";

/// The major, minor and patch number.
pub fn get() -> [u32; 3] {
    let [.., tens, ones, _, minor] = std::hint::black_box(&STAMP).map(|byte| u32::from(byte % 16));
    [10 * tens + ones, minor, 0]
}

/// Answers for a `libraryPropertyType`, with a `cublasStatus_t`.
pub fn give_property(version: [u32; 3], property: u32, value: Option<&mut MaybeUninit<u32>>) -> u32 {
    const INVALID_VALUE: u32 = 7;
    let Some((&number, value)) = version.get(property as usize).zip(value) else { return INVALID_VALUE };
    value.write(number);
    0
}
