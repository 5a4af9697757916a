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

// The last place from `low` to before `high` that holds at most `value`, or else `low`.
INLINE long search(global const INDEX *sorted, long low, long high, long value)
{
    for (long span = high - low; span > 1; span -= span >> 1)
        low += (span >> 1) & -(long)(sorted[low + (span >> 1)] <= value);
    return low;
}

// One row from each of `count` equal ranges. Even steps could fall in with a grid's.
INLINE long sampled_row(long at, long count, long rows)
{
    const long first = at * rows / count, length = (at + 1) * rows / count - first;
    return first + mul_hi((ulong)at * 0x9E3779B97F4A7C15UL, (ulong)length);
}

// The value across the diagonal from an entry of `row`.
INLINE SCALAR mirrored(global const INDEX *columns, global const INDEX *starts,
                       global const SCALAR *values, long row, long entry)
{
    const long low = starts[columns[entry]], high = starts[columns[entry] + 1];
    const long mirror = search(columns, low, high, row);
    return low < high && columns[mirror] == row ? values[mirror] : (SCALAR)0;
}

// How far each of some rows is from its column's conjugate, relative to its own entries.
KERNEL void asymmetries(MATRIX, long count, VIEW(out))
{
    for (long at = get_global_id(0) * RUN, last = min(at + RUN, count); at < last; at++) {
        const long row = sampled_row(at, count, rows);
        const long end = min((long)STARTS[row + 1], STARTS[row] + (long)MAX_COMPARED);
        REAL difference = 0, size = 0;
#pragma nounroll
        for (long entry = STARTS[row]; entry < end; entry++) {
            const SCALAR mirror = mirrored(COLUMNS, STARTS, VALUES, row, entry);
            const SCALAR gap = VALUES[entry] - CONJ(mirror);
            difference = fmax(difference, ROUGH_ABS(gap));
            size = fmax(size, ROUGH_ABS(VALUES[entry]));
        }
        START(REAL, out)[at] = size > 0 ? difference / size : 0;
    }
}

// How far some rows are from summing to zero, relative to their magnitudes, if each entry is divided
// by its column's diagonal to the powers 0, 1/2 and 1. Then the same for the transpose.
KERNEL void imbalances(MATRIX, long count, INPUT_VIEW(magnitudes), VIEW(out))
{
    for (long at = get_global_id(0) * RUN, last = min(at + RUN, count); at < last; at++) {
        const long row = sampled_row(at, count, rows);
        const long end = min((long)STARTS[row + 1], STARTS[row] + (long)MAX_COMPARED);
        SCALAR sums[2][3];
        REAL sizes[2][3];
        for (int i = 0; i < 6; i++) {
            sums[i / 3][i % 3] = FROM_REAL(0);
            sizes[i / 3][i % 3] = 0;
        }
#pragma nounroll
        for (long entry = STARTS[row]; entry < end; entry++) {
            const REAL root = sqrt(START(const REAL, magnitudes)[COLUMNS[entry]]);
            SCALAR values[2] = {VALUES[entry], mirrored(COLUMNS, STARTS, VALUES, row, entry)};
            for (int i = 0; i < 6; i++) {
                sums[i / 3][i % 3] += values[i / 3];
                sizes[i / 3][i % 3] += ABS(values[i / 3]);
                values[i / 3] /= root;
            }
        }
        for (int i = 0; i < 6; i++)
            START(REAL, out)[6 * at + i] = ABS(sums[i / 3][i % 3]) / sizes[i / 3][i % 3];
    }
}

// A row's ratio is its magnitude over its diagonal entry, or on the finest level, whose magnitudes
// are written here, 1 over that. It is infinite if the row cannot be used.
// `bounds` gets its 1-norm over its diagonal entry.
KERNEL void find_scales(MATRIX, int is_finest, int is_hermitian, REAL noise, VIEW(magnitudes),
                        VIEW(left), VIEW(right), VIEW(ratios), VIEW(bounds))
{
    FOR_MY_ROWS(row) {
        SCALAR diagonal = 0;
        REAL half_norm = 0;
        bool is_finite = true;
#pragma nounroll
        for (long entry = STARTS[row]; entry < STARTS[row + 1]; entry++) {
            is_finite &= IS_FINITE(VALUES[entry]);
            half_norm += ROUGH_ABS(VALUES[entry]) / 2;
            if (COLUMNS[entry] == row)
                diagonal = VALUES[entry];
        }
        const REAL size = ABS(diagonal), scale = 1 / sqrt(is_hermitian ? size : fmax(size, half_norm));
        if (is_finest)
            START(REAL, magnitudes)[row] = size;
        START(REAL, bounds)[row] = half_norm / size * 2;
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
            row = search(STARTS, row, rows, entry);
        const SCALAR before = factor(START(const SCALAR, left)[row], divides_left);
#pragma nounroll
        for (const long end = min(last, (long)STARTS[row + 1]); entry < end; entry++) {
            const SCALAR after = factor(START(const SCALAR, right)[COLUMNS[entry]], divides_right);
            START(STORED, out)[entry] = TO_STORED(MUL(MUL(before, VALUES[entry]), after));
        }
    }
}
