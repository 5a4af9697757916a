// Running totals over the work-items of a group. Define `Total_` and `combine_(a, b)` first, which
// need not commute, and include warp.cl if the device has warps.

// Returns the total of the earlier work-items' `*value`, which for the first is meaningless, and
// leaves the total of all in `*value`.
//
// The group may hold several sequences of `length` work-items, `step` apart; this one is number
// `rank` in its own. `sums` has 2 * GROUP_SIZE elements, and is in use until the next barrier.
INLINE Total_ group_scan_(Total_ *value, local Total_ *sums, uint rank, uint length, uint step)
{
    const uint item = get_local_id(0) % GROUP_SIZE;
    Total_ total = *value;
#if defined WARP_ && GROUP_SIZE >= WARP_
    if (length == GROUP_SIZE) {
        Total_ earlier;
#pragma unroll
        for (uint reach = 1; reach < WARP_; reach *= 2) {
            FROM_EARLIER(Total_, earlier, total, reach)
            if (item % WARP_ >= reach)
                total = combine_(earlier, total);
        }
        if (item % WARP_ == WARP_ - 1)
            sums[item / WARP_] = total;
        FROM_EARLIER(Total_, earlier, total, 1)
        barrier(CLK_LOCAL_MEM_FENCE);
        Total_ earlier_warps = total = sums[0];
#pragma unroll
        for (uint warp = 1; warp < GROUP_SIZE / WARP_; warp++) {
            if (warp == item / WARP_)
                earlier_warps = total;
            total = combine_(total, sums[warp]);
        }
        if (item >= WARP_)
            earlier = item % WARP_ ? combine_(earlier_warps, earlier) : earlier_warps;
        *value = total;
        return earlier;
    }
#endif
    // Steps alternate between the two halves of `sums`, so that each needs one barrier.
    uint side = 0;
    sums[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = 1; reach < length; reach *= 2) {
        if (rank >= reach)
            total = combine_(sums[side + item - reach * step], total);
        side ^= GROUP_SIZE;
        sums[side + item] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    // The end of the group may cut an unused sequence short.
    *value = sums[side + min(item + (length - 1 - rank) * step, GROUP_SIZE - 1u)];
    return sums[side + item - (rank ? step : 0)];
}
