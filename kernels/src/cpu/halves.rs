//! Runs of `f16` to and from `f32`.

use half::f16;
use half::slice::HalfFloatSliceExt;

// `half` uses the same instructions, but asks whether they exist again for every few elements.

pub(super) fn widen(from: &[f16], to: &mut [f32]) {
    let done = in_vectors::widen(from, to);
    from[done..].convert_to_f32_slice(&mut to[done..]);
}

pub(super) fn narrow(from: &[f32], to: &mut [f16]) {
    let done = in_vectors::narrow(from, to);
    to[done..].convert_from_f32_slice(&from[done..]);
}

/// Both convert as many whole vectors as they can, and return the number of elements in those.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod in_vectors {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use bytemuck::cast;
    use half::f16;

    const LANES: usize = 8;

    pub(super) fn widen(from: &[f16], to: &mut [f32]) -> usize {
        #[target_feature(enable = "avx,f16c")]
        fn each(from: &[[f16; LANES]], to: &mut [[f32; LANES]]) -> usize {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = cast(_mm256_cvtph_ps(cast(from))));
            from.len() * LANES
        }
        // SAFETY: The processor has the instructions.
        if is_supported() { unsafe { each(from.as_chunks().0, to.as_chunks_mut().0) } } else { 0 }
    }

    pub(super) fn narrow(from: &[f32], to: &mut [f16]) -> usize {
        #[target_feature(enable = "avx,f16c")]
        fn each(from: &[[f32; LANES]], to: &mut [[f16; LANES]]) -> usize {
            to.iter_mut()
                .zip(from)
                .for_each(|(to, &from)| *to = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(from))));
            from.len() * LANES
        }
        // SAFETY: The processor has the instructions.
        if is_supported() { unsafe { each(from.as_chunks().0, to.as_chunks_mut().0) } } else { 0 }
    }

    fn is_supported() -> bool {
        is_x86_feature_detected!("avx") && is_x86_feature_detected!("f16c")
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod in_vectors {
    pub(super) fn widen(_: &[half::f16], _: &mut [f32]) -> usize {
        0
    }

    pub(super) fn narrow(_: &[f32], _: &mut [half::f16]) -> usize {
        0
    }
}
