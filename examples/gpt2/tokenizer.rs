//! Between text and tokens, with situ's errors.

use std::path::Path;

use situ::{Error, ErrorKind, Result};

use crate::text;

pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    pub fn read(path: &Path) -> Result<Self> {
        text::read_json(path, str::parse).map(Self)
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode_fast(text, false).map_err(failure)?.get_ids().to_vec())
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
