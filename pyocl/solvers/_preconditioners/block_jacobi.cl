// Inverts the SIZE x SIZE blocks on a matrix's diagonal, and multiplies by them. Follows
// scalars.cl. An inverse is stored by columns, so that neighbouring rows read neighbouring values.

#define AT(row, column) ((row) * SIZE + (column))

static inline void swap_values(global SCALAR *a, global SCALAR *b)
{
    const SCALAR kept = *a;
    *a = *b;
    *b = kept;
}

// Gauss-Jordan elimination with partial pivoting. A zero pivot leaves values that are not finite.
static inline void invert_in_place(global SCALAR *m, int size)
{
    uchar pivots[SIZE];
    for (int k = 0; k < size; k++) {
        int pivot = k;
        for (int i = k + 1; i < size; i++)
            if (ABS(m[AT(i, k)]) > ABS(m[AT(pivot, k)]))
                pivot = i;
        pivots[k] = pivot;
        const SCALAR reciprocal = DIV(FROM_REAL(1), m[AT(pivot, k)]);
        m[AT(pivot, k)] = FROM_REAL(1);
        for (int j = 0; j < size; j++) {
            const SCALAR scaled = MUL(reciprocal, m[AT(pivot, j)]);
            m[AT(pivot, j)] = m[AT(k, j)];
            m[AT(k, j)] = scaled;
        }
        for (int i = 0; i < size; i++) {
            if (i == k)
                continue;
            const SCALAR factor = m[AT(i, k)];
            m[AT(i, k)] = FROM_REAL(0);
            for (int j = 0; j < size; j++)
                m[AT(i, j)] -= MUL(factor, m[AT(k, j)]);
        }
    }
    for (int k = size - 1; k >= 0; k--)
        for (int i = 0; i < size; i++)
            swap_values(m + AT(i, k), m + AT(i, pivots[k]));
}

// One work-item per block. `regular`, which starts as zeros, becomes 1 in the rows of a block that
// has an inverse.
kernel void invert(long rows, INPUT_VIEW(blocks), global SCALAR *inverses,
                   global SCALAR *regular)
{
    const long first = get_global_id(0) * SIZE;
    if (first >= rows)
        return;
    const int size = min(rows - first, (long)SIZE);
    global const SCALAR *block = START(const SCALAR, blocks) + first * SIZE;
    global SCALAR *inverse = inverses + first * SIZE;
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++)
            inverse[AT(j, i)] = block[AT(i, j)];
    invert_in_place(inverse, size);

    // The relative change of the determinant when every entry is rounded. Unlike the size of a
    // pivot, that does not depend on the units of the rows and columns.
    REAL sensitivity = 0;
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++)
            sensitivity += ABS(block[AT(i, j)]) * ABS(inverse[AT(i, j)]);
    if (sensitivity * EPSILON < 1)
        for (int i = 0; i < size; i++)
            regular[first + i] = FROM_REAL(1);
}

static inline SCALAR row_times(global const SCALAR *row, global const SCALAR *x, int size)
{
    SCALAR sum = FROM_REAL(0);
    for (int j = 0; j < size; j++)
        sum += MUL(row[j * SIZE], x[j]);
    return sum;
}

kernel void multiply(long rows, global const SCALAR *inverses, INPUT_VIEW(source), VIEW(target))
{
    global const SCALAR *x = START(const SCALAR, source);
    global SCALAR *out = START(SCALAR, target);
#if ON_CPU
    // A work-item takes a run of blocks, and the rows of each side by side.
    long first = get_global_id(0) * (RUN * SIZE);
    const long end = min(rows, first + RUN * SIZE);
    for (; first + SIZE <= end; first += SIZE) {
        global const SCALAR *inverse = inverses + first * SIZE;
        SCALAR sums[SIZE];
#pragma unroll
        for (int i = 0; i < SIZE; i++)
            sums[i] = MUL(inverse[i], x[first]);
        for (int j = 1; j < SIZE; j++)
#pragma unroll
            for (int i = 0; i < SIZE; i++)
                sums[i] += MUL(inverse[AT(j, i)], x[first + j]);
#pragma unroll
        for (int i = 0; i < SIZE; i++)
            out[first + i] = sums[i];
    }
    for (int i = 0; first + i < end; i++)
        out[first + i] = row_times(inverses + first * SIZE + i, x + first, end - first);
#else
    const long row = get_global_id(0), first = row - row % SIZE;
    global const SCALAR *values = inverses + first * SIZE + (row - first);
    if (first + SIZE <= rows)
        out[row] = row_times(values, x + first, SIZE);
    else if (row < rows)
        out[row] = row_times(values, x + first, rows - first);
#endif
}
