// The product of halves on Hopper's `wgmma`. With it, four warps multiply 64 rows by all of the
// tile's columns, straight from local memory and while they go on copying. tilings.py lists the
// instruction's 128 sums, as SUMS and SUM_NUMBERS.

#include "mma_stages.cl"
#include "mma_fragments.cl"
#include "mma_update.cl"

// Describes a stage's operand from some line and layer on. `place_of` is a layout that PTX knows.
INLINE ulong descriptor(Layout layout, uint start, uint line, uint layer)
{
    const uint width = strip_width(layout);
    const ulong next_strip = STEP * width, next_8_rows = 8 * width, swizzle = 128 / width;
    const uint address = (start & 0x3ffff) + place_of(layout, line, layer);
    return address / 16 | next_strip / 16 << 16 | next_8_rows / 16 << 32 | swizzle << 62;
}

KERNEL void multiply(PARAMETERS)
{
    // The compiler has no option for this target, but PTX lets a function name its own.
    __asm__ volatile(".target sm_90a");
    local uchar stages[STAGES * STAGE_BYTES] __attribute__((aligned(1024)));
    FIND_TILE(TILE_ROWS, TILE_COLUMNS)
    if (is_skipped)
        return;
    const uint warp = get_local_id(0) / 32;

    // Up to two stages are being multiplied, while the others are filled.
    int uncopied = length;
    UNROLLED for (int i = 0; i < STAGES - 2; i++) {
        COPY_STAGE(i * STAGE_BYTES, false)
    }
    Block sums[1][ACROSS];
    UNROLLED for (int j = 0; j < ACROSS; j++) sums[0][j] = (Block){0};

    uint stage = 0, spent = (STAGES - 2) * STAGE_BYTES;
    EACH_STEP(is_whole) {
        // After the barrier, `wgmma` sees all of this stage, and no warp still reads the spent one.
        AWAIT_COPIES(STAGES - 3);
        __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        COPY_STAGE(spent, is_whole)
        __asm__ volatile("wgmma.fence.sync.aligned;" : SUMS :: "memory");
        const uint start = (uint)(ulong)stages + stage;
        UNROLLED for (int k = 0; k < STEP; k += LAYERS)
            __asm__ volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16"
                             " {" SUM_NUMBERS "}, %[a], %[b], 1, 1, 1,"
                             " %[transposes_a], %[transposes_b];"
                             : SUMS
                             : [a] "l"(descriptor(A_LAYOUT, start, warp / 4 * 64, k)),
                               [b] "l"(descriptor(B_LAYOUT, start + A_BYTES, 0, k)),
                               [transposes_a] "n"(!A_BY_DEPTH), [transposes_b] "n"(!B_BY_DEPTH));
        __asm__ volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        stage = NEXT_STAGE(stage), spent = NEXT_STAGE(spent);
        __asm__ volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
    }
    // Naming the sums keeps the compiler from reading them sooner.
    __asm__ volatile("wgmma.wait_group.sync.aligned 0;" : SUMS :: "memory");
    AWAIT_COPIES(0);
    UPDATE_TILE(warp * 16, 0)
}
