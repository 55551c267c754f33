//! `mma`, `ldmatrix` and `cp.async`.

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::CUresult::{self, *};
use half::{bf16, f16};

use crate::fixture::{Buffer, Launch, Module, compile, synchronize, whole_numbers};

fn kernel(name: &str) -> Launch {
    Module::new(include_str!("kernels/tensor_cores.cu")).kernel(name).over(1, 32)
}

/// A, B and their product, row-major.
fn matrices() -> [Vec<f32>; 3] {
    let (a, b) = (whole_numbers(16 * 16, 1), whole_numbers(16 * 8, 2));
    let product =
        (0..16 * 8).map(|at| (0..16).map(|k| a[at / 8 * 16 + k] * b[k * 8 + at % 8]).sum()).collect();
    [a, b, product]
}

fn halves(values: &[f32], is_bf16: bool) -> Buffer<u16> {
    let bits =
        |&value| if is_bf16 { bf16::from_f32(value).to_bits() } else { f16::from_f32(value).to_bits() };
    Buffer::of(&Vec::from_iter(values.iter().map(bits)))
}

#[test]
fn mma_takes_its_fragments_where_the_manual_puts_them() {
    let _gpu = gpu!();
    let ([a, b, product], c, kernel) = (matrices(), whole_numbers(16 * 8, 3), kernel("by_elements"));
    for is_bf16 in [false, true] {
        let sums = Buffer::of(&c);
        kernel.queue(arguments![halves(&a, is_bf16), halves(&b, is_bf16), sums, is_bf16, 32]);
        assert_eq!(sums.read(128), Vec::from_iter(product.iter().zip(&c).map(|(product, c)| product + c)));
    }
}

fn multiplies_tiles_rightly() -> bool {
    let ([a, b, product], sums) = (matrices(), Buffer::<f32>::unset(128));
    kernel("by_tiles").queue(arguments![halves(&a, false), halves(&b, false), sums]);
    sums.read(128) == product
}

#[test]
fn tiles_from_ldmatrix_are_fragments_for_mma() {
    let _gpu = gpu!();
    assert!(multiplies_tiles_rightly());
}

#[test]
fn a_corrupt_mma_is_wrong_without_a_fault() {
    let gpu = gpu!("STAND_IN_CORRUPT" = "graphs,mma");
    assert!(!multiplies_tiles_rightly());
    gpu.assert_no_fault();
}

#[test]
fn mma_needs_the_whole_warp() {
    for (threads, lanes) in [(31, 32), (32, 31)] {
        let gpu = gpu!();
        let zeros = Buffer::of(&[0f32; 128]);
        kernel("by_elements").over(1, threads).queue(arguments![zeros, zeros, zeros, false, lanes]);
        assert_eq!(synchronize(), CUDA_ERROR_LAUNCH_FAILED);
        gpu.assert_one_fault(&["whole warp", "0x7fffffff"]);
    }
}

#[test]
fn the_instructions_need_a_target_of_sm_80() {
    let gpu = gpu!();
    let image = compile("KERNEL wait() { asm volatile(\"cp.async.wait_all;\"); }", "compute_80");
    let image = String::from_utf8(image).unwrap().replace("sm_80", "sm_75");
    assert_eq!(Module::load(image.as_bytes()).err(), Some(CUDA_ERROR_INVALID_PTX));
    gpu.assert_one_fault(&["needs sm_80"]);
}

#[test]
fn a_short_source_is_filled_with_zeros_and_an_empty_one_is_not_read() {
    let _gpu = gpu!();
    let (kernel, output) = (kernel("pipeline").over(1, 1), Buffer::<u8>::unset(16));
    kernel.queue(arguments![Buffer::of(&[7u8; 5]), output, 5, 0, 0, false, false]);
    assert_eq!(output.read(16), [7, 7, 7, 7, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    kernel.queue(arguments![1u64, output, 0, 0, 0, false, false]);
    assert_eq!(output.read(16), [0; 16]);
}

fn pipeline(group: i32, distance: i32, syncs_first: bool, syncs_last: bool) -> CUresult {
    let (input, output) = (Buffer::of(&[1; 256]), Buffer::<i32>::unset(256));
    kernel("pipeline").over(2, 64).queue(arguments![
        input,
        output,
        16,
        group,
        distance,
        syncs_first,
        syncs_last
    ]);
    synchronize()
}

#[test]
fn a_group_is_unset_until_its_own_wait() {
    let gpu = gpu!();
    assert_eq!(pipeline(0, 0, false, false), CUDA_SUCCESS);
    assert_eq!(pipeline(1, 0, true, true), CUDA_ERROR_LAUNCH_FAILED);
    gpu.assert_one_fault(&["unset shared memory", "cp.async"]);
}

#[test]
fn another_threads_copy_needs_a_barrier_after_the_wait() {
    let gpu = gpu!();
    assert_eq!(pipeline(0, 33, false, true), CUDA_SUCCESS);
    assert_eq!(pipeline(0, 1, true, false), CUDA_ERROR_LAUNCH_FAILED);
    gpu.assert_one_fault(&["shared-memory race", "thread 1 wrote"]);
}

#[test]
fn a_kernel_may_opt_in_to_99_kib() {
    let _gpu = gpu!();
    let function = kernel("by_elements").function;
    let opt_in =
        |size| status!(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, size));
    assert_eq!([99 << 10, (99 << 10) + 1].map(opt_in), [CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE]);
}
