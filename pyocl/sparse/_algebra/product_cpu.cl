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

// Up to this length, comparing all pairs in vectors beats a radix sort.
#define SHORT_ROW 256

// Both sorts take distinct numbers. This one reads up to 15 more, and ignores them.
INLINE void sort_by_rank(global const int *found, int count, global INDEX *sorted)
{
    int ranks[SHORT_ROW];
    for (int first = 0; first < count; first += 16) {
        const int16 own = vload16(0, found + first);
        int16 smaller = 0;
        _Pragma("nounroll") for (int i = 0; i < count; i++) smaller -= (int16)found[i] < own;
        vstore16(smaller, 0, ranks + first);
    }
    _Pragma("nounroll") for (int i = 0; i < count; i++) sorted[ranks[i]] = found[i];
}

static void sort_by_radix(global int *found, int count, global INDEX *sorted, long columns)
{
    for (int shift = 0; (columns - 1) >> shift; shift += 8) {
        int starts[257] = {0};
        for (int i = 0; i < count; i++) starts[(found[i] >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (int i = 0; i < count; i++) sorted[starts[found[i] >> shift & 255]++] = found[i];
        for (int i = 0; i < count; i++) found[i] = sorted[i];
    }
}

#define UNSEEN (-1)
#define END INT_MAX
// A work-item's scratch has a link for each column. Then comes room
// for `kept` columns that the first kernel leaves to the second, and then for one more row.
#define SET_UP_SCRATCH                                                                  \
    global int *links = START(int, scratch) + get_global_id(0) * (2 * columns + kept + 16); \
    global int *const room = links + columns;                                         \
    for (long column = 0; column < columns; column++) links[column] = UNSEEN

// The columns seen so far form a linked list. Appending them to `found` at once would make each
// store's address depend on the load before it, which stalls a processor.
INLINE int find_columns(
    PATTERN(a), PATTERN(b), int row, global int *restrict links, global int *restrict found)
{
    int head = END, count = 0;
    FOR_EACH_TERM(row, i, j) {
        const int column = INDICES(b)[j], link = links[column], is_new = link >> 31;
        links[column] = link & (head | ~is_new);
        head ^= (head ^ column) & is_new;
    }
    while (head != END) {
        const int column = found[count++] = head;
        head = links[column];
        links[column] = UNSEEN;
    }
    return count;
}
#define FIND_COLUMNS(found)                                                      \
    find_columns(PASS_VIEW(a_indptr), PASS_VIEW(a_indices), PASS_VIEW(b_indptr), \
                 PASS_VIEW(b_indices), row, links, found)

// `places` says where in the scratch a row's columns were kept, or is 0 if they did not fit.
KERNEL void count_columns(PATTERN(a), PATTERN(b), VIEW(counts), VIEW(places), long kept, WORK)
{
    SET_UP_SCRATCH;
    long used = 0;
    FOR_EACH_ROW(row) {
        const int count = START(long, counts)[row] = FIND_COLUMNS(room + used);
        const bool fits = used + count <= kept;
        START(long, places)[row] = fits ? room + used - START(int, scratch) : 0;
        used += fits ? count : 0;
    }
}

KERNEL void sort_columns(
    PATTERN(a), PATTERN(b), INPUT_VIEW(c_indptr), VIEW(c_indices), VIEW(places), long kept, WORK)
{
    SET_UP_SCRATCH;
    FOR_EACH_ROW(row) {
        const long place = START(long, places)[row];
        global int *found = place ? START(int, scratch) + place : room + kept;
        const int count = place ? INDPTR(c)[row + 1] - INDPTR(c)[row] : FIND_COLUMNS(found);
        global INDEX *sorted = START(INDEX, c_indices) + INDPTR(c)[row];
        if (count <= SHORT_ROW) sort_by_rank(found, count, sorted);
        else sort_by_radix(found, count, sorted, columns);
    }
}

#endif
