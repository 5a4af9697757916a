// Kernels for compressed sparse rows. csr.py defines the macros, and the indices were checked.
//
// Each work-group takes a tile: the rows and entries between two cuts. Where a cut divides a long
// row, the earlier tile leaves its part in `carries`, and `add_carries` adds those up afterwards.
// `is_uneven` turns on what csr.py's `_is_uneven` says that the rows need.

#include "group_reduce.cl"

#define ADD(a, b) ((a) + (b))
#define MATRIX                                                                 \
    global const INDEX *restrict indptr, global const INDEX *restrict indices, \
    global const VALUE *restrict data
#define TILES \
    global const Cut *restrict cuts, INDEX rows, INDEX entries, global Sum *restrict carries

typedef struct { INDEX row, entry; } Cut;

#define FIND_TILE                                                     \
    const size_t tile = get_group_id(0);                              \
    Cut first = {0, 0}, last = {rows, entries};                       \
    if (tile > 0)                                                     \
        first.row = cuts[tile - 1].row, first.entry = cuts[tile - 1].entry; \
    if (tile + 1 < get_num_groups(0))                                 \
        last.row = cuts[tile].row, last.entry = cuts[tile].entry;

#if ON_CPU

#if LANES == 1 && !HAS_PITCH
// Adds up to four terms without a loop, whose end would be mispredicted where short rows vary in
// length. It reads on into the next rows.
INLINE REAL first_terms(global const REAL *values, global const INDEX *columns, int count,
                        global const REAL *x)
{
    typedef JOIN(REAL, 4) Four;
    Four terms = vload4(0, values) * (Four)(x[columns[0]], x[columns[1]], x[columns[2]], x[columns[3]]);
    terms = (Four)(0, 1, 2, 3) < (REAL)count ? terms : 0;
    return (terms.x + terms.z) + (terms.y + terms.w);
}
#endif

KERNEL void multiply(MATRIX, TILES, int is_uneven, OPERANDS)
{
    FIND_TILE
    long entry = first.entry;
    for (long row = first.row; row < last.row; row++) {
        const long end = indptr[row + 1];
        Sum sum = 0;
#if LANES == 1 && !HAS_PITCH
        if (is_uneven && entry + 4 <= entries) {
            sum = first_terms(data + entry, indices + entry, end - entry, X_ROW(0));
            entry = min(entry + 4, end);
        }
#endif
        // Most rows are short: setting up a vector loop with gathers costs more than it saves.
#pragma nounroll
        for (; entry < end; entry++)
            sum += TERM(data[entry], indices[entry]);
        STORE(row, sum);
    }
    if (entry < last.entry) {
        Sum sum = 0;
#pragma nounroll
        for (; entry < last.entry; entry++)
            sum += TERM(data[entry], indices[entry]);
        carries[tile] = sum;
    }
}

#else

// A long row is added up from the sums of chunks of ITEMS terms, and of runs of RUN chunks.
#define RUNS (GROUP_SIZE / RUN)

#if STAGED
#define TERM_AT(at) terms[at]
#else
#define TERM_AT(at) TERM(data[at], indices[at])
#endif

// The group forms the tile's terms together, whatever rows they are in. Then each work-item adds
// up a row. Terms too wide for local memory are formed where they are needed instead.
KERNEL void multiply(MATRIX, TILES, int is_uneven, OPERANDS)
{
    local Sum chunks[GROUP_SIZE], runs[RUNS + 1];
    FIND_TILE
    const int item = get_local_id(0), count = last.entry - first.entry;
    indices += first.entry;
    data += first.entry;

    // Asked for now, these arrive while the terms are formed.
    INDEX row = first.row + item;
    INDEX start = indptr[min(row, last.row)], stop = indptr[min(row + 1, last.row)];

#if STAGED
    local Sum terms[GROUP_SIZE * ITEMS];
    if (count > 0) {
        // Repeating the last entry avoids branches, and so keeps all loads in flight together.
        INDEX columns[ITEMS];
        VALUE values[ITEMS];
#pragma unroll
        for (int step = 0; step < ITEMS; step++) {
            const int at = min(item + step * GROUP_SIZE, count - 1);
            columns[step] = indices[at];
            values[step] = data[at];
        }
#pragma unroll
        for (int step = 0; step < ITEMS; step++)
            terms[item + step * GROUP_SIZE] = TERM(values[step], columns[step]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    if (is_uneven) {
        Sum sum = 0;
        if ((item + 1) * ITEMS <= count)
            for (int step = 0; step < ITEMS; step++)
                sum += TERM_AT(item * ITEMS + step);
        chunks[item] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < RUNS) {
            sum = 0;
            // Starting at different places spreads the work-items over the memory banks.
            for (int step = 0; step < RUN; step++)
                sum += chunks[item * RUN + (item + step) % RUN];
            runs[item] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    while (row <= last.row) {
        int at = max(start, first.entry) - first.entry;
        const int end = row < last.row ? stop - first.entry : count;
        const bool has_terms = at < end;
        Sum sum = 0;
        if (end - at > SHORT_ROW) {
            int chunk = (at + ITEMS - 1) / ITEMS;
            const int end_chunk = end / ITEMS;
            for (; at < chunk * ITEMS; at++)
                sum += TERM_AT(at);
            for (; chunk < end_chunk && chunk % RUN; chunk++)
                sum += chunks[chunk];
            for (; chunk + RUN <= end_chunk; chunk += RUN)
                sum += runs[chunk / RUN];
            for (; chunk < end_chunk; chunk++)
                sum += chunks[chunk];
            at = end_chunk * ITEMS;
        }
        for (; at < end; at++)
            sum += TERM_AT(at);
        if (row < last.row)
            STORE(row, sum);
        else if (has_terms)
            carries[tile] = sum;
        row += GROUP_SIZE;
        if (row <= last.row)
            start = indptr[row], stop = indptr[min(row + 1, last.row)];
    }
}

#endif

typedef struct { INDEX row, first_tile, end_tile; } Split;

// SPLIT_ITEMS neighbouring work-items share a divided row.
KERNEL void add_carries(global const Split *restrict splits, INDEX count,
                        global const Sum *restrict carries, OPERANDS)
{
    const long split = get_global_id(0) / SPLIT_ITEMS;
    const uint member = get_local_id(0) % SPLIT_ITEMS;
    Sum sum = 0;
    if (split < count) {
        const INDEX end = splits[split].end_tile;
        for (INDEX tile = splits[split].first_tile + member; tile < end; tile += SPLIT_ITEMS)
            sum += carries[tile];
    }
#if SPLIT_ITEMS > 1
    local Sum sums[GROUP_SIZE];
    REDUCE_IN_GROUP(Sum, ADD, sum, sums, member, SPLIT_ITEMS, 1)
#endif
    if (split < count && member == 0) {
        global ELEMENT *const place = Y_ROW(splits[split].row);
        store_sum(place, load_sum(place) + times_element(alpha, sum));
    }
}

kernel void diagonal_blocks(MATRIX, long rows, long size, global VALUE *out)
{
    const long row = get_global_id(0);
    if (row >= rows)
        return;
    const long left = row - row % size, end = indptr[row + 1];
    long entry = indptr[row];
    for (long high = end; entry < high;) {
        const long middle = (entry + high) / 2;
        if (indices[middle] < left)
            entry = middle + 1;
        else
            high = middle;
    }
    for (; entry < end && indices[entry] < left + size; entry++)
        out[row * size + indices[entry] - left] = data[entry];
}
