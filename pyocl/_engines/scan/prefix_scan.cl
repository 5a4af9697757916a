// Running totals along the middle axis of (rows, length, columns). A line is one row and column.
//
// Lines are cut into chunks. `chunk_totals_` stores the total of each chunk but the last, the host
// has those scanned, and `scan_` starts each chunk from the total before it: no group waits for
// another. Unless the operation COMMUTES, its operands keep their order. The neutral element only
// pads the last tile, and joins no result.
//
// A result is an `Element_`, and `step_` makes it from the one before, as NumPy does. The total of
// a part of a line may overflow where no result does, so it is a `Total_`, which may be wider:
// `widened_` and `narrowed_` convert, and `combine_` joins two. prefix_scan.py defines all of these.

#define STRIDE_PARAMETERS(name) , long name##row, long name##step, long name##column
#define ARRAY_PARAMETER(type, name) , CONST_VIEW(name) STRIDE_PARAMETERS(name)
#define ARRAY_ARGUMENT(type, name) , PASS_VIEW(name), name##row, name##step, name##column

// If `is_shifted`, the target has one more element before each line, for the neutral one.
// `width`, `height` and `blocks` say which lines a group takes: see each kind of device.
#define PARAMETERS                                                                        \
    global Total_ *totals, long rows, long length, long columns, long row_size, uint carries, \
    long chunk_length, uint width, uint height, uint blocks, int is_shifted               \
    , VIEW(target_) STRIDE_PARAMETERS(target_) ARRAYS(ARRAY_PARAMETER) GRAPH_PARAMETERS
#define ARGUMENTS                                                                         \
    totals, rows, length, columns, row_size, carries, chunk_length, width, height, blocks, \
    is_shifted ARRAY_ARGUMENT(, target_) ARRAYS(ARRAY_ARGUMENT) GRAPH_ARGUMENTS

#define LINE(name) (name##_base_ + name##_offset_ + (row * name##row + column * name##column))
#define READ(type, name) , *(global type *)(LINE(name) + position * name##step)
#define TARGET(at) \
    (*(global Element_ *)(LINE(target_) + is_shifted * target_step + (at) * target_step))
#define CHUNK_TOTAL(chunk) totals[(row * carries + (chunk)) * columns + column]
#define ELEMENT(at) element_at_(row, at, column, ARGUMENTS)

INLINE Element_ element_at_(long row, long position, long column, PARAMETERS)
{
    return element_(row * row_size + position * columns + column ARRAYS(READ) GRAPH_ARGUMENTS);
}

#if ON_CPU

// A work-item takes one chunk of `height` rows and `width` columns. A chunk has `blocks` of those.
#define FIND_BLOCK                                                                      \
    const uint chunk = get_global_id(0) / blocks, block = get_global_id(0) % blocks;    \
    const long across = (columns + width - 1) / width;                                  \
    const long top = block / across * height, bottom = min(rows, top + height);         \
    const long left = block % across * width, right = min(columns, left + width);       \
    const long begin = chunk * chunk_length, end = min(length, begin + chunk_length)
#define EACH_COLUMN for (long column = left; column < right; column++)
#define RUNNING running[column - left]
#define WIDE(at) widened_(ELEMENT(at))

KERNEL void chunk_totals_(PARAMETERS)
{
    FIND_BLOCK;
    Total_ running[MAX_WIDTH];
    for (long row = top; row < bottom; row++) {
        long at = begin + 1;
        EACH_COLUMN {
            Total_ total = WIDE(begin);
            // Four at a time, so that most steps do not wait for the one before.
            for (; width == 1 && at + 4 <= end; at += 4) {
                const Total_ first = combine_(WIDE(at), WIDE(at + 1));
                total = combine_(total, combine_(first, combine_(WIDE(at + 2), WIDE(at + 3))));
            }
            RUNNING = total;
        }
        for (; at < end; at++)
            EACH_COLUMN RUNNING = combine_(RUNNING, WIDE(at));
        EACH_COLUMN CHUNK_TOTAL(chunk) = RUNNING;
    }
}

KERNEL void scan_(PARAMETERS)
{
    FIND_BLOCK;
    Element_ running[MAX_WIDTH];
    for (long row = top; row < bottom; row++) {
        long at = begin + 1;
        EACH_COLUMN {
            if (is_shifted && chunk == 0)
                TARGET(-1) = neutral_();
            if (length == 0)
                continue;
            Element_ result = ELEMENT(begin);
            if (chunk > 0)
                result = step_(narrowed_(CHUNK_TOTAL(chunk - 1)), result);
            TARGET(begin) = RUNNING = result;
            for (; width == 1 && at < end; at++)
                TARGET(at) = result = step_(result, ELEMENT(at));
        }
        for (; at < end; at++)
            EACH_COLUMN TARGET(at) = RUNNING = step_(RUNNING, ELEMENT(at));
    }
}

