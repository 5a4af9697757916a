// Running totals along the middle axis of (rows, length, columns). A line is one row and column.
//
// Lines are cut into chunks. `fold_` leaves the total of each chunk but the last, the host has
// those scanned, and `scan_` starts each chunk from the total before it: no group waits for
// another. Unless it COMMUTES, operands of `combine_` keep their order. The neutral element only
// pads the last tile, and joins no result.
// scan.py defines the macros, `element_`, `combine_` and `neutral_`. What is read and written is an
// `Element_`; `lifted_` makes a `Total_` of it, which may be wider, and `finished_` the reverse.

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))

#define ARRAY_PARAMETER(read, name) \
    , global uchar *name, long name##offset, long name##row, long name##step, long name##column
#define ARRAY_ARGUMENT(read, name) , name, name##offset, name##row, name##step, name##column
#define SCALAR_PARAMETER(type, name) , type name
#define SCALAR_ARGUMENT(type, name) , name

// If `is_shifted`, the target has one more element before each line, for the neutral one.
// `width`, `height` and `blocks` say how lines are dealt out: see each `sweep_`.
#define PARAMETERS                                                                     \
    long rows, long length, long columns, long row_size, uint carries, long chunk_length, \
    uint width, uint height, uint blocks, int is_shifted, global uchar *totals         \
    ARRAY_PARAMETER(, target_) ARRAYS(ARRAY_PARAMETER) SCALARS(SCALAR_PARAMETER)
#define ARGUMENTS                                                                            \
    rows, length, columns, row_size, carries, chunk_length, width, height, blocks, is_shifted, \
    totals ARRAY_ARGUMENT(, target_) ARRAYS(ARRAY_ARGUMENT) SCALARS(SCALAR_ARGUMENT)

#define READ_HALF(address) vload_half(0, (global const half *)(address))
#define LINE(name) (name + (name##offset + row * name##row + column * name##column))
#define READ(read, name) , read(LINE(name) + position * name##step)
#define TARGET(at) (*(global Element_ *)(LINE(target_) + (at) * target_step))
#define CHUNK_TOTAL(chunk) ((global Total_ *)totals)[(row * carries + (chunk)) * columns + column]
#define ELEMENT(at) element_at_(row, at, column, ARGUMENTS)
#define LIFTED(at) lifted_(ELEMENT(at))

INLINE Element_ element_at_(long row, long position, long column, PARAMETERS)
{
    const long index = row * row_size + position * columns + column;
    return element_(index ARRAYS(READ) SCALARS(SCALAR_ARGUMENT));
}

#if ON_CPU

// A work-item takes one chunk of `height` rows and `width` columns. A chunk has `blocks` of those.
INLINE void sweep_(const bool writes, PARAMETERS)
{
    const uint chunk = get_global_id(0) / blocks, block = get_global_id(0) % blocks;
    const long across = (columns + width - 1) / width;
    const long top = block / across * height, bottom = min(rows, top + height);
    const long left = block % across * width, right = min(columns, left + width);
    const long begin = chunk * chunk_length, end = min(length, begin + chunk_length);
    const bool is_carried = writes && chunk > 0;
    Total_ running[MAX_WIDTH];

    for (long row = top; row < bottom; row++) {
        for (long column = left; column < right; column++) {
            if (writes && is_shifted && chunk == 0)
                TARGET(-1) = neutral_();
            if (length == 0)
                continue;
            Total_ total = LIFTED(begin);
            if (is_carried)
                total = combine_(CHUNK_TOTAL(chunk - 1), total);
            if (writes)
                TARGET(begin) = finished_(total);
            running[column - left] = total;
        }
        long at = begin + 1;
        if (width == 1) {
            const long column = left;
            Total_ total = running[0];
            // Four at a time, so that most steps do not wait for the one before.
            for (; !writes && at + 4 <= end; at += 4) {
                const Total_ first = combine_(LIFTED(at), LIFTED(at + 1));
                const Total_ second = combine_(LIFTED(at + 2), LIFTED(at + 3));
                total = combine_(total, combine_(first, second));
            }
            for (; at < end; at++) {
                total = combine_(total, LIFTED(at));
                if (writes)
                    TARGET(at) = finished_(total);
            }
            running[0] = total;
        }
        for (; at < end; at++) {
            for (long column = left; column < right; column++) {
                const Total_ total = combine_(running[column - left], LIFTED(at));
                running[column - left] = total;
                if (writes)
                    TARGET(at) = finished_(total);
            }
        }
        for (long column = left; !writes && column < right; column++)
            CHUNK_TOTAL(chunk) = running[column - left];
    }
}

KERNEL void fold_(PARAMETERS) { sweep_(false, ARGUMENTS); }
KERNEL void scan_(PARAMETERS) { sweep_(true, ARGUMENTS); }

#else

// RUN is odd, which keeps neighbouring work-items' runs in different banks.
#define STAGED(at) staged[first_slot + (at) * width]

