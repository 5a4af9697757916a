// Short products, too small to fill a tile: every element of C is a loop of its own.

SUM product(global const ELEMENT *a, long a_step, global const ELEMENT *b, long b_step, int depth)
{
    SUM sum = 0;
    for (int k = 0; k < depth; k++) {
        const SUM x = a[k * a_step], y = b[k * b_step];
        ADD_PRODUCT(SUM, sum, x, y);
    }
    return sum;
}

// A work-item computes `chunk` consecutive elements, of `count` in all.
kernel void multiply(PARAMETERS, ulong count, ulong chunk)
{
    ulong at = get_global_id(0) * chunk;
    if (at >= count)
        return;
    const ulong line = at / columns;
    ulong number = line / rows;
    long column = at - line * columns, row = line - number * rows;
#if CHUNKED
    for (const ulong end = min(at + chunk, count); at < end; number++, row = 0) {
        FIND_MATRICES(number)
        for (; row < rows && at < end; row++, column = 0)
            for (; column < columns && at < end; column++, at++)
                C[at] = product(
                    a_matrix + row * a_row, a_depth, b_matrix + column * b_column, b_depth, depth);
    }
#else
    FIND_MATRICES(number)
    C[at] = product(a_matrix + row * a_row, a_depth, b_matrix + column * b_column, b_depth, depth);
#endif
}
