//! The version of this file. One process may meet several, so the environment cannot give it.

use super::status::INVALID_VALUE;
use crate::{Out, Status};

/// `install` makes the other versions by changing these bytes in a copy of the file.
static STAMP: [u8; 20] = *b"stand-in cuBLAS 13.1";

/// The major, minor and patch number.
pub fn get() -> [u32; 3] {
    let [.., tens, ones, _, minor] = std::hint::black_box(&STAMP).map(|byte| u32::from(byte % 16));
    [10 * tens + ones, minor, 0]
}

/// Answers for a `libraryPropertyType`.
pub fn give_property(version: [u32; 3], property: u32, value: Out<'_, u32>) -> Status {
    let Some((&number, value)) = version.get(property as usize).zip(value) else { return INVALID_VALUE };
    value.write(number);
    Status::SUCCESS
}
