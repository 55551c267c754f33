//! situ's declarations of NVIDIA's functions and constants, beside those that cudarc generated from the headers.
//! The stand-in cannot show a mistake that it shares with them.
#![allow(non_camel_case_types, non_snake_case)]

use std::any::{type_name, type_name_of_val};

/// A function's type without module paths, and with each C enum as an `i32`.
fn plain(signature: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let shorten = |piece: &str| {
        let path = piece.trim_end_matches(|c| !is_in_path(c));
        let name = path.rsplit("::").next().unwrap();
        let is_opaque = [
            "_st",
            "Context",
            "Opaque_t",
            "MatmulAlgo_t",
            "HeuristicResult_t",
            "_nvrtcProgram",
            "ncclComm",
            "ncclUniqueId",
        ]
        .iter()
        .any(|end| name.ends_with(end));
        let name = if path.starts_with("cudarc::") && !is_opaque { "i32" } else { name };
        format!("{name}{}", &piece[path.len()..])
    };
    signature.split_inclusive(|c| !is_in_path(c)).map(shorten).collect()
}

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {$(
        #[test]
        fn $name() {
            let generated: unsafe fn($(functions!(@inferred $parameter)),*) -> _ = crate::generated::$name;
            let declared = crate::type_name::<unsafe fn($($type),*) -> functions!(@result $($result)?)>();
            assert_eq!(crate::plain(declared), crate::plain(crate::type_name_of_val(&generated)));
        }
    )*};
    (@inferred $parameter:ident) => { _ };
    (@result) => { i32 };
    (@result $result:ty) => { $result };
}

macro_rules! constants {
    ($($enum:ident as $type:ty { $($name:ident = $value:literal,)* })*) => {$(
        #[test]
        fn $enum() {
            $(assert_eq!(crate::generated::$enum::$name as $type, $value, stringify!($name));)*
        }
    )*};
}

mod generated {
    pub use cudarc::cublas::sys::{
        cublasComputeType_t, cublasStatus_t, cudaDataType_t, libraryPropertyType, *,
    };
    pub use cudarc::cublaslt::sys::*;
    pub use cudarc::cudnn::sys::*;
    // CUDA 13 names only the second version, which has the same type. Drivers have both, but those before 12.8 only the first.
    pub use cudarc::driver::sys::{cuEventElapsedTime_v2 as cuEventElapsedTime, *};
    pub use cudarc::nccl::sys::*;
    pub use cudarc::nvrtc::sys::*;
}

#[path = "../../../../tensor-runtime/src/backend/cuda/sys/cublas.rs"]
mod cublas;
#[path = "../../../../tensor-runtime/src/backend/cuda/sys/cublas_lt.rs"]
mod cublas_lt;
#[path = "../../../../tensor-runtime/src/backend/cuda/sys/cudnn.rs"]
mod cudnn;
#[path = "../../../../tensor-runtime/src/backend/cuda/sys/driver.rs"]
mod driver;
#[path = "../../../../tensor-runtime/src/backend/cuda/sys/nccl.rs"]
mod nccl;
#[path = "../../../../tensor-runtime/src/backend/cuda/sys/nvrtc.rs"]
mod nvrtc;

macro_rules! assert_same_fields {
    ($module:ident::$name:ident: $($field:ident),*) => {
        assert_eq!(size_of::<$module::$name>(), size_of::<generated::$name>());
        $(assert_eq!(std::mem::offset_of!($module::$name, $field), std::mem::offset_of!(generated::$name, $field));)*
    };
}

#[test]
fn structs_have_their_fields_in_the_same_places() {
    assert_same_fields!(cublas_lt::cublasLtMatmulAlgo_t: data);
    assert_same_fields!(cublas_lt::cublasLtMatmulHeuristicResult_t: algo, workspaceSize, state, wavesCount, reserved);
    assert_same_fields!(nccl::ncclUniqueId: internal);
    assert_same_fields!(driver::CUDA_KERNEL_NODE_PARAMS_v2_st: func, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY,
        blockDimZ, sharedMemBytes, kernelParams, extra, kern, ctx);
}
