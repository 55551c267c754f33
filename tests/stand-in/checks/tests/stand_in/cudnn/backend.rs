//! Shorthand for cuDNN's graph API, through cudarc's declarations.

use std::ptr::null_mut;

use cudarc::cudnn::sys::cudnnBackendAttributeName_t::{self as Name, *};
use cudarc::cudnn::sys::cudnnBackendAttributeType_t::{self as Element, *};
use cudarc::cudnn::sys::cudnnBackendDescriptorType_t::{self as Kind, *};
use cudarc::cudnn::sys::{
    self, cudnnBackendHeurMode_t, cudnnBackendNumericalNote_t, cudnnConvolutionMode_t, cudnnDataType_t,
    cudnnHandle_t, cudnnStatus_t,
};

#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Descriptor(sys::cudnnBackendDescriptor_t);

impl Descriptor {
    fn new(kind: Kind) -> Self {
        let mut descriptor = null_mut();
        // SAFETY: the pointer is live.
        unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut descriptor) }.result().unwrap();
        Self(descriptor)
    }

    fn set<T>(self, name: Name, element: Element, values: &[T]) -> Self {
        // SAFETY: each caller passes values of the type that it names.
        unsafe {
            sys::cudnnBackendSetAttribute(self.0, name, element, values.len() as i64, values.as_ptr().cast())
        }
        .result()
        .unwrap();
        self
    }

    fn holding(self, name: Name, child: Self) -> Self {
        self.set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &[child])
    }

    pub fn finalize(self) -> Result<Self, cudnnStatus_t> {
        // SAFETY: the descriptor is live.
        unsafe { sys::cudnnBackendFinalize(self.0) }.result().map(|()| self).map_err(|error| error.0)
    }

    fn get<T>(self, name: Name, element: Element, mut room: Vec<T>) -> Vec<T> {
        let mut count = 0;
        // SAFETY: each caller passes room for the type that it names.
        unsafe {
            sys::cudnnBackendGetAttribute(
                self.0,
                name,
                element,
                room.len() as i64,
                &mut count,
                room.as_mut_ptr().cast(),
            )
        }
        .result()
        .unwrap();
        room.truncate(count as usize);
        room
    }

    /// Of a graph.
    pub fn configurations(self) -> Vec<Self> {
        let heuristic = Self::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
            .holding(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, self)
            .set(
                CUDNN_ATTR_ENGINEHEUR_MODE,
                CUDNN_TYPE_HEUR_MODE,
                &[cudnnBackendHeurMode_t::CUDNN_HEUR_MODE_A],
            );
        let room = (0..8).map(|_| Self::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)).collect();
        heuristic.finalize().unwrap().get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, room)
    }

    /// Of a configuration.
    pub fn notes(self) -> Vec<cudnnBackendNumericalNote_t> {
        let room = vec![Self::new(CUDNN_BACKEND_ENGINE_DESCRIPTOR)];
        let engine = self.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, room)[0];
        let room = vec![cudnnBackendNumericalNote_t::CUDNN_NUMERICAL_NOTE_FFT; 8];
        engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, room)
    }

    /// Of a configuration.
    pub fn plan(self, handle: cudnnHandle_t) -> Self {
        let plan = Self::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
            .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &[handle])
            .holding(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, self);
        plan.finalize().unwrap()
    }

    /// Of a plan.
    pub fn workspace_size(self) -> usize {
        self.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, vec![0])[0]
    }

    /// Runs a plan on the input, the filter and the output.
    pub fn execute(self, handle: cudnnHandle_t, addresses: [u64; 3], workspace: u64) -> cudnnStatus_t {
        let pack = Self::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
            .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, &[0i64, 1, 2])
            .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, &addresses)
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &[workspace]);
        // SAFETY: the descriptors are live, and the stand-in checks everything else.
        unsafe { sys::cudnnBackendExecute(handle, self.0, pack.finalize().unwrap().0) }
    }
}

/// A convolution of packed NHWC tensors.
#[derive(Clone, Copy)]
pub struct Problem {
    /// Of the input, the filter and the output, each as N, C, H, W.
    pub shapes: [[usize; 4]; 3],
    pub types: [cudnnDataType_t; 3],
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    pub paddings: [usize; 2],
}

impl Problem {
    /// The graph that computes the tensor with the index `result`, or its gradient.
    pub fn graph(self, handle: cudnnHandle_t, result: usize) -> Result<Descriptor, cudnnStatus_t> {
        let [x, w, y] = [0, 1, 2].map(|id| {
            let shape @ [_, c, h, w] = self.shapes[id];
            let tensor = Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
                .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, &[id])
                .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &[self.types[id]])
                .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, &[16i64])
                .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, &shape)
                .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, &[h * w * c, 1, w * c, c]);
            tensor.finalize().unwrap()
        });
        let convolution = Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &[cudnnDataType_t::CUDNN_DATA_FLOAT])
            .set(
                CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                CUDNN_TYPE_CONVOLUTION_MODE,
                &[cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION],
            )
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, &[2i64])
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, &self.strides)
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, &self.dilations)
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, &self.paddings)
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, &self.paddings)
            .finalize()?;
        let (kind, names) = OPERATIONS[result];
        let operation = Descriptor::new(kind).set(names[0], CUDNN_TYPE_FLOAT, &[1f32]).set(
            names[1],
            CUDNN_TYPE_FLOAT,
            &[0f32],
        );
        for (&name, child) in names[2..].iter().zip([convolution, x, w, y]) {
            operation.holding(name, child);
        }
        Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &[handle])
            .holding(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalize()?)
            .finalize()
    }
}

/// By the index of the result.
const OPERATIONS: [(Kind, [Name; 6]); 3] = [
    (
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        [
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
        ],
    ),
    (
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
        [
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
        ],
    ),
    (
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        [
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
            CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
        ],
    ),
];
