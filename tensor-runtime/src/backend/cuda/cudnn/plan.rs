//! From the sizes of a convolution to a graph of one operation, and to an engine that runs it.

use situ_kernels::{Convolution, DType, Layout};

use super::super::driver::Handle;
use super::super::sys::cudnn::*;
use super::descriptor::{Descriptor, Failure, Value};
use crate::backend::{IMAGES_BY_PIXEL, Pass};

/// The bytes that each tensor's address is a multiple of.
pub(in crate::backend::cuda) const ALIGNMENT: u64 = 16;
/// The names of the images, the filters and the results in every graph.
pub(super) const TENSORS: [i64; 3] = [1, 2, 3];

const MOST_ENGINES: usize = 64;
const MOST_WORKSPACE: i64 = 1 << 30;

/// Engines that would not repeat bit for bit, would lose digits, or would spread a NaN past its windows.
const UNFIT: [i32; 5] = [
    CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
    CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
    CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
    CUDNN_NUMERICAL_NOTE_FFT,
    CUDNN_NUMERICAL_NOTE_WINOGRAD,
];

/// All that a plan depends on. Its three tensors have one type, no gaps, and their channels innermost.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::backend::cuda) struct Problem {
    pub pass: Pass,
    pub sizes: Convolution,
    pub batch: usize,
    pub dtype: DType,
    /// They round `f32` to TF32.
    pub may_use_tensor_cores: bool,
}

pub(in crate::backend::cuda) struct Plan {
    pub(super) descriptor: Descriptor,
    pub workspace_bytes: usize,
    /// What it was made of, the latest first.
    _parts: Vec<Descriptor>,
}

fn integers<const N: usize>(sizes: [usize; N]) -> [i64; N] {
    sizes.map(|size| size as i64)
}

impl Problem {
    fn tensor(&self, name: i64, shape: [usize; 4]) -> Result<Descriptor, Failure> {
        let layout = Layout::in_order(&shape, IMAGES_BY_PIXEL.into_iter(), 1);
        let strides: [usize; 4] = std::array::from_fn(|axis| layout.strides()[axis]);
        let dtype = match self.dtype {
            DType::F16 => CUDNN_DATA_HALF,
            DType::BF16 => CUDNN_DATA_BFLOAT16,
            _ => CUDNN_DATA_FLOAT,
        };
        Descriptor::new(
            CUDNN_BACKEND_TENSOR_DESCRIPTOR,
            &[
                (CUDNN_ATTR_TENSOR_DATA_TYPE, Value::Enum(CUDNN_TYPE_DATA_TYPE, dtype)),
                (CUDNN_ATTR_TENSOR_DIMENSIONS, Value::Integers(&integers(shape))),
                (CUDNN_ATTR_TENSOR_STRIDES, Value::Integers(&integers(strides))),
                (CUDNN_ATTR_TENSOR_UNIQUE_ID, Value::Integers(&[name])),
                (CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Value::Integers(&[ALIGNMENT.cast_signed()])),
            ],
        )
    }

    fn convolution(&self) -> Result<Descriptor, Failure> {
        let window = self.sizes.window;
        Descriptor::new(
            CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
            &[
                (CUDNN_ATTR_CONVOLUTION_COMP_TYPE, Value::Enum(CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)),
                (
                    CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                    Value::Enum(CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION),
                ),
                (CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Value::Integers(&[2])),
                (CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, Value::Integers(&integers(window.padding))),
                (CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, Value::Integers(&integers(window.padding))),
                (CUDNN_ATTR_CONVOLUTION_DILATIONS, Value::Integers(&integers(window.dilation))),
                (CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, Value::Integers(&integers(window.stride))),
            ],
        )
    }