// A group takes one chunk of several lines; a chunk has `blocks` groups. `height` work-items share
// a line, and lie `width` apart, with those of the next lines between them. They load and store a
// tile side by side, and trade it through `staged` so that each combines a RUN of neighbours.
INLINE void sweep_(const bool writes, local Element_ *staged, local Total_ *sums, PARAMETERS)
{
    KNOWN_PARAMETERS
    // The scan starts where the fold ended, on what is still in the cache.
    const uint group = writes ? get_num_groups(0) - 1 - get_group_id(0) : get_group_id(0);
    const uint chunk = group / blocks, block = group % blocks;
    const uint item = get_local_id(0) % GROUP_SIZE, layers = GROUP_SIZE / (width * height);
    const uint lane = item % width, rank = item / width % height, layer = item / width / height;
    const long line = ((long)block * layers + layer) * width + lane;
    const long row = columns == 1 ? line : rows == 1 ? 0 : line / columns;
    const long column = line - row * columns;
    const bool is_used = height == GROUP_SIZE || (layer < layers && line < rows * columns);
    const uint first_slot = layer * height * RUN * width + lane;
    const uint last_item = item + (height - 1 - rank) * width;
    const long begin = chunk * chunk_length, end = min(length, begin + chunk_length);

    bool is_carried = writes && chunk > 0;
    Total_ carry = is_carried && is_used ? CHUNK_TOTAL(chunk - 1) : lifted_(neutral_());
    if (writes && is_shifted && is_used && chunk == 0 && rank == 0)
        TARGET(-1) = neutral_();

    for (long start = begin; start < end; start += height * RUN) {
        const uint count = is_used ? min(end - start, (long)(height * RUN)) : 0;
        Element_ run[RUN];
#pragma unroll
        for (uint k = 0; k < RUN; k++)
            run[k] = k * height + rank < count ? ELEMENT(start + rank + k * height) : neutral_();
        if (height > 1 && (writes || !COMMUTES)) {
            if (is_used) {
#pragma unroll
                for (uint k = 0; k < RUN; k++)
                    STAGED(k * height + rank) = run[k];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (is_used) {
#pragma unroll
                for (uint k = 0; k < RUN; k++)
                    run[k] = STAGED(rank * RUN + k);
            }
        }
        Total_ total = lifted_(run[0]);
#pragma unroll
        for (uint k = 1; k < RUN; k++)
            total = combine_(total, lifted_(run[k]));

        Total_ before = carry;
#ifdef WARP_
        if (height == GROUP_SIZE) {
            Total_ earlier;
#pragma unroll
            for (uint reach = 1; reach < WARP_; reach *= 2) {
                FROM_EARLIER(Total_, earlier, total, reach)
                if (item % WARP_ >= reach)
                    total = combine_(earlier, total);
            }
            if (item % WARP_ == WARP_ - 1)
                sums[item / WARP_] = total;
            FROM_EARLIER(Total_, earlier, total, 1)
            barrier(CLK_LOCAL_MEM_FENCE);
            Total_ earlier_warps = total = sums[0];
#pragma unroll
            for (uint warp = 1; warp < GROUP_SIZE / WARP_; warp++) {
                if (warp == item / WARP_)
                    earlier_warps = total;
                total = combine_(total, sums[warp]);
            }
            if (item >= WARP_)
                earlier = item % WARP_ ? combine_(earlier_warps, earlier) : earlier_warps;
            if (item > 0)
                before = is_carried ? combine_(carry, earlier) : earlier;
        } else
#endif
        if (height > 1) {
            // Two halves in turn, so that a step needs one barrier.
            uint side = 0;
            sums[item] = total;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint reach = 1; reach < height; reach *= 2) {
                if (rank >= reach)
                    total = combine_(sums[side + item - reach * width], total);
                side ^= GROUP_SIZE;
                sums[side + item] = total;
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            if (rank > 0) {
                before = sums[side + item - width];
                before = is_carried ? combine_(carry, before) : before;
            }
            if (is_used)
                total = sums[side + last_item];
        }
        // Without the trade above, nothing else holds back the next tile's sums.
        if (height > 1 && !writes && COMMUTES && start + height * RUN < end)
            barrier(CLK_LOCAL_MEM_FENCE);
        if (writes) {
            Total_ running = lifted_(run[0]);
            if (is_carried || rank > 0)
                running = combine_(before, running);
            run[0] = finished_(running);
#pragma unroll
            for (uint k = 1; k < RUN; k++) {
                running = combine_(running, lifted_(run[k]));
                run[k] = finished_(running);
            }
            if (height > 1) {
                if (is_used) {
#pragma unroll
                    for (uint k = 0; k < RUN; k++)
                        STAGED(rank * RUN + k) = run[k];
                }
                barrier(CLK_LOCAL_MEM_FENCE);
            }
#pragma unroll
            for (uint k = 0; k < RUN; k++) {
                const uint at = k * height + rank;
                if (at < count)
                    TARGET(start + rank + k * height) = height > 1 ? STAGED(at) : run[k];
            }
        }
        carry = is_carried ? combine_(carry, total) : total;
        is_carried = true;
    }
    if (!writes && is_used && rank == 0)
        CHUNK_TOTAL(chunk) = carry;
}

KERNEL void fold_(PARAMETERS)
{
    local Element_ staged[GROUP_SIZE * RUN];
    local Total_ sums[2 * GROUP_SIZE];
    sweep_(false, staged, sums, ARGUMENTS);
}

KERNEL void scan_(PARAMETERS)
{
    local Element_ staged[GROUP_SIZE * RUN];
    local Total_ sums[2 * GROUP_SIZE];
    sweep_(true, staged, sums, ARGUMENTS);
}

#endif
