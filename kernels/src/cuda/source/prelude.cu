typedef float f32;
typedef double f64;
typedef long long i64;
typedef unsigned long long u64;
typedef int i32;
typedef unsigned int u32;
typedef unsigned short u16;
typedef unsigned char u8;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
struct flag { u8 bits; };

#define INLINE __device__ __forceinline__
// Asking for only one block at a time keeps the assembler from spilling registers to fit more.
#define KERNEL extern "C" __global__ void __launch_bounds__(256, 1)
#define INF (1.0 / 0.0)
#define NAN (0.0 / 0.0)
#define WHOLE_WARP 0xffffffffu

// widen() gives a stored element as the f32, f64 or i64 that holds it exactly.
INLINE f32 widen(f32 x) { return x; }
INLINE f64 widen(f64 x) { return x; }
INLINE i64 widen(i64 x) { return x; }
INLINE i64 widen(i32 x) { return x; }
INLINE i64 widen(u32 x) { return x; }
INLINE i64 widen(u8 x) { return x; }
INLINE i64 widen(flag x) { return x.bits; }
INLINE f32 widen(bf16 x) { return __uint_as_float((u32)x.bits << 16); }
INLINE f32 widen(f16 x) {
    f32 y;
    asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
    return y;
}

// put() stores an f32, f64 or i64. Integers wrap; floats saturate, and NaN becomes the minimum.
template <class X> INLINE void put(f32& to, X x) { to = (f32)x; }
template <class X> INLINE void put(f64& to, X x) { to = (f64)x; }
template <class X> INLINE void put(flag& to, X x) { to.bits = x != 0; }
template <class X> INLINE void put(f16& to, X x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"((f32)x)); }
template <class X> INLINE void put(bf16& to, X x) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"((f32)x));
#else
    u32 bits = __float_as_uint((f32)x);
    to.bits = (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}
INLINE i64 truncate(f32 x) { return __float2ll_rz(x); }
INLINE i64 truncate(f64 x) { return __double2ll_rz(x); }
INLINE u64 truncate_unsigned(f32 x) { return __float2ull_rz(x); }
INLINE u64 truncate_unsigned(f64 x) { return __double2ull_rz(x); }
INLINE i64 saturate(i64 x, i64, i64) { return x; }
template <class X> INLINE i64 saturate(X x, i64 low, i64 high) { return x != x ? low : min(max(truncate(x), low), high); }
template <class X> INLINE void put(i64& to, X x) { to = saturate(x, -0x7fffffffffffffffLL - 1, 0x7fffffffffffffffLL); }
template <class X> INLINE void put(i32& to, X x) { to = (i32)saturate(x, -0x80000000LL, 0x7fffffffLL); }
template <class X> INLINE void put(u32& to, X x) { to = (u32)saturate(x, 0, 0xffffffffLL); }
template <class X> INLINE void put(u8& to, X x) { to = (u8)saturate(x, 0, 0xff); }

// The neighbours that one thread takes, in a single memory access of up to 16 bytes.
template <class T, int N> struct alignas(sizeof(T) * N) Pack { T at[N]; };

template <int N, class T> INLINE Pack<T, N> repeat(T x) {
    Pack<T, N> pack;
#pragma unroll
    for (int j = 0; j < N; j++) pack.at[j] = x;
    return pack;
}

// A short pack is filled up with a real element, since a user's loop might never end on a made-up one.
template <int N, class T> INLINE Pack<T, N> load(const T* from, int count) {
    if (count == N) return *(const Pack<T, N>*)from;
    Pack<T, N> pack;
#pragma unroll
    for (int j = 0; j < N; j++) pack.at[j] = from[j < count ? j : 0];
    return pack;
}

template <int N, class T> INLINE void store(T* to, Pack<T, N> pack, int count) {
    if (count == N) {
        *(Pack<T, N>*)to = pack;
        return;
    }
#pragma unroll
    for (int j = 0; j < N; j++) if (j < count) to[j] = pack.at[j];
}

INLINE f32 plus(f32 a, f32 b) { return a + b; }
INLINE f64 plus(f64 a, f64 b) { return a + b; }
INLINE i64 plus(i64 a, i64 b) { return (i64)((u64)a + (u64)b); }

// Whether x replaces best in a search for the largest or the smallest. The first NaN wins.
template <bool LARGEST, class T> INLINE bool beats(T x, T best) {
    return (LARGEST ? x > best : x < best) || (x != x && best == best);
}

INLINE bool is_normal(f32 x) { return fabs(x) >= 1.17549435e-38f && fabs(x) < (f32)INF; }
INLINE bool is_normal(f64 x) { return fabs(x) >= 2.2250738585072014e-308 && fabs(x) < INF; }

INLINE i64 wrapping_pow(u64 base, u64 exponent) {
    u64 power = 1;
    for (; exponent != 0; exponent >>= 1, base *= base) if (exponent & 1) power *= base;
    return (i64)power;
}
