// Factors a panel of any height where it lies, a column at a time, by Crout's method.

#include "lu_pivot.cl"

// Rows that a work-item takes together, to have several loads under way.
#define ROWS 8
#define EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; r++)
#define EACH_PART(i, from) for (int i = (from) + item; i < height; i += ROWS * GROUP_SIZE)
#define HAS_ROW(i, r) ((r) * GROUP_SIZE < height - (i))
// Rows past the end read the part's first, since a load under a condition holds up the next.
#define AT(i, r, column) (panel + (column) * pitch)[(i) + (HAS_ROW(i, r) ? (r) * GROUP_SIZE : 0)]

KERNEL void factor_panel(PANEL_PARAMETERS)
{
    local Candidate candidates[GROUP_SIZE];
    global T *panel = PANEL;
    const int item = get_local_id(0);

    for (int j = 0; j < width; j++) {
        Candidate own = {-1, 0};
        EACH_PART(i, j) {
            T held[ROWS];
            EACH_ROW(r) held[r] = AT(i, r, j);
            _Pragma("unroll 4") for (int k = 0; k < j; k++) {
                const T above = AT(k, 0, j);
                EACH_ROW(r) held[r] = minus_product(held[r], AT(i, r, k), above);
            }
            EACH_ROW(r) own = larger(own, candidate(held[r], i + r * GROUP_SIZE, HAS_ROW(i, r)));
            EACH_ROW(r) if (HAS_ROW(i, r)) AT(i, r, j) = held[r];
        }
        const int pivot = pivot_row(own, candidates);
        if (item == 0) PIVOTS[j] = first + pivot;
        if (item < width) {
            const T displaced = AT(j, 0, item);
            AT(j, 0, item) = AT(pivot, 0, item);
            AT(pivot, 0, item) = displaced;
        }
        BARRIER;
        if (item > j && item < width) {
            T u = AT(j, 0, item);
            for (int k = 0; k < j; k++) u = minus_product(u, AT(j, 0, k), AT(k, 0, item));
            AT(j, 0, item) = u;
        }
        const Divisor divisor = pivot_divisor(AT(j, 0, j));
        EACH_PART(i, j + 1) {
            T held[ROWS];
            EACH_ROW(r) held[r] = quotient(AT(i, r, j), divisor);
            EACH_ROW(r) if (HAS_ROW(i, r)) AT(i, r, j) = held[r];
        }
        BARRIER;
    }
}
