// The product on NVIDIA's matrix instructions. A group copies STEP layers of its tile at a time
// into one of STAGES parts of local memory, without waiting for them. Each warp has WARP_ROWS x
// WARP_COLUMNS of the tile, and keeps its sums in registers, in blocks of 16 x 8.
//
// A "line" is a row of A or a column of B. An operand is BY_DEPTH if its lines are contiguous.

#include "tiles.cl"

#define BAND 8u
#define SIZE ((int)sizeof(ELEMENT))
#define DOWN (WARP_ROWS / 16)
#define ACROSS (WARP_COLUMNS / 8)
#define A_BYTES (TILE_ROWS * STEP * SIZE)
#define STAGE_BYTES ((TILE_ROWS + TILE_COLUMNS) * STEP * SIZE)
#define LANE ((int)get_local_id(0) % 32)

// An operand lies the same way in local memory as in global memory. Always a constant.
typedef struct {
    bool is_a, by_depth;
    int lines;
} Layout;

#define A_LAYOUT ((Layout){true, A_BY_DEPTH, TILE_ROWS})
#define B_LAYOUT ((Layout){false, B_BY_DEPTH, TILE_COLUMNS})

// Where an element is in a stage, in bytes. Work-items read `run` bytes each from several rows at
// once, so the runs of each row are permuted, in such a way that those fall into different banks.
INLINE uint place_of(Layout layout, uint line, uint layer)
{
    const uint pitch = (layout.by_depth ? STEP : layout.lines) * SIZE;
    const uint period = pitch < 128 ? pitch : 128;
    const uint row = layout.by_depth ? line : layer, column = layout.by_depth ? layer : line;
    const uint run = IS_HALF ? 16 : layout.by_depth ? 4 * SIZE : 32;
    return row * pitch + (column * SIZE ^ row / (128 / period) * run % period);
}

// The place so many lines and layers further, which must share no bit with those of `place`. Most
// of a constant distance then becomes part of the instruction.
INLINE uint moved(Layout layout, uint place, uint lines, uint layers)
{
    const uint distance = place_of(layout, lines, layers);
    return (place ^ distance % 128) + distance / 128 * 128;
}

#include "mma_fragments.cl"

// Starts to copy a work-item's `number`th piece of a stage, of which `lines` x `layers` elements
// exist; zeros complete it. Neighbouring work-items take neighbouring pieces.
INLINE void copy(Layout layout, int number, local uchar *stages, uint stage,
                 global const ELEMENT *source, long line_step, long layer_step, int lines,
                 int layers)
{
    const bool by_depth = layout.by_depth;
    const uint item = get_local_id(0), piece = COPY_BYTES / SIZE;
    const uint pieces = (by_depth ? STEP : layout.lines) / piece;
    const int row = item / pieces, column = item % pieces * piece;
    const int further = number * GROUP_SIZE / pieces;
    const int line = by_depth ? row : column, layer = by_depth ? column : row;
    const uint first = stage + place_of(layout, line, layer);
    const uint place = moved(layout, first, by_depth ? further : 0, by_depth ? 0 : further);
    source += line * line_step + layer * layer_step + further * (by_depth ? line_step : layer_step);
    const int bytes = clamp((by_depth ? layers : lines) - column, 0, (int)piece) * SIZE;
    __asm__ volatile("cp.async." CACHING ".shared.global [%0], [%1], %2, %3;"
                     :: "r"((uint)(ulong)stages + place), "l"((ulong)source), "n"(COPY_BYTES),
                        "r"(row + further < (by_depth ? lines : layers) ? bytes : 0)
                     : "memory");
}

#define EACH_PIECE(lines) \
    UNROLLED for (int n = 0; n < lines * STEP * SIZE / COPY_BYTES / GROUP_SIZE; n++)
