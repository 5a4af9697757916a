// Operations that make a matrix row by row. Each work-item takes a run of neighbouring rows.

// Complex products must round as those of arrays do.
#pragma OPENCL FP_CONTRACT OFF
#include "rows.cl"

// A row is usually too short for a vectorised loop to pay.
#define SHORT_LOOP _Pragma("clang loop vectorize(disable) unroll(disable)")
#define FOR_EACH_ENTRY(m, row, i) \
    SHORT_LOOP for (long i = INDPTR(m)[row], i##_end = INDPTR(m)[(row) + 1]; i < i##_end; i++)
#define LENGTH(m, row) ((long)INDPTR(m)[(row) + 1] - INDPTR(m)[row])
#define SHARE_START(count, item) ((count) * (long)(item) / (long)get_global_size(0))
#define MY_SHARE(at, count) \
    at = SHARE_START(count, get_global_id(0)), at##_end = SHARE_START(count, get_global_id(0) + 1)
#define FOR_MY_SHARE(at, count) for (long MY_SHARE(at, count); at < at##_end; at++)

// A kernel with a RESULT runs twice. Without the three arrays, each work-item only counts its
// entries into `totals`. With them it stores its entries after those of the earlier work-items.
#define RESULT                                                            \
    long rows, global long *restrict totals, global VALUE *restrict data, \
    global NEW_INDEX *restrict indices, global NEW_INDEX *restrict indptr
#define IS_COUNTING (!indptr)
#define FOR_EACH_NEW_ROW(row)                                                    \
    for (long place = IS_COUNTING ? 0 : sum_before(totals), MY_SHARE(row, rows); \
         starts_row(row, row##_end, place, totals, indptr); row++)
#define PUT(column, value) \
    (IS_COUNTING ? 0 : (indices[place] = (column), data[place] = (value), 0), place++)

INLINE long sum_before(global const long *totals)
{
    long sum = 0;
    for (int item = 0; item < get_global_id(0); item++) sum += totals[item];
    return sum;
}

// Notes where a row starts, and returns whether it is still this work-item's.
INLINE bool starts_row(
    long row, long end, long place, global long *totals, global NEW_INDEX *indptr)
{
    const bool is_last_item = get_global_id(0) + 1 == get_global_size(0);
    if (!IS_COUNTING && (row < end || is_last_item)) indptr[row] = place;
    if (IS_COUNTING && row == end) totals[get_global_id(0)] = place;
    return row < end;
}

INLINE bool is_zero(VALUE x)
{
#if IS_COMPLEX
    return x.x == 0 && x.y == 0;
#else
    return x == 0;
#endif
}

#define SUM(x, y) ((x) + (y))
#define DIFFERENCE(x, y) ((x) - (y))
// An entry that only one matrix stores meets a zero. A product keeps the result if it is a NaN.
#define PUT_LONE(m, at, value, is_product)                                  \
    ((is_product) && is_zero(value) ? 0 : PUT(INDICES(m)[at], value), at++)
#define MERGE(f, is_product)                                                              \
    FOR_EACH_NEW_ROW(row) {                                                               \
        long i = INDPTR(a)[row], j = INDPTR(b)[row];                                      \
        const long i_end = INDPTR(a)[row + 1], j_end = INDPTR(b)[row + 1];                \
        while (i < i_end && j < j_end) {                                                  \
            const INDEX left = INDICES(a)[i], right = INDICES(b)[j];                      \
            if (left < right) PUT_LONE(a, i, f(DATA(a)[i], (VALUE)0), is_product);        \
            else if (right < left) PUT_LONE(b, j, f((VALUE)0, DATA(b)[j]), is_product);   \
            else PUT(left, f(DATA(a)[i], DATA(b)[j])), i++, j++;                          \
        }                                                                                 \
        SHORT_LOOP while (i < i_end) PUT_LONE(a, i, f(DATA(a)[i], (VALUE)0), is_product); \
        SHORT_LOOP while (j < j_end) PUT_LONE(b, j, f((VALUE)0, DATA(b)[j]), is_product); \
    }

KERNEL void add_rows(ROWS(a), ROWS(b), RESULT)
{
    MERGE(SUM, false)
}

KERNEL void subtract_rows(ROWS(a), ROWS(b), RESULT)
{
    MERGE(DIFFERENCE, false)
}

KERNEL void multiply_entries(ROWS(a), ROWS(b), RESULT)
{
    MERGE(times, true)
}

KERNEL void kronecker_rows(ROWS(a), ROWS(b), long b_rows, long b_columns, RESULT)
{
    FOR_EACH_NEW_ROW(row) {
        const long a_row = row / b_rows, b_row = row - a_row * b_rows;
        if (IS_COUNTING)
            place += LENGTH(a, a_row) * LENGTH(b, b_row);
        else
            FOR_EACH_ENTRY(a, a_row, i) FOR_EACH_ENTRY(b, b_row, j)
                PUT(INDICES(a)[i] * b_columns + INDICES(b)[j], times(DATA(a)[i], DATA(b)[j]));
    }
}

// `table` has for each diagonal its offset, and the start and the step of its `values`.
KERNEL void diagonal_rows(INPUT_VIEW(values), INPUT_VIEW(table), long count, long columns, RESULT)
{
    FOR_EACH_NEW_ROW(row) {
        SHORT_LOOP for (long at = 0; at < count; at++) {
            global const long *diagonal = START(const long, table) + 3 * at;
            const long column = row + diagonal[0], i = diagonal[1] + diagonal[2] * min(row, column);
            if (0 <= column && column < columns) PUT(column, START(const VALUE, values)[i]);
        }
    }
}

KERNEL void take_rows(ROWS(a), INPUT_VIEW(chosen), RESULT)
{
    FOR_EACH_NEW_ROW(row) {
        const long old = START(const long, chosen)[row];
        if (IS_COUNTING) place += LENGTH(a, old);
        else FOR_EACH_ENTRY(a, old, i) PUT(INDICES(a)[i], DATA(a)[i]);
    }
}

// Keeps the columns from `left` to before `right`, which move on by `slope` with each row, and
// numbers them from `origin`.
KERNEL void take_band(ROWS(a), long left, long right, long slope, long origin, RESULT)
{
    FOR_EACH_NEW_ROW(row) {
        FOR_EACH_ENTRY(a, row, i) {
            const long column = INDICES(a)[i];
            if (left <= column - slope * row && column - slope * row < right)
                PUT(column - origin, DATA(a)[i]);
        }
    }
}

// A row of `uses` lists the new columns that an old one becomes. The result is not sorted.
KERNEL void take_columns(ROWS(a), PATTERN(uses), RESULT)
{
    FOR_EACH_NEW_ROW(row) {
        FOR_EACH_ENTRY(a, row, i) {
            if (IS_COUNTING) place += LENGTH(uses, INDICES(a)[i]);
            else FOR_EACH_ENTRY(uses, INDICES(a)[i], j) PUT(INDICES(uses)[j], DATA(a)[i]);
        }
    }
}

// Keeps the first of each run of equal columns, with its position as the value.
KERNEL void distinct_columns(PATTERN(a), RESULT)
{
    FOR_EACH_NEW_ROW(row) {
        long previous = -1;
        FOR_EACH_ENTRY(a, row, i) {
            if (INDICES(a)[i] != previous) PUT(INDICES(a)[i], (VALUE)i);
            previous = INDICES(a)[i];
        }
    }
}

// Finds where each row starts among `count` entries, whose `numbers` are their ascending rows.
KERNEL void find_row_starts(INPUT_VIEW(numbers), long count, long rows, global NEW_INDEX *indptr)
{
    FOR_MY_SHARE(at, count + 1) {
        const long last = at < count ? START(const INDEX, numbers)[at] : rows;
        long row = at ? START(const INDEX, numbers)[at - 1] + 1 : 0;
        SHORT_LOOP for (; row <= last; row++) indptr[row] = at;
    }
}

// Appends a block's rows at their `ends`, and advances those. Without `data` it only advances them.
KERNEL void append_block(ROWS(a), long rows, long left, VIEW(ends), global VALUE *restrict data,
                         global NEW_INDEX *restrict indices)
{
    FOR_MY_SHARE(row, rows) {
        long place = START(NEW_INDEX, ends)[row];
        START(NEW_INDEX, ends)[row] = place + LENGTH(a, row);
        if (data)
            FOR_EACH_ENTRY(a, row, i)
                indices[place] = left + INDICES(a)[i], data[place++] = DATA(a)[i];
    }
}

// Up to this length, comparing all pairs in vectors beats a radix sort.
#define SHORT_ROW 128

INLINE void sort_by_rank(global INDEX *keys, global VALUE *values, int count)
{
    INDEX old_keys[SHORT_ROW], ranks[SHORT_ROW];
    VALUE old_values[SHORT_ROW];
    SHORT_LOOP for (int i = 0; i < count; i++) old_keys[i] = keys[i], old_values[i] = values[i];
    SHORT_LOOP for (int i = count; i % 8; i++) old_keys[i] = 0;
    for (int first = 0; first < count; first += 8) {
        const PACK own = vload8(0, old_keys + first);
        const PACK places = (PACK)(0, 1, 2, 3, 4, 5, 6, 7) + first;
        PACK before = 0;
        // A true comparison of vectors is -1, so an equal key counts if it comes earlier.
        SHORT_LOOP for (int i = 0; i < count; i++)
            before -= (PACK)old_keys[i] + ((PACK)i < places) < own;
        vstore8(before, 0, ranks + first);
    }
    SHORT_LOOP for (int i = 0; i < count; i++)
        keys[ranks[i]] = old_keys[i], values[ranks[i]] = old_values[i];
}

INLINE void sort_by_radix(global INDEX *keys, global VALUE *values, long count, long limit,
                          global INDEX *old_keys, global VALUE *old_values)
{
    for (int shift = 0; (limit - 1) >> shift; shift += 8) {
        INDEX starts[257] = {0};
        for (long i = 0; i < count; i++) {
            old_keys[i] = keys[i], old_values[i] = values[i];
            starts[((long)keys[i] >> shift & 255) + 1]++;
        }
        for (int digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (long i = 0; i < count; i++) {
            const INDEX place = starts[(long)old_keys[i] >> shift & 255]++;
            keys[place] = old_keys[i], values[place] = old_values[i];
        }
    }
}

// A stable sort of each row by its columns, in place. Long rows use their part of the spare arrays.
KERNEL void sort_rows(global VALUE *data, global INDEX *indices, global const INDEX *indptr,
                      long rows, long columns, global VALUE *spare_data,
                      global INDEX *spare_indices)
{
    FOR_MY_SHARE(row, rows) {
        const long first = indptr[row], count = indptr[row + 1] - first;
        long sorted = 1;
        while (sorted < count && indices[first + sorted - 1] <= indices[first + sorted]) sorted++;
        if (sorted >= count) continue;
        if (count <= SHORT_ROW)
            sort_by_rank(indices + first, data + first, count);
        else
            sort_by_radix(indices + first, data + first, count, columns, spare_indices + first,
                          spare_data + first);
    }
}

// Adds up the values in each segment of `order`, from the first to the last.
KERNEL void add_segments(INPUT_VIEW(values), INPUT_VIEW(order), long count, INPUT_VIEW(starts),
                         long segments, global VALUE *restrict sums)
{
    FOR_MY_SHARE(at, segments) {
        const long end = at + 1 < segments ? START(const long, starts)[at + 1] : count;
        long i = START(const long, starts)[at];
        VALUE sum = START(const VALUE, values)[START(const INDEX, order)[i]];
        SHORT_LOOP while (++i < end)
            sum += START(const VALUE, values)[START(const INDEX, order)[i]];
        sums[at] = sum;
    }
}
