//! What the descriptors of a graph mean, and the rules that they must keep.

use stand_in_executor::convolution::{Axis, Convolution, Direction};
use stand_in_executor::{Format, Workspace};
use stand_in_library::Result;

use crate::descriptor::Descriptor;
use crate::names::*;

const CROSS_CORRELATION: i64 = 1;

fn format_of(data_type: i64) -> Result<Format> {
    match data_type {
        0 => Ok(Format::F32),
        1 => Ok(Format::F64),
        2 => Ok(Format::F16),
        9 => Ok(Format::Bf16),
        _ => Err(NOT_SUPPORTED.because(format!("the stand-in has no data type {data_type}"))),
    }
}

pub struct Tensor {
    pub id: i64,
    pub alignment: u64,
    format: Format,
    /// In the order N, C, H, W, whatever the layout.
    dimensions: [usize; 4],
    is_packed_nhwc: bool,
}

impl Tensor {
    pub fn read(descriptor: &Descriptor) -> Result<Self> {
        let descriptor = descriptor.check_kind(Kind::Tensor)?;
        let format = format_of(descriptor.integer(TENSOR_DATA_TYPE)?)?;
        let [alignment] = descriptor.sizes(TENSOR_BYTE_ALIGNMENT, format.size())?;
        if !alignment.is_power_of_two() {
            return Err(descriptor.problem(TENSOR_BYTE_ALIGNMENT, "is not a power of two"));
        }
        if descriptor.list(TENSOR_IS_VIRTUAL).is_ok_and(|flags| flags != [0]) {
            return Err(NOT_SUPPORTED.because("a graph of one operation has no virtual tensors"));
        }
        let dimensions @ [_, c, h, w] = descriptor.sizes(TENSOR_DIMENSIONS, 1)?;
        let is_packed_nhwc = descriptor.sizes(TENSOR_STRIDES, 1)? == [h * w * c, 1, w * c, c];
        let id = descriptor.integer(TENSOR_UNIQUE_ID)?;
        Ok(Self { id, alignment: alignment as u64, format, dimensions, is_packed_nhwc })
    }
}

/// A convolution's descriptor.
pub struct Window {
    compute_type: Format,
    flips_filter: bool,
    strides: [usize; 2],
    dilations: [usize; 2],
    /// Before and after.
    paddings: [[usize; 2]; 2],
}

impl Window {
    pub fn read(descriptor: &Descriptor) -> Result<Self> {
        let descriptor = descriptor.check_kind(Kind::Convolution)?;
        if descriptor.integer(CONVOLUTION_SPATIAL_DIMS)? != 2 {
            return Err(NOT_SUPPORTED.because("the stand-in convolves in two dimensions only"));
        }
        Ok(Self {
            compute_type: format_of(descriptor.integer(CONVOLUTION_COMP_TYPE)?)?,
            flips_filter: descriptor.integer(CONVOLUTION_CONV_MODE)? != CROSS_CORRELATION,
            strides: descriptor.sizes(CONVOLUTION_FILTER_STRIDES, 1)?,
            dilations: descriptor.sizes(CONVOLUTION_DILATIONS, 1)?,
            paddings: [
                descriptor.sizes(CONVOLUTION_PRE_PADDINGS, 0)?,
                descriptor.sizes(CONVOLUTION_POST_PADDINGS, 0)?,
            ],
        })
    }
}

pub struct Operation {
    /// The input, the filter and the output.
    pub tensors: [Tensor; 3],
    /// With no addresses and no engine yet.
    pub convolution: Convolution,
    compute_type: Format,
}

impl Operation {
    pub fn of_graph(graph: &Descriptor) -> Result<Self> {
        Self::read(graph.check_kind(Kind::Graph)?.child(OPERATIONGRAPH_OPS)?)
    }

    pub fn read(descriptor: &Descriptor) -> Result<Self> {
        let kind = descriptor.kind;
        let first =
            kind.first_operand().ok_or_else(|| BAD_PARAM.because(format!("a {kind:?} is no operation")))?;
        let window = Window::read(descriptor.child(first + 2)?)?;
        let tensor = |offset| Tensor::read(descriptor.child(first + offset)?);
        let (w, x, y) = (tensor(3)?, tensor(4)?, tensor(5)?);
        if x.id == w.id || w.id == y.id || y.id == x.id {
            return Err(BAD_PARAM.because("two tensors have one id"));
        }

        let axes = [0, 1].map(|axis| Axis {
            input: x.dimensions[2 + axis],
            filter: w.dimensions[2 + axis],
            output: y.dimensions[2 + axis],
            stride: window.strides[axis],
            dilation: window.dilations[axis],
            padding: window.paddings[0][axis],
        });
        let fits = |(axis, after): (&Axis, usize)| {
            let slack =
                (axis.padding + axis.input + after).checked_sub((axis.filter - 1) * axis.dilation + 1);
            slack.is_some_and(|slack| axis.output == slack / axis.stride + 1)
        };
        let ([batch, channels, ..], [filters, inputs, ..]) = (x.dimensions, w.dimensions);
        let groups = channels / inputs;
        if !(axes.iter().zip(window.paddings[1]).all(fits)
            && y.dimensions[..2] == [batch, filters]
            && channels.is_multiple_of(inputs)
            && filters.is_multiple_of(groups))
        {
            let [x, w, y] = [x, w, y].map(|tensor| tensor.dimensions);
            return Err(
                BAD_PARAM_SHAPE_MISMATCH.because(format!("{x:?} and the filter {w:?} do not give {y:?}"))
            );
        }

        let convolution = Convolution {
            direction: match kind {
                Kind::Forward => Direction::Forward,
                Kind::BackwardData => Direction::BackwardData,
                _ => Direction::BackwardFilter,
            },
            batch,
            groups,
            inputs,
            outputs: filters / groups,
            axes,
            addresses: [0; 3],
            format: x.format,
            precision: x.format,
            alpha: descriptor.real(first)? as f32,
            beta: descriptor.real(first + 1)? as f32,
            flips_filter: window.flips_filter,
            is_nondeterministic: false,
            workspace: Workspace::default(),
        };
        Ok(Self { tensors: [x, w, y], convolution, compute_type: window.compute_type })
    }

    /// A graph that has none is valid all the same, so the heuristic only comes back empty.
    pub fn has_engines(&self, capability: u32) -> bool {
        let format = self.convolution.format;
        self.tensors.iter().all(|tensor| tensor.is_packed_nhwc && tensor.format == format)
            && self.compute_type == Format::F32
            && (matches!(format, Format::F32 | Format::F16) || format == Format::Bf16 && capability >= 80)
    }
}
