// Products of tiles of halves on the tensor cores, for blocks of four warps. A tile is rows of WIDTH in shared memory,
// and is named by its offset there. A warp has 16 rows of each product, as the fragments of `mma`: element e of
// fragment n is at row `lane / 4 + e / 2 * 8` and column `n * 8 + lane % 4 * 2 + e % 2`.
const int THREADS = 128, CHUNKS = WIDTH / 8, ROW_BYTES = WIDTH * 2;

extern __shared__ __align__(128) char tiles[];

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)
#define LANE (threadIdx.x % 32)
#define WARP_ROW (threadIdx.x / 32 * 16)
#if IS_BF16
#define HALF "bf16"
#else
#define HALF "f16"
#endif

// Where a chunk of 16 bytes lies. The chunks of a row are shuffled, so that eight rows of one fall into all banks.
INLINE u32 place(u32 tile, u32 row, u32 chunk) {
    return tile + row * ROW_BYTES + (chunk ^ (WIDTH == 32 ? row / 2 % 4 : row % 8)) * 16;
}

INLINE u32 address(u32 offset) { return (u32)__cvta_generic_to_shared(tiles) + offset; }

// Starts to copy the ROWS from `first`. Those from `end` on become zeros.
template <int ROWS> INLINE void fetch(u32 tile, const Half* rows, u64 pitch, u32 first, u32 end) {
    u32 chunk = threadIdx.x % CHUNKS;
    EACH(round, ROWS * CHUNKS / THREADS) {
        u32 row = round * (THREADS / CHUNKS) + threadIdx.x / CHUNKS;
        bool is_inside = first + row < end;
        const Half* from = rows + (is_inside ? first + row : 0) * pitch + chunk * 8;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(address(place(tile, row, chunk))), "l"(from), "r"(is_inside ? 16 : 0) : "memory");
    }
}

// Waits for the block's copies. It also ends all reading of the tiles that the next ones replace.
INLINE void await_tiles() {
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
}

struct Fragment { u32 at[4]; };

// Four matrices of 8 by 8. Each lane names one row of them.
template <bool TURNED> INLINE Fragment load_matrices(u32 tile, u32 row, u32 chunk) {
    Fragment f;
    u32 from = address(place(tile, row, chunk));
    if (TURNED) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3]) : "r"(from) : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3]) : "r"(from) : "memory");
    }
    return f;
}

// The columns from 16 k of the warp's rows, as a left factor. Registers 0 and 2 have the upper eight rows.
INLINE Fragment left_factor(u32 tile, int k) {
    return load_matrices<false>(tile, WARP_ROW + LANE % 16, 2 * k + LANE / 16);
}

INLINE void mma(f32 (&sums)[4], const Fragment& a, u32 b0, u32 b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b0), "r"(b1));
}

INLINE u32 pair(f32 low, f32 high) {
    u32 bits;
    asm("cvt.rn." HALF "x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

// The dot product of each row that `left` gives with each of the 8 N rows of `tile`.
template <int N, class Left> INLINE void dot_rows(f32 (&dots)[N][4], Left left, u32 tile) {
    EACH(n, N) EACH(e, 4) dots[n][e] = 0;
    EACH(k, WIDTH / 16) {
        Fragment a = left(k);
        EACH(n, N / 2) {
            Fragment b = load_matrices<false>(tile, 16 * n + LANE / 16 * 8 + LANE % 8, 2 * k + LANE / 8 % 2);
            mma(dots[2 * n], a, b.at[0], b.at[1]);
            mma(dots[2 * n + 1], a, b.at[2], b.at[3]);
        }
    }
}

// Adds the 8 N rows of `tile` to each row of `sums`, with `weights`. The fragments of one product are those that the
// next needs as its left factor, so they never leave their registers.
template <int N> INLINE void add_rows(f32 (&sums)[CHUNKS][4], const f32 (&weights)[N][4], u32 tile) {
    EACH(k, N / 2) {
        Fragment a;
        EACH(i, 4) a.at[i] = pair(weights[2 * k + i / 2][i % 2 * 2], weights[2 * k + i / 2][i % 2 * 2 + 1]);
        EACH(n, CHUNKS / 2) {
            Fragment b = load_matrices<true>(tile, 16 * k + LANE % 16, 2 * n + LANE / 16);
            mma(sums[2 * n], a, b.at[0], b.at[1]);
            mma(sums[2 * n + 1], a, b.at[2], b.at[3]);
        }
    }
}

// Joins x over the four lanes that share a row.
template <class Join> INLINE f32 across_row(f32 x, Join join) {
    x = join(x, __shfl_xor_sync(WHOLE_WARP, x, 1));
    return join(x, __shfl_xor_sync(WHOLE_WARP, x, 2));
}

// Stores the warp's rows of a block whose first is `first`, up to `end`.
INLINE void store_rows(const f32 (&sums)[CHUNKS][4], f32* rows, u64 pitch, u32 first, u32 end) {
    EACH(half, 2) {
        u32 row = first + WARP_ROW + LANE / 4 + half * 8;
        if (row < end) EACH(n, CHUNKS) {
            store(rows + row * pitch + n * 8 + LANE % 4 * 2, Pack<f32, 2>{sums[n][2 * half], sums[n][2 * half + 1]}, 2);
        }
    }
}

// The same as halves. A fragment's would fill half a sector, so they go through the warp's rows of a spent `tile`.
INLINE void store_rows(const f32 (&sums)[CHUNKS][4], Half* rows, u64 pitch, u32 first, u32 end, u32 tile) {
    __syncwarp();
    EACH(n, CHUNKS) EACH(half, 2) {
        u32 at = place(tile, WARP_ROW + LANE / 4 + half * 8, n) + LANE % 4 * 4;
        *(u32*)(tiles + at) = pair(sums[n][2 * half], sums[n][2 * half + 1]);
    }
    __syncwarp();
    EACH(round, CHUNKS / 2) {
        u32 row = WARP_ROW + round * (32 / CHUNKS) + LANE / CHUNKS, chunk = LANE % CHUNKS;
        auto bits = *(const Pack<u32, 4>*)(tiles + place(tile, row, chunk));
        if (first + row < end) *(Pack<u32, 4>*)(rows + (first + row) * pitch + chunk * 8) = bits;
    }
}
