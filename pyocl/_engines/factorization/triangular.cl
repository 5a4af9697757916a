// What solving with factors takes: swaps of rows, substitution, and a look at the diagonal.

#include "elements.cl"

// A stack of matrices. Steps count elements.
#define STEPS(name) long name##_matrix, long name##_row, long name##_column
#define EACH_COLUMN(c) UNROLLED for (int c = 0; c < COLUMNS; c++)

// Swaps row k with row pivots[k], for `count` values of k from `first` on in steps of `direction`.
// Of the `columns`, those from `gap` on lie `gap_width` further right.
//
// SWAPS swaps touch twice as many rows. A work-item finds where one of those gets its elements
// from, so that all move at once.
KERNEL void swap_rows(VIEW(b), STEPS(b), int rows, long columns, long gap, int gap_width,
                      INPUT_VIEW(pivots), long pivots_matrix, int first, int count, int direction)
{
    local int partners[SWAPS];
    const int item = get_local_id(0), entry = item % (2 * SWAPS);
    const long reach = GROUP_SIZE / (2 * SWAPS) * COLUMNS, across = (columns + reach - 1) / reach;
    const long matrix = get_group_id(0) / across;
    const long left = (get_group_id(0) - matrix * across) * reach + item / (2 * SWAPS) * COLUMNS;
    global const int *pivots = START(const int, pivots) + matrix * pivots_matrix;
    global T *column[COLUMNS];
    EACH_COLUMN(c)
        column[c] = START(T, b) + matrix * b_matrix + (left + c + (left + c < gap ? 0 : gap_width)) * b_column;

    do {
        const int swaps = min(count, SWAPS);
        // A user's pivots are checked only afterwards.
        if (item < swaps) partners[item] = clamp(pivots[first + item * direction], 0, rows - 1);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const int swap = min(entry / 2, swaps - 1);
        const int target = entry % 2 ? partners[swap] : first + swap * direction;
        int source = target;
        _Pragma("unroll 8") for (int k = swaps - 1; k >= 0; k--) {
            const int row = first + k * direction, partner = partners[k];
            source = source == row ? partner : source == partner ? row : source;
        }
        const bool moves = source != target && entry / 2 < swaps;
        T held[COLUMNS];
        EACH_COLUMN(c) held[c] = moves && left + c < columns ? column[c][source * b_row] : 0;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        EACH_COLUMN(c) if (moves && left + c < columns) column[c][target * b_row] = held[c];
        first += SWAPS * direction, count -= SWAPS;
    } while (count > 0);
}

// Elements of a row that are loaded before they are needed.
#define AHEAD 8
#define LOAD_AHEAD(from) \
    UNROLLED for (int k = 0; k < AHEAD; k++) next[k] = row[min((from) + k, last) * a_column];

// Solves with lower triangles of n <= span rows. A team of `span` work-items, one for each row,
// takes COLUMNS columns of one b.
KERNEL void substitute(CONST_VIEW(a), STEPS(a), VIEW(b), STEPS(b), long matrices, int n, long columns,
                       int span, int is_unit, int is_conjugated)
{
    // Two of each, so that one barrier a step is enough.
    local T solved[2][GROUP_SIZE / SWAPS][COLUMNS] __attribute__((aligned(16)));
    const int team = (int)get_local_id(0) / span, i = get_local_id(0) - team * span;
    const long task = get_group_id(0) * (GROUP_SIZE / span) + team;
    const long across = (columns + COLUMNS - 1) / COLUMNS, matrix = task / across;
    const long left = (task - matrix * across) * COLUMNS;
    const bool works = matrix < matrices && i < n;
    // The others read the first element, since a load under a condition holds up the next.
    const int last = works ? i : 0;
    global const T *row = START(const T, a) + (works ? matrix * a_matrix + i * a_row : 0);
    global T *own = START(T, b) + matrix * b_matrix + i * b_row + left * b_column;

    T x[COLUMNS], next[AHEAD];
    // conj(A) x = b is A conj(x) = conj(b).
    EACH_COLUMN(c) x[c] = works && left + c < columns ? own[c * b_column] : 0;
    if (is_conjugated) EACH_COLUMN(c) x[c] = CONJUGATE(x[c]);
    LOAD_AHEAD(0)
    const Divisor divisor = divisor_of(row[last * a_column]);
    int start = 0;
    do {
        T now[AHEAD];
        UNROLLED for (int k = 0; k < AHEAD; k++) now[k] = next[k];
        LOAD_AHEAD(start + AHEAD)
        UNROLLED for (int k = 0; k < AHEAD; k++) {
            local T *known = solved[k % 2][team];
            if (i == start + k) {
                if (!is_unit) EACH_COLUMN(c) x[c] = quotient(x[c], divisor);
                EACH_COLUMN(c) known[c] = x[c];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (i > start + k) EACH_COLUMN(c) x[c] = minus_product(x[c], now[k], known[c]);
        }
        start += AHEAD;
    } while (start < n);
    EACH_COLUMN(c)
        if (works && left + c < columns) own[c * b_column] = is_conjugated ? CONJUGATE(x[c]) : x[c];
}

// Gives each matrix the place of the first zero on its diagonal, counted from 1, or else 0.
KERNEL void find_zero(INPUT_VIEW(a), STEPS(a), int n, VIEW(status))
{
    local int found;
    global const T *diagonal = START(const T, a) + get_group_id(0) * a_matrix;
    if (get_local_id(0) == 0) found = n;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < n; i += GROUP_SIZE)
        if (MAGNITUDE(diagonal[i * (a_row + a_column)]) == 0) atomic_min(&found, i);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) START(int, status)[get_group_id(0)] = found < n ? found + 1 : 0;
}
