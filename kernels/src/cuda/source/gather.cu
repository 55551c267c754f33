// Picks [outer, count, inner] from a table with any strides. The host has checked the ids.
// EACH_AXIS goes over the axes of the result, from the last. Their strides lead to the element with the id 0.
#define SIZE_AND_STRIDE(axis) , u64 size##axis, u64 stride##axis
#define STEP(axis) at += rest % (index)size##axis * (index)stride##axis, rest /= (index)size##axis;

KERNEL situ_gather(const Out* __restrict__ table, const In* __restrict__ ids, Out* __restrict__ to, u64 stride,
                   u64 count, u64 inner, u64 per_element, u64 total EACH_AXIS(SIZE_AND_STRIDE)) {
    index i = (index)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= (index)total) return;
    index at = (index)ids[per_element ? i : i / (index)inner % (index)count] * (index)stride, rest = i;
    EACH_AXIS(STEP)
    to[i] = table[at];
}
