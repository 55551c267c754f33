// Attention whose scores never leave the registers, by the method of FlashAttention-2. A block keeps OWN rows of one
// head, and the rows of the other side pass by, STEP at a time, each fetched while the one before is used. The
// gradients of the queries and of the keys have a kernel each, so that no sum needs atomics.
#define BLOCK_KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 1)
const int OWN_BYTES = OWN * ROW_BYTES, STEP_BYTES = STEP * ROW_BYTES, N = STEP / 8;
const f32 LOWEST = (f32)-INF;

// A matrix for each head. Heads are counted over three axes, and strides in elements.
struct Stack { char* first; u64 is_f32, between_heads[3], between_rows, between_columns; };

// What turns the scores of a query into its weights. As one logarithm, the total would be lost beside a vast bias.
struct alignas(8) Softmax { f32 largest, factor; };

struct Problem {
    Stack queries, keys, values, mask, bias, result, upstream, of_queries, of_keys, of_values;
    u64 heads[3], count, len;
    // A query sees the keys up to this far past its own number.
    i64 lead;
    f64 scale;
    u64 dropout_key, dropout_threshold;
    f64 dropout_scale;
    // [heads, count]. A mean is that of the gradients of a query's weights, under those weights.
    Softmax* softmaxes;
    f32* means;
    // [heads, count, len], if it is wanted.
    f32* of_bias;
    // If the keys are split: [heads, count, parts], with the total in place of the factor, and a row for each.
    u64 parts, part_len;
    Softmax* part_softmaxes;
    f32* part_sums;
};

INLINE f32 power(f32 x) {
    f32 y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.44269504f));
    return y;
}

// A query that sees nothing gives zeros.
INLINE f32 finite(f32 largest) { return largest == LOWEST ? 0 : largest; }
INLINE Softmax softmax_of(f32 largest, f32 total) { return {finite(largest), total == 0 ? 0 : 1 / total}; }
INLINE f32 add(f32 a, f32 b) { return a + b; }
INLINE f32 larger(f32 a, f32 b) { return fmaxf(a, b); }

struct Head {
    const Problem& problem;
    u32 number, indices[3];

    INLINE Head(const Problem& problem, u32 number) : problem(problem), number(number) {
        u32 inner = problem.heads[2], middle = problem.heads[1];
        indices[0] = number / inner / middle, indices[1] = number / inner % middle, indices[2] = number % inner;
    }

    template <class T> INLINE T* in(const Stack& stack) const {
        T* first = (T*)stack.first;
        EACH(axis, 3) first += indices[axis] * stack.between_heads[axis];
        return first;
    }

    template <class T> INLINE T at(const Stack& stack, u32 row, u32 column) const {
        return in<T>(stack)[row * stack.between_rows + column * stack.between_columns];
    }

    INLINE u64 row(u32 query) const { return number * problem.count + query; }

    template <int ROWS> INLINE void fetch(u32 tile, const Stack& stack, u32 first, u32 end) const {
        ::fetch<ROWS>(tile, in<Half>(stack), stack.between_rows, first, end);
    }

    INLINE void store(const f32 (&sums)[CHUNKS][4], const Stack& stack, u32 first, u32 end, u32 tile) const {
        if (!FORWARD && stack.is_f32) store_rows(sums, in<f32>(stack), stack.between_rows, first, end);
        else store_rows(sums, in<Half>(stack), stack.between_rows, first, end, tile);
    }

    // The end of the keys that the queries before `end` see.
    INLINE u32 seen_before(u32 end) const { return min(max((i32)end + (i32)problem.lead, 0), (i32)problem.len); }

    // Calls `visit(query, key, n, e)` for this lane's scores. The block's own rows are the keys if they are TURNED.
    template <bool TURNED, class Visit> INLINE void each(u32 own, u32 other, Visit visit) const {
        EACH(n, N) EACH(e, 4) {
            u32 row = own + WARP_ROW + LANE / 4 + e / 2 * 8, column = other + n * 8 + LANE % 4 * 2 + e % 2;
            visit(TURNED ? column : row, TURNED ? row : column, n, e);
        }
    }

