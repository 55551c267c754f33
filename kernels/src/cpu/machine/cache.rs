//! Asking for memory before it is needed. An address here need not be valid.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};

pub(crate) const CACHE_LINE: usize = 64;

/// The bytes by which a loop that streams through memory asks ahead. The processor guesses too little by itself, above
/// all for what is written.
pub(crate) const STREAM_AHEAD: usize = 2048;

/// Asks for the line at `address`, for the first-level cache.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    _ = address;
}

/// `prefetch`, for the second-level cache.
#[inline(always)]
pub(crate) fn prefetch_far<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: As in `prefetch`.
    unsafe {
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    _ = address;
}

/// Evenly spaced runs of bytes that will be read soon, to be asked for a few lines at a time. Many requests at once
/// would hold up the arithmetic until the first were answered.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    run: *const u8,
    runs: usize,
    len: usize,
    pitch: usize,
    /// The bytes of the first run that have been asked for.
    asked: usize,
}

impl Upcoming {
    pub(crate) const NOTHING: Self = Self::new(std::ptr::null(), 0, 0, 0);

    #[inline]
    pub(crate) const fn new(first: *const u8, runs: usize, len: usize, pitch: usize) -> Self {
        // A run may begin anywhere in a line.
        Self { run: first, runs, len: len + CACHE_LINE - 1, pitch, asked: 0 }
    }

    #[inline]
    pub(crate) fn lines(&self) -> usize {
        self.runs * self.len.div_ceil(CACHE_LINE)
    }

    #[inline(always)]
    pub(crate) fn ask_for(&mut self, lines: usize) {
        for _ in 0..lines {
            if self.runs == 0 {
                return;
            }
            prefetch_far(self.run.wrapping_add(self.asked));
            self.asked += CACHE_LINE;
            if self.asked >= self.len {
                (self.run, self.runs, self.asked) = (self.run.wrapping_add(self.pitch), self.runs - 1, 0);
            }
        }
    }
}
