//! The record of how tracked tensors were computed, and the walk back through it.
//!
//! A rule computes with the same operations as a user does, and on tensors that still know their origins. Whether a
//! backward pass is recorded therefore depends only on whether the thread records.

mod custom;
mod derivation;
mod early;
mod frontier;
mod nan;
mod node;
mod passes;
mod reach;
mod site;
mod step;
mod walk;

pub(crate) use self::derivation::Derivation;
pub(crate) use self::early::EarlyPass;
pub(crate) use self::node::{Edge, Origin};
pub(crate) use self::reach::Epoch;
pub(crate) use self::site::{Entered, Site};
pub(crate) use self::step::{Saved, Step};