    /// The kind of its operation, and what that calls its images, filters, results, convolution and two factors.
    fn names(&self) -> (i32, [i32; 6]) {
        match self.pass {
            Pass::Forward => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                ],
            ),
            Pass::ImageGradients => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                ],
            ),
            Pass::FilterGradients => (
                CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                [
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                ],
            ),
        }
    }

    /// The graph, and then its parts. The channels of the filters imply the groups.
    fn graph(&self, handle: Handle<cudnnContext>) -> Result<Vec<Descriptor>, Failure> {
        let (Self { sizes, batch, .. }, (kind, names)) = (self, self.names());
        let [height, width] = sizes.window.kernel;
        let images = self.tensor(TENSORS[0], Pass::ImageGradients.shape(sizes, *batch))?;
        let filters = self.tensor(TENSORS[1], [sizes.groups * sizes.outputs, sizes.inputs, height, width])?;
        let results = self.tensor(TENSORS[2], Pass::Forward.shape(sizes, *batch))?;
        let parts = [images, filters, results, self.convolution()?];
        let values = parts.iter().map(Value::Descriptor).chain([1.0, 0.0].map(Value::Float));
        let operation = Descriptor::new(kind, &names.into_iter().zip(values).collect::<Vec<_>>())?;
        let graph = Descriptor::new(
            CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
            &[
                (CUDNN_ATTR_OPERATIONGRAPH_OPS, Value::Descriptor(&operation)),
                (CUDNN_ATTR_OPERATIONGRAPH_HANDLE, Value::Handle(handle)),
            ],
        )?;
        Ok([graph, operation].into_iter().chain(parts).collect())
    }

    /// The first fit engine that the library's heuristics name, if there is one. Nothing is timed, so runs repeat.
    pub(super) fn plan(&self, handle: Handle<cudnnContext>) -> Result<Option<Plan>, Failure> {
        // These may be of any size where there is only one window.
        let window = self.sizes.window;
        if [window.stride, window.dilation, window.padding]
            .as_flattened()
            .iter()
            .any(|&size| i32::try_from(size).is_err())
        {
            return Ok(None);
        }
        let Some(graph) = unless_refused(self.graph(handle))? else { return Ok(None) };
        for mode in [CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK] {
            let attributes = [
                (CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, Value::Descriptor(&graph[0])),
                (CUDNN_ATTR_ENGINEHEUR_MODE, Value::Enum(CUDNN_TYPE_HEUR_MODE, mode)),
            ];
            let Some(heuristic) =
                unless_refused(Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, &attributes))?
            else {
                continue;
            };
            let choices = heuristic.children(
                CUDNN_ATTR_ENGINEHEUR_RESULTS,
                CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                MOST_ENGINES,
            );
            for choice in unless_refused(choices)?.unwrap_or_default() {
                if let Some((descriptor, workspace_bytes)) =
                    unless_refused(self.plan_with(handle, &choice))?.flatten()
                {
                    let _parts = [choice, heuristic].into_iter().chain(graph).collect();
                    return Ok(Some(Plan { descriptor, workspace_bytes, _parts }));
                }
            }
        }
        Ok(None)
    }

    fn plan_with(
        &self,
        handle: Handle<cudnnContext>,
        choice: &Descriptor,
    ) -> Result<Option<(Descriptor, usize)>, Failure> {
        let is_unfit = |note: &i32| {
            UNFIT.contains(note) || *note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !self.may_use_tensor_cores
        };
        for engine in choice.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)? {
            if engine.numerical_notes()?.iter().any(is_unfit) {
                return Ok(None);
            }
        }
        let attributes = [
            (CUDNN_ATTR_EXECUTION_PLAN_HANDLE, Value::Handle(handle)),
            (CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, Value::Descriptor(choice)),
        ];
        let plan = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &attributes)?;
        let bytes = plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)?;
        Ok((bytes <= MOST_WORKSPACE).then_some((plan, bytes as usize)))
    }
}

fn unless_refused<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    result.map(Some).or_else(|failure| if failure.is_refusal() { Ok(None) } else { Err(failure) })
}
