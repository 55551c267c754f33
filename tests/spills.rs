//! Compiles the kernels that the other tests have left in `SITU_CACHE_DIR` for four generations of GPUs, and checks
//! that none spills registers to memory, or in `f32` takes so many that a multiprocessor holds only one block. The
//! assembler is allowed all the registers there are, so the second would fail first. `tests/run` runs it last.
//!
//! A kernel has a variant for each element type and layout. The longest of each kind stands for the others, unless
//! `SITU_TEST_ALL_VARIANTS` is set.
#![allow(unsafe_code)]

mod support;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};

use libloading::Library;

const ARCHITECTURES: [u32; 4] = [75, 80, 90, 120];
/// Two blocks of 256 threads fit the 65,536 registers of a multiprocessor.
const MOST_REGISTERS: u32 = 128;

/// A test's function that sums all methods of a float, as no model would. Its gradient need only not spill.
const EVERY_METHOD: &str = "situ_all_float_methods";

/// Attention on tensor cores, which Turing lacks, has blocks of 128 threads.
const TENSOR_CORES: &str = "mma.sync";

/// The second derivative of that function is the one kernel that is known to spill.
fn is_exempt(source: &CStr) -> bool {
    let source = source.to_string_lossy();
    source.contains(EVERY_METHOD) && source.lines().count() > 2000
}

/// Whether the assembler's `log` reports no spill, and few enough registers. An `f64` takes two.
fn is_lean(source: &CStr, log: &str) -> bool {
    let may_take_all =
        ["f64 real;", EVERY_METHOD, TENSOR_CORES].iter().any(|mark| source.to_string_lossy().contains(mark));
    let before = |words: &str| -> Option<u32> { log.split_once(words)?.0.rsplit(' ').next()?.parse().ok() };
    before(" bytes spill stores") == Some(0)
        && before(" registers").is_some_and(|used| may_take_all || used <= MOST_REGISTERS)
}

/// What NVRTC and its assembler say of `source`, as `Ok` if it compiled.
fn compile(nvrtc: &Library, source: &CStr, architecture: u32) -> Result<String, String> {
    type Program = *mut c_void;
    type Create = unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        i32,
        *const c_void,
        *const c_void,
    ) -> i32;
    let target = CString::new(format!("--gpu-architecture=sm_{architecture}")).unwrap();
    // Without `--no-cache`, NVRTC may answer from the driver's cache and never run the assembler.
    let options = [
        &target,
        c"--fmad=false",
        c"--std=c++17",
        c"--disable-warnings",
        c"--ptxas-options=-v",
        c"--no-cache",
    ]
    .map(CStr::as_ptr);
    // SAFETY: The signatures are those of `nvrtc.h`, the strings outlive the calls, and the log gets the size that
    // NVRTC names.
    let (status, log) = unsafe {
        let (mut program, mut len) = (null_mut(), 0);
        nvrtc.get::<Create>("nvrtcCreateProgram").unwrap()(
            &mut program,
            source.as_ptr(),
            null(),
            0,
            null(),
            null(),
        );
        let build = nvrtc
            .get::<unsafe extern "C" fn(Program, i32, *const *const c_char) -> i32>("nvrtcCompileProgram");
        let status = build.unwrap()(program, options.len() as i32, options.as_ptr());
        nvrtc.get::<unsafe extern "C" fn(Program, *mut usize) -> i32>("nvrtcGetProgramLogSize").unwrap()(
            program, &mut len,
        );
        let mut log = vec![0_u8; len];
        nvrtc.get::<unsafe extern "C" fn(Program, *mut u8) -> i32>("nvrtcGetProgramLog").unwrap()(
            program,
            log.as_mut_ptr(),
        );
        nvrtc.get::<unsafe extern "C" fn(*mut Program) -> i32>("nvrtcDestroyProgram").unwrap()(&mut program);
        (status, String::from_utf8_lossy(&log).into_owned())
    };
    if status == 0 { Ok(log) } else { Err(log) }
}

/// The sources to compile, by kind. A cached file is 8 bytes of checksum, then the source up to a zero.
fn sources(folder: &std::path::Path) -> std::io::Result<BTreeMap<String, CString>> {
    let (mut chosen, takes_all) =
        (BTreeMap::<_, CString>::new(), std::env::var_os("SITU_TEST_ALL_VARIANTS").is_some());
    for entry in folder.read_dir()? {
        let (file, bytes) = entry.and_then(|entry| Ok((entry.file_name(), std::fs::read(entry.path())?)))?;
        if !file.as_encoded_bytes().ends_with(b".kernel") {
            continue;
        }
        let (file, source) = (file.to_string_lossy(), CStr::from_bytes_until_nul(&bytes[8..]).unwrap());
        if is_exempt(source) {
            continue;
        }
        let marks =
            ["f64 real;", "define TEAM 256", "define SEARCH 1", "define WIDTH 128", "define EXTRAS 1"]
                .map(|mark| source.to_string_lossy().contains(mark));
        let kind =
            if takes_all { file.into() } else { format!("{} {marks:?}", file.split('-').next().unwrap()) };
        let longest = chosen.entry(kind).or_default();
        if source.count_bytes() > longest.count_bytes() {
            *longest = source.into();
        }
    }
    Ok(chosen)
}

#[test]
#[ignore = "it reads what the other tests have compiled; tests/run runs it after them"]
fn every_kernel_compiles_for_four_generations_with_few_registers() -> std::io::Result<()> {
    if !support::is_present::<situ::Cuda<0>>() {
        return Ok(());
    }
    let sources =
        sources(std::env::var_os("SITU_CACHE_DIR").expect("SITU_CACHE_DIR names the kernels").as_ref())?;
    assert!(
        sources.len() > 100,
        "only {} kinds of kernel are cached: run the conformance suite first",
        sources.len()
    );
    // SAFETY: situ has loaded NVRTC already, so this only finds it again.
    let nvrtc =
        unsafe { Library::new("libnvrtc.so.13").or_else(|_| Library::new("libnvrtc.so.12")) }.unwrap();
    let faults_for = |architecture| {
        let fault = |(kind, source): (_, &CString)| {
            let report = compile(&nvrtc, source, architecture);
            (!report.as_deref().is_ok_and(|log| is_lean(source, log)))
                .then(|| format!("{kind} on sm_{architecture}: {report:?}"))
        };
        let runs_there = |(_, source): &(_, &CString)| {
            architecture >= 80 || !source.to_string_lossy().contains(TENSOR_CORES)
        };
        sources.iter().filter(runs_there).filter_map(fault).collect::<Vec<_>>()
    };
    let faults = std::thread::scope(|scope| {
        ARCHITECTURES
            .map(|architecture| scope.spawn(move || faults_for(architecture)))
            .map(|thread| thread.join().unwrap())
    });
    assert!(faults.iter().all(Vec::is_empty), "{}", faults.concat().join("\n"));
    Ok(())
}
