// Reductions over a work-group of any size and dimension, in a fixed order.
//
//     float total = pyocl_group_sum(value, scratch);
//
// All work-items must make the call together, and all get the result. `scratch` is local memory for
// one value of each. The call begins and ends with a barrier, so it is free before and after.

#ifndef PYOCL_REDUCE_H
#define PYOCL_REDUCE_H

#include <pyocl/common.h>

// One step of a reduction. Work-items form sets whose `item` numbers are `spacing` apart, and each
// is number `member` of its set. The first `width` of them take in the totals of the next `width`.
#define PYOCL_HALVE_(combine, total, scratch, item, member, width, spacing, has_partner) \
    if ((member) >= width && (member) < 2 * width)                                       \
        (scratch)[item] = total;                                                         \
    barrier(CLK_LOCAL_MEM_FENCE);                                                        \
    if ((member) < width && (has_partner))                                               \
        total = combine(total, (scratch)[item + width * (spacing)]);

// Defines `Type name(Type value, local Type *scratch)`. `combine(a, b)`, a function or a macro,
// must be associative and commutative. One name may be defined for several types.
//
// The loop always runs once, because PoCL stalls on several whose barriers may be skipped.
#define PYOCL_DEFINE_GROUP_REDUCE(name, Type, combine)                                             \
    PYOCL_OVERLOADED_ Type name(Type total_, __local Type *scratch_)                               \
    {                                                                                              \
        const uint size_ = get_local_size(0) * get_local_size(1) * get_local_size(2);              \
        const uint row_ = get_local_id(2) * get_local_size(1) + get_local_id(1);                   \
        const uint item_ = row_ * get_local_size(0) + get_local_id(0);                             \
        uint half_ = 1u << (31 - clz(size_));                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        do {                                                                                       \
            PYOCL_HALVE_(combine, total_, scratch_, item_, item_, half_, 1, item_ + half_ < size_) \
        } while (half_ /= 2);                                                                      \
        if (item_ == 0)                                                                            \
            scratch_[0] = total_;                                                                  \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        total_ = scratch_[0];                                                                      \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        return total_;                                                                             \
    }

#define PYOCL_ADD_(a, b) ((a) + (b))
#define PYOCL_GROUP_REDUCTIONS_(Type, least, greatest)           \
    PYOCL_DEFINE_GROUP_REDUCE(pyocl_group_sum, Type, PYOCL_ADD_) \
    PYOCL_DEFINE_GROUP_REDUCE(pyocl_group_min, Type, least)      \
    PYOCL_DEFINE_GROUP_REDUCE(pyocl_group_max, Type, greatest)

PYOCL_GROUP_REDUCTIONS_(int, min, max)
PYOCL_GROUP_REDUCTIONS_(uint, min, max)
PYOCL_GROUP_REDUCTIONS_(long, min, max)
PYOCL_GROUP_REDUCTIONS_(ulong, min, max)
PYOCL_GROUP_REDUCTIONS_(float, fmin, fmax)
PYOCL_DEFINE_GROUP_REDUCE(pyocl_group_sum, float2, PYOCL_ADD_)
#ifdef PYOCL_HAS_DOUBLE_
PYOCL_GROUP_REDUCTIONS_(double, fmin, fmax)
PYOCL_DEFINE_GROUP_REDUCE(pyocl_group_sum, double2, PYOCL_ADD_)
#endif

#endif
