// What the kernels of coarsening share. Follows scalars.cl.

// A work-item takes RUN rows in turn, which on a GPU is one.
#define FOR_ROWS(row, count)                                                                  \
    for (long row = RUN * (long)get_global_id(0), end_ = min(row + RUN, (long)(count));       \
         row < end_; row++)

// A CPU's compiler would prepare each short loop for many steps, which costs more than they do.
#if ON_CPU
#define SHORT_LOOP _Pragma("clang loop vectorize(disable) interleave(disable) unroll(disable)")
#else
#define SHORT_LOOP
#endif

// The three arrays of a matrix in CSR.
#define MATRIX INPUT_VIEW(data), INPUT_VIEW(indices), INPUT_VIEW(indptr)
#define VALUE(entry) START(const SCALAR, data)[entry]
#define COLUMN(entry) START(const INDEX, indices)[entry]
#define ROW_START(row) START(const INDEX, indptr)[row]
#define FOR_ENTRIES(entry, row) \
    SHORT_LOOP for (INDEX entry = ROW_START(row), last_ = ROW_START((row) + 1); \
                    entry < last_; entry++)

// The size of an entry that pulls two unknowns together: one whose sign is not the diagonal's.
// A row's `scale` has the phase of the diagonal's reciprocal.
INLINE REAL coupling(SCALAR value, SCALAR scale)
{
    return REAL_PART(MUL(value, scale)) < 0 ? ABS(value) : 0;
}

// The first position from `low` to `high` whose column is at least `column`, or else `high`.
INLINE INDEX lower_bound(global const INDEX *columns, INDEX low, INDEX high, long column)
{
    while (low < high) {
        const INDEX middle = low + (high - low) / 2;
        if (columns[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Scatters the numbers below 2**31 among themselves, one to one.
INLINE uint hashed(uint x)
{
    x = ((x ^ x >> 15) + 0x2545f491u) * 0x2c1b3c6du & 0x7fffffffu;
    x = (x ^ x >> 13) * 0x297a2d39u & 0x7fffffffu;
    return x ^ x >> 16;
}
