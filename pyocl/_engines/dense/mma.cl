// The product on NVIDIA's `mma`, with which each warp multiplies fragments in its registers.

#include "mma_stages.cl"
#include "mma_fragments.cl"
#include "mma_update.cl"

KERNEL void multiply(PARAMETERS)
{
    local uchar stages[STAGES * STAGE_BYTES] __attribute__((aligned(128)));
    FIND_TILE(TILE_ROWS, TILE_COLUMNS)
    if (is_skipped)
        return;
    const uint warp = get_local_id(0) / 32, warps_across = TILE_COLUMNS / WARP_COLUMNS;
    const int warp_top = warp / warps_across * WARP_ROWS;
    const int warp_left = warp % warps_across * WARP_COLUMNS;

    int uncopied = length;
    UNROLLED for (int i = 0; i < STAGES; i++) {
        COPY_STAGE(i * STAGE_BYTES, false)
    }
    Block sums[DOWN][ACROSS];
    UNROLLED for (int i = 0; i < DOWN; i++)
        UNROLLED for (int j = 0; j < ACROSS; j++) sums[i][j] = (Block){0};

    // Two of each: the next layers are read while these are multiplied.
    Fragment x[2][2 * DOWN], y[2][ACROSS];
#define READ_FRAGMENTS(turn, layer)                                         \
    UNROLLED for (int i = 0; i < WARP_ROWS; i += 16)                        \
        read(A_LAYOUT, x[turn] + i / 8, stages, stage, warp_top, i, layer); \
    UNROLLED for (int i = 0; i < WARP_COLUMNS; i += 16)                     \
        read(B_LAYOUT, y[turn] + i / 8, stages, stage + A_BYTES, warp_left, i, layer);
    uint stage = 0;
    AWAIT_COPIES(STAGES - 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    READ_FRAGMENTS(0, 0)
    EACH_STEP(is_whole)
        UNROLLED for (int k = 0; k < STEP; k += LAYERS) {
            const int turn = k / LAYERS % 2;
            if (k + LAYERS < STEP) {
                READ_FRAGMENTS(!turn, k + LAYERS)
            } else {
                // After the barrier, every warp has read all of this stage, and the next is there.
                AWAIT_COPIES(STAGES - 2);
                barrier(CLK_LOCAL_MEM_FENCE);
                const uint spent = stage;
                stage = NEXT_STAGE(stage);
                READ_FRAGMENTS(!turn, 0)
                COPY_STAGE(spent, is_whole)
            }
            UNROLLED for (int i = 0; i < DOWN; i++)
                UNROLLED for (int j = 0; j < ACROSS; j++)
                    add_product(&sums[i][j], x[turn][2 * i], x[turn][2 * i + 1], y[turn][j]);
        }
    AWAIT_COPIES(0);
    UPDATE_TILE(warp_top, warp_left)
}
