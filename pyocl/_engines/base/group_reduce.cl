// A reduction within a work-group, in a fixed order. If warp.cl comes first, its last steps need no
// barriers.

#include <pyocl/reduce.h>

// The group's work-items form sets of `depth`, a power of two, whose local ids are `spacing` apart.
// Each has a `total` of any Type, and is number `member` of its set. This leaves the combination of
// a set's totals in that of its member 0. All work-items must reach it together.
//
// `shared` is local memory for GROUP_SIZE totals, and needs a barrier before it is used again.
#define REDUCE_IN_GROUP(Type, combined, total, shared, member, depth, spacing)                   \
    {                                                                                            \
        uint half_ = (depth) / 2;                                                                \
        for (; half_ * (spacing) >= NEAR_; half_ /= 2) {                                         \
            PYOCL_HALVE_(combined, total, shared, get_local_id(0), member, half_, spacing, true) \
        }                                                                                        \
        REDUCE_NEAR_(Type, combined, total, member, spacing)                                     \
    }

#ifdef WARP_
#define NEAR_ WARP_
#define REDUCE_NEAR_(Type, combined, total, member, spacing) \
    for (; half_ > 0; half_ /= 2) {                          \
        Type later_;                                         \
        FROM_LATER(Type, later_, total, half_ * (spacing))   \
        if ((member) < half_)                                \
            total = combined(total, later_);                 \
    }
#else
#define NEAR_ 1
#define REDUCE_NEAR_(Type, combined, total, member, spacing)
#endif
