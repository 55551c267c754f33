//! The `llama`, `embed` and `resnet` examples agree with their originals on tiny models, which `make_tiny.py` wrote.

mod embed;
mod fixtures;
mod llama;
mod resnet;
#[path = "../support/mod.rs"]
mod support;
#[path = "../../examples/shared/tokenizer.rs"]
mod tokenizer;
