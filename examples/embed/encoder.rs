//! From texts to vectors that lie close together if the texts mean the same.

use std::num::NonZeroUsize;

use pretrained::{Files, TOKENIZER};
use situ::prelude::*;

use super::config;
use super::model::Bert;
use crate::tokenizer::Tokenizer;

pub struct Encoder<D: Device> {
    tokenizer: Tokenizer,
    model: Bert<D>,
}

impl<D: Device> Encoder<D> {
    pub fn load(files: &Files) -> Result<Self> {
        config::check_pooling(files)?;
        let model = Bert::load(files)?;
        let limit = config::token_limit(files)?.min(model.config.max_position_embeddings);
        Ok(Self { tokenizer: Tokenizer::read(&files.get(TOKENIZER)?)?.truncating(limit)?, model })
    }

    /// `[texts, width]` vectors of length 1. It reports the number of texts in each batch that is done.
    pub fn embed(
        &self,
        texts: &[&str],
        batch: NonZeroUsize,
        mut report: impl FnMut(usize),
    ) -> Result<Tensor<D>> {
        let numbered =
            texts.iter().zip(0u32..).map(|(text, row)| Ok((self.tokenizer.encode_marked(text)?, row)));
        let mut numbered = numbered.collect::<Result<Vec<_>>>()?;
        // Texts of like length need little padding.
        numbered.sort_by_key(|(tokens, _)| tokens.len());
        let (texts, rows): (Vec<_>, Vec<_>) = numbered.into_iter().unzip();

        let mut sorted = Tensor::zeros([texts.len(), self.model.config.hidden_size])?;
        for (number, texts) in texts.chunks(batch.get()).enumerate() {
            sorted.assign(0, number * batch.get(), situ::no_grad(|| self.embed_batch(texts)))?;
            report(texts.len());
        }
        sorted.zeros_like()?.index_add(0, Tensor::<D, u32>::from_slice(&rows, [rows.len()]), &sorted)
    }

    fn embed_batch(&self, texts: &[Vec<u32>]) -> Result<Tensor<D>> {
        let shape = [texts.len(), texts.iter().map(Vec::len).max().unwrap_or(0)];
        let tokens = Tensor::from_fn(shape, |i| texts[i[0]].get(i[1]).copied().unwrap_or(0))?;
        let is_real = Tensor::from_fn(shape, |i| i[1] < texts[i[0]].len())?;
        let states = self.model.forward(&tokens, &is_real)?;
        // The sum has the direction of the mean, and only the direction is kept.
        is_real.unsqueeze(-1)?.select(&states, 0.0)?.sum(1)?.normalize(-1)
    }
}

/// The rows of `vectors` that are closest to `query`, which is `[1, width]`, each with its cosine. The best is first.
pub fn closest<D: Device>(vectors: &Tensor<D>, query: &Tensor<D>, count: usize) -> Result<Vec<(usize, f32)>> {
    let (cosines, rows) = query.matmul(vectors.transpose(0, 1))?.topk(count.min(vectors.dim(0)?), -1)?;
    Ok(rows.into_vec()?.into_iter().map(|row| row as usize).zip(cosines.into_vec()?).collect())
}
