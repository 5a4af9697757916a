// Gathers what is needed to choose a format, and to cut CSR into tiles. See survey.py.

#include "group_reduce.cl"

typedef PAIR Pair;
#define LONGEST_AND_TOTAL(a, b) ((Pair)(max((a).x, (b).x), (a).y + (b).y))

// Returns the first place from `low` to `high` whose number, plus `slope` times the place, is at
// least `wanted`.
INLINE long first_at_least(global const INDEX *numbers, long low, long high, int slope, long wanted)
{
    while (low < high) {
        const long middle = (low + high) / 2;
        if (numbers[middle] + slope * middle < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Counts the entries in the same block as a sampled one or, for a band, in the same strip and
// diagonal.
INLINE INDEX neighbours(long rows, global const INDEX *indptr, global const INDEX *indices,
                        ulong sample, int height, bool is_band)
{
    // Even steps could fall in with a grid's, and meet only its boundary. Golden ones cannot.
    const long entry = mul_hi((sample + 1) * 0x9E3779B97F4A7C15UL, (ulong)indptr[rows]);
    const long row = first_at_least(indptr, 0, rows, 0, entry + 1) - 1, column = indices[entry];
    const long top = row - row % height, width = is_band ? 1 : height;
    long left = column - (is_band ? row - top : column % height), count = 0;
    for (long other = top; other < min(rows, top + height); other++, left += is_band) {
        const long end = indptr[other + 1];
#if ON_CPU
        // A search would be mispredicted at every step.
        if (end - indptr[other] <= 32) {
            _Pragma("clang loop vectorize(disable) unroll(disable)")
            for (long at = indptr[other]; at < end; at++)
                count += (ulong)(indices[at] - left) < width;
            continue;
        }
#endif
        const long first = first_at_least(indices, indptr[other], end, 0, left);
        count += first_at_least(indices, first, min(end, first + width), 0, left + width) - first;
    }
    return count;
}

// Three jobs share a kernel, since each further one would lengthen a first solve.
// `heights` are those of a strip, of a band and of blocks. All but the first get `each` samples.
KERNEL void survey(long rows, global const INDEX *indptr, global const INDEX *indices,
                   global const int *heights, long samples, int each, long cut_count, long step,
                   long slack, global INDEX *cuts, global INDEX *end_tiles, global INDEX *totals)
{
    const long item = get_global_id(0), items = get_global_size(0);

    for (long cut = item; cut < cut_count; cut += items) {
        const long mark = (cut + 1) * step;
        const long row = first_at_least(indptr, 0, rows, 1, mark + 1) - 1;
        const long into_row = mark - row - indptr[row];
        cuts[2 * cut] = row;
        cuts[2 * cut + 1] = indptr[row] + (into_row > slack ? into_row : 0);
        const bool is_first_to_divide = into_row > slack && into_row - step <= slack;
        end_tiles[cut] = is_first_to_divide ? (row + indptr[row + 1]) / step : 0;
    }

    // These go to the last work-items, as the cuts went to the first.
    global INDEX *const counts = totals + 2 * get_num_groups(0);
    for (long at = items - 1 - item; at < samples; at += items)
        counts[at] = neighbours(rows, indptr, indices, at % each, heights[1 + at / each], at < each);

    const long height = heights[0], strips = (rows + height - 1) / height;
    const long share = (strips + items - 1) / items * height;
    Pair widths = 0;
    for (long top = item * share; top < min(rows, (item + 1) * share); top += height) {
        INDEX width = 0;
        for (long row = top; row < min(rows, top + height); row++)
            width = max(width, (INDEX)(indptr[row + 1] - indptr[row]));
        widths = LONGEST_AND_TOTAL(widths, (Pair)width);
    }
#if GROUP_SIZE > 1
    local Pair shared[GROUP_SIZE];
    REDUCE_IN_GROUP(Pair, LONGEST_AND_TOTAL, widths, shared, get_local_id(0), GROUP_SIZE, 1)
#endif
    if (get_local_id(0) == 0)
        vstore2(widths, get_group_id(0), totals);
}
