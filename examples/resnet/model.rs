//! ResNet, after `modeling_resnet.py` of `transformers`. The fields have the names that the published weights have.

use std::path::Path;

use pretrained::{CONFIG, Files, WEIGHTS};
use situ::options::{Conv2dOptions, Pool2dOptions};
use situ::prelude::*;

use super::config::{Config, LayerType};

#[derive(Module)]
pub struct ResNet<D: Device> {
    pub config: Config,
    #[module(rename = "resnet.embedder.embedder")]
    embedder: ConvLayer<D>,
    #[module(rename = "resnet.encoder.stages")]
    stages: Vec<Stage<D>>,
    classifier: (nn::Flatten<D>, nn::Linear<D>),
}

impl<D: Device> ResNet<D> {
    /// The model, ready to evaluate.
    pub fn load(files: &Files) -> Result<Self> {
        let config = Config::read(&files.get(CONFIG)?)?;
        let mut model = situ::without_init(|| Self::new(config))?;
        model.load(files.weights()?)?;
        model.set_training(false);
        Ok(model)
    }

    /// Writes its weights and its `config.json` into `folder`.
    pub fn save_to(&self, folder: &Path) -> Result<()> {
        self.save(folder.join(WEIGHTS))?;
        self.config.write(&folder.join(CONFIG))
    }

    fn new(config: Config) -> Result<Self> {
        let (mut stages, mut channels) = (Vec::new(), config.embedding_size);
        for (&outputs, &depth) in config.hidden_sizes.iter().zip(&config.depths) {
            let stride = if stages.is_empty() && !config.downsample_in_first_stage { 1 } else { 2 };
            let layers = (0..depth).map(|number| match number {
                0 => Residual::new(config.layer_type, channels, outputs, stride),
                _ => Residual::new(config.layer_type, outputs, outputs, 1),
            });
            stages.push(Stage { layers: layers.collect::<Result<_>>()? });
            channels = outputs;
        }
        Ok(Self {
            embedder: ConvLayer::new(3, config.embedding_size, 7, 2)?,
            stages,
            classifier: (nn::Flatten::new(), nn::Linear::new(channels, config.id2label.len())?),
            config,
        })
    }

    /// Gives it a new last layer for these classes, unless they are the ones that it has.
    pub fn set_classes(&mut self, classes: &[String]) -> Result<()> {
        if !self.config.id2label.values().eq(classes) {
            self.classifier.1 = nn::Linear::new(self.classifier.1.weight.dim(1)?, classes.len())?;
            self.config.id2label = classes.iter().cloned().enumerate().collect();
        }
        Ok(())
    }
}

/// From `[batch, 3, height, width]` images to `[batch, classes]` logits.
impl<D: Device> Forward<D> for ResNet<D> {
    fn forward(&self, images: &Tensor<D>) -> Result<Tensor<D>> {
        let x = self.embedder.forward(images)?.relu()?;
        let x = x.max_pool2d_with(3, Pool2dOptions::new().stride(2).padding(1))?;
        self.classifier.forward(&self.stages.forward(&x)?.adaptive_avg_pool2d([1, 1])?)
    }
}

#[derive(Module)]
struct Stage<D: Device> {
    layers: Vec<Residual<D>>,
}

impl<D: Device> Forward<D> for Stage<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.layers.forward(x)
    }
}

/// A basic layer or a bottleneck, which differ only in their convolutions.
#[derive(Module)]
struct Residual<D: Device> {
    shortcut: Option<ConvLayer<D>>,
    layer: Vec<ConvLayer<D>>,
}

impl<D: Device> Residual<D> {
    fn new(kind: LayerType, inputs: usize, outputs: usize, stride: usize) -> Result<Self> {
        let (conv, narrow) = (ConvLayer::new, outputs / 4);
        let layer = match kind {
            LayerType::Basic => vec![conv(inputs, outputs, 3, stride)?, conv(outputs, outputs, 3, 1)?],
            LayerType::Bottleneck => {
                vec![
                    conv(inputs, narrow, 1, 1)?,
                    conv(narrow, narrow, 3, stride)?,
                    conv(narrow, outputs, 1, 1)?,
                ]
            }
        };
        let changes_shape = inputs != outputs || stride != 1;
        Ok(Self { shortcut: changes_shape.then(|| conv(inputs, outputs, 1, stride)).transpose()?, layer })
    }
}

impl<D: Device> Forward<D> for Residual<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        let mut change = self.layer[0].forward(x)?;
        for layer in &self.layer[1..] {
            change = layer.forward(&change.relu()?)?;
        }
        let kept = self.shortcut.as_ref().map_or_else(|| Ok(x.clone()), |shortcut| shortcut.forward(x))?;
        (change + kept)?.relu()
    }
}

/// The activation is left to the caller, since the last layer of a block has it after the sum.
#[derive(Module)]
struct ConvLayer<D: Device> {
    convolution: nn::Conv2d<D>,
    normalization: nn::BatchNorm2d<D>,
}

impl<D: Device> ConvLayer<D> {
    fn new(inputs: usize, outputs: usize, kernel: usize, stride: usize) -> Result<Self> {
        let options = Conv2dOptions::new().stride(stride).padding(kernel / 2).bias(false);
        let convolution = nn::Conv2d::with(inputs, outputs, kernel, options)?;
        Ok(Self { convolution, normalization: nn::BatchNorm2d::new(outputs)? })
    }
}

impl<D: Device> Forward<D> for ConvLayer<D> {
    fn forward(&self, x: &Tensor<D>) -> Result<Tensor<D>> {
        self.normalization.forward(self.convolution.forward(x))
    }
}
