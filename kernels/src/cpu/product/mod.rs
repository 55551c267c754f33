//! Matrix products on one thread, of blocks that fit its cache. Matmul, convolution and attention are made of these.
//!
//! A block of the right factor stays in the second-level cache, and a strip of the left one in the first. They are
//! written here, and not taken from a crate, since their callers read windows and halves in place, reuse a packed
//! factor and add a bias on the way out, for none of which a general product has room.

mod dots;
mod factor;
mod matrix;
mod operands;
mod pack;
#[cfg(target_arch = "x86_64")]
mod pairs;
mod panel;
mod scaled_rows;
mod strip;
mod tile;
mod tiny;
mod unpacked;

pub(super) use factor::{BAND, FEW_ROWS, NEAR, Right, left_room, packed, strips};
pub(super) use matrix::{Matrix, Stack};
pub(super) use operands::{Addend, Panels, ROWS, Strip, Terms, panel_width};
pub(super) use panel::{PanelProduct, Row};
pub(super) use scaled_rows::{FEW_TERMS, SOME_TERMS, is_long};
pub(super) use strip::{is_narrow, multiply_strip};
pub(super) use tiny::multiply_tiny;
