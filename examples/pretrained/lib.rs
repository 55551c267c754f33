//! What the examples with pretrained models share: finding and reading their files.

mod config;
mod files;
pub mod text;

pub use self::config::{check_heads, read_config};
pub use self::files::{CONFIG, Files, TOKENIZER, WEIGHTS, create_folder};
