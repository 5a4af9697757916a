// Incomplete LU factorisation in compressed rows. Follows scalars.cl.
//
// Applying the factors takes 2 * n tasks: the rows of L in `order`, then those of U in reverse.
// Their entries are packed in that order. A GPU's tasks come in levels, whose rows do not depend on
// each other. A CPU's "level" is a run of consecutive rows, which one work-item takes in turn.

#define PATTERN(name) INPUT_VIEW(name##_starts), INPUT_VIEW(name##_columns)
#define INTS(name) START(const int, name)

// Tasks are counted in longs, since twice the rows may not fit in an int.
#define FOR_EACH_TASK_OF(level)                                                   \
    for (long task = bounds[level] + get_global_id(0), stop = bounds[level + 1]; \
         task < stop; task += get_global_size(0))

// Returns the first place from `at` on whose column is not less than `column`.
INLINE int search(global const int *columns, int at, int end, int column)
{
    while (at < end) {
        const int middle = at + (end - at) / 2;
        if (columns[middle] < column)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

INLINE int find(global const int *starts, global const int *columns, int row, int column)
{
    const int end = starts[row + 1], at = search(columns, starts[row], end, column);
    return at < end && columns[at] == column ? at : -1;
}

// Moves on towards `column`: by one entry, or all the way if that is far, as in a dense row.
INLINE int advance(global const int *columns, int at, int end, int column)
{
    return end - at > 8 && columns[at + 8] < column ? search(columns, at + 8, end, column) : at + 1;
}

// Lowers each of `firsts` to the first row with that property, in the order of `Structure`.
KERNEL void inspect(int n, int run, PATTERN(a), INPUT_VIEW(data), REAL tolerance, VIEW(firsts))
{
    global const int *starts = INTS(a_starts), *columns = INTS(a_columns);
    global const SCALAR *values = START(const SCALAR, data);
    const long first = get_global_id(0) * run;
    int noted = 0;
    for (long row = first; row < min(first + run, (long)n); row++) {
        const int middle = find(starts, columns, row, row);
        const SCALAR diagonal = middle < 0 ? FROM_REAL(0) : values[middle];
        int found = (middle < 0) | IS_ZERO(diagonal) << 1 | !(REAL_PART(diagonal) > 0) << 2;
        for (int at = starts[row]; at < starts[row + 1]; at++) {
            const int column = columns[at], across = find(starts, columns, column, row);
            const SCALAR value = values[at], mirror = across < 0 ? FROM_REAL(0) : values[across];
            const REAL gap = ROUGH_ABS(value - CONJ(mirror));
            found |= !IS_FINITE(value) << 3 | (across < 0) << 4;
            if (gap > tolerance * ROUGH_ABS(value)) {
                // An entry may be what is left of terms that are as large as the diagonal.
                const int other = find(starts, columns, column, column);
                const REAL scale = other < 0 ? 0 : ROUGH_ABS(values[other]);
                found |= (gap > tolerance * fmin(scale, ROUGH_ABS(diagonal))) << 5;
            }
        }
        if (found & ~noted)
            for (int k = 0; k < 6; k++)
                if (found >> k & 1)
                    atomic_min(START(int, firsts) + k, (int)row);
        noted |= found;
    }
}

// Finds each row's diagonal entry, and counts the entries of its two tasks.
KERNEL void count(int n, int run, PATTERN(p), INPUT_VIEW(order), VIEW(middles), VIEW(lengths))
{
    global const int *starts = INTS(p_starts);
    const long first = get_global_id(0) * run;
    for (long task = first; task < min(first + run, (long)n); task++) {
        const int row = INTS(order)[task], middle = find(starts, INTS(p_columns), row, row);
        START(int, middles)[row] = middle;
        START(int, lengths)[task] = middle - starts[row];
        START(int, lengths)[2L * n - 1 - task] = starts[row + 1] - middle - 1;
    }
}

// `work` holds L and U on the pattern `p`, where U's rows are divided by their pivots and L's are
// not. In `packed` both have unit diagonals, and a task's nearest neighbour comes last.
// `probe` gets the sum of each row's magnitudes, with scattered signs.
KERNEL void factor(int first_level, int end_level, INPUT_VIEW(levels), int n, INPUT_VIEW(order),
                   PATTERN(a), INPUT_VIEW(data), PATTERN(p), INPUT_VIEW(middles), REAL shift,
                   int is_definite, VIEW(work), INPUT_VIEW(task_starts), VIEW(task_columns),
                   VIEW(packed), VIEW(inverses), VIEW(probe), VIEW(bad_row))
{
    global const long *bounds = START(const long, levels);
    global const int *starts = INTS(p_starts), *columns = INTS(p_columns);
    global SCALAR *w = START(SCALAR, work), *inverse = START(SCALAR, inverses);
    for (int level = first_level; level < end_level; level++) {
        FOR_EACH_TASK_OF(level) {
            const int row = INTS(order)[task], start = starts[row], end = starts[row + 1];
            const int middle = INTS(middles)[row], given_end = INTS(a_starts)[row + 1];
            REAL row_sum = 0;
            for (int at = start, given = INTS(a_starts)[row]; at < end; at++) {
                SCALAR value = FROM_REAL(0);
                if (given < given_end && INTS(a_columns)[given] == columns[at])
                    value = START(const SCALAR, data)[given++];
                w[at] = value;
                row_sum += ROUGH_ABS(value);
            }
            const SCALAR diagonal = w[middle];
            const REAL size = ABS(diagonal);
            if (is_definite)
                w[middle] = FROM_REAL(REAL_PART(diagonal) * (1 + shift));
            else
                w[middle] += (size > 0 ? diagonal / size : FROM_REAL(1)) * (shift * row_sum);

            int to = INTS(task_starts)[task];
            for (int at = start; at < middle; at++, to++) {
                const int above = columns[at], other_end = starts[above + 1];
                const SCALAR multiple = w[at];
                int own = at + 1, other = INTS(middles)[above] + 1;
                while (own < end && other < other_end) {
                    if (columns[own] < columns[other])
                        own = advance(columns, own, end, columns[other]);
                    else if (columns[other] < columns[own])
                        other = advance(columns, other, other_end, columns[own]);
                    else {
                        w[own] -= MUL(multiple, w[other]);
                        own++, other++;
                    }
                }
                START(int, task_columns)[to] = above;
                START(SCALAR, packed)[to] = MUL(multiple, inverse[above]);
            }

            const SCALAR pivot = is_definite ? FROM_REAL(REAL_PART(w[middle])) : w[middle];
            const SCALAR reciprocal = DIV(FROM_REAL(1), pivot);
            // What cancellation leaves of a pivot is as good as zero.
            const bool is_large = (is_definite ? REAL_PART(pivot) : ABS(pivot)) > 4 * EPSILON * size;
            if (!(is_large && IS_FINITE(pivot) && IS_FINITE(reciprocal)))
                atomic_min(START(int, bad_row), row);
            inverse[row] = reciprocal;
            const uint hash = (uint)row * 2654435761u;
            const bool flips = ((hash ^ hash >> 15) * 2246822519u) >> 31;
            START(SCALAR, probe)[row] = FROM_REAL(flips ? -row_sum : row_sum);
            to = INTS(task_starts)[2L * n - 1 - task];
            for (int at = end - 1; at > middle; at--, to++) {
                START(int, task_columns)[to] = columns[at];
                START(SCALAR, packed)[to] = w[at] = MUL(w[at], reciprocal);
            }
        }
#if !ON_CPU
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    }
}

KERNEL void substitute(int first_level, int end_level, INPUT_VIEW(levels), int n,
                       INPUT_VIEW(order), PATTERN(task), INPUT_VIEW(packed), INPUT_VIEW(inverses),
                       INPUT_VIEW(source), VIEW(target))
{
    global const long *bounds = START(const long, levels);
    global const int *starts = INTS(task_starts), *columns = INTS(task_columns);
    global const SCALAR *values = START(const SCALAR, packed);
    global SCALAR *out = START(SCALAR, target);
    for (int level = first_level; level < end_level; level++) {
        FOR_EACH_TASK_OF(level) {
            const int place = task < n ? task : 2L * n - 1 - task;
            const int row = ON_CPU ? place : INTS(order)[place];
            SCALAR sum = task < n ? START(const SCALAR, source)[row]
                                  : MUL(out[row], START(const SCALAR, inverses)[row]);
            for (int at = starts[task], end = starts[task + 1]; at < end; at++)
                sum -= MUL(values[at], out[columns[at]]);
            out[row] = sum;
        }
#if !ON_CPU
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    }
}

#if !ON_CPU

// Kahn's topological sort of a symmetric pattern. `ready` is a queue of the rows that wait for no
// other, and `ends` its head and tail. Its order varies from run to run, but the levels do not.
KERNEL void find_roots(int n, PATTERN(p), VIEW(waiting), VIEW(ready), VIEW(ends))
{
    const long row = get_global_id(0);
    if (row >= n)
        return;
    global const int *starts = INTS(p_starts);
    const int earlier = find(starts, INTS(p_columns), row, row) - starts[row];
    START(int, waiting)[row] = earlier;
    if (earlier == 0)
        START(int, ready)[atomic_inc(START(int, ends) + 1)] = row;
}

// One work-group takes a row for each work-item from the queue, `rounds` times.
KERNEL void find_levels(int rounds, PATTERN(p), VIEW(waiting), VIEW(ready), VIEW(ends),
                        VIEW(levels))
{
    global const int *starts = INTS(p_starts), *columns = INTS(p_columns);
    global int *level_of = START(int, levels), *queue = START(int, ready);
    local int tail;
    const int item = get_local_id(0);
    int head = START(int, ends)[0];
    if (item == 0)
        tail = START(int, ends)[1];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (int turn = 0; turn < rounds; turn++) {
        const int taken = min(tail - head, GROUP_SIZE);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < taken) {
            const int row = queue[head + item];
            int level = 0;
            for (int at = starts[row], end = starts[row + 1]; at < end; at++) {
                const int other = columns[at];
                if (other < row)
                    level = max(level, level_of[other] + 1);
                else if (other > row && atomic_dec(START(int, waiting) + other) == 1)
                    queue[atomic_inc(&tail)] = other;
            }
            level_of[row] = level;
        }
        head += taken;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    if (item == 0) {
        START(int, ends)[0] = head;
        START(int, ends)[1] = tail;
    }
}

#endif
