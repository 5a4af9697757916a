// Prefix sums of integers over a whole work-group. Define their type, `Total_`, first.

#if HAS_WARPS
#include "warp.cl"
#endif
#define combine_(a, b) ((a) + (b))
#include "group_scan.cl"

// Returns the sum of the earlier work-items' `*value`. The rest is as in `group_scan_`.
INLINE Total_ sum_before(Total_ *value, local Total_ *sums)
{
    const Total_ earlier = group_scan_(value, sums, get_local_id(0), GROUP_SIZE, 1);
    return get_local_id(0) ? earlier : 0;
}
