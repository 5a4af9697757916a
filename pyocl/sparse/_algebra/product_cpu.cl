// Gustavson's product. Each work-item has scratch memory as wide as b, and takes chunks of rows
// until none is left. A row's result does not depend on who computes it.

#define WORK long rows, long columns, long chunk, VIEW(taken), VIEW(scratch)
#define FOR_EACH_ROW(row)                                                 \
    for (long first; (first = chunk * atomic_inc(START(int, taken))) < rows;) \
        for (INDEX row = first, last = min(first + chunk, rows); row < last; row++)
// Runs over the entries `i` of a's row, and the entries `j` of b that each is multiplied by.
#define FOR_EACH_TERM(row, i, j)                                               \
    for (long i = INDPTR(a)[row], i_end = INDPTR(a)[row + 1]; i < i_end; i++)  \
        _Pragma("nounroll")                                                    \
        for (long k = INDICES(a)[i], j = INDPTR(b)[k], j_end = INDPTR(b)[k + 1]; j < j_end; j++)

#ifdef VALUE

KERNEL void multiply_rows(ROWS(a), ROWS(b), PATTERN(c), VIEW(c_data), WORK)
{
    global VALUE *restrict sums = START(VALUE, scratch) + get_global_id(0) * columns;
    for (long column = 0; column < columns; column++) sums[column] = 0;
    FOR_EACH_ROW(row) {
        FOR_EACH_TERM(row, i, j) sums[INDICES(b)[j]] += times(DATA(a)[i], DATA(b)[j]);
        _Pragma("nounroll")
        for (long i = INDPTR(c)[row], end = INDPTR(c)[row + 1]; i < end; i++) {
            START(VALUE, c_data)[i] = sums[INDICES(c)[i]];
            sums[INDICES(c)[i]] = 0;
        }
    }
}

#else

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
typedef JOIN(INDEX, 8) Indices;
// Up to this length, comparing all pairs in vectors beats a radix sort.
#define SHORT_ROW 192

// Both sorts take distinct numbers. This one reads, and writes to `sorted`, nothing past `count`
// but the rest of the last vector of `found`.
INLINE void sort_by_rank(global const INDEX *found, long count, global INDEX *sorted)
{
    for (long first = 0; first < count; first += 8) {
        const Indices own = vload8(0, found + first);
        Indices smaller = 0;
        for (long i = 0; i < count; i++) smaller -= (Indices)found[i] < own;
        INDEX ranks[8];
        vstore8(smaller, 0, ranks);
        // Repeating the last one costs less than a branch.
        UNROLLED for (long i = 0; i < 8; i++) {
            const long lane = min(i, count - 1 - first);
            sorted[ranks[lane]] = found[first + lane];
        }
    }
}

static void sort_by_radix(global INDEX *found, long count, global INDEX *sorted, long columns)
{
    global INDEX *from = found, *to = sorted;
    for (int shift = 0; shift < 64 && (columns - 1) >> shift; shift += 8) {
        INDEX starts[257] = {0};
        for (long i = 0; i < count; i++) starts[(from[i] >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (long i = 0; i < count; i++) to[starts[from[i] >> shift & 255]++] = from[i];
        global INDEX *const emptied = from;
        from = to, to = emptied;
    }
    if (from != sorted)
        for (long i = 0; i < count; i++) sorted[i] = from[i];
}

// `markers` has the last row in which each column was seen.
KERNEL void count_columns(PATTERN(a), PATTERN(b), VIEW(counts), WORK)
{
    global INDEX *restrict markers = START(INDEX, scratch) + get_global_id(0) * columns;
    for (long column = 0; column < columns; column++) markers[column] = -1;
    FOR_EACH_ROW(row) {
        INDEX count = 0;
        FOR_EACH_TERM(row, i, j) {
            const INDEX column = INDICES(b)[j];
            count += markers[column] != row;
            markers[column] = row;
        }
        START(long, counts)[row] = count;
    }
}

KERNEL void list_columns(PATTERN(a), PATTERN(b), INPUT_VIEW(c_indptr), VIEW(c_indices), WORK)
{
    global INDEX *restrict markers = START(INDEX, scratch) + get_global_id(0) * (2 * columns + 8);
    global INDEX *restrict found = markers + columns;
    for (long column = 0; column < columns; column++) markers[column] = -1;
    FOR_EACH_ROW(row) {
        long count = 0;
        FOR_EACH_TERM(row, i, j) {
            const INDEX column = found[count] = INDICES(b)[j];
            count += markers[column] != row;
            markers[column] = row;
        }
        global INDEX *sorted = START(INDEX, c_indices) + INDPTR(c)[row];
        if (count <= SHORT_ROW) sort_by_rank(found, count, sorted);
        else sort_by_radix(found, count, sorted, columns);
    }
}

#endif
