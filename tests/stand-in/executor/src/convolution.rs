//! The two-dimensional convolution behind the stand-in cuDNN, and its two gradients, on packed NHWC tensors.

use std::hash::{BuildHasher, RandomState};

use crate::format::Format;
use crate::{Cause, View, Workspace};

/// Which of the three tensors is computed from the other two.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// The output.
    Forward,
    /// The gradient of the input.
    BackwardData,
    /// The gradient of the filter.
    BackwardFilter,
}

/// The geometry along the height or the width.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    /// The extent of the input.
    pub input: usize,
    /// The extent of the filter.
    pub filter: usize,
    /// The extent of the output.
    pub output: usize,
    /// The step from one window to the next.
    pub stride: usize,
    /// The step from one tap to the next.
    pub dilation: usize,
    /// The zeros before the input.
    pub padding: usize,
}

/// One call to cuDNN, already validated. It is passed from the stand-in cuDNN to the stand-in driver.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Convolution {
    /// What is computed.
    pub direction: Direction,
    /// The number of images.
    pub batch: usize,
    /// The number of groups of channels.
    pub groups: usize,
    /// The input channels of one group.
    pub inputs: usize,
    /// The output channels of one group.
    pub outputs: usize,
    /// The height, then the width.
    pub axes: [Axis; 2],
    /// The addresses of the input, the filter and the output, or of their gradients.
    pub addresses: [u64; 3],
    /// How all three are stored.
    pub format: Format,
    /// What the factors are rounded to.
    pub precision: Format,
    /// The scale of the sums.
    pub alpha: f32,
    /// The scale of the old result. If it is zero, that is not read.
    pub beta: f32,
    /// Whether the filter is reversed along both axes, as it is not in a cross-correlation.
    pub flips_filter: bool,
    /// Whether the last bit of each result varies from run to run, as it does when sums are atomic.
    pub is_nondeterministic: bool,
    /// The scratch memory that it was given.
    pub workspace: Workspace,
}

impl Convolution {
    /// The size of its three tensors.
    pub fn operand_bytes(&self) -> usize {
        self.lengths().iter().sum::<usize>() * self.format.size()
    }

    fn lengths(&self) -> [usize; 3] {
        let [height, width] = self.axes;
        [
            self.batch * height.input * width.input * self.groups * self.inputs,
            self.groups * self.outputs * self.window_length(),
            self.batch * height.output * width.output * self.groups * self.outputs,
        ]
    }

    /// The number of products in one output.
    fn window_length(&self) -> usize {
        self.axes[0].filter * self.axes[1].filter * self.inputs
    }

    /// Computes the result, or stops at the first bad access.
    pub fn run(&self, mut memory: View<'_>) -> Result<(), Cause> {
        self.workspace.clobber(&mut memory)?;
        let (lengths, size) = (self.lengths(), self.format.size());
        let mut read = |tensor: usize, precision: Format| -> Result<Vec<f32>, Cause> {
            let elements = memory.read(self.addresses[tensor], lengths[tensor] * size)?.chunks_exact(size);
            Ok(elements.map(|element| self.format.decode_rounded(element, precision) as f32).collect())
        };
        let mut factor = |tensor| read(tensor, self.precision);
        let (result, sums) = match self.direction {
            Direction::Forward => (2, self.forward(&factor(0)?, &factor(1)?)),
            Direction::BackwardData => (0, self.backward_data(&factor(1)?, &factor(2)?)),
            Direction::BackwardFilter => (1, self.backward_filter(&factor(0)?, &factor(2)?)),
        };
        let old = (self.beta != 0.0).then(|| read(result, self.format)).transpose()?;

        let noise = self.is_nondeterministic.then(RandomState::new);
        let elements = memory.overwrite(self.addresses[result], sums.len() * size)?.chunks_exact_mut(size);
        for (index, element) in elements.enumerate() {
            let value = self.alpha * sums[index] + old.as_ref().map_or(0.0, |old| self.beta * old[index]);
            self.format.encode(value.into(), element);
            if let Some(noise) = &noise
                && self.format.decode(element).is_normal()
            {
                element[0] ^= noise.hash_one(index) as u8 & 1;
            }
        }
        Ok(())
    }