    // Turns dot products into scores, of which the hidden ones are LOWEST.
    template <bool TURNED> INLINE void score(f32 (&dots)[N][4], u32 own, u32 other) const {
        EACH(n, N) EACH(e, 4) dots[n][e] *= (f32)problem.scale;
        u32 first_query = TURNED ? other : own, end_of_keys = TURNED ? own + OWN : other + STEP;
        bool sees_all = end_of_keys <= seen_before(first_query + 1);
        if (!EXTRAS && sees_all && first_query + (TURNED ? STEP : OWN) <= (u32)problem.count) return;
        each<TURNED>(own, other, [&](u32 query, u32 key, int n, int e) {
            bool is_seen = query < (u32)problem.count && key < seen_before(query + 1);
            if (EXTRAS && is_seen && problem.mask.first) is_seen = at<u8>(problem.mask, query, key);
            if (EXTRAS && is_seen && problem.bias.first) dots[n][e] += at<f32>(problem.bias, query, key);
            if (!is_seen) dots[n][e] = LOWEST;
        });
    }

    // A bit for each of this lane's weights that dropout keeps. The generator is that of `builtin::random`.
    template <bool TURNED> INLINE u32 kept(u32 own, u32 other) const {
        u32 bits = ~0u;
        if (EXTRAS && problem.dropout_threshold) each<TURNED>(own, other, [&](u32 query, u32 key, int n, int e) {
            u64 state = problem.dropout_key + (row(query) * problem.len + key + 1) * 0x9e3779b97f4a7c15ull;
            state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9ull;
            state = (state ^ state >> 27) * 0x94d049bb133111ebull;
            if (state >> 40 < problem.dropout_threshold) bits &= ~(1u << (n * 4 + e));
        });
        return bits;
    }

    INLINE f32 drop(f32 x, u32 kept, int n, int e) const {
        return EXTRAS ? x * (kept >> (n * 4 + e) & 1 ? (f32)problem.dropout_scale : 0) : x;
    }
};

#if FORWARD
BLOCK_KERNEL NAME(const __grid_constant__ Problem problem) {
    const u32 QUERIES = 0, PASSING = OWN_BYTES;
    u32 count = problem.count, blocks = (count + OWN - 1) / OWN, parts = problem.parts, part = blockIdx.x % parts;
    // The last queries of a causal head have the most to do, so they start first.
    u32 own = (blocks - 1 - blockIdx.x / parts % blocks) * OWN;
    Head head(problem, blockIdx.x / parts / blocks);
    u32 start = part * (u32)problem.part_len, end = min(start + (u32)problem.part_len, head.seen_before(own + OWN));
    auto fetch = [&](u32 tile, u32 first) {
        head.fetch<STEP>(tile, problem.keys, first, end);
        head.fetch<STEP>(tile + STEP_BYTES, problem.values, first, end);
    };
    head.fetch<OWN>(QUERIES, problem.queries, own, count);
    fetch(PASSING, start);
    await_tiles();
    Fragment queries[WIDTH / 16];
    EACH(k, WIDTH / 16) queries[k] = left_factor(QUERIES, k);

    f32 sums[CHUNKS][4] = {}, largest[2] = {LOWEST, LOWEST}, totals[2] = {};
    for (u32 first = start, stage = 0; first < end; first += STEP, stage ^= 1, await_tiles()) {
        u32 keys = PASSING + stage * 2 * STEP_BYTES;
        if (first + STEP < end) fetch(PASSING + (stage ^ 1) * 2 * STEP_BYTES, first + STEP);
        if (own + WARP_ROW >= count) continue;
        f32 weights[N][4];
        dot_rows(weights, [&](int k) { return queries[k]; }, keys);
        head.score<false>(weights, own, first);
        u32 kept = head.kept<false>(own, first);
        EACH(half, 2) {
            f32 before = largest[half];
            EACH(n, N) EACH(e, 2) largest[half] = larger(largest[half], weights[n][2 * half + e]);
            largest[half] = across_row(largest[half], larger);
            f32 base = finite(largest[half]), shrink = power(before - base);
            totals[half] *= shrink;
            EACH(n, CHUNKS) EACH(e, 2) sums[n][2 * half + e] *= shrink;
            EACH(n, N) EACH(e, 2) {
                f32 weight = power(weights[n][2 * half + e] - base);
                totals[half] += weight;
                weights[n][2 * half + e] = head.drop(weight, kept, n, 2 * half + e);
            }
        }
        add_rows(sums, weights, keys + STEP_BYTES);
    }

    EACH(half, 2) {
        u32 query = own + WARP_ROW + LANE / 4 + half * 8;
        f32 total = across_row(totals[half], add);
        Softmax softmax = softmax_of(largest[half], total);
        if (parts == 1) EACH(n, CHUNKS) EACH(e, 2) sums[n][2 * half + e] *= softmax.factor;
        if (query >= count || LANE % 4 != 0) continue;
        if (parts == 1) problem.softmaxes[head.row(query)] = softmax;
        else problem.part_softmaxes[head.row(query) * parts + part] = {largest[half], total};
    }
    if (parts == 1) head.store(sums, problem.result, own, count, QUERIES);
    else store_rows(sums, problem.part_sums + (head.row(0) * parts + part) * WIDTH, parts * WIDTH, own, count);
}

