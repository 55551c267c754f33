// The squares of many contiguous tensors. Each has a range of blocks, and each block gives the sum of its CHUNK.
struct Tensors {
    struct { const In* elements; u64 len, first_block; } at[SLOTS];
};

KERNEL NAME(f64* __restrict__ to, Tensors tensors) {
    u32 slot = 0;
    for (u32 step = SLOTS / 2; step > 0; step /= 2) {
        if (tensors.at[slot + step].first_block <= blockIdx.x) slot += step;
    }
    u64 start = (blockIdx.x - tensors.at[slot].first_block) * CHUNK;
    const In* from = tensors.at[slot].elements + start;
    u32 len = min(tensors.at[slot].len - start, (u64)CHUNK);
    f64 sum = 0;
#pragma unroll 8
    for (u32 i = threadIdx.x; i < len; i += 256) {
        f64 x = widen(from[i]);
        sum = fma(x, x, sum);
    }
    sum = across_team<256>(sum, Sum(), 32);
    if (threadIdx.x == 0) to[blockIdx.x] = sum;
}
