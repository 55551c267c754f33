//! Conversations to learn from, one on each line of a file.

use std::path::Path;

use pretrained::text;
use serde::Deserialize;
use situ::ErrorKind;
use situ::data::Dataset;
use situ::prelude::*;

use super::chatml::{ChatMl, Role};

/// The label of a token that the model need not predict.
pub const IGNORED: i64 = -100;

#[derive(Deserialize)]
struct Line {
    messages: Vec<Message>,
}

#[derive(Deserialize)]
struct Message {
    role: Role,
    content: String,
}

/// Its tokens, each with whether it is the assistant's and so to be learned.
type Conversation = Vec<(u32, bool)>;

pub struct Conversations(Vec<Conversation>);

impl Conversations {
    /// Each line is like `{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}`.
    pub fn read(path: &Path, format: &ChatMl, positions: usize) -> Result<Self> {
        let (text, mut conversations) = (text::read(path)?, Vec::new());
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            let refuse = |cause| text::in_file(ErrorKind::Format, path, format!("line {number}: {cause}"));
            // The parser sees one line, so the line that it names would mislead.
            let Line { messages } = serde_json::from_str(line)
                .map_err(|error| refuse(error.to_string().replace("at line 1 column", "at column")))?;
            let tokens = encode(&messages, format)?;
            if !tokens.iter().any(|&(_, is_learned)| is_learned) {
                return Err(refuse("it has no message of the assistant".to_owned()));
            }
            if tokens.len() > positions {
                let len = tokens.len();
                return Err(refuse(format!("{len} tokens do not fit the model's {positions} positions")));
            }
            conversations.push(tokens);
        }
        if conversations.is_empty() {
            return Err(text::in_file(ErrorKind::Format, path, "it has no conversation"));
        }
        Ok(Self(conversations))
    }
}

fn encode(messages: &[Message], format: &ChatMl) -> Result<Conversation> {
    let mut conversation = Vec::new();
    let mut add = |tokens: &[u32], is_learned| conversation.extend(tokens.iter().map(|&t| (t, is_learned)));
    if messages.first().is_none_or(|first| first.role != Role::System) {
        add(&format.message(Role::System, &format.system)?, false);
    }
    for Message { role, content } in messages {
        if *role == Role::Assistant {
            add(&format.before_answer()?, false);
            add(&format.tokenizer.encode(content)?, true);
            // The model must also learn where to stop.
            format.after_answer()?.into_iter().for_each(|token| add(&[token], token == format.end));
        } else {
            add(&format.message(*role, content)?, false);
        }
    }
    Ok(conversation)
}

impl Dataset for Conversations {
    /// Tokens, and the label of the token after each.
    type Batch = (Tensor<Cpu, u32>, Tensor<Cpu, i64>);

    fn len(&self) -> usize {
        self.0.len()
    }

    /// Padding comes last, where causal attention hides it from the real tokens without a mask.
    fn batch(&self, indices: &[usize]) -> Result<Self::Batch> {
        let longest = indices.iter().map(|&index| self.0[index].len()).max().unwrap_or(1);
        let shape = [indices.len(), longest - 1];
        let at =
            |row: usize, position: usize| self.0[indices[row]].get(position).copied().unwrap_or_default();
        let label = |(token, is_learned)| if is_learned { i64::from(token) } else { IGNORED };
        Ok((
            Tensor::from_fn(shape, |i| at(i[0], i[1]).0)?,
            Tensor::from_fn(shape, |i| label(at(i[0], i[1] + 1)))?,
        ))
    }
}
