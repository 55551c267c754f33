//! `Near` and `Grid`.

mod bodies;
mod features;
pub mod harness;
pub mod reference;

use self::harness::Trial;

pub const SMALL_TRIALS: [Trial; 7] = [
    Trial { leading: &[2], ..Trial::of(&[2, 3, 4, 5]) },
    Trial { has_views: true, has_tensor_of_n: true, ..Trial::of(&[2, 3, 17]) },
    // A `Near` that is broadcast, and a number's worth of `a`.
    Trial { u: &[3, 1], leading: &[2], ..Trial::of(&[2, 2, 3, 2]) },
    Trial { a: &[], indexed: [2, 1, 2], ..Trial::of(&[2, 2, 2]) },
    Trial { indexed: [1, 1, 1], ..Trial::of(&[1, 1, 1]) },
    Trial { indexed: [2, 3, 0], ..Trial::of(&[2, 2, 3]) },
    Trial::of(&[2, 0, 3]),
];
