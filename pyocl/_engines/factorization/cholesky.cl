// Cholesky's factor of a diagonal block of n <= SIDE rows, in local memory. The matrix is
// column-major, and only its lower triangle is read and written.

#include "elements.cl"

#define LANES (GROUP_SIZE / SIDE)

// `first` is the block's place in its matrix. A status keeps the first pivot that failed.
KERNEL void factor_block(VIEW(a), long matrix_step, long pitch, int first, int n, VIEW(status))
{
    local T columns[SIDE][SIDE];
    global T *block = START(T, a) + get_group_id(0) * matrix_step + first * (pitch + 1);
    const int i = get_local_id(0) % SIDE, lane = get_local_id(0) / SIDE;
    const int last = i < n ? i : -1;
    int failed = 0;

    _Pragma("unroll 4") for (int c = lane; c <= last; c += LANES) columns[c][i] = block[i + c * pitch];
    // Columns are divided by their pivots' roots only at the end, which saves a barrier a step.
    int j = 0;
    do {
        barrier(CLK_LOCAL_MEM_FENCE);
        const REAL pivot = REAL_PART(columns[j][j]);
        if (!failed && !(pivot > 0 && pivot < INFINITY)) failed = first + j + 1;
        if (j < last) {
            const T multiplier = columns[j][i] / pivot;
            _Pragma("unroll 4") for (int c = j + 1 + lane; c <= last; c += LANES)
                columns[c][i] = minus_product(columns[c][i], multiplier, CONJUGATE(columns[j][c]));
        }
    } while (++j < n);

    for (int c = lane; c <= last; c += LANES) {
        const REAL root = sqrt(REAL_PART(columns[c][c]));
        block[i + c * pitch] = c == i ? FROM_REAL(root) : columns[c][i] / root;
    }
    global int *status = START(int, status) + get_group_id(0);
    if (get_local_id(0) == 0 && (first == 0 || *status == 0)) *status = failed;
}
