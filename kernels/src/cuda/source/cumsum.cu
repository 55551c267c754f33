// Running sums along parts of the middle axis of [outer, len, inner]. `carries` has those of the parts' totals.
// A TEAM of 1 takes a line. A warp takes all of a few columns, as many steps at a time as it has lanes for.
KERNEL NAME(const In* __restrict__ from, Out* __restrict__ to, const Wide* __restrict__ carries, u64 len, u64 inner,
            u64 parts, u64 part_len, u64 teams, u64 reversed) {
    u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    if (thread / TEAM >= teams) return;
    index team = thread / TEAM, lane = thread % TEAM, width = inner;
    index column = (TEAM == 1 ? team : lane) % width, rest = TEAM == 1 ? team / width : team;
    index ahead = TEAM == 1 ? 0 : lane / width, steps = TEAM == 1 ? 1 : TEAM / width;
    index part = rest % (index)parts, outer = rest / (index)parts, earlier = reversed ? part + 1 : part - 1;
    index begin = part * (index)part_len, count = min((index)part_len, (index)len - begin);
    index first = (outer * (index)len + begin) * width + column;
    Wide before = earlier < (index)parts ? carries[(outer * (index)parts + earlier) * width + column] : 0;
    for (index start = 0; start < count; start += steps) {
        index step = start + ahead, at = first + (reversed ? count - 1 - step : step) * width;
        bool is_inside = step < count && ahead < steps;
        Wide sum = is_inside ? (Wide)widen(from[at]) : (Wide)0;
        for (index distance = 1; distance < steps; distance *= 2) {
            Wide term = __shfl_up_sync(WHOLE_WARP, sum, distance * width);
            if (ahead >= distance) sum = plus(sum, term);
        }
        sum = plus(before, sum);
        if (is_inside) put(to[at], sum);
        before = TEAM == 1 ? sum : __shfl_sync(WHOLE_WARP, sum, (steps - 1) * width + column);
    }
}
