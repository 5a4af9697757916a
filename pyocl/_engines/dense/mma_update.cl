// How the kernels on NVIDIA's matrix instructions store their results. Each warp has WARP_ROWS x
// WARP_COLUMNS of the tile, in blocks of 16 x 8. A work-item's elements of it come in pairs, which
// are 8 rows and 8 columns apart.

#define DOWN (WARP_ROWS / 16)
#define ACROSS (WARP_COLUMNS / 8)

// `store_row` stores a work-item's pairs of one row, in aligned pieces of STORE_BYTES.
#if RESULT_IS_HALF
#include "warp.cl"
#define STORE_BYTES 16

// Pairs of halves are too short to store well. So four work-items transpose those of four blocks,
// after which each has the whole row of one.
INLINE void store_row(global RESULT *c, const PAIR *pairs)
{
    UNROLLED for (int j = 0; j < ACROSS; j += 4) {
        uint words[4], received;
        UNROLLED for (int k = 0; k < 4; k++) words[k] = as_uint(pairs[j + k]);
        UNROLLED for (int bit = 1; bit < 4; bit *= 2)
            UNROLLED for (int k = 0; k < 4; k++) {
                if (k & bit)
                    continue;
                const uint early = words[k], late = words[k + bit];
                FROM_PARTNER(uint, received, LANE & bit ? early : late, bit)
                words[k] = LANE & bit ? received : early;
                words[k + bit] = LANE & bit ? late : received;
            }
        global RESULT *block = c - LANE % 4 * 2 + 8 * (j + LANE % 4);
        *(global uint4 *)block = (uint4)(words[0], words[1], words[2], words[3]);
    }
}
#else
#define STORE_BYTES sizeof(PAIR)

INLINE void store_row(global RESULT *c, const PAIR *pairs)
{
    UNROLLED for (int j = 0; j < ACROSS; j++) *(global PAIR *)(c + 8 * j) = pairs[j];
}
#endif

#define EACH_PAIR UNROLLED for (int h = 0; h < 2; h++) UNROLLED for (int j = 0; j < ACROSS; j++)
#define AT(side) c[(16 * i + 8 * h) * c_row + (8 * j + side) * c_column]
#define EXISTS(side) (16 * i + 8 * h < height && 8 * j + side < width)

// The elements of 16 rows are all read before any is written, so that their latencies overlap.
INLINE void update(global RESULT *c, long c_row, long c_column, int height, int width, SUM alpha,
                   SUM beta, uint flags, Block sums[DOWN][ACROSS], bool is_whole)
{
    UNROLLED for (int i = 0; i < DOWN; i++) {
        PAIR pairs[2][ACROSS];
        EACH_PAIR pairs[h][j] = 0;
        if (READS_TARGET)
            EACH_PAIR {
                if (is_whole)
                    pairs[h][j] = *(global PAIR *)&AT(0);
                else
                    pairs[h][j] = (PAIR)(EXISTS(0) ? AT(0) : (RESULT)0,
                                         EXISTS(1) ? AT(1) : (RESULT)0);
            }
        EACH_PAIR {
            RESULT first = pairs[h][j].lo, second = pairs[h][j].hi;
            UPDATE(first, sum_in(&sums[i][j], 2 * h, flags))
            UPDATE(second, sum_in(&sums[i][j], 2 * h + 1, flags))
            pairs[h][j] = (PAIR)(first, second);
            if (is_whole && j == ACROSS - 1)
                store_row(c + (16 * i + 8 * h) * c_row, pairs[h]);
            if (!is_whole && EXISTS(0))
                AT(0) = first;
            if (!is_whole && EXISTS(1))
                AT(1) = second;
        }
    }
}

#define UPDATE_TILE(warp_top, warp_left)                                                \
    const int row = warp_top + LANE / 4, column = warp_left + LANE % 4 * 2;             \
    global RESULT *c = c_tile + row * c_row + column * c_column;                        \
    const bool is_aligned = ((ulong)c_tile | c_row * sizeof *c) % STORE_BYTES == 0;     \
    if (IS_FULL_TILE && is_aligned && c_column == 1)                                    \
        update(c, c_row, 1, 0, 0, alpha, beta, flags, sums, true);                      \
    else                                                                                \
        update(c, c_row, c_column, height - row, width - column, alpha, beta, flags, sums, false);
