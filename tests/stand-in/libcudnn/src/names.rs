//! The numbers of `cudnn_graph.h` that the stand-in knows, under the header's names.

use stand_in_library::{Result, Status};

pub const NOT_INITIALIZED: Status = Status(1001);
pub const BAD_PARAM: Status = Status(2000);
pub const BAD_PARAM_NULL_POINTER: Status = Status(2002);
pub const BAD_PARAM_MISALIGNED_POINTER: Status = Status(2003);
pub const BAD_PARAM_NOT_FINALIZED: Status = Status(2004);
pub const BAD_PARAM_SHAPE_MISMATCH: Status = Status(2008);
pub const BAD_PARAM_ATTRIBUTE_TYPE: Status = Status(2010);
pub const NOT_SUPPORTED: Status = Status(3000);
pub const INTERNAL_ERROR: Status = Status(4000);
pub const EXECUTION_FAILED: Status = Status(5000);

macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $number:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name {
            $($variant = $number,)*
        }

        impl $name {
            pub fn numbered(number: u32) -> Result<Self> {
                match number {
                    $($number => Ok(Self::$variant),)*
                    _ => Err(NOT_SUPPORTED.because(format!("the stand-in has no {} {number}", stringify!($name)))),
                }
            }
        }
    };
}

numbered! {
    /// A `cudnnBackendDescriptorType_t`.
    Kind {
        Convolution = 1,
        Engine = 2,
        EngineConfig = 3,
        Heuristic = 4,
        Plan = 5,
        Forward = 10,
        BackwardFilter = 11,
        BackwardData = 12,
        Graph = 15,
        VariantPack = 16,
        Tensor = 17,
    }
}

numbered! {
    /// A `cudnnBackendAttributeType_t`.
    Element {
        Handle = 0,
        DataType = 1,
        Boolean = 2,
        Int64 = 3,
        Float = 4,
        Double = 5,
        Pointer = 6,
        ConvolutionMode = 7,
        HeuristicMode = 8,
        NumericalNote = 11,
        Descriptor = 15,
    }
}

pub const CONVOLUTION_COMP_TYPE: u32 = 100;
pub const CONVOLUTION_CONV_MODE: u32 = 101;
pub const CONVOLUTION_DILATIONS: u32 = 102;
pub const CONVOLUTION_FILTER_STRIDES: u32 = 103;
pub const CONVOLUTION_POST_PADDINGS: u32 = 104;
pub const CONVOLUTION_PRE_PADDINGS: u32 = 105;
pub const CONVOLUTION_SPATIAL_DIMS: u32 = 106;
pub const ENGINEHEUR_MODE: u32 = 200;
pub const ENGINEHEUR_OPERATION_GRAPH: u32 = 201;
pub const ENGINEHEUR_RESULTS: u32 = 202;
pub const ENGINECFG_ENGINE: u32 = 300;
pub const EXECUTION_PLAN_HANDLE: u32 = 400;
pub const EXECUTION_PLAN_ENGINE_CONFIG: u32 = 401;
pub const EXECUTION_PLAN_WORKSPACE_SIZE: u32 = 402;
pub const OPERATIONGRAPH_HANDLE: u32 = 800;
pub const OPERATIONGRAPH_OPS: u32 = 801;
pub const TENSOR_BYTE_ALIGNMENT: u32 = 900;
pub const TENSOR_DATA_TYPE: u32 = 901;
pub const TENSOR_DIMENSIONS: u32 = 902;
pub const TENSOR_STRIDES: u32 = 903;
pub const TENSOR_UNIQUE_ID: u32 = 906;
pub const TENSOR_IS_VIRTUAL: u32 = 907;
pub const VARIANT_PACK_UNIQUE_IDS: u32 = 1000;
pub const VARIANT_PACK_DATA_POINTERS: u32 = 1001;
pub const VARIANT_PACK_WORKSPACE: u32 = 1003;
pub const ENGINE_OPERATION_GRAPH: u32 = 1300;
pub const ENGINE_GLOBAL_INDEX: u32 = 1301;
pub const ENGINE_NUMERICAL_NOTE: u32 = 1303;

impl Kind {
    /// The first attribute of an operation. Six follow each other: alpha, beta, the convolution's descriptor,
    /// the filter, the input and the output.
    pub fn first_operand(self) -> Option<u32> {
        match self {
            Self::Forward => Some(700),
            Self::BackwardData => Some(706),
            Self::BackwardFilter => Some(712),
            _ => None,
        }
    }

    /// The types that an attribute may be set with. There are none if it cannot be set on this kind.
    pub fn accepts(self, attribute: u32) -> &'static [Element] {
        if let Some(first) = self.first_operand() {
            return match attribute.wrapping_sub(first) {
                0 | 1 => &[Element::Float, Element::Double],
                2..=5 => &[Element::Descriptor],
                _ => &[],
            };
        }
        match (self, attribute) {
            (Self::Convolution, CONVOLUTION_COMP_TYPE) | (Self::Tensor, TENSOR_DATA_TYPE) => {
                &[Element::DataType]
            }
            (Self::Convolution, CONVOLUTION_CONV_MODE) => &[Element::ConvolutionMode],
            (Self::Heuristic, ENGINEHEUR_MODE) => &[Element::HeuristicMode],
            (Self::Tensor, TENSOR_IS_VIRTUAL) => &[Element::Boolean],
            (Self::Plan, EXECUTION_PLAN_HANDLE) | (Self::Graph, OPERATIONGRAPH_HANDLE) => &[Element::Handle],
            (Self::VariantPack, VARIANT_PACK_DATA_POINTERS | VARIANT_PACK_WORKSPACE) => &[Element::Pointer],
            (Self::Convolution, CONVOLUTION_DILATIONS..=CONVOLUTION_SPATIAL_DIMS)
            | (Self::Tensor, TENSOR_BYTE_ALIGNMENT | TENSOR_DIMENSIONS | TENSOR_STRIDES | TENSOR_UNIQUE_ID)
            | (Self::VariantPack, VARIANT_PACK_UNIQUE_IDS)
            | (Self::Engine, ENGINE_GLOBAL_INDEX) => &[Element::Int64],
            (Self::Heuristic, ENGINEHEUR_OPERATION_GRAPH)
            | (Self::EngineConfig, ENGINECFG_ENGINE)
            | (Self::Plan, EXECUTION_PLAN_ENGINE_CONFIG)
            | (Self::Graph, OPERATIONGRAPH_OPS)
            | (Self::Engine, ENGINE_OPERATION_GRAPH) => &[Element::Descriptor],
            _ => &[],
        }
    }
}
