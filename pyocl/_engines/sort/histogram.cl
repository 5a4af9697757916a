// Finds the bins of numbers, and counts bins. Each kernel is built only if its macro is defined.

#ifdef FIND_BINS
// Bin k is from edge k - 1 to below edge k, and the last edge belongs to the bin before it.
// So bins 0 and `edge_count` take what is out of range, and one of them takes NaN.
INLINE BIN bin_of(NUMBER x, global const NUMBER *edges, long edge_count, REAL first, REAL scale)
{
    // Among even edges, this guess is seldom wrong.
    const long last = edge_count - 1;
    const REAL guess = ((REAL)x - first) * scale;
    const long below = min(guess > 0 && guess < 0x1p62f ? (long)guess : 0, max(last - 1, 0L));
    if (edges[below] <= x && x < edges[min(below + 1, last)])
        return below + 1;
    if (!(edges[0] <= x) || x > edges[last])
        return 0;
    long place = 0;
    for (long length = edge_count; length; length /= 2) {
        const long step = (length + 1) / 2;
        place += edges[place + step - 1] <= x ? step : 0;
    }
    return place - (x == edges[last]);
}

KERNEL void find_bins(INPUT_VIEW(numbers), long size, long chunk, INPUT_VIEW(edges),
                      long edge_count, global BIN *restrict bins)
{
    global const NUMBER *const edges = START(const NUMBER, edges);
    const REAL first = edges[0], scale = (edge_count - 1) / ((REAL)edges[edge_count - 1] - first);
    const long begin = get_group_id(0) * chunk, end = min(size, begin + chunk);
    for (long at = begin + get_local_id(0); at < end; at += GROUP_SIZE)
        bins[at] = bin_of(START(const NUMBER, numbers)[at], edges, edge_count, first, scale);
}
#endif

// A bin that is not below `count`, as after another thread's write, is left out.
#define BIN_PARAMETERS INPUT_VIEW(bins), long size, long chunk, long count
#define EACH_BIN(add)                                                          \
    const long begin = get_group_id(0) * chunk, end = min(size, begin + chunk); \
    for (long at = begin + get_local_id(0); at < end; at += GROUP_SIZE) {      \
        const ulong bin = START(const BIN, bins)[at];                          \
        if (bin < (ulong)count)                                                \
            add;                                                               \
    }

#ifdef COUNT_ATOMICALLY
// `totals` starts as zeros. The first LOCAL_BINS bins are counted in local memory.
KERNEL void count_bins(BIN_PARAMETERS, global uint *totals)
{
    local uint own[LOCAL_BINS];
    const uint own_count = min(count, (long)LOCAL_BINS);
    for (uint bin = get_local_id(0); bin < own_count; bin += GROUP_SIZE)
        own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_BIN(bin < LOCAL_BINS ? atomic_inc(own + bin) : atomic_inc(totals + bin))
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = get_local_id(0); bin < own_count; bin += GROUP_SIZE) {
        if (own[bin])
            atomic_add(totals + bin, own[bin]);
    }
}
#endif
