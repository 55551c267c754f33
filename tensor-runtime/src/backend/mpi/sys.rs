//! From `mpi_abi.h` of the standard ABI, and from Open MPI's `mpi.h`. In both a handle is as wide as a pointer, so they
//! share every signature, and differ only in their constants.
#![allow(unsafe_code, non_camel_case_types, non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_void};

pub(super) const MPI_SUCCESS: i32 = 0;
pub(super) const MPI_ANY_SOURCE: i32 = -1;
/// The longest text that either ABI writes: the standard's `MPI_MAX_LIBRARY_VERSION_STRING`.
pub(super) const MAX_TEXT: usize = 8192;

/// A communicator, a datatype, an error handler or a request. Only the library looks behind it.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub(in crate::backend) struct Handle(pub usize);

/// As large as the standard's, and as aligned as Open MPI's.
#[repr(C, align(8))]
#[derive(Default)]
pub(in crate::backend) struct MPI_Status {
    pub MPI_SOURCE: i32,
    rest: [i32; 7],
}

/// The constants that differ.
#[derive(Clone, Copy)]
pub(super) struct Constants {
    pub MPI_COMM_WORLD: Handle,
    pub MPI_BYTE: Handle,
    pub MPI_ERRORS_RETURN: Handle,
    pub MPI_THREAD_SERIALIZED: i32,
}

impl Constants {
    pub(super) const STANDARD: Self = Self {
        MPI_COMM_WORLD: Handle(0x101),
        MPI_BYTE: Handle(0x247),
        MPI_ERRORS_RETURN: Handle(0x143),
        MPI_THREAD_SERIALIZED: 2048,
    };

    /// Its handles are the addresses of its symbols.
    pub(super) fn of_open_mpi<E>(address_of: impl Fn(&str) -> Result<usize, E>) -> Result<Self, E> {
        Ok(Self {
            MPI_COMM_WORLD: Handle(address_of("ompi_mpi_comm_world")?),
            MPI_BYTE: Handle(address_of("ompi_mpi_byte")?),
            MPI_ERRORS_RETURN: Handle(address_of("ompi_mpi_errors_return")?),
            MPI_THREAD_SERIALIZED: 2,
        })
    }
}

functions! {
    fn MPI_Get_library_version(text: *mut c_char, len: *mut i32);
    fn MPI_Error_string(code: i32, text: *mut c_char, len: *mut i32);

    fn MPI_Initialized(flag: *mut i32);
    fn MPI_Init_thread(argc: *mut i32, argv: *mut *mut *mut c_char, required: i32, provided: *mut i32);
    fn MPI_Finalize();
    fn MPI_Abort(comm: Handle, status: i32);

    fn MPI_Get_processor_name(text: *mut c_char, len: *mut i32);
    fn MPI_Comm_set_errhandler(comm: Handle, handler: Handle);
    fn MPI_Comm_rank(comm: Handle, rank: *mut i32);
    fn MPI_Comm_size(comm: Handle, size: *mut i32);

    fn MPI_Isend(from: *const c_void, count: i32, datatype: Handle, to: i32, tag: i32, comm: Handle, request: *mut Handle);
    fn MPI_Irecv(to: *mut c_void, count: i32, datatype: Handle, from: i32, tag: i32, comm: Handle, request: *mut Handle);
    fn MPI_Iprobe(from: i32, tag: i32, comm: Handle, flag: *mut i32, status: *mut MPI_Status);
    fn MPI_Get_count(status: *const MPI_Status, datatype: Handle, count: *mut i32);
    fn MPI_Test(request: *mut Handle, flag: *mut i32, status: *mut MPI_Status);
}
