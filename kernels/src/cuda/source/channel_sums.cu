// The two sums of batch norm over parts of each channel, as [channels, 2, parts]. The operands are contiguous
// [images, channels, plane], where a plane is one pixel if the channels are last. The split sees them as
// [1, images * plane, channels].
KERNEL NAME(const In* __restrict__ from, const Upstream* __restrict__ upstream, const Centre* __restrict__ centres,
            f64* __restrict__ to, u64 centre_stride, u64 plane, Split split) {
    Share share(split);
    auto offset = [&](index i) {
        if (ACROSS) return i * (index)split.inner + share.column;
        return (i / (index)plane * (index)split.inner + share.column) * (index)plane + i % (index)plane;
    };
    index i = share.start + share.lane * STEP, count = 0;
    Real centre[COLUMNS], own[COLUMNS], sums[COLUMNS] = {}, products[COLUMNS] = {};
    EACH(c, COLUMNS) own[c] = centre[c] = widen(centres[(share.column + c) * (index)centre_stride]);
    // Measured from one of a thread's own elements, its squares lose no digits to a centre that is far from the rest.
    if (!WEIGHTED && i < share.end) {
        auto first = load<PACK>(from + offset(i), PACK);
        EACH(c, COLUMNS) own[c] = widen(first.at[c]);
    }
#pragma unroll 4
    for (; i < share.end; i += (index)split.team * STEP, count += STEP) {
        auto x = load<PACK>(from + offset(i), PACK);
        auto weights = WEIGHTED ? load<PACK>(upstream + offset(i), PACK) : Pack<Upstream, PACK>{};
        EACH(j, PACK) {
            int c = ACROSS ? j : 0;
            Real distance = widen(x.at[j]) - own[c], weight = WEIGHTED ? widen(weights.at[j]) : distance;
            sums[c] += weight;
            products[c] = fma(weight, distance, products[c]);
        }
    }
    EACH(c, COLUMNS) {
        f64 sum = sums[c], product = products[c], shift = (f64)own[c] - centre[c];
        if (!WEIGHTED) product += shift * (2 * sum + count * shift), sum += count * shift;
        EACH_PARTNER(distance, split) sum += exchange(sum, distance), product += exchange(product, distance);
        if (share.lane == 0 && !share.is_spare) {
            f64* of_channel = to + 2 * (share.column + c) * (index)split.parts + share.part;
            of_channel[0] = sum, of_channel[split.parts] = product;
        }
    }
}
