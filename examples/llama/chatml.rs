//! ChatML, the form in which the model has learned to see a conversation.

use std::path::Path;

use pretrained::text;
use serde::Deserialize;
use situ::{ErrorKind, Result};

use crate::tokenizer::Tokenizer;

const START: &str = "<|im_start|>";
const END: &str = "<|im_end|>";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

/// Makes the tokens of a conversation.
pub struct ChatMl {
    pub tokenizer: Tokenizer,
    /// The token with which the model ends its answer.
    pub end: u32,
    /// What the system says first, in a conversation that has no such message of its own.
    pub system: String,
}

impl ChatMl {
    pub fn read(tokenizer_path: &Path, system: &str) -> Result<Self> {
        let tokenizer = Tokenizer::read(tokenizer_path)?;
        let Some(end) = tokenizer.id(START).and(tokenizer.id(END)) else {
            let cause = format!("it lacks {START} or {END}, and this example has only chats in ChatML");
            return Err(text::in_file(ErrorKind::Format, tokenizer_path, cause));
        };
        Ok(Self { tokenizer, end, system: system.to_owned() })
    }

    /// A whole message.
    pub fn message(&self, role: Role, content: &str) -> Result<Vec<u32>> {
        let role = match role {
            Role::System => "system",
            Role::User => "user",
            Role::Assistant => "assistant",
        };
        self.tokenizer.encode(&format!("{START}{role}\n{content}{END}\n"))
    }

    /// What stands before the words of an answer.
    pub fn before_answer(&self) -> Result<Vec<u32>> {
        self.tokenizer.encode(&format!("{START}assistant\n"))
    }

    /// What stands after them. It starts with [`end`](Self::end).
    pub fn after_answer(&self) -> Result<Vec<u32>> {
        self.tokenizer.encode(&format!("{END}\n"))
    }
}
