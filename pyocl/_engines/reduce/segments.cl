// Combines the elements of each segment of a line one by one, from the first to the last.
//
// The array is (rows, length, columns), and the target (rows, count, columns), or if RUNNING as
// large as the array. A task is one segment of up to WIDTH neighbouring lines, and a work-item has
// `batch` tasks. A launch takes `most` elements of each segment, after the `done` of earlier ones.
//
// At `level` n, an element stands for a tile of 2^(n * TILE_BITS) of the `whole` line, and only
// tiles that lie within a segment belong to it. If `is_nested`, the target has the result of the
// next level, so only the elements before and after its tiles are left.
// segments.py defines `Stored`, `Total`, `loaded_` and `step_`.

#define EACH_COLUMN for (int k = 0; k < (WIDTH == 1 ? 1 : width); k++)
#define COLUMN_STEP (DENSE ? (long)sizeof(Stored) : column_step)
#define ELEMENT loaded_(0, *(global const Stored *)(line + at * step + k * COLUMN_STEP))
#define RESULT(at) START(Total, target)[(row * (RUNNING ? length : count) + (at)) * columns + left + k]
#define IS_CHOSEN (!MASKED || START(const uchar, mask)[(row * length + at) * columns + left + k])
#define TAKE_UP_TO(last)                                       \
    for (; at < (last); at++)                                  \
        EACH_COLUMN {                                          \
            if (IS_CHOSEN)                                     \
                totals[k] = step_(0, totals[k], ELEMENT);      \
            if (RUNNING)                                       \
                RESULT(at) = totals[k];                        \
        }

INLINE long tiles_up(const long position, const int bits)
{
    return (position + (1L << bits) - 1) >> bits;
}

KERNEL void fold_segments(VIEW(target), CONST_VIEW(x), long row_step, long step, long column_step,
                          long rows, long length, long columns, CONST_VIEW(starts), long count,
                          long whole, CONST_VIEW(mask), int level, int is_nested, int has_initial,
                          long done, long most, long batch)
{
    const long blocks = (columns + WIDTH - 1) / WIDTH, first_task = get_global_id(0) * batch;
    const long last_task = min(first_task + batch, rows * count * blocks);
    for (long task = first_task; task < last_task; task++) {
        const long pair = blocks == 1 ? task : task / blocks, left = (task - pair * blocks) * WIDTH;
        const long row = rows == 1 ? 0 : count == 1 ? pair : pair / count;
        const long segment = pair - row * count;
        const int width = min((long)WIDTH, columns - left);
        global const uchar *line = START(const uchar, x) + row * row_step + left * column_step;

        long begin = 0, end = whole;
#if SEGMENTED
        begin = START(const long, starts)[segment];
        if (segment + 1 < count)
            end = max(begin + 1, START(const long, starts)[segment + 1]);
        begin = tiles_up(begin, level * TILE_BITS);
        end >>= level * TILE_BITS;
#endif
        long at = begin + done;
        if (at >= end)
            continue;
        const long inner_begin = tiles_up(begin, TILE_BITS), inner_end = end >> TILE_BITS;
        Total totals[WIDTH];
        if (SEGMENTED && is_nested && inner_begin < inner_end) {
            EACH_COLUMN totals[k] = RESULT(segment);
            TAKE_UP_TO(inner_begin << TILE_BITS)
            at = inner_end << TILE_BITS;
        } else if (done || has_initial) {
            end = min(end, at + most);
            EACH_COLUMN totals[k] = RESULT(RUNNING ? at - 1 : segment);
        } else {
            end = min(end, at + most);
            EACH_COLUMN {
                totals[k] = ELEMENT;
                if (RUNNING)
                    RESULT(at) = totals[k];
            }
            at++;
        }
        TAKE_UP_TO(end)
        if (!RUNNING)
            EACH_COLUMN RESULT(segment) = totals[k];
    }
}
