// Picks [outer, count, inner] from a table with any strides. The host has checked the ids.
// The axes are those of the result, from the last. Their strides lead to the element with the id 0.
struct Axes { struct { u64 size, stride; } at[RANK]; };

KERNEL NAME(const Out* __restrict__ table, const In* __restrict__ ids, Out* __restrict__ to, u64 stride, u64 count,
            u64 inner, u64 per_element, u64 total, Axes axes) {
    index i = (index)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= (index)total) return;
    index at = (index)ids[per_element ? i : i / (index)inner % (index)count] * (index)stride, rest = i;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
        at += rest % (index)axes.at[axis].size * (index)axes.at[axis].stride;
        rest /= (index)axes.at[axis].size;
    }
    to[i] = table[at];
}
