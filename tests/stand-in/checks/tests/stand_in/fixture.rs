//! A fresh context for each test, and shorthand for the driver's C interface.

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::process::Command;
use std::ptr::{self, null_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::{
    CUcontext, CUfunction, CUgraph, CUgraphExec, CUmodule, CUresult, CUstream, CUstreamCaptureMode,
};
use cudarc::nvrtc::{result as nvrtc, sys as nvrtc_sys};
use stand_in_control::StandIn;

/// Calls the driver, and yields its status.
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the tests pass only live host pointers, and the stand-in checks everything else.
        unsafe { cudarc::driver::sys::$function($($argument),*) }
    };
}

/// Calls the driver, which must succeed.
macro_rules! ok {
    ($($call:tt)*) => {
        assert_eq!(status!($($call)*), cudarc::driver::sys::CUresult::CUDA_SUCCESS, stringify!($($call)*))
    };
}

/// Calls the driver for the value that it returns through its first argument.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut value = Default::default();
        ok!($function(&mut value $(, $argument)*));
        value
    }};
}

/// Yields a [`Gpu`], or skips the test. Variables that are given describe its machine.
macro_rules! gpu {
    () => {
        match $crate::fixture::Gpu::open() {
            Some(gpu) => gpu,
            None => return,
        }
    };
    ($($name:literal = $value:expr),+) => {
        match $crate::fixture::continues_with(&[$(($name, $value)),+]) {
            true => gpu!(),
            false => return,
        }
    };
}

/// The `kernelParams` of a launch.
macro_rules! arguments {
    ($($value:expr),*) => {
        &mut [$(std::ptr::from_ref(&$value).cast_mut().cast()),*]
    };
}

pub const DEFAULT_STREAM: CUstream = null_mut();

/// Typed device memory, freed with its context. As a kernel argument it is a pointer.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Buffer<T>(pub u64, PhantomData<T>);

impl<T: Copy + Default> Buffer<T> {
    pub fn unset(length: usize) -> Self {
        Self(get!(cuMemAlloc_v2(length * size_of::<T>())), PhantomData)
    }

    pub fn of(values: &[T]) -> Self {
        let buffer = Self::unset(values.len());
        ok!(cuMemcpyHtoD_v2(buffer.0, values.as_ptr().cast(), size_of_val(values)));
        ok!(cuStreamSynchronize(DEFAULT_STREAM));
        buffer
    }

    pub fn read(self, length: usize) -> Vec<T> {
        let mut values = vec![T::default(); length];
        ok!(cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), self.0, length * size_of::<T>()));
        values
    }
}

/// The stand-in, if the environment has both it and NVRTC.
pub fn find_stand_in() -> Option<StandIn> {
    // SAFETY: NVRTC may be loaded at any time.
    let found = StandIn::find().filter(|_| unsafe { nvrtc_sys::is_culib_present() });
    if found.is_none() {
        let remedy = "needs NVRTC and the stand-in: run it with `SITU_STAND_IN=1 tests/with-cuda`";
        assert!(["CI", "SITU_REQUIRE_CUDA"].iter().all(|name| std::env::var_os(name).is_none()), "{remedy}");
        eprintln!("skipped: {remedy}");
    }
    found
}

/// Whether this process has `variables`. The driver reads them once, so if it has not, the current test runs
/// again in one that has, and must pass there.
pub fn continues_with(variables: &[(&str, &str)]) -> bool {
    if variables.iter().all(|&(name, value)| std::env::var(name).is_ok_and(|set| set == value)) {
        return true;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().expect("a test's thread has its name")])
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "with {variables:?}: {report}");
    false
}

/// Sole use of both devices, with device 0 current. Faults are sticky, so tests cannot share a context.
pub struct Gpu {
    pub stand_in: StandIn,
    pub contexts: [CUcontext; 2],
    earlier_faults: usize,
    _turn: MutexGuard<'static, ()>,
}

