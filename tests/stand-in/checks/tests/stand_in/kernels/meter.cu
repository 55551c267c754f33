KERNEL gather(const float* in, float* out, int stride) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    out[index] = in[index * stride];
}

template <typename T> __device__ void store_shared(int stride) {
    extern __shared__ int4 bytes[];
    unsigned address = __cvta_generic_to_shared(bytes) + threadIdx.x * stride * sizeof(T);
    if (sizeof(T) == 4) asm volatile("st.shared.u32 [%0], %0;" :: "r"(address));
    if (sizeof(T) == 8) asm volatile("st.shared.v2.u32 [%0], {%0, %0};" :: "r"(address));
    if (sizeof(T) == 16) asm volatile("st.shared.v4.u32 [%0], {%0, %0, %0, %0};" :: "r"(address));
}

KERNEL store_4(int stride) { store_shared<int>(stride); }
KERNEL store_8(int stride) { store_shared<int2>(stride); }
KERNEL store_16(int stride) { store_shared<int4>(stride); }

KERNEL broadcast(int* out) {
    __shared__ volatile int word;
    if (threadIdx.x == 0) word = 1;
    __syncthreads();
    out[threadIdx.x] = word;
}

// Rows of 16 bytes, `pitch` of those apart, go to shared memory and into four tiles.
KERNEL load_tiles(const int4* in, int pitch) {
    extern __shared__ int4 bytes[];
    unsigned address = __cvta_generic_to_shared(bytes + threadIdx.x * pitch), tiles[4];
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" :: "r"(address), "l"(in + threadIdx.x * pitch));
    asm volatile("cp.async.wait_all;");
    __syncwarp();
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tiles[0]), "=r"(tiles[1]), "=r"(tiles[2]), "=r"(tiles[3]) : "r"(address));
}

// Each column of the grid does more than the last, as under a causal mask.
KERNEL triangle(const volatile float* in) {
    for (int i = 0; i <= blockIdx.x; i++) in[threadIdx.x];
}
