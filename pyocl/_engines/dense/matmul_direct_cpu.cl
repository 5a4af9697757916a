// Short products, too small to fill a tile, on a CPU: every element of C is a loop of its own.

INLINE SUM product(global const ELEMENT *a, long a_step, global const ELEMENT *b, long b_step,
                   int depth)
{
    SUM sum = 0;
    UNROLLED_DEPTH for (int k = 0; k < depth; k++) {
        const SUM x = a[k * a_step], y = b[k * b_step];
        ADD_PRODUCT(SUM, sum, x, y);
    }
    return sum;
}

#define ELEMENT_OF_C(row, column) \
    product(a_matrix + (row) * a_row, a_depth, b_matrix + (column) * b_column, b_depth, depth)

// A work-item computes `chunk` consecutive elements, of `count` in all.
kernel void multiply(PARAMETERS, ulong count, ulong chunk)
{
    SET_CONSTANTS
    ulong at = get_global_id(0) * chunk;
    if (at >= count)
        return;
    const ulong line = at / columns;
    ulong number = line < rows ? 0 : line / rows;
    long column = at - line * columns, row = line - number * rows;
    for (const ulong end = min(at + chunk, count); at < end; number++, row = 0) {
        FIND_MATRICES(number)
#if WHOLE_AXES
        const long first = WHOLE_AXES == 2 ? 0 : row;
        const long stop = WHOLE_AXES == 2 ? rows : min(rows, row + (long)(end - at) / columns);
        for (row = first; row < stop; row++)
            UNROLLED for (column = 0; column < columns; column++)
                C[at++] = ELEMENT_OF_C(row, column);
#else
        for (; row < rows && at < end; row++, column = 0)
            for (const long stop = min(columns, column + (long)(end - at)); column < stop; column++)
                C[at++] = ELEMENT_OF_C(row, column);
#endif
    }
}
