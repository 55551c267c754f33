//! The types that floats may be stored as, for the loops that read them as they lie and widen them in registers.

use bytemuck::Pod;
use half::{bf16, f16};

use crate::cpu::halves::Half;
use crate::cpu::machine::simd::{Numbers, Simd};
use crate::cpu::vector::{Compute, Floats};

pub(super) trait Stored: Pod {
    /// What it computes in.
    type Wide: Compute;

    /// The slice is as long as the vector.
    fn load<S: Simd>(simd: S, from: &[Self]) -> Floats<S, Self::Wide>;
    fn widened(self) -> Self::Wide;
}

macro_rules! stored {
    ($($type:ty => $wide:ty, $load:path;)*) => {$(
        impl Stored for $type {
            type Wide = $wide;

            #[inline(always)]
            fn load<S: Simd>(simd: S, from: &[Self]) -> Floats<S, $wide> {
                $load(simd, from)
            }

            #[inline(always)]
            fn widened(self) -> $wide {
                self.into()
            }
        }
    )*};
}

stored! {
    f64 => f64, Numbers::load;
    f32 => f32, Numbers::load;
    f16 => f32, Half::load;
    bf16 => f32, Half::load;
}
