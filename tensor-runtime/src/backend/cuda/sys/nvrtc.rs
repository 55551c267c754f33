//! From `nvrtc.h`.

use std::ffi::c_char;

pub(crate) enum _nvrtcProgram {}

functions! {
    fn nvrtcVersion(major: *mut i32, minor: *mut i32);
    fn nvrtcGetNumSupportedArchs(count: *mut i32);
    fn nvrtcGetSupportedArchs(architectures: *mut i32);

    fn nvrtcCreateProgram(
        program: *mut *mut _nvrtcProgram, source: *const c_char, name: *const c_char,
        header_count: i32, headers: *const *const c_char, header_names: *const *const c_char,
    );
    fn nvrtcDestroyProgram(program: *mut *mut _nvrtcProgram);
    fn nvrtcCompileProgram(program: *mut _nvrtcProgram, option_count: i32, options: *const *const c_char);

    fn nvrtcGetProgramLogSize(program: *mut _nvrtcProgram, bytes: *mut usize);
    fn nvrtcGetProgramLog(program: *mut _nvrtcProgram, log: *mut c_char);
    fn nvrtcGetCUBINSize(program: *mut _nvrtcProgram, bytes: *mut usize);
    fn nvrtcGetCUBIN(program: *mut _nvrtcProgram, cubin: *mut c_char);
    fn nvrtcGetPTXSize(program: *mut _nvrtcProgram, bytes: *mut usize);
    fn nvrtcGetPTX(program: *mut _nvrtcProgram, ptx: *mut c_char);
}
