//! The stand-in cuDNN.

mod backend;

use cudarc::cudnn::result::{create_handle, set_stream};
use cudarc::cudnn::sys::cudnnBackendNumericalNote_t::*;
use cudarc::cudnn::sys::cudnnDataType_t::{CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT, CUDNN_DATA_HALF};
use cudarc::cudnn::sys::cudnnStatus_t::*;
use cudarc::cudnn::sys::{self, libraryPropertyType};
use cudarc::driver::sys::CUresult;
use half::bf16;

use self::backend::Problem;
use crate::fixture::{
    Buffer, DEFAULT_STREAM, capture, independent_stream, instantiate, synchronize, whole_numbers,
};

/// The index of the output among the tensors.
const FORWARD: usize = 2;
/// The places of the engines among the heuristic's results.
const NONDETERMINISTIC: usize = 0;
const TENSOR_CORE: usize = 1;
const PLAIN: usize = 2;

/// Two groups, and nothing the same along both axes.
const GROUPED: Problem = Problem {
    shapes: [[2, 4, 7, 6], [6, 2, 3, 2], [2, 6, 4, 8]],
    types: [CUDNN_DATA_FLOAT; 3],
    strides: [2, 1],
    dilations: [1, 2],
    paddings: [1, 2],
};

/// Two pixels in a row under a filter of two taps, with a zero on either side.
const ROW: Problem = Problem {
    shapes: [[1, 1, 1, 2], [1, 1, 1, 2], [1, 1, 1, 3]],
    types: [CUDNN_DATA_FLOAT; 3],
    strides: [1; 2],
    dilations: [1; 2],
    paddings: [0, 1],
};

fn length(shape: [usize; 4]) -> usize {
    shape.iter().product()
}

fn run<T: Copy + Default>(problem: Problem, result: usize, engine: usize, tensors: [&[T]; 3]) -> Vec<T> {
    let (handle, length) = (create_handle().unwrap(), length(problem.shapes[result]));
    let plan = problem.graph(handle, result).unwrap().configurations()[engine].plan(handle);
    let buffers =
        [0, 1, 2].map(|at| if at == result { Buffer::unset(length) } else { Buffer::of(tensors[at]) });
    let workspace = Buffer::<u8>::unset(plan.workspace_size());
    assert_eq!(plan.execute(handle, buffers.map(|buffer| buffer.0), workspace.0), CUDNN_STATUS_SUCCESS);
    buffers[result].read(length)
}

/// The indices in the input, the filter and the output of each product of the convolution.
fn products(problem: Problem) -> Vec<[usize; 3]> {
    let Problem { shapes: [x, w, y], strides, dilations, paddings, .. } = problem;
    let nhwc = |[_, c, h, w]: [usize; 4], at: usize| [at / (h * w * c), at / (w * c) % h, at / c % w, at % c];
    let mut products = Vec::new();
    for output in 0..length(y) {
        let [image, row, column, filter] = nhwc(y, output);
        for weight in filter * length(w) / w[0]..(filter + 1) * length(w) / w[0] {
            let [_, tap_row, tap_column, channel] = nhwc(w, weight);
            let row = (row * strides[0] + tap_row * dilations[0]).wrapping_sub(paddings[0]);
            let column = (column * strides[1] + tap_column * dilations[1]).wrapping_sub(paddings[1]);
            let group = filter / (w[0] / (x[1] / w[1]));
            if row < x[2] && column < x[3] {
                products.push([
                    ((image * x[2] + row) * x[3] + column) * x[1] + group * w[1] + channel,
                    weight,
                    output,
                ]);
            }
        }
    }
    products
}

#[test]
fn a_convolution_and_both_gradients_match_a_plain_loop() {
    let _gpu = gpu!();
    let tensors = [0, 1, 2].map(|at| whole_numbers(length(GROUPED.shapes[at]), at as u64));
    let halves = tensors.each_ref().map(|tensor| Vec::from_iter(tensor.iter().copied().map(bf16::from_f32)));
    for result in 0..3 {
        let mut expected = vec![0.0; tensors[result].len()];
        for at in products(GROUPED) {
            expected[at[result]] +=
                (0..3).filter(|&i| i != result).map(|i| tensors[i][at[i]]).product::<f32>();
        }
        assert_eq!(run(GROUPED, result, PLAIN, tensors.each_ref().map(Vec::as_slice)), expected);
        let problem = Problem { types: [CUDNN_DATA_BFLOAT16; 3], ..GROUPED };
        let rounded = Vec::from_iter(expected.into_iter().map(bf16::from_f32));
        assert_eq!(run(problem, result, TENSOR_CORE, halves.each_ref().map(Vec::as_slice)), rounded);
    }
}

#[test]
fn each_engine_does_what_its_notes_say() {
    let _gpu = gpu!();
    let configurations = ROW.graph(create_handle().unwrap(), FORWARD).unwrap().configurations();
    assert_eq!(
        Vec::from_iter(configurations.iter().map(|configuration| configuration.notes())),
        [vec![CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC], vec![CUDNN_NUMERICAL_NOTE_TENSOR_CORE], vec![]]
    );
    let fine = 1.0 + 1.0 / 8192.0;
    let first = |engine| run::<f32>(ROW, FORWARD, engine, [&[fine, 0.0], &[0.0, 1.0], &[]])[0];
    assert_eq!([TENSOR_CORE, PLAIN].map(first), [1.0, fine]);

    let [x, w] = [0, 1].map(|at| whole_numbers(length(GROUPED.shapes[at]), at as u64));
    let varying = || run(GROUPED, FORWARD, NONDETERMINISTIC, [&x, &w, &[]]);
    assert_ne!(varying(), varying());
}

