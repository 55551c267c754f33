// One pass of a stable radix sort, on the 8 bits from `shift`. A block takes a TILE of a line. The first launch counts
// its digits into [lines, tiles, 256]. The second, which PLACES the elements, gets the running sums of those over the
// tiles. The first pass has no `keys` and `positions` yet, and the last writes only `sorted`.
KERNEL NAME(const Key* __restrict__ keys, const index* __restrict__ positions, index* __restrict__ counts,
            Key* __restrict__ to_keys, index* __restrict__ to_positions, i64* __restrict__ sorted, u64 shift,
            Lines lines) {
    const int WARPS = 8, ROUNDS = TILE / 256;
    index len = lines.len, tiles = (len + TILE - 1) / TILE, line = blockIdx.x / tiles, tile = blockIdx.x % tiles;
    u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    index first = tile * TILE + warp * ROUNDS * 32 + lane;
    __shared__ index next[WARPS][256];
    for (int row = 0; row < WARPS; row++) next[row][threadIdx.x] = 0;
    __syncthreads();

    // Each element's rank among those with its digit in the warp's part of the tile.
    Key own[ROUNDS];
    u32 ranks[ROUNDS];
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        index i = first + round * 32;
        own[round] = i >= len ? 0 : keys ? keys[line * len + i] : lines.key(line, i);
        u32 digit = own[round] >> shift & 255, peers = __ballot_sync(WHOLE_WARP, i < len);
#pragma unroll
        for (int bit = 0; bit < 8; bit++) {
            u32 set = __ballot_sync(WHOLE_WARP, digit >> bit & 1);
            peers &= digit >> bit & 1 ? set : ~set;
        }
        u32 before = next[warp][digit];
        ranks[round] = before + __popc(peers & ((1u << lane) - 1));
        __syncwarp();
        if (peers >> lane == 1) next[warp][digit] = before + __popc(peers);
        __syncwarp();
    }
    __syncthreads();

    // From here on, a thread also stands for the digit of its number.
    counts += line * tiles * 256 + threadIdx.x;
#if PLACES
    __shared__ index of_warp[WARPS];
    index total = counts[(tiles - 1) * 256], start = total;
    for (int distance = 1; distance < 32; distance *= 2) {
        index smaller = __shfl_up_sync(WHOLE_WARP, start, distance);
        if (lane >= distance) start += smaller;
    }
    if (lane == 31) of_warp[warp] = start;
    __syncthreads();
    start += (tile > 0 ? counts[(tile - 1) * 256] : 0) - total;
    for (u32 earlier = 0; earlier < warp; earlier++) start += of_warp[earlier];
    for (int row = 0; row < WARPS; row++) {
        index count = next[row][threadIdx.x];
        next[row][threadIdx.x] = start;
        start += count;
    }
    __syncthreads();
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        index i = first + round * 32;
        if (i >= len) break;
        index at = line * len + next[warp][own[round] >> shift & 255] + ranks[round];
        index position = positions ? positions[line * len + i] : i;
        if (sorted) sorted[at] = position;
        else to_keys[at] = own[round], to_positions[at] = position;
    }
#else
    index count = 0;
    for (int row = 0; row < WARPS; row++) count += next[row][threadIdx.x];
    counts[tile * 256] = count;
#endif
}
