// Kernels for compressed sparse rows. _csr.py defines the macros, and the indices were checked.

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define MATRIX                                                               \
    global const INDEX *restrict indptr, global const INDEX *restrict indices, \
    global const REAL *restrict data

// With beta == 0 the old value is not read, so that a NaN there does not survive.
static inline void store(global REAL *y, REAL alpha, REAL sum, REAL beta)
{
    *y = beta == 0 ? alpha * sum : alpha * sum + beta * *y;
}

#if ON_CPU

// Each work-item streams through a block of rows.
KERNEL void multiply(long rows, MATRIX, REAL alpha, global const REAL *x, long x_start,
                     REAL beta, global REAL *y, long y_start)
{
    const long chunk = (rows + get_global_size(0) - 1) / get_global_size(0);
    const long first = min(rows, chunk * (long)get_global_id(0)), last = min(rows, first + chunk);
    x += x_start;
    y += y_start;
    long entry = indptr[first];
    for (long row = first; row < last; row++) {
        const long end = indptr[row + 1];
        REAL sum = 0;
        // Rows are short: setting up a vector loop with gathers costs more than it saves.
#pragma nounroll
        for (; entry < end; entry++)
            sum += data[entry] * x[indices[entry]];
        store(y + row, alpha, sum, beta);
    }
}

#else

// TEAM_SIZE neighbouring work-items share a row, so that their loads coalesce.
KERNEL void multiply(long rows, MATRIX, REAL alpha, global const REAL *x, long x_start,
                     REAL beta, global REAL *y, long y_start)
{
    const long row = get_global_id(0) / TEAM_SIZE;
    const int item = get_local_id(0), member = item % TEAM_SIZE;
    x += x_start;
    REAL sum = 0;
    if (row < rows) {
        const INDEX end = indptr[row + 1];
        for (INDEX entry = indptr[row] + member; entry < end; entry += TEAM_SIZE)
            sum += data[entry] * x[indices[entry]];
    }
#if TEAM_SIZE > 1
    local REAL sums[GROUP_SIZE];
    sums[item] = sum;
    for (int width = TEAM_SIZE / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < width)
            sums[item] = sum += sums[item + width];
    }
#endif
    if (row < rows && member == 0)
        store(y + y_start + row, alpha, sum, beta);
}

#endif

KERNEL void diagonal(long length, MATRIX, global REAL *out)
{
    const long chunk = (length + get_global_size(0) - 1) / get_global_size(0);
    const long first = chunk * get_global_id(0);
    for (long row = first; row < min(length, first + chunk); row++) {
        REAL sum = 0;
        for (INDEX entry = indptr[row]; entry < indptr[row + 1]; entry++)
            if (indices[entry] == row)
                sum += data[entry];
        out[row] = sum;
    }
}
