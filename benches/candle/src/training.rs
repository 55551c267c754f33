//! The models of the training workloads, built around the parameters that situ starts from.

use candle_core::{D, Module, Result, Tensor, Var, bail};
use candle_nn::{AdamW, Conv2d, Conv2dConfig, Embedding, Linear, Optimizer, loss, ops};

use crate::operations::Call;

const LAYERS: usize = 4;
const HEADS: usize = 4;

/// candle's fused layer norm records no gradient, so training needs this one.
pub fn layer_norm(x: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> {
    ops::layer_norm_slow(x, weight, bias, 1e-5)
}

/// Hands out parameters in the order of situ's model.
pub struct Parameters<'a>(std::slice::Iter<'a, Var>);

impl Parameters<'_> {
    fn take(&mut self) -> Result<Tensor> {
        let Some(parameter) = self.0.next() else { bail!("there are too few parameters") };
        Ok(parameter.as_tensor().clone())
    }

    fn linear(&mut self) -> Result<Linear> {
        Ok(Linear::new(self.take()?, Some(self.take()?)))
    }

    fn conv2d(&mut self) -> Result<Conv2d> {
        Ok(Conv2d::new(
            self.take()?,
            Some(self.take()?),
            Conv2dConfig { padding: 1, ..Conv2dConfig::default() },
        ))
    }

    fn norm(&mut self) -> Result<Norm> {
        Ok(Norm { weight: self.take()?, bias: self.take()? })
    }
}

pub trait Model: Module + Sized + 'static {
    fn new(parameters: &mut Parameters<'_>) -> Result<Self>;
}

pub fn step<M: Model>(inputs: &[Tensor]) -> Result<Call> {
    let [x, labels, parameters @ ..] = inputs else { bail!("there is no batch") };
    let variables = parameters.iter().map(Var::from_tensor).collect::<Result<Vec<_>>>()?;
    let model = M::new(&mut Parameters(variables.iter()))?;
    let (x, labels, mut optimizer) = (x.clone(), labels.flatten_all()?, AdamW::new_lr(variables, 1e-3)?);
    Ok(Box::new(move || {
        let loss = loss::cross_entropy(&model.forward(&x)?.flatten_to(D::Minus2)?, &labels)?;
        optimizer.backward_step(&loss)?;
        Ok(vec![loss])
    }))
}

pub struct Mlp([Linear; 3]);

impl Model for Mlp {
    fn new(parameters: &mut Parameters<'_>) -> Result<Self> {
        Ok(Self([parameters.linear()?, parameters.linear()?, parameters.linear()?]))
    }
}

impl Module for Mlp {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [first, second, last] = &self.0;
        x.apply(first)?.relu()?.apply(second)?.relu()?.apply(last)
    }
}

pub struct Cnn {
    convolutions: [Conv2d; 2],
    hidden: Linear,
    out: Linear,
}

impl Model for Cnn {
    fn new(parameters: &mut Parameters<'_>) -> Result<Self> {
        let convolutions = [parameters.conv2d()?, parameters.conv2d()?];
        Ok(Self { convolutions, hidden: parameters.linear()?, out: parameters.linear()? })
    }
}

impl Module for Cnn {
    fn forward(&self, images: &Tensor) -> Result<Tensor> {
        let stage = |x: Tensor, layer| x.apply(layer)?.relu()?.max_pool2d(2);
        let features = self.convolutions.iter().try_fold(images.clone(), stage)?;
        features.flatten_from(1)?.apply(&self.hidden)?.relu()?.apply(&self.out)
    }
}

struct Norm {
    weight: Tensor,
    bias: Tensor,
}

impl Module for Norm {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        layer_norm(x, &self.weight, &self.bias)
    }
}

struct Block {
    norms: [Norm; 2],
    qkv: Linear,
    out: Linear,
    up: Linear,
    down: Linear,
}

impl Block {
    fn new(parameters: &mut Parameters<'_>) -> Result<Self> {
        Ok(Self {
            norms: [parameters.norm()?, parameters.norm()?],
            qkv: parameters.linear()?,
            out: parameters.linear()?,
            up: parameters.linear()?,
            down: parameters.linear()?,
        })
    }

    /// Attention is spelled out, as candle's fused kernels for it and for softmax record no gradient.
    fn forward(&self, x: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let (batch, length, width) = x.dims3()?;
        let qkv =
            x.apply(&self.norms[0])?.apply(&self.qkv)?.reshape((batch, length, 3 * HEADS, width / HEADS))?;
        let [q, k, v] =
            [0, 1, 2].map(|part| qkv.narrow(2, part * HEADS, HEADS)?.transpose(1, 2)?.contiguous());
        let scores = (q? / ((width / HEADS) as f64).sqrt())?.matmul(&k?.t()?)?.broadcast_add(mask)?;
        let mixed = ops::softmax(&scores, D::Minus1)?.matmul(&v?)?.transpose(1, 2)?.flatten_from(2)?;
        let x = (x + mixed.apply(&self.out)?)?;
        &x + x.apply(&self.norms[1])?.apply(&self.up)?.gelu()?.apply(&self.down)?
    }
}

pub struct Gpt {
    tokens: Embedding,
    positions: Tensor,
    /// What is added to the scores, so that no token sees a later one.
    mask: Tensor,
    blocks: Vec<Block>,
    norm: Norm,
    head: Linear,
}

impl Model for Gpt {
    fn new(parameters: &mut Parameters<'_>) -> Result<Self> {
        let (tokens, positions) = (parameters.take()?, parameters.take()?);
        let (context, width) = positions.dims2()?;
        Ok(Self {
            mask: Tensor::tril2(context, positions.dtype(), positions.device())?.log()?,
            tokens: Embedding::new(tokens, width),
            positions,
            blocks: (0..LAYERS).map(|_| Block::new(parameters)).collect::<Result<_>>()?,
            norm: parameters.norm()?,
            head: parameters.linear()?,
        })
    }
}

impl Module for Gpt {
    fn forward(&self, ids: &Tensor) -> Result<Tensor> {
        let embedded = ids.apply(&self.tokens)?.broadcast_add(&self.positions)?;
        let x = self.blocks.iter().try_fold(embedded, |x, block| block.forward(&x, &self.mask))?;
        x.apply(&self.norm)?.apply(&self.head)
    }
}
