// Householder QR of a panel of up to WIDTH columns. householder.py has the method.
//
// A work-item keeps to one column. Of its rows, it takes every LAYERS-th, from its `layer` on.

#include "elements.cl"

#define ONE FROM_REAL(1)
#define LAYERS (GROUP_SIZE / WIDTH)
// How many of a work-item's rows can lie in the panel's top square.
#define TOP_ROWS ((WIDTH + LAYERS - 1) / LAYERS)
#define FOR(i, count) UNROLLED for (int i = 0; i < (count); i++)
#define ROW(i) ((i) * LAYERS + layer)

// A stack of matrices with contiguous rows. Steps count elements.
#define STACK(name) VIEW(name), long name##_step, long name##_pitch
#define CONST_STACK(name) CONST_VIEW(name), long name##_step, long name##_pitch
#define AT(name, row, column) \
    START(T, name)[matrix * name##_step + (row) * name##_pitch + (column)]

// The chunks of a panel are equally high, to within a row.
#define FIND_CHUNK(number)                                                       \
    const int column = get_local_id(0) % WIDTH, layer = get_local_id(0) / WIDTH; \
    const long matrix = (number) / chunks, chunk = (number) - matrix * chunks;   \
    const long first = chunk * rows / chunks;                                    \
    const int height = (chunk + 1) * rows / chunks - first;

// The leading bits of the larger part's magnitude. Integers compare faster than doubles.
#define LOW_BITS (8 * sizeof(REAL) - 32)
INLINE uint leading_bits(const T z)
{
    const uint re = AS_BITS(REAL_PART(z)) >> LOW_BITS;
    const uint im = AS_BITS(IMAGINARY_PART(z)) >> LOW_BITS;
    return max(re & INT_MAX, im & INT_MAX);
}

// `square` has the reflectors' inner products above its diagonal, tau on it, and zeros below.
// Those become sums, such that the triangle t[i, j] = -tau[j] square[j][i].
INLINE void accumulate(local T (*square)[WIDTH + 1], int columns, int column, int layer)
{
    for (int k = 0; k < columns; k++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const T tau = square[k][k], t = column == k ? tau : -TIMES(tau, square[k][column]);
        FOR(i, TOP_ROWS)
            if (column <= k && k < ROW(i) && ROW(i) < columns)
                ADD_PRODUCT(square[ROW(i)][column], t, square[k][ROW(i)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Each work-group factors a chunk, whose first `columns` rows are in `top`, and the others in
// `rest`. It stores V in the same way, with its ones and zeros, and a square of `r` and of `t`.
KERNEL void factor_panel(
    long rows, int columns, long chunks, CONST_STACK(top), CONST_STACK(rest), STACK(v_top),
    STACK(v_rest), STACK(r), STACK(t))
{
    // The column that is being eliminated, below the diagonal and scaled. Padded for the banks.
    local T pivots[LAYERS][ROWS + 16 / sizeof(T)] __attribute__((aligned(16)));
    local T pivot_row[WIDTH], parts[LAYERS][WIDTH], square[WIDTH][WIDTH + 1];
    local uint largest[LAYERS];
    FIND_CHUNK(get_group_id(0))
    const int end = column < columns ? height : 0;

    T own[ROWS];
    FOR(i, ROWS) {
        own[i] = 0;
        if (i < TOP_ROWS && ROW(i) < min(columns, end))
            own[i] = AT(top, first + ROW(i), column);
        else if (ROW(i) < end)
            own[i] = AT(rest, first + ROW(i) - columns, column);
    }
    FOR(i, TOP_ROWS) if (ROW(i) < WIDTH) square[ROW(i)][column] = 0;
    // What is left below the diagonal, times this, is the column of V.
    T to_reflector = ONE;

    for (int j = 0; j < columns; j++) {
#define IS_BELOW(i) (i >= TOP_ROWS || ROW(i) > j)
        FOR(i, TOP_ROWS) if (ROW(i) == j) pivot_row[column] = own[i];
        if (column == j) {
            uint bits = 0;
            FOR(i, ROWS) if (IS_BELOW(i)) bits = max(bits, leading_bits(own[i]));
            largest[layer] = bits;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        // A power of two brings the column near 1, so that squares neither overflow nor vanish.
        const T diagonal = pivot_row[j], beside = pivot_row[column];
        uint below = 0;
        FOR(k, LAYERS) below = max(below, largest[k]);
        const BITS leading = max(below, leading_bits(diagonal));
        const BITS exponent = exponent_(AS_REAL(leading << LOW_BITS));
        const REAL scale = shifted_(1, -exponent);
        if (column == j)
            FOR(i, ROWS) {
                if (IS_BELOW(i)) own[i] *= scale;
                pivots[layer][i] = IS_BELOW(i) ? own[i] : 0;
            }
        barrier(CLK_LOCAL_MEM_FENCE);

        // One sum gives the norm, the later columns' updates, and the earlier ones' parts of t.
        T sums[4] = {0};
        FOR(i, ROWS)
            if (IS_BELOW(i)) ADD_PRODUCT(sums[i % 4], CONJUGATE(pivots[layer][i]), own[i]);
        parts[layer][column] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        barrier(CLK_LOCAL_MEM_FENCE);
        T product = 0;
        REAL squares = 0;
        FOR(k, LAYERS) product += parts[k][column], squares += REAL_PART(parts[k][j]);

        // As in LAPACK, a column that is already finished is not reflected.
        const bool reflects = below || squares + fabs(IMAGINARY_PART(diagonal)) != 0;
        const T alpha = diagonal * scale;
        const REAL beta = -copysign(sqrt(dot(alpha, alpha) + squares), REAL_PART(alpha));
        const T lead = alpha - beta * ONE;
        const T tau = reflects ? -lead / beta : 0;
        const T inverse = reflects ? CONJUGATE(lead) / dot(lead, lead) : 0;
        product = beside + TIMES(CONJUGATE(inverse), product);
        if (column == j) {
            to_reflector = inverse;
            FOR(i, TOP_ROWS) if (ROW(i) == j && reflects) own[i] = shifted_(beta, exponent) * ONE;
        } else if (column > j && reflects) {
            const T change = -TIMES(CONJUGATE(tau), product), factor = TIMES(inverse, change);
            FOR(i, TOP_ROWS) if (ROW(i) == j) own[i] += change;
            FOR(i, ROWS) if (IS_BELOW(i)) ADD_PRODUCT(own[i], pivots[layer][i], factor);
        }
        if (column <= j && !layer)
            square[column][j] = column == j ? tau : CONJUGATE(TIMES(product, to_reflector));
    }

    FOR(i, ROWS) {
        const T v = TIMES(own[i], to_reflector);
        if (i < TOP_ROWS && ROW(i) < min(columns, end)) {
            AT(v_top, first + ROW(i), column) = ROW(i) > column ? v : ROW(i) == column ? ONE : 0;
            AT(r, chunk * columns + ROW(i), column) = ROW(i) > column ? 0 : own[i];
        } else if (ROW(i) < end) {
            AT(v_rest, first + ROW(i) - columns, column) = v;
        }
    }
    accumulate(square, columns, column, layer);
    FOR(i, TOP_ROWS)
        if (ROW(i) < min(columns, end)) {
            const T tau = square[column][column], sum = square[column][ROW(i)];
            AT(t, chunk * columns + ROW(i), column) =
                ROW(i) > column ? 0 : ROW(i) == column ? tau : -TIMES(tau, sum);
        }
}

#define TILE_ROWS (TOP_ROWS * LAYERS)
// Sets `sums` to this work-item's elements of L @ `right`, where `element` is L[row, column].
#define MULTIPLY(count, element)                                                  \
    FOR(i, TOP_ROWS) {                                                            \
        const int row = ROW(i);                                                   \
        left[row][column] = row < (count) && column < columns ? element : 0;      \
        sums[i] = 0;                                                              \
    }                                                                             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                 \
    _Pragma("unroll 4") for (int k = 0; k < WIDTH; k++)                           \
        FOR(i, TOP_ROWS) ADD_PRODUCT(sums[i], left[ROW(i)][k], right[k][column]); \
    barrier(CLK_LOCAL_MEM_FENCE);

// Multiplies each square of `small` by its chunk's Q = I - V t V^H, with `shares` work-groups.
KERNEL void expand_panel(
    long rows, int columns, long chunks, int shares, CONST_STACK(v), CONST_STACK(t),
    CONST_STACK(small), STACK(target))
{
    local T left[TILE_ROWS][WIDTH] __attribute__((aligned(16))), right[TILE_ROWS][WIDTH];
    FIND_CHUNK(get_group_id(0) / shares)
    T given[TOP_ROWS], sums[TOP_ROWS];
    FOR(i, TOP_ROWS) {
        const bool inside = max(ROW(i), column) < columns;
        right[ROW(i)][column] = given[i] = inside ? AT(small, chunk * columns + ROW(i), column) : 0;
    }
    MULTIPLY(columns, CONJUGATE(AT(v, first + column, row)))
    FOR(i, TOP_ROWS) right[ROW(i)][column] = sums[i];
    MULTIPLY(columns, AT(t, chunk * columns + row, column))
    FOR(i, TOP_ROWS) right[ROW(i)][column] = sums[i];

    const int share = get_group_id(0) % shares;
    for (int tile = share * TILE_ROWS; tile < height; tile += shares * TILE_ROWS) {
        MULTIPLY(height - tile, AT(v, first + tile + row, column))
        FOR(i, TOP_ROWS)
            if (tile + ROW(i) < height && column < columns)
                AT(target, first + tile + ROW(i), column) = (tile ? 0 : given[i]) - sums[i];
    }
}
