//! From `cublasLt.h`.

functions! {
    fn cublasLtGetProperty(property: i32, value: *mut i32);
}
