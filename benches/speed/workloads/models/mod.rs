//! Whole models, as a user would write them. Their parameters are in the order of their PyTorch twins'.

pub mod bert;
pub mod gpt;
pub mod llama;
pub mod resnet;
