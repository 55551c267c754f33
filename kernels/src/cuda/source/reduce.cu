// Reduces parts of the middle axis of [outer, len, inner] into [outer, parts, inner]. A TEAM of 32 walks
// along the axis together; a TEAM of 1 leaves it to its neighbours to make the accesses coalesce. So do the
// teams of a block that walk down ABREAST columns, whose threads alternate.
// A search that is split into parts is finished by a second launch, which gets the positions found.
KERNEL situ_reduce(const In* __restrict__ from, const i64* __restrict__ from_positions, Out* __restrict__ to,
                   i64* __restrict__ to_positions, u64 outer_stride, u64 stride, u64 inner_stride, u64 len,
                   u64 inner, u64 parts, u64 part_len, u64 outputs, f64 divisor) {
    u64 number = (u64)blockIdx.x * (blockDim.x / TEAM) + (ABREAST > 1 ? threadIdx.x % ABREAST : threadIdx.x / TEAM);
    if (ABREAST == 1 && number >= outputs) return;
    // A spare team must still meet the others at the barrier, so it repeats the last output.
    index output = number < outputs ? number : outputs - 1, lane = threadIdx.x / ABREAST % TEAM;
    index column = output % (index)inner, rest = output / (index)inner;
    index start = rest % (index)parts * (index)part_len, end = min(start + (index)part_len, (index)len);
    from += rest / (index)parts * (index)outer_stride + column * (index)inner_stride;
#if SEARCH
    // Every lane starts from the first element, so that none needs a value for "nothing yet".
    if (from_positions) from_positions += rest / (index)parts * (index)outer_stride + column * (index)inner_stride;
    auto best = widen(from[start * (index)stride]);
    index found = start;
    for (index i = start + lane; i < end; i += TEAM) {
        auto x = widen(from[i * (index)stride]);
        if (beats<LARGEST>(x, best)) best = x, found = i;
    }
    for (int distance = TEAM / 2; distance > 0; distance /= 2) {
        auto x = __shfl_xor_sync(WHOLE_WARP, best, distance);
        index i = __shfl_xor_sync(WHOLE_WARP, found, distance);
        if (beats<LARGEST>(x, best) || (!beats<LARGEST>(best, x) && i < found)) best = x, found = i;
    }
    if (lane != 0) return;
    if (to) put(to[output], best);
    if (to_positions) to_positions[output] = from_positions ? from_positions[found * (index)stride] : (i64)found;
#else
    Wide sum = 0;
#pragma unroll 4
    for (index i = start + lane; i < end; i += TEAM) sum = plus(sum, (Wide)widen(from[i * (index)stride]));
    for (int distance = TEAM > 1 ? 16 : 0; distance >= ABREAST; distance /= 2) {
        sum = plus(sum, __shfl_xor_sync(WHOLE_WARP, sum, distance));
    }
#if ABREAST > 1
    const int WARPS = TEAM * ABREAST / 32;
    __shared__ Wide of_warp[WARPS][ABREAST];
    if (threadIdx.x % 32 < ABREAST) of_warp[threadIdx.x / 32][threadIdx.x % 32] = sum;
    __syncthreads();
    for (int warp = 1; warp < WARPS && lane == 0; warp++) sum = plus(sum, of_warp[warp][threadIdx.x]);
#endif
    if (lane == 0 && number < outputs) put(to[output], divisor == 1 ? sum : (Wide)(sum / divisor));
#endif
}
