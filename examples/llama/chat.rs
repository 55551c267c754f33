//! A conversation, of which the model reads each token only once.

use situ::prelude::*;
use situ::{Error, ErrorKind, NoGrad};

use super::chatml::{ChatMl, Role};
use super::model::{Cache, Llama};
use super::sampling::Sampling;

pub struct Chat<'a, D: Device> {
    model: &'a Llama<D>,
    format: &'a ChatMl,
    sampling: Sampling,
    cache: Cache<D>,
    /// The end of the conversation, which is not yet in the cache.
    unseen: Vec<u32>,
}

/// Why an answer ended.
#[derive(Debug, PartialEq)]
pub enum Ending {
    Complete,
    /// It reached the limit of an answer, or the model's last position.
    CutOff,
}

impl<'a, D: Device> Chat<'a, D> {
    pub fn new(model: &'a Llama<D>, format: &'a ChatMl, sampling: Sampling) -> Result<Self> {
        sampling.check()?;
        let unseen = format.message(Role::System, &format.system)?;
        Ok(Self { model, format, sampling, cache: model.empty_cache(), unseen })
    }

    /// Hands each token of the answer to `emit`, as soon as it is chosen.
    pub fn answer(&mut self, question: &str, mut emit: impl FnMut(u32) -> Result<()>) -> Result<Ending> {
        let asked = [self.format.message(Role::User, question)?, self.format.before_answer()?].concat();
        let len = self.cache.seen() + self.unseen.len() + asked.len();
        let positions = self.model.config.max_position_embeddings;
        if len >= positions {
            let message = format!("a conversation of {len} tokens fills the model's {positions} positions");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        self.unseen.extend(asked);

        let (_no_grad, mut ending) = (NoGrad::enter(), Ending::CutOff);
        for _ in 0..self.sampling.tokens.min(positions - len) {
            let tokens = Tensor::from_slice(&self.unseen, [1, self.unseen.len()])?;
            let logits = self.model.next_logits(&tokens, &mut self.cache)?;
            self.unseen.clear();
            let token = self.sampling.choose(&logits)?.cast::<u32>()?.item()?;
            if token == self.format.end {
                ending = Ending::Complete;
                break;
            }
            self.unseen.push(token);
            emit(token)?;
        }
        self.unseen.extend(self.format.after_answer()?);
        Ok(ending)
    }
}
