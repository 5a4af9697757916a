// The product on a GPU. A group of SIDE x SIDE work-items passes STEP layers of its tile at a time
// through local memory, and each keeps REACH x REACH sums in registers.

#include "tiles.cl"

// Arithmetic is the limit here, and wider bands were measured to be slower.
#define BAND 1u
#define TILE (SIDE * REACH)
#define LOADS (TILE * STEP / GROUP_SIZE)
// The padding spreads the writes of one row's layers over the banks.
#define PITCH (TILE + RUN)
// A work-item's rows and columns come in runs, each a single read of local memory.
#define PLACE(item, i) ((item) * RUN + (i) / RUN * (SIDE * RUN) + (i) % RUN)

// A work-item's share of the copying. Neighbours take neighbours in memory, whichever way the
// operand lies, so a transposed one costs nothing more.
typedef struct {
    global const ELEMENT *next;
    long hop, advance;
    int line, line_hop, layer, layer_hop;
} Reader;

Reader reader(global const ELEMENT *tile, long line_step, long layer_step)
{
    const int item = get_local_id(0);
    const bool by_layer = abs(layer_step) < abs(line_step);
    Reader r;
    r.line = by_layer ? item / STEP : item % TILE;
    r.layer = by_layer ? item % STEP : item / TILE;
    r.line_hop = by_layer ? GROUP_SIZE / STEP : 0;
    r.layer_hop = by_layer ? 0 : GROUP_SIZE / TILE;
    r.next = tile + r.line * line_step + r.layer * layer_step;
    r.hop = r.line_hop * line_step + r.layer_hop * layer_step;
    r.advance = STEP * layer_step;
    return r;
}

#define FETCH(held, r, lines, layers)                                                  \
    if (lines == TILE && layers >= STEP) {                                             \
        UNROLLED for (int i = 0; i < LOADS; i++) held[i] = r.next[i * r.hop];          \
    } else {                                                                           \
        UNROLLED for (int i = 0; i < LOADS; i++) {                                     \
            held[i] = 0;                                                               \
            if (r.line + i * r.line_hop < lines && r.layer + i * r.layer_hop < layers) \
                held[i] = r.next[i * r.hop];                                           \
        }                                                                              \
    }                                                                                  \
    r.next += r.advance;

#define PUBLISH(shared, held, r, flag)                                              \
    UNROLLED for (int i = 0; i < LOADS; i++)                                        \
        shared[r.layer * PITCH + r.line + i * (r.layer_hop * PITCH + r.line_hop)] = \
            CONJUGATED(held[i], flag);

#define READ_RUNS(values, layer, item)                                    \
    UNROLLED for (int i = 0; i < REACH; i += RUN) {                       \
        union { RUN_WORDS words; SUM at[RUN]; } run;                      \
        run.words = *(local const RUN_WORDS *)(layer + PLACE(item, i));   \
        UNROLLED for (int j = 0; j < RUN; j++) values[i + j] = run.at[j]; \
    }

KERNEL void multiply(PARAMETERS)
{
    // Two of each, so that one barrier a step is enough.
    local SUM a_shared[2][STEP * PITCH] __attribute__((aligned(16)));
    local SUM b_shared[2][STEP * PITCH] __attribute__((aligned(16)));
    FIND_TILE(TILE, TILE)
    const int item_row = get_local_id(0) / SIDE, item_column = get_local_id(0) % SIDE;
    Reader a_reader = reader(a_tile, a_row, a_depth), b_reader = reader(b_tile, b_column, b_depth);

    SUM sums[REACH][REACH], a_held[LOADS], b_held[LOADS];
    UNROLLED for (int i = 0; i < REACH; i++)
        UNROLLED for (int j = 0; j < REACH; j++) sums[i][j] = 0;

    FETCH(a_held, a_reader, height, length)
    FETCH(b_held, b_reader, width, length)
    for (int remaining = length, turn = 0; remaining > 0; turn ^= 1) {
        PUBLISH(a_shared[turn], a_held, a_reader, CONJUGATES_A)
        PUBLISH(b_shared[turn], b_held, b_reader, CONJUGATES_B)
        barrier(CLK_LOCAL_MEM_FENCE);
        // The next layers are loaded while these are multiplied.
        remaining -= STEP;
        FETCH(a_held, a_reader, height, remaining)
        FETCH(b_held, b_reader, width, remaining)
        UNROLLED for (int k = 0; k < STEP; k++) {
            SUM x[REACH], y[REACH];
            READ_RUNS(x, a_shared[turn] + k * PITCH, item_row)
            READ_RUNS(y, b_shared[turn] + k * PITCH, item_column)
            UNROLLED for (int i = 0; i < REACH; i++)
                UNROLLED for (int j = 0; j < REACH; j++) ADD_PRODUCT(sums[i][j], x[i], y[j]);
        }
    }

    UNROLLED for (int i = 0; i < REACH; i++)
        UNROLLED for (int j = 0; j < REACH; j++) {
            const int row = PLACE(item_row, i), column = PLACE(item_column, j);
            if (row < height && column < width && !is_skipped)
                UPDATE(c_tile[row * c_row + column * c_column], sums[i][j]);
        }
}
