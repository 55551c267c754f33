//! A ResNet of basic blocks.

use situ::options::{Conv2dOptions, Pool2dOptions};
use situ::prelude::*;

/// The channels of the four stages of ResNet-18.
pub const RESNET18: [usize; 4] = [64, 128, 256, 512];

/// A convolution and its batch norm.
#[derive(Module)]
struct Unit<D: Device> {
    convolution: nn::Conv2d<D>,
    norm: nn::BatchNorm2d<D>,
}

impl<D: Device> Unit<D> {
    fn new(inputs: usize, outputs: usize, kernel: usize, stride: usize) -> Result<Self> {
        let options = Conv2dOptions::new().stride(stride).padding(kernel / 2).bias(false);
        Ok(Self {
            convolution: nn::Conv2d::with(inputs, outputs, kernel, options)?,
            norm: nn::BatchNorm2d::new(outputs)?,
        })
    }

    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.norm.forward(self.convolution.forward(x)?)
    }
}

#[derive(Module)]
struct Block<D: Device> {
    first: Unit<D>,
    second: Unit<D>,
    shortcut: Option<Unit<D>>,
}

impl<D: Device> Block<D> {
    fn new(inputs: usize, outputs: usize) -> Result<Self> {
        let stride = if inputs == outputs { 1 } else { 2 };
        Ok(Self {
            first: Unit::new(inputs, outputs, 3, stride)?,
            second: Unit::new(outputs, outputs, 3, 1)?,
            shortcut: (stride > 1).then(|| Unit::new(inputs, outputs, 1, stride)).transpose()?,
        })
    }

    fn forward(&self, x: Tensor<D>) -> Result<Tensor<D>> {
        let branch = self.second.forward(&self.first.forward(&x)?.relu()?)?;
        (branch + self.shortcut.as_ref().map_or(Ok(x.clone()), |shortcut| shortcut.forward(&x)))?.relu()
    }
}

#[derive(Module)]
pub struct ResNet<D: Device> {
    stem: Unit<D>,
    blocks: Vec<Block<D>>,
    head: nn::Linear<D>,
}

impl<D: Device> ResNet<D> {
    /// With two blocks for each of the `stages`.
    pub fn new(stages: &[usize], classes: usize) -> Result<Self> {
        let (stem, mut blocks, mut channels) = (Unit::new(3, stages[0], 7, 2)?, Vec::new(), stages[0]);
        for &outputs in stages.iter().flat_map(|stage| [stage; 2]) {
            blocks.push(Block::new(std::mem::replace(&mut channels, outputs), outputs)?);
        }
        Ok(Self { stem, blocks, head: nn::Linear::new(channels, classes)? })
    }
}

impl<D: Device> Forward<D> for ResNet<D> {
    fn forward(&self, images: &Tensor<D>) -> Result<Tensor<D>> {
        // In one statement, the norm's result would live until the pooling is done.
        let mut x = self.stem.forward(images)?.relu()?;
        x = x.max_pool2d_with(3, Pool2dOptions::new().stride(2).padding(1))?;
        let features = self.blocks.iter().try_fold(x, |x, block| block.forward(x))?;
        self.head.forward(features.flatten(2, 3)?.mean(2)?)
    }
}
