//! The choice of vector instructions.

use std::sync::LazyLock;

use fearless_simd::Level;

#[cfg(target_arch = "x86_64")]
use super::simd::Avx512;
#[cfg(target_arch = "x86_64")]
use super::simd::Bf16Dots;
use super::simd::{Numbers, Simd};

/// Code that is compiled once for each instruction set. Its `run` must be `#[inline(always)]`.
pub(crate) trait Vectorized {
    /// Whether [`dispatch_body`] compiles it for the widest vectors, whatever it computes in.
    const IS_COSTLY: bool = false;

    fn run<S: Simd>(self, simd: S);
}

/// The levels worth a copy of every kernel. SSE4.2 is not: processors that stop there are rare.
#[derive(Clone, Copy)]
enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512, fearless_simd::x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Baseline(fearless_simd::x86::Sse2),
    #[cfg(not(target_arch = "x86_64"))]
    Native(Level),
}

#[cfg(target_arch = "x86_64")]
static ISA: LazyLock<Isa> = LazyLock::new(|| {
    let level = Level::new();
    let (avx512, avx2) = match std::env::var("SITU_CPU").as_deref() {
        Ok("baseline") => (None, None),
        Ok("avx2") => (None, level.as_avx2()),
        _ => (Avx512::detect(), level.as_avx2()),
    };
    match (avx512, avx2) {
        (Some(avx512), Some(avx2)) => Isa::Avx512(avx512, avx2),
        (_, Some(avx2)) => Isa::Avx2(avx2),
        (_, None) => Isa::Baseline(level.as_sse2().expect("SSE2 is part of x86-64")),
    }
});

#[cfg(not(target_arch = "x86_64"))]
static ISA: LazyLock<Isa> = LazyLock::new(|| Isa::Native(Level::new()));

/// Its token, if it is in use.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn avx512() -> Option<Avx512> {
    if let Isa::Avx512(simd, _) = *ISA { Some(simd) } else { None }
}

#[cfg(target_arch = "x86_64")]
pub(crate) static BF16_DOTS: LazyLock<Option<Bf16Dots>> =
    LazyLock::new(|| avx512().and_then(Bf16Dots::detect));

/// The name of the vector instructions in use.
pub fn instruction_set() -> &'static str {
    match *ISA {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(..) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(_) => "AVX2",
        #[cfg(target_arch = "x86_64")]
        Isa::Baseline(_) => "SSE2",
        #[cfg(not(target_arch = "x86_64"))]
        Isa::Native(_) if cfg!(target_arch = "aarch64") => "NEON",
        #[cfg(not(target_arch = "x86_64"))]
        Isa::Native(_) => "portable",
    }
}

/// Evaluates `$body` with `$simd` as the token of the instructions in use.
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        match *ISA {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512($simd, _) => $body,
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            Isa::Baseline($simd) => $body,
            #[cfg(not(target_arch = "x86_64"))]
            Isa::Native(level) => fearless_simd::dispatch!(level, $simd => $body),
        }
    };
}

/// The vector registers of an instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    pub count: usize,
    pub bytes: usize,
}

impl Registers {
    pub(crate) const fn of<S: Simd>() -> Self {
        let bytes = S::F32s::LEN * size_of::<f32>();
        Self { count: if cfg!(target_arch = "aarch64") || bytes == 64 { 32 } else { 16 }, bytes }
    }
}

/// Those that `dispatch` uses.
#[inline]
pub(crate) fn registers() -> Registers {
    fn of<S: Simd>(_: S) -> Registers {
        Registers::of::<S>()
    }
    with_simd!(simd => of(simd))
}

/// The elements in the widest vector that is in use.
#[inline]
pub(crate) fn lanes<T>() -> usize {
    registers().bytes / size_of::<T>()
}

/// Runs `code` with the best instructions that this processor has.
#[inline(always)]
pub(crate) fn dispatch(code: impl Vectorized) {
    with_simd!(simd => enter(simd, &mut Some(code)));
}

/// Whether bodies have loops for the instructions in use. There are so many of these loops that each copy shows in the
/// time of a build, so they have none for x86-64 without AVX2.
#[inline]
pub(crate) fn has_loops() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !matches!(*ISA, Isa::Baseline(_));
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// `dispatch` for the loop of a body that computes in `T`, which may only be run if [`has_loops`]. In 64 bits, most go no further
/// than AVX2.
#[inline(always)]
pub(crate) fn dispatch_body<T, V: Vectorized>(code: V) {
    #[cfg(target_arch = "x86_64")]
    match *ISA {
        Isa::Avx512(simd, _) if const { size_of::<T>() < size_of::<f64>() || V::IS_COSTLY } => {
            enter(simd, &mut Some(code))
        }
        Isa::Avx512(_, simd) | Isa::Avx2(simd) => enter(simd, &mut Some(code)),
        Isa::Baseline(_) => unreachable!("these instructions have no loops"),
    }
    #[cfg(not(target_arch = "x86_64"))]
    dispatch(code);
}

/// Evaluates `$body` with `$simd` as the instructions that every processor of this architecture has.
macro_rules! with_baseline {
    ($simd:ident => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let $simd = fearless_simd::Level::baseline().as_sse2().expect("SSE2 is part of x86-64");
        #[cfg(target_arch = "x86_64")]
        $body;
        #[cfg(not(target_arch = "x86_64"))]
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body);
    }};
}
pub(crate) use with_baseline;

// Not inlined, so that an unoptimised build does not put the frames of all levels on the stack together. The code comes by
// reference, since a copy of what has only just been written would stall the processor.
#[inline(never)]
fn enter<S: Simd>(simd: S, code: &mut Option<impl Vectorized>) {
    simd.enable(
        #[inline(always)]
        || {
            if let Some(code) = code.take() {
                code.run(simd);
            }
        },
    );
}

/// Lets the compiler vectorise the plain loops of `code`, which must be an `#[inline(always)]` closure.
#[inline(always)]
pub(crate) fn autovectorize(code: impl FnOnce()) {
    struct Plain<F>(F);

    impl<F: FnOnce()> Vectorized for Plain<F> {
        #[inline(always)]
        fn run<S: Simd>(self, _: S) {
            self.0();
        }
    }
    dispatch(Plain(code));
}