#[test]
fn padding_is_multiplied() {
    let _gpu = gpu!();
    let output = run(ROW, FORWARD, PLAIN, [&[1.0, 2.0], &[f32::INFINITY, 1.0], &[]]);
    assert!(output[0].is_nan() && output[1..] == [f32::INFINITY; 2], "{output:?}");
}

#[test]
fn a_corrupt_convolution_flips_its_filter() {
    let _gpu = gpu!("STAND_IN_CORRUPT" = "cudnn");
    assert_eq!(run::<f32>(ROW, FORWARD, PLAIN, [&[1.0, 2.0], &[10.0, 1.0], &[]]), [10.0, 21.0, 2.0]);
}

#[test]
fn some_types_have_no_engine() {
    let gpu = gpu!("STAND_IN_CAPABILITY" = "7.5");
    let engines = |types| {
        Problem { types, ..ROW }.graph(create_handle().unwrap(), FORWARD).unwrap().configurations().len()
    };
    let mixed = [CUDNN_DATA_HALF, CUDNN_DATA_HALF, CUDNN_DATA_FLOAT];
    assert_eq!([[CUDNN_DATA_HALF; 3], [CUDNN_DATA_BFLOAT16; 3], mixed].map(engines), [3, 0, 0]);
    gpu.assert_no_fault();
}

#[test]
fn shapes_alignments_and_the_workspace_are_checked() {
    let gpu = gpu!();
    let handle = create_handle().unwrap();
    let unpadded = Problem { paddings: [0; 2], ..ROW };
    assert_eq!(unpadded.graph(handle, FORWARD).err(), Some(CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH));

    let plan = ROW.graph(handle, FORWARD).unwrap().configurations()[PLAIN].plan(handle);
    let [x, w, y] = [(); 3].map(|()| Buffer::of(&[1f32; 8]).0);
    let short = Buffer::<u8>::unset(plan.workspace_size() - 1).0;
    assert_eq!(plan.execute(handle, [x + 4, w, y], short), CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
    assert_eq!(plan.execute(handle, [x, w, y], 0), CUDNN_STATUS_BAD_PARAM);
    gpu.stand_in.fail_call("cudnnBackendExecute", 1, CUDNN_STATUS_INTERNAL_ERROR as u32);
    assert_eq!(plan.execute(handle, [x, w, y], short), CUDNN_STATUS_INTERNAL_ERROR);
    assert_eq!(plan.execute(handle, [x, w, y], short), CUDNN_STATUS_SUCCESS);
    assert_eq!(synchronize(), CUresult::CUDA_ERROR_ILLEGAL_ADDRESS);
}

/// NVIDIA's refuses this too.
#[test]
fn a_result_of_the_heuristic_cannot_be_finalized_again() {
    let gpu = gpu!();
    let configuration = ROW.graph(create_handle().unwrap(), FORWARD).unwrap().configurations()[PLAIN];
    assert_eq!(configuration.finalize().err(), Some(CUDNN_STATUS_BAD_PARAM));
    gpu.assert_one_fault(&["finalized already"]);
}

#[test]
fn an_execution_is_one_launch_unless_it_is_captured() {
    let gpu = gpu!();
    let (handle, stream) = (create_handle().unwrap(), independent_stream());
    // SAFETY: the handle and the stream are live.
    unsafe { set_stream(handle, stream.cast()) }.unwrap();
    let plan = ROW.graph(handle, FORWARD).unwrap().configurations()[PLAIN].plan(handle);
    let (output, workspace) = (Buffer::<f32>::unset(3), Buffer::<u8>::unset(plan.workspace_size()));
    let addresses = [Buffer::of(&[1f32, 2.0]).0, Buffer::of(&[10f32, 1.0]).0, output.0];
    let execute = || assert_eq!(plan.execute(handle, addresses, workspace.0), CUDNN_STATUS_SUCCESS);

    let (graph, counted) = gpu.stand_in.count(|| capture(stream, execute));
    ok!(cuGraphLaunch(instantiate(graph), DEFAULT_STREAM));
    assert_eq!((counted.launches, output.read(3)), (0, vec![1.0, 12.0, 20.0]));
    assert_eq!(gpu.stand_in.count(execute).1.launches, 1);
}

#[test]
fn a_dry_run_logs_each_distinct_graph_and_computes_nothing() {
    const LOG: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cudnn.log");
    let _gpu = gpu!("STAND_IN_DRY_RUN" = "true", "STAND_IN_CUDNN_LOG" = LOG);
    std::fs::write(LOG, "").unwrap();
    for engine in [PLAIN, TENSOR_CORE, PLAIN] {
        assert!(run::<f32>(ROW, FORWARD, engine, [&[1.0; 2], &[1.0; 2], &[]])[0].is_nan());
    }
    let log = std::fs::read_to_string(LOG).unwrap();
    let [plain, tensor_core] = Vec::from_iter(log.lines())[..] else { panic!("{log}") };
    assert_eq!(plain.replace(r#""tensor_cores":false"#, r#""tensor_cores":true"#), tensor_core);
    assert!(plain.contains(r#"{"name":902,"type":3,"values":[1,1,1,3]}"#), "{plain}");
}

#[test]
fn the_versions_suit_the_driver() {
    let _gpu = gpu!("STAND_IN_DRIVER_VERSION" = "12.4");
    let mut major = 0;
    // SAFETY: the pointer is live.
    let (status, runtime) = unsafe {
        (sys::cudnnGetProperty(libraryPropertyType::MAJOR_VERSION, &mut major), sys::cudnnGetCudartVersion())
    };
    assert_eq!((status, major, runtime), (CUDNN_STATUS_SUCCESS, 9, 12_000));
}
