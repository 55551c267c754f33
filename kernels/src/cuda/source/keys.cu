#if KEY_BITS == 64
typedef u64 Key;
#else
typedef u32 Key;
#endif

// ordered() gives an unsigned number that sorts as its element does. NaN is the largest, and the zeros are equal.
INLINE u32 ordered(f32 x) {
    u32 bits = x == 0 ? 0 : __float_as_uint(x);
    return x != x ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;
}
INLINE u64 ordered(f64 x) {
    u64 bits = x == 0 ? 0 : __double_as_longlong(x);
    return x != x ? ~0ull : bits >> 63 ? ~bits : bits | 1ull << 63;
}
INLINE u64 ordered(i64 x) { return (u64)x ^ 1ull << 63; }
INLINE u32 ordered(i32 x) { return (u32)x ^ 1u << 31; }
template <class T> INLINE auto ordered(T x) { return ordered(widen(x)); }

// The lines along the middle axis of a contiguous [outer, len, inner].
struct Lines {
    const In* elements;
    u64 len, inner, descending;

    INLINE Key key(index line, index position) const {
        Key key = ordered(elements[(line / (index)inner * (index)len + position) * (index)inner + line % (index)inner]);
        return descending ? ~key : key;
    }
};
