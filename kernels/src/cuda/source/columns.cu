// How threads share the reduction of [outer, len, inner] to [outer, parts, inner]. A `team` walks down one part
// together. The threads of `abreast` teams alternate, so that a warp reads neighbouring columns. A thread's PACK lies
// ACROSS the columns, or else along the axis.
const int COLUMNS = ACROSS ? PACK : 1, STEP = ACROSS ? 1 : PACK;

struct Split { u64 outer, len, inner, parts, part_len, abreast, team; };

struct Share {
    index outer, part, column, start, end, lane;
    // A spare thread has nothing to read, but must meet the others at their barriers.
    bool is_spare;

    INLINE Share(const Split& split) {
        u32 abreast = split.abreast, group = abreast * (u32)split.team;
        index number = (index)blockIdx.x * (blockDim.x / group) + threadIdx.x / group;
        index strips = ((index)split.inner + abreast * COLUMNS - 1) / (abreast * COLUMNS);
        column = (number % strips * abreast + threadIdx.x % abreast) * COLUMNS;
        part = number / strips % (index)split.parts;
        outer = number / strips / (index)split.parts;
        lane = threadIdx.x % group / abreast;
        is_spare = column >= (index)split.inner || outer >= (index)split.outer;
        if (is_spare) outer = column = 0;
        start = part * (index)split.part_len;
        end = is_spare ? start : min(start + (index)split.part_len, (index)split.len);
    }
};

#define EACH_PARTNER(distance, split) \
    for (u32 distance = split.abreast * split.team / 2; distance >= (u32)split.abreast; distance /= 2)
#define EACH(j, count) _Pragma("unroll") for (int j = 0; j < count; j++)
