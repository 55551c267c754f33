// Reductions among threads, in a fixed order.
struct Sum { template <class T> INLINE T operator()(T a, T b) const { return a + b; } };
struct Max { template <class T> INLINE T operator()(T a, T b) const { return beats<true>(b, a) ? b : a; } };
struct Min { template <class T> INLINE T operator()(T a, T b) const { return beats<false>(b, a) ? b : a; } };

// Joins x over the threads that share a row, and gives each the result. With a TEAM of 32 they are `lanes` neighbours
// in a warp, and otherwise the whole block.
template <int TEAM, class T, class Join> INLINE T across_team(T x, Join join, u32 lanes) {
    if (TEAM > 32) lanes = 32;
    u32 members = WHOLE_WARP >> (32 - lanes) << (threadIdx.x & (32 - lanes));
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2) {
        if (distance < lanes) x = join(x, __shfl_xor_sync(members, x, distance));
    }
    if (TEAM == 32) return x;
    __shared__ T of_warp[TEAM / 32];
    // The previous reduction may still be reading.
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = x;
    __syncthreads();
    x = of_warp[0];
#pragma unroll
    for (int warp = 1; warp < TEAM / 32; warp++) x = join(x, of_warp[warp]);
    return x;
}

// The x of the thread whose number differs in the bit `distance`. The whole block must call it.
template <class T> INLINE T exchange(T x, u32 distance) {
    if (distance < 32) return __shfl_xor_sync(WHOLE_WARP, x, distance);
    __shared__ T of_thread[256];
    __syncthreads();
    of_thread[threadIdx.x] = x;
    __syncthreads();
    return of_thread[threadIdx.x ^ distance];
}
