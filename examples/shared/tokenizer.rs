//! Between text and tokens, with situ's errors.
#![allow(dead_code, reason = "each example uses a part")]

use std::path::Path;

use pretrained::text;
use situ::{Error, ErrorKind, Result};
use tokenizers::{PostProcessor, TruncationParams};

pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    pub fn read(path: &Path) -> Result<Self> {
        let mut tokenizer: tokenizers::Tokenizer = text::read_json(path, str::parse)?;
        // Some files keep the padding and the limit of their last use, which `transformers` ignores too.
        tokenizer.with_padding(None).with_truncation(None).map_err(failure)?;
        Ok(Self(tokenizer))
    }

    /// Makes it drop the end of a text that would have more than `limit` tokens, marks included.
    pub fn truncating(mut self, limit: usize) -> Result<Self> {
        let marks = self.0.get_post_processor().map_or(0, |processor| processor.added_tokens(false));
        if limit <= marks {
            return Err(failure(format!("a limit of {limit} tokens leaves no room for a text").into()));
        }
        let truncation = TruncationParams { max_length: limit, ..TruncationParams::default() };
        self.0.with_truncation(Some(truncation)).map_err(failure)?;
        Ok(self)
    }

    /// The number of a single token, if it has it.
    pub fn id(&self, token: &str) -> Option<u32> {
        self.0.token_to_id(token)
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode_fast(text, false).map_err(failure)?.get_ids().to_vec())
    }

    /// With the marks that the model expects around a text, such as BERT's `[CLS]` and `[SEP]`.
    pub fn encode_marked(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode_fast(text, true).map_err(failure)?.get_ids().to_vec())
    }

    /// A function from each token to the text that it completes. One character may take several tokens.
    pub fn decoder(&self) -> impl FnMut(u32) -> Result<String> {
        let mut stream = self.0.decode_stream(false);
        move |token| stream.step(token).map(Option::unwrap_or_default).map_err(failure)
    }
}

fn failure(error: tokenizers::Error) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("the tokenizer failed: {error}"))
}
