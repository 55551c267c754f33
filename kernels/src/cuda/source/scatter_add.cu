// Adds [outer, count, inner] to [outer, len, inner] at ids that the host has checked. It has no float atomics, whose
// sums would differ from run to run. Each column has `shares` threads.
//
// With one, that goes through all picks. Otherwise they are SORTED by `order`, and the first thread of each id adds
// its values. To keep that short however often an id occurs, an earlier launch has summed the CARRIES: the values of
// the id that goes on at each multiple of `chunk`. If it OVERWRITES, the last value of an id is all that counts.
KERNEL NAME(const Out* __restrict__ values, const In* __restrict__ ids, Out* __restrict__ table,
            const i64* __restrict__ order, Out* __restrict__ carries, u64 len, u64 count, u64 inner, u64 per_element,
            u64 chunk, u64 shares, u64 total) {
    index thread = (index)blockIdx.x * blockDim.x + threadIdx.x, width = inner;
    if (thread >= (index)total) return;
    index column = thread % width, share = thread / width % (index)shares, outer = thread / width / (index)shares;
    table += outer * (index)len * width + column;
    if (SORTED && per_element) order += (outer * width + column) * (index)count;
    auto pick = [&](index rank) { return SORTED ? (index)order[rank] : rank; };
    auto place = [&](index rank) { return (outer * (index)count + pick(rank)) * width + column; };
    auto id = [&](index rank) { return (index)ids[per_element ? place(rank) : pick(rank)]; };
#if SORTED && OVERWRITES
    if (share + 1 == (index)count || id(share + 1) != id(share)) table[id(share) * width] = values[place(share)];
#elif OVERWRITES
    for (index rank = 0; rank < (index)count; rank++) table[id(rank) * width] = values[place(rank)];
#elif SORTED
    index rank = CARRIES ? share * (index)chunk : share, own = id(rank);
    bool goes_on = rank > 0 && id(rank - 1) == own;
    if (goes_on != CARRIES) return;
    Out& result = CARRIES ? carries[thread] : table[own * width];
    auto sum = widen(CARRIES ? Out{} : result);
    index end = min((rank / (index)chunk + 1) * (index)chunk, (index)count);
    for (; rank < end && id(rank) == own; rank++) sum = plus(sum, widen(values[place(rank)]));
    index chunks = ((index)count + (index)chunk - 1) / (index)chunk;
    for (; !CARRIES && rank < (index)count && id(rank) == own; rank += (index)chunk) {
        sum = plus(sum, widen(carries[(outer * chunks + rank / (index)chunk) * width + column]));
    }
    put(result, sum);
#else
    for (index rank = 0; rank < (index)count; rank++) {
        Out& sum = table[id(rank) * width];
        put(sum, plus(widen(sum), widen(values[place(rank)])));
    }
#endif
}