#else

#if HAS_WARPS
#include "warp.cl"
#endif
#include "group_scan.cl"

// RUN is odd, which keeps neighbouring work-items' runs in different banks.
#define STAGED(at) staged[first_slot + (at) * width]
#define FROM(first) _Pragma("unroll") for (uint k = first; k < RUN; k++)

// A group takes one chunk of several lines; a chunk has `blocks` groups. `height` work-items share
// a line, and lie `width` apart, with those of the next lines between them. They load and store a
// tile side by side, and exchange it through `staged` so that each combines a RUN of neighbours.
// Every condition around a barrier is the same for the whole group, as OpenCL requires.
INLINE void scan_chunk_(const bool writes, local Element_ *staged, local Total_ *sums, PARAMETERS)
{
    KNOWN_PARAMETERS
    // The second pass starts where the first ended, on what is still in the cache.
    const uint group = writes ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0);
    const uint chunk = group / blocks, block = group % blocks;
    const uint item = get_local_id(0) % GROUP_SIZE, layers = GROUP_SIZE / (width * height);
    const uint lane = item % width, rank = item / width % height, layer = item / width / height;
    const long line = ((long)block * layers + layer) * width + lane;
    const long row = columns == 1 ? line : rows == 1 ? 0 : line / columns;
    const long column = line - row * columns;
    const bool is_used = height == GROUP_SIZE || (layer < layers && line < rows * columns);
    const uint first_slot = layer * height * RUN * width + lane;
    const long begin = chunk * chunk_length, end = min(length, begin + chunk_length);

    bool is_carried = writes && chunk > 0;
    Total_ carry = is_carried && is_used ? CHUNK_TOTAL(chunk - 1) : widened_(neutral_());
    if (writes && is_shifted && is_used && chunk == 0 && rank == 0)
        TARGET(-1) = neutral_();

    for (long start = begin; start < end; start += height * RUN) {
        const uint count = is_used ? min(end - start, (long)(height * RUN)) : 0;
        Element_ run[RUN];
        FROM(0)
            run[k] = k * height + rank < count ? ELEMENT(start + rank + k * height) : neutral_();
        if (height > 1 && (writes || !COMMUTES)) {
            if (is_used)
                FROM(0) STAGED(k * height + rank) = run[k];
            barrier(CLK_LOCAL_MEM_FENCE);
            if (is_used)
                FROM(0) run[k] = STAGED(rank * RUN + k);
        }
        Total_ total = widened_(run[0]), before = carry;
        FROM(1) total = combine_(total, widened_(run[k]));
        if (height > 1) {
            const Total_ earlier = group_scan_(&total, sums, rank, height, width);
            if (rank > 0)
                before = is_carried ? combine_(carry, earlier) : earlier;
        }
        carry = is_carried ? combine_(carry, total) : total;
        // Without the exchange above, nothing else holds back the next tile's sums.
        if (height > 1 && !writes && COMMUTES && start + height * RUN < end)
            barrier(CLK_LOCAL_MEM_FENCE);
        if (writes) {
            if (is_carried || rank > 0)
                run[0] = step_(narrowed_(before), run[0]);
            FROM(1) run[k] = step_(run[k - 1], run[k]);
            if (height > 1) {
                if (is_used)
                    FROM(0) STAGED(rank * RUN + k) = run[k];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            FROM(0) if (k * height + rank < count)
                TARGET(start + rank + k * height) = height > 1 ? STAGED(k * height + rank) : run[k];
        }
        is_carried = true;
    }
    if (!writes && is_used && rank == 0)
        CHUNK_TOTAL(chunk) = carry;
}

KERNEL void chunk_totals_(PARAMETERS)
{
    local Element_ staged[GROUP_SIZE * RUN];
    local Total_ sums[2 * GROUP_SIZE];
    scan_chunk_(false, staged, sums, ARGUMENTS);
}

KERNEL void scan_(PARAMETERS)
{
    local Element_ staged[GROUP_SIZE * RUN];
    local Total_ sums[2 * GROUP_SIZE];
    scan_chunk_(true, staged, sums, ARGUMENTS);
}

#endif
