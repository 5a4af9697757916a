// Factors a panel of at most ROWS * GROUP_SIZE rows and WIDTH columns, a strip of STRIP columns at
// a time. Each work-item holds ROWS rows of the strip in registers.
//
// No row moves until the end. One that becomes a pivot's row is only closed, and collected in `top`.

#include "lu_pivot.cl"

#define EACH_ROW(r) UNROLLED for (int r = 0; r < ROWS; r++)
#define EACH_COLUMN(c) UNROLLED for (int c = 0; c < STRIP; c++)
#define IS_OPEN(r) (open >> (r) & 1)
// Rows past the end read the last one, since a load under a condition holds up the next.
#define OWN(r, column) (panel + (column) * pitch)[min(item + (r) * GROUP_SIZE, height - 1)]
// Where the swaps so far would have put a row. They displace only the panel's first rows.
#define PLACE(r) ((r) ? item + (r) * GROUP_SIZE : first_place)

KERNEL void factor_panel(PANEL_PARAMETERS)
{
    local T top[WIDTH][WIDTH + STRIP + 1];
    local int top_rows[WIDTH];
    local Candidate candidates[GROUP_SIZE];
    global T *panel = PANEL;
    const int item = get_local_id(0);
    int first_place = item;
    uint open = 0;
    EACH_ROW(r) open |= (uint)(PLACE(r) < height) << r;

    for (int start = 0; start < width; start += STRIP) {
        const int end = min(start + STRIP, width);

        // Load the strip, and subtract what the columns before it contribute.
        T held[ROWS][STRIP], left[ROWS];
        EACH_COLUMN(c) EACH_ROW(r) held[r][c] = OWN(r, min(start + c, end - 1));
        _Pragma("unroll 2") for (int k = 0; k < start; k++) {
            EACH_ROW(r) left[r] = OWN(r, k);
            EACH_COLUMN(c) EACH_ROW(r) held[r][c] = minus_product(held[r][c], left[r], top[k][start + c]);
        }

        // Each step moves the strip left by one, so that column j is always held[r][0].
        for (int j = start; j < end; j++) {
            Candidate own = {-1, 0};
            EACH_ROW(r) if (r) own = larger(own, candidate(held[r][0], PLACE(r), IS_OPEN(r)));
            own = better(own, candidate(held[0][0], PLACE(0), IS_OPEN(0)));
            const int pivot = pivot_row(own, candidates);
            if (own.row == pivot && own.size >= 0) {
                EACH_ROW(r) if (IS_OPEN(r) && PLACE(r) == pivot) {
                    EACH_COLUMN(c) top[j][j + c] = held[r][c];
                    top_rows[j] = item + r * GROUP_SIZE;
                    open &= ~(1u << r);
                }
                PIVOTS[j] = first + pivot;
            }
            if (first_place == j && IS_OPEN(0)) first_place = pivot;
            BARRIER;
            const Divisor divisor = pivot_divisor(top[j][j]);
            T above[STRIP];
            EACH_COLUMN(c) above[c] = top[j][j + c];
            EACH_ROW(r) left[r] = quotient(held[r][0], divisor);
            EACH_ROW(r) EACH_COLUMN(c) if (c) held[r][c - 1] = minus_product(held[r][c], left[r], above[c]);
            EACH_ROW(r) if (IS_OPEN(r)) OWN(r, j) = left[r];
        }

        // Complete the pivots' rows: L on their left, and U by substitution on the strip's right.
        BARRIER;
        for (int e = item; e < STRIP * WIDTH; e += GROUP_SIZE) {
            const int i = start + e / WIDTH, c = e % WIDTH;
            if (i < end && (c < i || (c >= end && c < width))) top[i][c] = panel[top_rows[i] + c * pitch];
        }
        BARRIER;
        if (item >= end && item < width) {
            T u[STRIP];
            EACH_COLUMN(i) u[i] = top[start + i][item];
            for (int k = 0; k < start; k++)
                EACH_COLUMN(i) u[i] = minus_product(u[i], top[start + i][k], top[k][item]);
            EACH_COLUMN(i) {
                EACH_COLUMN(k) if (k < i) u[i] = minus_product(u[i], top[start + i][start + k], u[k]);
                top[start + i][item] = u[i];
            }
        }
        BARRIER;
    }

    // The displaced rows go to their places, and the pivots' rows to the top.
    if (item < width) top_rows[item] = IS_OPEN(0) ? first_place : -1;
    BARRIER;
    for (int e = item; e < width * WIDTH; e += GROUP_SIZE) {
        const int i = e % WIDTH, c = e / WIDTH;
        if (i < width) {
            if (top_rows[i] >= 0) panel[top_rows[i] + c * pitch] = panel[i + c * pitch];
            panel[i + c * pitch] = top[i][c];
        }
    }
}
