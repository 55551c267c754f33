// A division of 64 bits is slow, and few indices lie far outside their axis.
INLINE i64 modulo(i64 x, i64 period) {
    if (x < 0) x += period;
    if ((u64)x < (u64)period) return x;
    x %= period;
    return x < 0 ? x + period : x;
}

INLINE i64 wrapped(i64 x, i64 size) { return size == 0 ? 0 : modulo(x, size); }

INLINE i64 reflected(i64 x, i64 size) {
    if (size <= 1) return 0;
    i64 period = 2 * (size - 1), phase = modulo(x, period);
    return min(phase, period - phase);
}

// The positions along an axis whose tap at `offset` reads element `own`.
struct Readers { i64 first, last, step; };

INLINE Readers readers_with_zero(i64 own, i64 offset, i64 size) {
    return {max(own - offset, 0LL), min(own - offset, size - 1), 1};
}

INLINE Readers readers_with_clamp(i64 own, i64 offset, i64 size) {
    Readers inside = readers_with_zero(own, offset, size);
    return {own == 0 ? 0 : inside.first, own == size - 1 ? own : inside.last, 1};
}

INLINE Readers readers_with_wrap(i64 own, i64 offset, i64 size) {
    i64 only = modulo(own - offset, size);
    return {only, only, 1};
}

INLINE Readers readers_with_reflect(i64 own, i64 offset, i64 size) {
    i64 period = max(2 * (size - 1), 1LL), direct = modulo(own - offset, period), mirrored = modulo(-own - offset, period);
    i64 first = min(direct, mirrored), second = max(direct, mirrored);
    return {first, min(second, size - 1), max(second - first, 1LL)};
}
