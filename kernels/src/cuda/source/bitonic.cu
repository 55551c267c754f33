// The first `keep` of each segment of `span` candidates, in order, by a bitonic network in shared memory. Runs stop
// growing at `kept`, the next power of two: after that, a merge drops its worse half. Positions break ties.
// Without `candidates`, they are all positions of a line. Each line has `count`, and gets `results`.
KERNEL NAME(const i64* __restrict__ candidates, i64* __restrict__ to, u64 count, u64 results, u64 span, u64 kept,
            u64 keep, u64 segments, Lines lines) {
    __shared__ Key keys[TILE];
    __shared__ index positions[TILE];
    const index NONE = ~(index)0;
    index per_line = (count + span - 1) / span, first = (index)blockIdx.x * (TILE / (u32)span);
    u32 present = min((index)segments - first, (index)(TILE / (u32)span)), slots = present * (u32)span;
    for (u32 slot = threadIdx.x; slot < slots; slot += 256) {
        index segment = first + slot / (u32)span, line = segment / per_line;
        index i = segment % per_line * (u32)span + slot % (u32)span;
        index position = i >= count ? NONE : candidates ? candidates[line * (index)count + i] : i;
        keys[slot] = position == NONE ? ~(Key)0 : lines.key(line, position);
        positions[slot] = position;
    }
    auto order = [&](u32 a, u32 b) {
        Key x = keys[a], y = keys[b];
        index i = positions[a], j = positions[b];
        if (y < x || (y == x && j < i)) keys[a] = y, keys[b] = x, positions[a] = j, positions[b] = i;
    };
    for (u32 size = 2; size <= span; size *= 2) {
        u32 run = min(size / 2, (u32)kept), spread = size / run;
        __syncthreads();
        for (u32 pair = threadIdx.x; pair * spread < slots; pair += 256) {
            u32 j = pair & (run - 1), start = (pair - j) * spread;
            order(start + j, start + size / 2 + run - 1 - j);
        }
        for (u32 distance = run / 2; distance > 0; distance /= 2) {
            u32 pairs = min(size, (u32)kept) / 2, spread = size / pairs;
            __syncthreads();
            for (u32 pair = threadIdx.x; pair * spread < slots; pair += 256) {
                u32 j = pair & (pairs - 1), a = (pair - j) * spread + 2 * j - (j & (distance - 1));
                order(a, a + distance);
            }
        }
    }
    __syncthreads();
    for (u32 result = threadIdx.x; result < present * (u32)keep; result += 256) {
        u32 own = result / (u32)keep, rank = result % (u32)keep;
        index segment = first + own, position = positions[own * (u32)span + rank];
        if (position != NONE) to[segment / per_line * (index)results + segment % per_line * (u32)keep + rank] = position;
    }
}