#elif JOINS_PARTS
// A block of WIDTH threads takes a query.
BLOCK_KERNEL NAME(const __grid_constant__ Problem problem) {
    u32 query = blockIdx.x % (u32)problem.count, parts = problem.parts;
    Head head(problem, blockIdx.x / (u32)problem.count);
    const Softmax* softmaxes = problem.part_softmaxes + head.row(query) * parts;
    const f32* sums = problem.part_sums + head.row(query) * parts * WIDTH + threadIdx.x;
    f32 largest = LOWEST, total = 0, sum = 0;
    for (u32 part = 0; part < parts; part++) largest = larger(largest, softmaxes[part].largest);
    for (u32 part = 0; part < parts; part++) {
        f32 share = power(softmaxes[part].largest - finite(largest));
        total += share * softmaxes[part].factor;
        sum += share * sums[part * WIDTH];
    }
    Softmax softmax = softmax_of(largest, total);
    if (threadIdx.x == 0) problem.softmaxes[head.row(query)] = softmax;
    put(head.in<Half>(problem.result)[query * problem.result.between_rows + threadIdx.x], sum * softmax.factor);
}

#elif OF_QUERIES
// It also leaves the means, for the kernel of the keys.
BLOCK_KERNEL NAME(const __grid_constant__ Problem problem) {
    const u32 QUERIES = 0, UPSTREAM = OWN_BYTES, PASSING = 2 * OWN_BYTES, RESULT = PASSING + 2 * STEP_BYTES;
    u32 count = problem.count, blocks = (count + OWN - 1) / OWN, own = (blocks - 1 - blockIdx.x % blocks) * OWN;
    Head head(problem, blockIdx.x / blocks);
    // The gradient of a hidden bias is zero, and must be written too.
    u32 end = EXTRAS && problem.of_bias ? problem.len : head.seen_before(own + OWN);
    auto fetch = [&](u32 tile, u32 first) {
        head.fetch<STEP>(tile, problem.keys, first, end);
        head.fetch<STEP>(tile + STEP_BYTES, problem.values, first, end);
    };
    head.fetch<OWN>(QUERIES, problem.queries, own, count);
    head.fetch<OWN>(UPSTREAM, problem.upstream, own, count);
    head.fetch<OWN>(RESULT, problem.result, own, count);
    fetch(PASSING, 0);
    await_tiles();

    f32 means[2] = {};
    Softmax softmaxes[2] = {};
    EACH(k, WIDTH / 16) {
        Fragment a = left_factor(UPSTREAM, k), b = left_factor(RESULT, k);
        EACH(i, 4) EACH(e, 2) means[i % 2] += widen(Half{u16(a.at[i] >> 16 * e)}) * widen(Half{u16(b.at[i] >> 16 * e)});
    }
    EACH(half, 2) {
        u32 query = own + WARP_ROW + LANE / 4 + half * 8;
        means[half] = across_row(means[half], add);
        if (query < count) softmaxes[half] = problem.softmaxes[head.row(query)];
        if (query < count && LANE % 4 == 0) problem.means[head.row(query)] = means[half];
    }
    __syncthreads();

    f32 sums[CHUNKS][4] = {};
    for (u32 first = 0, stage = 0; first < end; first += STEP, stage ^= 1, await_tiles()) {
        u32 keys = PASSING + stage * 2 * STEP_BYTES;
        if (first + STEP < end) fetch(PASSING + (stage ^ 1) * 2 * STEP_BYTES, first + STEP);
        if (own + WARP_ROW >= count) continue;
        f32 scores[N][4], slopes[N][4];
        dot_rows(scores, [&](int k) { return left_factor(QUERIES, k); }, keys);
        head.score<false>(scores, own, first);
        u32 kept = head.kept<false>(own, first);
        dot_rows(slopes, [&](int k) { return left_factor(UPSTREAM, k); }, keys + STEP_BYTES);
        head.each<false>(own, first, [&](u32 query, u32 key, int n, int e) {
            f32 weight = power(scores[n][e] - softmaxes[e / 2].largest) * softmaxes[e / 2].factor;
            slopes[n][e] = weight * (head.drop(slopes[n][e], kept, n, e) - means[e / 2]);
            if (EXTRAS && problem.of_bias && query < count && key < end) {
                problem.of_bias[head.row(query) * problem.len + key] = slopes[n][e];
            }
        });
        add_rows(sums, slopes, keys);
    }
    EACH(n, CHUNKS) EACH(e, 4) sums[n][e] *= (f32)problem.scale;
    head.store(sums, problem.of_queries, own, count, QUERIES);
}