#define COPY_STAGE(stage)                                                                       \
    EACH_PIECE(TILE_ROWS)                                                                       \
        copy(A_LAYOUT, n, stages, stage, a_tile, a_row, a_depth, height, uncopied);             \
    EACH_PIECE(TILE_COLUMNS)                                                                    \
        copy(B_LAYOUT, n, stages, stage + A_BYTES, b_tile, b_column, b_depth, width, uncopied); \
    __asm__ volatile("cp.async.commit_group;" ::: "memory");                                    \
    a_tile += STEP * a_depth, b_tile += STEP * b_depth, uncopied -= STEP;

#define AWAIT_ALL_BUT(stages)                                              \
    __asm__ volatile("cp.async.wait_group %0;" :: "n"(stages) : "memory"); \
    barrier(CLK_LOCAL_MEM_FENCE);

// Updates a work-item's elements of C, which come in pairs, 8 rows and 8 columns apart. Those of
// 16 rows are all read before any is written, so that their latencies overlap.
INLINE void update(global RESULT *c, long c_row, long c_column, int height, int width, SUM alpha,
                   SUM beta, uint flags, Block sums[DOWN][ACROSS], bool has_whole_pairs)
{
    UNROLLED for (int i = 0; i < DOWN; i++) {
        PAIR pairs[2][ACROSS];
#define EACH_PAIR UNROLLED for (int h = 0; h < 2; h++) UNROLLED for (int j = 0; j < ACROSS; j++)
#define AT(side) c[(16 * i + 8 * h) * c_row + (8 * j + side) * c_column]
#define EXISTS(side) (16 * i + 8 * h < height && 8 * j + side < width)
        EACH_PAIR pairs[h][j] = 0;
        if (READS_TARGET)
            EACH_PAIR {
                if (has_whole_pairs)
                    pairs[h][j] = *(global PAIR *)&AT(0);
                else
                    pairs[h][j] = (PAIR)(EXISTS(0) ? AT(0) : (RESULT)0,
                                         EXISTS(1) ? AT(1) : (RESULT)0);
            }
        EACH_PAIR {
            RESULT first = pairs[h][j].lo, second = pairs[h][j].hi;
            UPDATE(first, sum_in(&sums[i][j], 2 * h, flags))
            UPDATE(second, sum_in(&sums[i][j], 2 * h + 1, flags))
            if (has_whole_pairs)
                *(global PAIR *)&AT(0) = (PAIR)(first, second);
            if (!has_whole_pairs && EXISTS(0))
                AT(0) = first;
            if (!has_whole_pairs && EXISTS(1))
                AT(1) = second;
        }
    }
}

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
        COPY_STAGE(i * STAGE_BYTES)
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
    AWAIT_ALL_BUT(STAGES - 1)
    READ_FRAGMENTS(0, 0)
    _Pragma("unroll 1") for (int remaining = length; remaining > 0; remaining -= STEP)
        UNROLLED for (int k = 0; k < STEP; k += LAYERS) {
            const int turn = k / LAYERS % 2;
            if (k + LAYERS < STEP) {
                READ_FRAGMENTS(!turn, k + LAYERS)
            } else {
                // After the barrier, every warp has read all of this stage, and the next is there.
                AWAIT_ALL_BUT(STAGES - 2)
                const uint spent = stage;
                stage = stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES;
                READ_FRAGMENTS(!turn, 0)
                COPY_STAGE(spent)
            }
            UNROLLED for (int i = 0; i < DOWN; i++)
                UNROLLED for (int j = 0; j < ACROSS; j++)
                    add_product(&sums[i][j], x[turn][2 * i], x[turn][2 * i + 1], y[turn][j]);
        }
    __asm__ volatile("cp.async.wait_all;" ::: "memory");

    const int row = warp_top + LANE / 4, column = warp_left + LANE % 4 * 2;
    global RESULT *c = c_tile + row * c_row + column * c_column;
    const bool is_aligned = c_column == 1 && c_row % 2 == 0 && (ulong)c_tile % sizeof(PAIR) == 0;
    if (is_aligned && height == TILE_ROWS && width == TILE_COLUMNS)
        update(c, c_row, 1, 0, 0, alpha, beta, flags, sums, true);
    else
        update(c, c_row, c_column, height - row, width - column, alpha, beta, flags, sums, false);
}