impl Gpu {
    pub fn open() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let stand_in = find_stand_in()?;
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        ok!(cuInit(0));
        let contexts = [0, 1].map(|device| get!(cuDevicePrimaryCtxRetain(device)));
        ok!(cuCtxSetCurrent(contexts[0]));
        Some(Self { stand_in, contexts, earlier_faults: stand_in.faults().len(), _turn: turn })
    }

    pub fn select(&self, device: usize) {
        ok!(cuCtxSetCurrent(self.contexts[device]));
    }

    #[track_caller]
    pub fn assert_no_fault(&self) {
        assert_eq!(self.stand_in.faults()[self.earlier_faults..], [""; 0]);
    }

    #[track_caller]
    pub fn assert_one_fault(&self, phrases: &[&str]) {
        let faults = self.stand_in.faults().split_off(self.earlier_faults);
        assert!(
            matches!(&faults[..], [fault] if phrases.iter().all(|phrase| fault.contains(phrase))),
            "{faults:?}"
        );
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        for device in [0, 1] {
            ok!(cuDevicePrimaryCtxRelease_v2(device));
        }
    }
}

/// Compiles to a CUBIN for an `sm_` architecture, and to PTX for a `compute_` one.
pub fn compile(source: &str, architecture: &str) -> Vec<u8> {
    let source = CString::new(format!("#define KERNEL extern \"C\" __global__ void\n{source}")).unwrap();
    let program = nvrtc::create_program(&source, None).unwrap();
    // SAFETY: the program is live until the last line, and each buffer has the size that NVRTC asked for.
    unsafe {
        if nvrtc::compile_program(program, &["--fmad=false", "-lineinfo", &format!("-arch={architecture}")])
            .is_err()
        {
            let log: Vec<_> =
                nvrtc::get_program_log(program).unwrap().into_iter().map(|byte| byte as u8).collect();
            panic!("{}", String::from_utf8_lossy(&log));
        }
        let mut size = 0;
        nvrtc_sys::nvrtcGetCUBINSize(program, &mut size).result().unwrap();
        let mut image = vec![0; size];
        if size > 0 {
            nvrtc_sys::nvrtcGetCUBIN(program, image.as_mut_ptr()).result().unwrap();
        } else {
            image = nvrtc::get_ptx(program).unwrap();
        }
        nvrtc::destroy_program(program).unwrap();
        image.into_iter().map(|byte| byte as u8).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Module(pub CUmodule);

impl Module {
    pub fn new(source: &str) -> Self {
        Self::load(&compile(source, "sm_80")).unwrap()
    }

    pub fn load(image: &[u8]) -> Result<Self, CUresult> {
        let mut module = null_mut();
        match status!(cuModuleLoadData(&mut module, image.as_ptr().cast())) {
            CUresult::CUDA_SUCCESS => Ok(Self(module)),
            error => Err(error),
        }
    }

    /// A launch of one thread on the default stream, to be adjusted.
    pub fn kernel(self, name: &str) -> Launch {
        let name = CString::new(name).unwrap();
        let function = get!(cuModuleGetFunction(self.0, name.as_ptr()));
        Launch { function, grid: [1; 3], block: [1; 3], shared: 0, stream: DEFAULT_STREAM }
    }
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub function: CUfunction,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: CUstream,
}

impl Launch {
    pub fn over(self, blocks: usize, threads: usize) -> Self {
        Self { grid: [blocks as u32, 1, 1], block: [threads as u32, 1, 1], ..self }
    }

    pub fn submit(self, arguments: &mut [*mut c_void]) -> CUresult {
        let Self { function, grid: [gx, gy, gz], block: [bx, by, bz], shared, stream } = self;
        status!(cuLaunchKernel(
            function,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            shared,
            stream,
            arguments.as_mut_ptr(),
            ptr::null_mut()
        ))
    }

    /// Queues a launch that the driver must accept.
    #[track_caller]
    pub fn queue(self, arguments: &mut [*mut c_void]) {
        assert_eq!(self.submit(arguments), CUresult::CUDA_SUCCESS);
    }
}

pub fn synchronize() -> CUresult {
    status!(cuCtxSynchronize())
}

/// A stream that does not take turns with the default stream.
pub fn independent_stream() -> CUstream {
    get!(cuStreamCreate(1))
}

/// The graph of what `work` gives to `stream`.
pub fn capture(stream: CUstream, work: impl FnOnce()) -> CUgraph {
    ok!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    work();
    let mut graph = null_mut();
    ok!(cuStreamEndCapture(stream, &mut graph));
    graph
}

pub fn instantiate(graph: CUgraph) -> CUgraphExec {
    get!(cuGraphInstantiateWithFlags(graph, 0))
}

/// Scattered values from -8 to 7, which every format holds and whose sums of products are exact in `f32`.
pub fn whole_numbers(length: usize, mut seed: u64) -> Vec<f32> {
    let next = |_| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed as i64 >> 60) as f32
    };
    (0..length).map(next).collect()
}
