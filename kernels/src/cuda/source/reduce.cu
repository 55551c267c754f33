// Sums or searches parts of the middle axis. A search that was split into parts is finished by a second launch, which
// gets the positions found.
KERNEL NAME(const In* __restrict__ from, const i64* __restrict__ from_positions, Out* __restrict__ to,
            i64* __restrict__ to_positions, u64 outer_stride, u64 stride, u64 inner_stride, f64 divisor, Split split) {
    Share share(split);
    index first = share.outer * (index)outer_stride + share.column * (index)inner_stride;
    index output = (share.outer * (index)split.parts + share.part) * (index)split.inner + share.column;
    index i = share.start + share.lane * STEP, step = (index)split.team * STEP;
    auto count = [&] { return ACROSS ? PACK : (int)min(share.end - i, (index)PACK); };
    from += first;
#if SEARCH
    const index NOWHERE = ~(index)0;
    decltype(widen(In{})) best[COLUMNS] = {};
    index found[COLUMNS];
    EACH(c, COLUMNS) found[c] = NOWHERE;
    for (; i < share.end; i += step) {
        auto pack = load<PACK>(from + i * (index)stride, count());
        // A short pack repeats its first element, which cannot beat itself.
        EACH(j, PACK) {
            int c = ACROSS ? j : 0;
            auto x = widen(pack.at[j]);
            if (found[c] == NOWHERE || beats<LARGEST>(x, best[c])) best[c] = x, found[c] = i + j - c;
        }
    }
    EACH_PARTNER(distance, split) EACH(c, COLUMNS) {
        auto x = exchange(best[c], distance);
        index at = exchange(found[c], distance);
        bool wins = beats<LARGEST>(x, best[c]) || (!beats<LARGEST>(best[c], x) && at < found[c]);
        if (found[c] == NOWHERE || (at != NOWHERE && wins)) best[c] = x, found[c] = at;
    }
    if (share.lane != 0 || share.is_spare) return;
    Pack<Out, COLUMNS> results;
    EACH(c, COLUMNS) put(results.at[c], best[c]);
    if (to) store(to + output, results, COLUMNS);
    if (!to_positions) return;
    EACH(c, COLUMNS) {
        to_positions[output + c] = from_positions ? from_positions[first + found[c] * (index)stride + c] : found[c];
    }
#else
    // Most cards are slow at f64, so a few halves are first added in f32. Shrinking them is exact, and keeps that finite.
    const int ROUNDS = 4, SHRUNK = sizeof(In) == 2 ? ROUNDS * STEP : 1;
    Wide sums[COLUMNS] = {};
    while (i < share.end) {
        Recent recent[COLUMNS] = {};
        EACH(round, ROUNDS) {
            if (i >= share.end) break;
            auto pack = load<PACK>(from + i * (index)stride, count());
            EACH(j, PACK) {
                Recent& sum = recent[ACROSS ? j : 0];
                if (j < count()) sum = plus(sum, (Recent)widen(pack.at[j]) * ((Recent)1 / SHRUNK));
            }
            i += step;
        }
        EACH(c, COLUMNS) sums[c] = plus(sums[c], (Wide)recent[c] * SHRUNK);
    }
    EACH_PARTNER(distance, split) EACH(c, COLUMNS) sums[c] = plus(sums[c], exchange(sums[c], distance));
    if (share.lane != 0 || share.is_spare) return;
    Pack<Out, COLUMNS> results;
    EACH(c, COLUMNS) put(results.at[c], divisor == 1 ? sums[c] : (Wide)(sums[c] / divisor));
    store(to + output, results, COLUMNS);
#endif
}
