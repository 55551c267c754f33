//! Choosing the next token, without leaving the device.

use situ::prelude::*;
use situ::{Error, ErrorKind};

/// How to answer.
#[derive(clap::Args, Clone, Copy)]
pub struct Sampling {
    /// The most tokens in an answer.
    #[arg(long, default_value_t = 256)]
    pub tokens: usize,
    /// Higher is more varied. With 0, each token is the likeliest one.
    #[arg(long, default_value_t = 0.2)]
    pub temperature: f64,
    /// Draw only from the fewest tokens that together have this probability.
    #[arg(long, default_value_t = 0.9)]
    pub top_p: f64,
}

impl Sampling {
    pub fn check(&self) -> Result<()> {
        if self.temperature >= 0.0 && self.top_p > 0.0 && self.top_p <= 1.0 {
            return Ok(());
        }
        let message = "the temperature must be at least 0, and top-p above 0 and at most 1";
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    /// From `[batch, vocabulary]` logits to `[batch, 1]` tokens.
    pub fn choose<D: Device>(&self, logits: &Tensor<D>) -> Result<Tensor<D, i64>> {
        if self.temperature == 0.0 {
            return logits.argmax(-1)?.unsqueeze(-1);
        }
        let (chances, tokens) = (logits / self.temperature)?.softmax(-1)?.sort_descending(-1)?;
        // A token stays if the likelier ones fall short of top-p, so the likeliest always does.
        let of_likelier = (chances.cumsum(-1)? - &chances)?;
        tokens.gather(-1, of_likelier.lt(self.top_p)?.select(&chances, 0.0)?.multinomial(1)?)
    }
}
