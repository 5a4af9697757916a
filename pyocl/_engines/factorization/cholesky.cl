// Cholesky's factor of a diagonal block of n <= SIDE rows. The matrix is column-major, and only
// its lower triangle is read and written.

#include "elements.cl"

// The work-items that share a row. Each holds every LANES-th element of it.
#define LANES (GROUP_SIZE / SIDE)
#define EACH_HELD(k) UNROLLED for (int k = 0; k < SIDE / LANES; k++)

// `first` is the block's place in its matrix. A status keeps the first pivot that failed.
KERNEL void factor_block(VIEW(a), long matrix_step, long pitch, int first, int n, VIEW(status))
{
    local T columns[SIDE][SIDE];
    global T *block = START(T, a) + get_group_id(0) * matrix_step + first * (pitch + 1);
    const int i = get_local_id(0) % SIDE, lane = get_local_id(0) / SIDE;
    const int row = min(i, n - 1);
    int failed = 0, j = 0;

    // What lies outside the triangle is computed too, which is faster than to leave it out.
    T held[SIDE / LANES];
    EACH_HELD(k) held[k] = block[row + min(lane + k * LANES, row) * pitch];
    // Columns are divided by their pivots' roots only at the end, which saves a barrier a step.
    do {
        T finished = held[0];
        EACH_HELD(k) finished = lane + k * LANES == j ? held[k] : finished;
        if (lane == j % LANES) columns[j][i] = finished;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const REAL pivot = REAL_PART(columns[j][j]);
        if (!failed && !(pivot > 0 && pivot < INFINITY)) failed = first + j + 1;
        const T multiplier = columns[j][i] / pivot;
        EACH_HELD(k) held[k] = minus_product(held[k], multiplier, CONJUGATE(columns[j][lane + k * LANES]));
    } while (++j < n);

    for (int c = lane; c <= i && i < n; c += LANES) {
        const REAL root = sqrt(REAL_PART(columns[c][c]));
        block[i + c * pitch] = c == i ? FROM_REAL(root) : columns[c][i] / root;
    }
    global int *status = START(int, status) + get_group_id(0);
    if (get_local_id(0) == 0 && (first == 0 || *status == 0)) *status = failed;
}
