//! Options of layers.

/// For [`Linear::with`](crate::nn::Linear::with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct LinearOptions {
    pub(crate) bias: bool,
}

impl LinearOptions {
    /// With a bias.
    pub fn new() -> Self {
        Self { bias: true }
    }

    /// Whether the layer has a bias.
    pub fn bias(self, bias: bool) -> Self {
        Self { bias }
    }
}

impl Default for LinearOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`LayerNorm::with`](crate::nn::LayerNorm::with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct LayerNormOptions {
    pub(crate) eps: f64,
    pub(crate) bias: bool,
}

impl LayerNormOptions {
    /// An eps of 1e-5, and a bias.
    pub fn new() -> Self {
        Self { eps: 1e-5, bias: true }
    }

    /// What is added to the variance.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// Whether the layer has a bias.
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }
}

impl Default for LayerNormOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`BatchNorm2d::with`](crate::nn::BatchNorm2d::with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct BatchNorm2dOptions {
    pub(crate) eps: f64,
    pub(crate) momentum: f64,
}

impl BatchNorm2dOptions {
    /// An eps of 1e-5, and a momentum of 0.1.
    pub fn new() -> Self {
        Self { eps: 1e-5, momentum: 0.1 }
    }

    /// What is added to the variance.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// The share, from 0 to 1, that the latest batch has in the running averages.
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }
}

impl Default for BatchNorm2dOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`Embedding::with`](crate::nn::Embedding::with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct EmbeddingOptions {
    pub(crate) padding_idx: Option<usize>,
}

impl EmbeddingOptions {
    /// No id is padding.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id whose row starts as zeros, and gets no gradient from this layer.
    pub fn padding_idx(self, id: usize) -> Self {
        Self { padding_idx: Some(id) }
    }
}

/// For [`Dropout::with`](crate::nn::Dropout::with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct DropoutOptions {
    pub(crate) whole_channels: bool,
}

impl DropoutOptions {
    /// Each element is dropped by itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether each channel of `[batch, channels, ..]` is dropped as a whole, as by PyTorch's `Dropout2d`.
    pub fn whole_channels(self, whole_channels: bool) -> Self {
        Self { whole_channels }
    }
}

/// For [`BatchNorm1d::with`](crate::nn::BatchNorm1d::with).
pub type BatchNorm1dOptions = BatchNorm2dOptions;

/// For [`GroupNorm::with`](crate::nn::GroupNorm::with).
pub type GroupNormOptions = LayerNormOptions;

/// For [`RmsNorm::with`](crate::nn::RmsNorm::with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct RmsNormOptions {
    pub(crate) eps: Option<f64>,
}

impl RmsNormOptions {
    /// An eps of `f32::EPSILON`, or of `f64::EPSILON` in a layer of that type.
    pub fn new() -> Self {
        Self::default()
    }

    /// What is added to the mean square.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps: Some(eps) }
    }
}

/// For [`MultiheadAttention::with`](crate::nn::MultiheadAttention::with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct MultiheadAttentionOptions {
    pub(crate) bias: bool,
    pub(crate) dropout: f64,
    pub(crate) key_width: Option<usize>,
    pub(crate) value_width: Option<usize>,
}

impl MultiheadAttentionOptions {
    /// With biases, without dropout, and for keys and values that are as wide as the queries.
    pub fn new() -> Self {
        Self { bias: true, dropout: 0.0, key_width: None, value_width: None }
    }

    /// Whether the projections have biases.
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    /// The probability with which each attention weight is dropped in training.
    pub fn dropout(self, p: f64) -> Self {
        Self { dropout: p, ..self }
    }

    /// The width of the keys that it is given: PyTorch's `kdim`.
    pub fn key_width(self, width: usize) -> Self {
        Self { key_width: Some(width), ..self }
    }

    /// The width of the values that it is given: PyTorch's `vdim`.
    pub fn value_width(self, width: usize) -> Self {
        Self { value_width: Some(width), ..self }
    }
}

impl Default for MultiheadAttentionOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`Lstm::with`](crate::nn::Lstm::with).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[must_use]
pub struct LstmOptions {
    pub(crate) bias: bool,
    pub(crate) bidirectional: bool,
    pub(crate) dropout: f64,
}

/// For [`Gru::with`](crate::nn::Gru::with).
pub type GruOptions = LstmOptions;

impl LstmOptions {
    /// With biases, in one direction, and without dropout.
    pub fn new() -> Self {
        Self { bias: true, bidirectional: false, dropout: 0.0 }
    }

    /// Whether the layers have biases.
    pub fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    /// Whether each layer also reads the sequence from its end, which makes the outputs twice as wide.
    pub fn bidirectional(self, bidirectional: bool) -> Self {
        Self { bidirectional, ..self }
    }

    /// The probability of dropout between the layers, in training.
    pub fn dropout(self, p: f64) -> Self {
        Self { dropout: p, ..self }
    }
}

impl Default for LstmOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// For [`kaiming_uniform_with`](crate::nn::init::kaiming_uniform_with) and
/// [`kaiming_normal_with`](crate::nn::init::kaiming_normal_with).
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct KaimingOptions {
    pub(crate) slope: f64,
    pub(crate) fan_out: bool,
}

impl KaimingOptions {
    /// For a ReLU, and by the number of inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// The slope below 0 of the leaky ReLU that follows the layer. With 1, nothing follows.
    pub fn slope(self, slope: f64) -> Self {
        Self { slope, ..self }
    }

    /// Whether to go by the number of outputs, which keeps the variance of the backward pass instead.
    pub fn fan_out(self, fan_out: bool) -> Self {
        Self { fan_out, ..self }
    }
}
