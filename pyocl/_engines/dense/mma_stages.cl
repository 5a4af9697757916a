// How the kernels on NVIDIA's matrix instructions get their operands. A group copies STEP layers of
// its tile at a time into one of STAGES parts of local memory, without waiting for them.
//
// A "line" is a row of A or a column of B, and a "layer" one place along the depth of all lines.
// An operand is BY_DEPTH if its lines are contiguous.

#include "tiles.cl"

#define BAND 8u
#define SIZE ((int)sizeof(ELEMENT))
#define A_BYTES (TILE_ROWS * STEP * SIZE)
#define STAGE_BYTES ((TILE_ROWS + TILE_COLUMNS) * STEP * SIZE)
#define NEXT_STAGE(stage) (stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES)
#define IS_FULL_TILE (height == TILE_ROWS && width == TILE_COLUMNS)
#define LANE ((int)get_local_id(0) % 32)

// An operand lies the same way in local memory as in global memory. Always a constant.
typedef struct {
    bool is_a, by_depth;
    int lines;
} Layout;

#define A_LAYOUT ((Layout){true, A_BY_DEPTH, TILE_ROWS})
#define B_LAYOUT ((Layout){false, B_BY_DEPTH, TILE_COLUMNS})

// Rows are cut into strips as wide as local memory's banks, and stored strip after strip.
INLINE uint strip_width(Layout layout)
{
    const uint bytes = (layout.by_depth ? STEP : layout.lines) * SIZE;
    return bytes < 128 ? bytes : 128;
}

// Where an element is in a stage, in bytes. Work-items read `run` bytes each from several rows at
// once, so the runs of each row are permuted, in such a way that those fall into different banks.
INLINE uint place_of(Layout layout, uint line, uint layer)
{
    const uint width = strip_width(layout), rows = layout.by_depth ? layout.lines : STEP;
    const uint row = layout.by_depth ? line : layer, byte = (layout.by_depth ? layer : line) * SIZE;
    const uint run = IS_HALF ? 16 : layout.by_depth ? 4 * SIZE : 32;
    return (byte / width * rows + row) * width + (byte ^ row / (128 / width) * run) % width;
}

// The place so many lines and layers further. As numbers, these must have no bit in common with the
// line and layer of `place`. Most of a constant distance then becomes part of the instruction.
INLINE uint moved(Layout layout, uint place, uint lines, uint layers)
{
    const uint distance = place_of(layout, lines, layers);
    return (place ^ distance % 128) + distance / 128 * 128;
}

// Starts to copy a work-item's `number`th piece of a stage, of which `lines` x `layers` elements
// exist. Unless it `is_whole`, zeros complete it. Neighbouring work-items take neighbouring pieces.
INLINE void copy(Layout layout, int number, local uchar *stages, uint stage,
                 global const ELEMENT *source, long line_step, long layer_step, int lines,
                 int layers, bool is_whole)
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
    const int wanted = row + further < (by_depth ? lines : layers) ? bytes : 0;
    const uint target = (uint)(ulong)stages + place;
    if (is_whole)
        __asm__ volatile("cp.async." CACHING ".shared.global [%0], [%1], %2;"
                         :: "r"(target), "l"((ulong)source), "n"(COPY_BYTES) : "memory");
    else
        __asm__ volatile("cp.async." CACHING ".shared.global [%0], [%1], %2, %3;"
                         :: "r"(target), "l"((ulong)source), "n"(COPY_BYTES), "r"(wanted)
                         : "memory");
}

#define EACH_PIECE(lines) \
    UNROLLED for (int n = 0; n < lines * STEP * SIZE / COPY_BYTES / GROUP_SIZE; n++)
#define COPY_STAGE(stage, is_whole)                                                            \
    EACH_PIECE(TILE_ROWS)                                                                      \
        copy(A_LAYOUT, n, stages, stage, a_tile, a_row, a_depth, height, uncopied, is_whole);  \
    EACH_PIECE(TILE_COLUMNS)                                                                   \
        copy(B_LAYOUT, n, stages, stage + A_BYTES, b_tile, b_column, b_depth, width, uncopied, \
             is_whole);                                                                        \
    __asm__ volatile("cp.async.commit_group;" ::: "memory");                                   \
    a_tile += STEP * a_depth, b_tile += STEP * b_depth, uncopied -= STEP;

// The loop over the depth, which is compiled twice. The first takes the steps that copy a whole
// stage, and is spared the arithmetic of edges.
#define EACH_STEP(is_whole)                                                               \
    int remaining = length;                                                               \
    UNROLLED for (int is_whole = true; is_whole >= 0; is_whole--)                         \
        _Pragma("unroll 1")                                                               \
        for (; is_whole ? IS_FULL_TILE && uncopied >= STEP : remaining > 0; remaining -= STEP)

#define AWAIT_COPIES(unfinished) \
    __asm__ volatile("cp.async.wait_group %0;" :: "n"(unfinished) : "memory")
