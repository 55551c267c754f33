//! `cublasStatus_t` codes.

#![expect(missing_docs, reason = "the names are NVIDIA's")]

use crate::Status;

pub const NOT_INITIALIZED: Status = Status(1);
pub const INVALID_VALUE: Status = Status(7);
pub const ARCH_MISMATCH: Status = Status(8);
pub const EXECUTION_FAILED: Status = Status(13);
pub const INTERNAL_ERROR: Status = Status(14);
pub const NOT_SUPPORTED: Status = Status(15);
