//! NVIDIA's run-time compiler.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::ptr;

use super::choice::{Library, Misfit, Version};
use super::sys::{SUCCESS, Status, nvrtc as sys};
use crate::backend::libraries::locate::Part;
use crate::backend::libraries::{Binding, Missing, Opened};
use crate::error::{Result, ensure, error};

static BINDING: Binding = Binding::new(sys::SYMBOLS);

/// What a copy of the library says of itself. Only the chosen one outlives the search.
pub(super) struct Nvrtc {
    pub version: Version,
    /// What it can compile for, such as 80 for `sm_80`.
    architectures: Vec<u32>,
}

/// What to compile to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    /// Machine code for exactly this architecture, which any driver of the same major version loads.
    Cubin(u32),
    /// PTX, which the driver compiles on for a GPU that is newer than NVRTC.
    Ptx(u32),
}

impl Target {
    pub(super) fn options(self) -> [String; 5] {
        let architecture = match self {
            Self::Cubin(number) => format!("--gpu-architecture=sm_{number}"),
            Self::Ptx(number) => format!("--gpu-architecture=compute_{number}"),
        };
        // Without contraction, `a * b + c` means what it means in Rust and on the CPU. Line numbers cost no
        // speed, and let `compute-sanitizer` and profilers point at the source. Traced code is full of
        // unused variables, and warnings about them would bury an error.
        [
            architecture,
            "--fmad=false".into(),
            "--generate-line-info".into(),
            "--std=c++17".into(),
            "--disable-warnings".into(),
        ]
    }
}

/// Calls a function of NVRTC, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        check(sys::$function(&BINDING, $($argument),*))
    };
}

/// Reads what a pair of NVRTC's functions gives of a [`Program`]: first the size, then the bytes.
macro_rules! output {
    ($program:ident, $size:ident, $read:ident) => {{
        let mut len = 0;
        // SAFETY: The program is alive, and the pointer is to a local.
        unsafe { call!($size($program.0, &mut len)) }?;
        let mut bytes = vec![0_u8; len];
        // SAFETY: The buffer has the size that NVRTC has just named, which includes any final zero.
        unsafe { call!($read($program.0, bytes.as_mut_ptr().cast())) }.map(|()| bytes)
    }};
}

fn check(status: Status) -> Result<()> {
    ensure!(status == SUCCESS, Driver, "NVRTC failed with error {status}");
    Ok(())
}

impl Library for Nvrtc {
    const NAME: &str = "NVRTC";
    const PART: Part = Part::Nvrtc;
    const WHEEL: &str = "nvidia-cuda-nvrtc";

    fn binding() -> &'static Binding {
        &BINDING
    }

    fn inspect(opened: &Opened) -> Result<Self, Missing> {
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: The pointers are to locals, and the list has the length that NVRTC named. A failure leaves the
        // zeros, which no GPU matches.
        let architectures = unsafe {
            sys::nvrtcVersion(opened, &mut major, &mut minor);
            sys::nvrtcGetNumSupportedArchs(opened, &mut count);
            let mut architectures = vec![0; count.unsigned_abs() as usize];
            sys::nvrtcGetSupportedArchs(opened, architectures.as_mut_ptr());
            architectures
        };
        let architectures = architectures.into_iter().map(i32::unsigned_abs).collect();
        Ok(Self { version: (major.unsigned_abs(), minor.unsigned_abs()), architectures })
    }

    fn version(&self) -> Version {
        self.version
    }

    fn misfit_with_gpu(&self, driver: Version, capability: Version) -> Option<Misfit> {
        match self.target(capability) {
            None => Some(Misfit::Gpu),
            // Unlike machine code, PTX also needs a driver as new as its compiler's minor version.
            Some(Target::Ptx(_)) if self.version > driver => Some(Misfit::Driver(self.version)),
            Some(_) => None,
        }
    }
}

impl Nvrtc {
    /// `None` for a GPU that is older than all it knows.
    pub(super) fn target(&self, (major, minor): Version) -> Option<Target> {
        let own = major * 10 + minor;
        let nearest = self.architectures.iter().copied().filter(|&known| known <= own).max()?;
        Some(if nearest == own { Target::Cubin(own) } else { Target::Ptx(nearest) })
    }

    pub(super) fn compile(&self, source: &str, name: &str, target: Target) -> Result<Vec<u8>> {
        let c_string = |text: &str| {
            CString::new(text).map_err(|_| error!(Driver, "the source of `{name}` holds a zero byte"))
        };
        let (source, file) = (c_string(source)?, c_string(&format!("{name}.cu"))?);
        let options = target.options().iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut handle = ptr::null_mut();
        // SAFETY: The strings outlive the call, and there are no headers.
        unsafe {
            call!(nvrtcCreateProgram(
                &mut handle,
                source.as_ptr(),
                file.as_ptr(),
                0,
                ptr::null(),
                ptr::null()
            ))
        }?;
        let program = Program(handle);
        // SAFETY: The program is alive, and `pointers` has as many C strings as is said.
        let compiled =
            unsafe { call!(nvrtcCompileProgram(program.0, pointers.len() as i32, pointers.as_ptr())) };
        if let Err(error) = compiled {
            let log = output!(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog)?;
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(error!(Driver, "{} on the kernel `{name}`:\n{}", error.message(), log.trim_end()));
        }
        match target {
            Target::Cubin(_) => output!(program, nvrtcGetCUBINSize, nvrtcGetCUBIN),
            Target::Ptx(_) => output!(program, nvrtcGetPTXSize, nvrtcGetPTX),
        }
    }
}

struct Program(*mut sys::_nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: The program is alive, and is not used again.
        _ = unsafe { call!(nvrtcDestroyProgram(&mut self.0)) };
    }
}
