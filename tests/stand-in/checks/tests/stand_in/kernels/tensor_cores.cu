typedef unsigned short Half;

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void copy_async(void* to, const void* from, int source_size = 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(shared_address(to)), "l"(from), "r"(source_size) : "memory");
}

#define MMA(TYPE) \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." TYPE "." TYPE ".f32 " \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// C += A B, all row-major, with each element of the fragments fetched by the formulas of the PTX manual.
KERNEL by_elements(const Half* left, const Half* right, float* sums, bool is_bf16, int lanes) {
    int group = threadIdx.x / 4, member = threadIdx.x % 4;
    unsigned a[4] = {}, b[2] = {};
    float d[4];
    for (int i = 0; i < 8; i++) {
        int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
        a[i / 2] |= unsigned(left[row * 16 + member * 2 + (i & 1) + (i < 4 ? 0 : 8)]) << 16 * (i & 1);
    }
    for (int i = 0; i < 4; i++) {
        b[i / 2] |= unsigned(right[(member * 2 + (i & 1) + (i < 2 ? 0 : 8)) * 8 + group]) << 16 * (i & 1);
        d[i] = sums[(i < 2 ? group : group + 8) * 8 + member * 2 + (i & 1)];
    }
    if (threadIdx.x < lanes) {
        if (is_bf16) MMA("bf16"); else MMA("f16");
    }
    for (int i = 0; i < 4; i++) sums[(i < 2 ? group : group + 8) * 8 + member * 2 + (i & 1)] = d[i];
}

// C = A B in f16, as a fast kernel does it.
KERNEL by_tiles(const Half* left, const Half* right, float* sums) {
    __shared__ __align__(16) Half left_tile[16 * 16], right_tile[16 * 8];
    int lane = threadIdx.x;
    copy_async(left_tile + lane * 8, left + lane * 8);
    if (lane < 16) copy_async(right_tile + lane * 8, right + lane * 8);
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncwarp();
    unsigned a[4], b[2];
    float d[4] = {};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                 : "r"(shared_address(left_tile + lane % 16 * 16 + lane / 16 * 8)) : "memory");
    // The addresses of the upper 16 lanes are out of bounds, and unused.
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(b[0]), "=r"(b[1]) : "r"(shared_address(right_tile + lane * 8)) : "memory");
    MMA("f16");
    for (int i = 0; i < 4; i++) sums[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = d[i];
}

// Copies two groups, waits for the first, and reads what thread `threadIdx.x ^ distance` copied in one of them.
KERNEL pipeline(const int4* in, int4* out, int source_size, int group, int distance, bool syncs_first, bool syncs_last) {
    __shared__ int4 stages[2][64];
    for (int stage = 0; stage < 2; stage++) {
        copy_async(&stages[stage][threadIdx.x], in + threadIdx.x, source_size);
        asm volatile("cp.async.commit_group;" ::: "memory");
    }
    if (syncs_first) __syncthreads();
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    if (syncs_last) __syncthreads();
    out[threadIdx.x] = stages[group][threadIdx.x ^ distance];
}
