// Adds up the products of the slices of the depth, in a fixed order, and updates C with the sum.

#include "tiles.cl"

// Each element is shared by `lanes` work-items, since there may be few elements and many slices.
KERNEL void add_slices(TARGET_PARAMETERS, global const SUM *parts, uint slices, uint lanes,
                       uint matrices BATCH_AXES(BATCH_PARAMETERS))
{
    local SUM sums[GROUP_SIZE];
    const uint item = get_local_id(0), run = GROUP_SIZE / lanes;
    const long count = rows * columns * matrices, at = get_group_id(0) * run + item % run;
    const long line = at / columns, column = at - line * columns, row = line % rows;
    const bool is_wanted = at < count && !(flags & ONLY_LOWER && column > row);
    SUM sum = 0;
    if (is_wanted)
        _Pragma("unroll 8") for (uint slice = item / run; slice < slices; slice += lanes)
            sum += parts[slice * count + at];
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_wanted && item < run) {
        for (uint other = item + run; other < GROUP_SIZE; other += run)
            sum += sums[other];
#if IS_BOOL
        sum = sum != 0;
#endif
        FIND_MATRICES(line / rows)
        UPDATE(START(RESULT, c)[c_start + row * c_row + column * c_column], sum);
    }
}
