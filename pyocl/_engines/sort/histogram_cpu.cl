// Adds up bins in the order of the elements, on a CPU. It follows histogram.cl.

// Each chunk has a row of totals to itself.
KERNEL void add_chunks(BIN_PARAMETERS, INPUT_VIEW(weights), global NUMBER *restrict totals)
{
    totals += get_group_id(0) * count;
    for (long bin = 0; bin < count; bin++)
        totals[bin] = 0;
    EACH_BIN(totals[bin] += IS_WEIGHTED ? START(const NUMBER, weights)[at] : (NUMBER)1)
}

KERNEL void add_rows(global const NUMBER *restrict rows, long row_count, long count, long chunk,
                     global NUMBER *restrict totals)
{
    const long begin = get_group_id(0) * chunk, end = min(count, begin + chunk);
    for (long bin = begin; bin < end; bin++)
        totals[bin] = rows[bin];
    for (long row = 1; row < row_count; row++)
        for (long bin = begin; bin < end; bin++)
            totals[bin] += rows[row * count + bin];
}
