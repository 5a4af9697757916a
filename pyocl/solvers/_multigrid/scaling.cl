// Scales compressed rows to a unit diagonal. Follows scalars.cl. scaling.py defines INDEX, RUN, and
// STORED with the conversion TO_STORED, and says what the magnitudes are.

#define MATRIX long rows, INPUT_VIEW(data), INPUT_VIEW(indices), INPUT_VIEW(indptr)
#define VALUES START(const SCALAR, data)
#define COLUMNS START(const INDEX, indices)
#define STARTS START(const INDEX, indptr)
#define FOR_MY_ROWS(row) \
    for (long row = get_global_id(0) * RUN, last = min(row + RUN, rows); row < last; row++)

// The rows are those of the restrictor.
KERNEL void coarse_magnitudes(MATRIX, INPUT_VIEW(fine), VIEW(coarse))
{
    FOR_MY_ROWS(row) {
        REAL sum = 0;
#pragma nounroll
        for (long entry = STARTS[row]; entry < STARTS[row + 1]; entry++)
            sum += ABS2(VALUES[entry]) * START(const REAL, fine)[COLUMNS[entry]];
        START(REAL, coarse)[row] = sum;
    }
}

// A row's ratio is its magnitude over its diagonal entry, or on the finest level, whose magnitudes
// are written here, 1 over that. It is infinite if the row cannot be used.
KERNEL void find_scales(MATRIX, int is_finest, REAL noise, VIEW(magnitudes), VIEW(left),
                        VIEW(right), VIEW(ratios))
{
    FOR_MY_ROWS(row) {
        SCALAR diagonal = 0;
        bool is_finite = true;
#pragma nounroll
        for (long entry = STARTS[row]; entry < STARTS[row + 1]; entry++) {
            is_finite &= IS_FINITE(VALUES[entry]);
            if (COLUMNS[entry] == row)
                diagonal = VALUES[entry];
        }
        const REAL size = ABS(diagonal), scale = 1 / sqrt(size);
        if (is_finest)
            START(REAL, magnitudes)[row] = size;
        const REAL magnitude = START(REAL, magnitudes)[row];
        const bool is_used = size > noise * magnitude;
        START(SCALAR, left)[row] = is_used ? CONJ(diagonal) / size * scale : (SCALAR)0;
        START(SCALAR, right)[row] = FROM_REAL(is_used ? scale : 0);
        const REAL ratio = is_finest ? 1 / size : is_used ? magnitude / size : 0;
        START(REAL, ratios)[row] = is_finite && isfinite(magnitude) ? ratio : INFINITY;
    }
}

INLINE SCALAR factor(SCALAR scale, int divides)
{
    return divides && !IS_ZERO(scale) ? DIV(FROM_REAL(1), scale) : scale;
}

// The row that holds an entry.
INLINE long row_of(global const INDEX *starts, long low, long high, long entry)
{
    while (high - low > 1) {
        const long middle = (low + high) / 2;
        if (starts[middle] <= entry)
            low = middle;
        else
            high = middle;
    }
    return low;
}

// A work-item takes RUN entries, whatever rows they are in.
KERNEL void scale(MATRIX, int divides_left, int divides_right, INPUT_VIEW(left), INPUT_VIEW(right),
                  VIEW(out))
{
    const long first = get_global_id(0) * RUN, last = min(first + RUN, (long)STARTS[rows]);
    long row = 0;
    for (long entry = first; entry < last;) {
        if (STARTS[row + 1] <= entry)
            row++;
        if (STARTS[row + 1] <= entry)
            row = row_of(STARTS, row, rows, entry);
        const SCALAR before = factor(START(const SCALAR, left)[row], divides_left);
#pragma nounroll
        for (const long end = min(last, (long)STARTS[row + 1]); entry < end; entry++) {
            const SCALAR after = factor(START(const SCALAR, right)[COLUMNS[entry]], divides_right);
            START(STORED, out)[entry] = TO_STORED(MUL(MUL(before, VALUES[entry]), after));
        }
    }
}
