// What sliced ELLPACK and block CSR share. Both store HEIGHT neighbouring rows together, as a
// strip, and pad it. strips.py defines the constants, and the including file defines:
//   MATRIX                          the parameters that hold the matrix;
//   KEY(lane, column)               what all entries of a slot or block can have in common;
//   FOR_EACH_PLACE(row, statement)  a loop over a row and its padding, which sets `place`,
//                                   `column` and `is_held`.

#define PATTERN global const INDEX *restrict indptr, global const INDEX *restrict indices
#define NO_KEY ((INDEX)(sizeof(INDEX) == 4 ? INT_MAX : LONG_MAX))

// Work-item i takes the i-th run of neighbouring numbers below count.
#define FOR_MY_SHARE(at, count)                                                        \
    for (long share_ = ((count) + get_global_size(0) - 1) / get_global_size(0),        \
              at = share_ * get_global_id(0), stop_ = min((long)(count), at + share_); \
         at < stop_; at++)

// Whether x is one vector of the matrix's dtype, which a CPU multiplies by several rows at once.
#define IS_PLAIN (!HAS_PITCH && COMPLEX_VALUES == COMPLEX_ELEMENTS)
#define X_AT(column) ((column) < 0 ? (Sum)0 : load_sum(X_ROW(column)))

// A merge goes through a strip's sorted rows side by side, in the order of KEY(lane, column).
typedef struct {
    INDEX next[HEIGHT], end[HEIGHT];
} Merge;

INLINE void start_merge(Merge *merge, global const INDEX *indptr, long strip, long rows)
{
    for (int lane = 0; lane < HEIGHT; lane++) {
        merge->next[lane] = indptr[min(rows, strip * HEIGHT + lane)];
        merge->end[lane] = indptr[min(rows, strip * HEIGHT + lane + 1)];
    }
}

// Returns NO_KEY once every row is used up.
INLINE INDEX least_key(const Merge *merge, global const INDEX *indices)
{
    INDEX least = NO_KEY;
    for (int lane = 0; lane < HEIGHT; lane++)
        if (merge->next[lane] < merge->end[lane])
            least = min(least, (INDEX)KEY(lane, indices[merge->next[lane]]));
    return least;
}

INLINE bool is_next(const Merge *merge, global const INDEX *indices, int lane, INDEX key)
{
    return merge->next[lane] < merge->end[lane] && KEY(lane, indices[merge->next[lane]]) == key;
}

#if WITH_LAYOUT

KERNEL void set_values(long rows, MATRIX, global const INDEX *indptr, INPUT_VIEW(data))
{
    FOR_MY_SHARE(row, rows) {
        long entry = indptr[row];
        FOR_EACH_PLACE(row, *place = is_held ? START(const VALUE, data)[entry++] : (VALUE)0;)
    }
}

KERNEL void to_csr(long rows, MATRIX, global const INDEX *indptr, global INDEX *indices,
                   global VALUE *data)
{
    FOR_MY_SHARE(row, rows) {
        long entry = indptr[row];
        FOR_EACH_PLACE(row, if (is_held) { indices[entry] = column; data[entry++] = *place; })
    }
}

KERNEL void diagonal_blocks(long rows, MATRIX, long size, global VALUE *out)
{
    FOR_MY_SHARE(row, rows) {
        const long first = row - row % size;
        FOR_EACH_PLACE(row, if (is_held && first <= column && column < first + size)
                                out[row * size + column - first] = *place;)
    }
}

#endif