#else
// The gradients of the keys and the values. Its scores are turned: a row for each key.
BLOCK_KERNEL NAME(const __grid_constant__ Problem problem) {
    const u32 KEYS = 0, VALUES = OWN_BYTES, PASSING = 2 * OWN_BYTES;
    __shared__ f32 largest[2][STEP], factors[2][STEP], means[2][STEP];
    u32 count = problem.count, len = problem.len, blocks = (len + OWN - 1) / OWN, own = blockIdx.x % blocks * OWN;
    Head head(problem, blockIdx.x / blocks);
    u32 start = max((i32)own - (i32)problem.lead, 0);
    auto fetch = [&](u32 stage, u32 first) {
        head.fetch<STEP>(PASSING + stage * 2 * STEP_BYTES, problem.queries, first, count);
        head.fetch<STEP>(PASSING + (stage * 2 + 1) * STEP_BYTES, problem.upstream, first, count);
        if (threadIdx.x >= STEP) return;
        u32 query = first + threadIdx.x;
        Softmax softmax = query < count ? problem.softmaxes[head.row(query)] : Softmax{};
        largest[stage][threadIdx.x] = softmax.largest;
        factors[stage][threadIdx.x] = softmax.factor;
        means[stage][threadIdx.x] = query < count ? problem.means[head.row(query)] : 0;
    };
    head.fetch<OWN>(KEYS, problem.keys, own, len);
    head.fetch<OWN>(VALUES, problem.values, own, len);
    fetch(0, start);
    await_tiles();

    f32 of_keys[CHUNKS][4] = {}, of_values[CHUNKS][4] = {};
    for (u32 first = start, stage = 0; first < count; first += STEP, stage ^= 1, await_tiles()) {
        u32 queries = PASSING + stage * 2 * STEP_BYTES, upstream = queries + STEP_BYTES;
        if (first + STEP < count) fetch(stage ^ 1, first + STEP);
        if (own + WARP_ROW >= len) continue;
        f32 weights[N][4], slopes[N][4];
        dot_rows(weights, [&](int k) { return left_factor(KEYS, k); }, queries);
        head.score<true>(weights, own, first);
        u32 kept = head.kept<true>(own, first);
        dot_rows(slopes, [&](int k) { return left_factor(VALUES, k); }, upstream);
        head.each<true>(own, 0, [&](u32 query, u32, int n, int e) {
            f32 weight = power(weights[n][e] - largest[stage][query]) * factors[stage][query];
            slopes[n][e] = weight * (head.drop(slopes[n][e], kept, n, e) - means[stage][query]);
            weights[n][e] = head.drop(weight, kept, n, e);
        });
        add_rows(of_values, weights, upstream);
        add_rows(of_keys, slopes, queries);
    }
    EACH(n, CHUNKS) EACH(e, 4) of_keys[n][e] *= (f32)problem.scale;
    head.store(of_keys, problem.of_keys, own, len, KEYS);
    head.store(of_values, problem.of_values, own, len, VALUES);
}
#endif