    /// Calls `f` for each group of each output pixel of an image. It gets the group, the index of its first
    /// output, and for each tap of the filter the index of its first input, unless that is padding.
    fn for_each_window(&self, image: usize, mut f: impl FnMut(usize, usize, &[Option<usize>])) {
        let [height, width] = self.axes;
        let source = |axis: Axis, output: usize, tap: usize| {
            let tap = if self.flips_filter { axis.filter - 1 - tap } else { tap };
            let padded = output * axis.stride + tap * axis.dilation;
            padded.checked_sub(axis.padding).filter(|&input| input < axis.input)
        };
        let mut taps = Vec::new();
        for pixel in 0..height.output * width.output {
            taps.clear();
            for tap_row in 0..height.filter {
                let row = source(height, pixel / width.output, tap_row);
                taps.extend((0..width.filter).map(|tap_column| {
                    let column = source(width, pixel % width.output, tap_column)?;
                    Some(((image * height.input + row?) * width.input + column) * self.groups * self.inputs)
                }));
            }
            for group in 0..self.groups {
                let pixel = image * height.output * width.output + pixel;
                f(group, (pixel * self.groups + group) * self.outputs, &taps);
                taps.iter_mut().flatten().for_each(|input| *input += self.inputs);
            }
        }
    }

    /// Padding is zeros that are multiplied like the rest, so an infinite weight over it gives NaN.
    fn gather(&self, x: &[f32], taps: &[Option<usize>], window: &mut [f32]) {
        for (channels, tap) in window.chunks_exact_mut(self.inputs).zip(taps) {
            match *tap {
                Some(input) => channels.copy_from_slice(&x[input..][..self.inputs]),
                None => channels.fill(0.0),
            }
        }
    }

    fn forward(&self, x: &[f32], w: &[f32]) -> Vec<f32> {
        let (length, outputs) = (self.window_length(), self.outputs);
        // With the output channels innermost, the inner loop vectorises and each sum keeps its order.
        let transposed = |index: usize| {
            let (group, within) = (index / (length * outputs), index % (length * outputs));
            w[(group * outputs + within % outputs) * length + within / outputs]
        };
        let w: Vec<f32> = (0..w.len()).map(transposed).collect();
        let (mut y, mut window) = (vec![0.0; self.lengths()[2]], vec![0.0; length]);
        for image in 0..self.batch {
            self.for_each_window(image, |group, output, taps| {
                self.gather(x, taps, &mut window);
                for (&x, weights) in window.iter().zip(w[group * length * outputs..].chunks_exact(outputs)) {
                    add_scaled(&mut y[output..][..outputs], x, weights);
                }
            });
        }
        y
    }

    fn backward_data(&self, w: &[f32], dy: &[f32]) -> Vec<f32> {
        let (length, outputs) = (self.window_length(), self.outputs);
        let (mut dx, mut window) = (vec![0.0; self.lengths()[0]], vec![0.0; length]);
        for image in 0..self.batch {
            self.for_each_window(image, |group, output, taps| {
                window.fill(0.0);
                let filters = w[group * outputs * length..].chunks_exact(length);
                for (&dy, filter) in dy[output..][..outputs].iter().zip(filters) {
                    add_scaled(&mut window, dy, filter);
                }
                for (channels, tap) in window.chunks_exact(self.inputs).zip(taps) {
                    if let Some(input) = *tap {
                        add_scaled(&mut dx[input..], 1.0, channels);
                    }
                }
            });
        }
        dx
    }

    fn backward_filter(&self, x: &[f32], dy: &[f32]) -> Vec<f32> {
        let (length, outputs) = (self.window_length(), self.outputs);
        let (mut dw, mut window) = (vec![0.0; self.lengths()[1]], vec![0.0; length]);
        // One running sum over a whole batch would lose more bits than a GPU's split sums do.
        let mut partial = dw.clone();
        for image in 0..self.batch {
            partial.fill(0.0);
            self.for_each_window(image, |group, output, taps| {
                self.gather(x, taps, &mut window);
                let filters = partial[group * outputs * length..].chunks_exact_mut(length);
                for (&dy, filter) in dy[output..][..outputs].iter().zip(filters) {
                    add_scaled(filter, dy, &window);
                }
            });
            add_scaled(&mut dw, 1.0, &partial);
        }
        dw
    }
}

#[inline]
fn add_scaled(sums: &mut [f32], scale: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}
