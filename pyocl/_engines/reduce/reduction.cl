// Folds the elements into one Totals and hands it to FINISH. Follows traversal.cl.
//
// `reduce` leaves one partial result per work-group and `finish` combines them, so no group waits
// for another. Given a DEVICE_FENCE, the group that ends last does the work of `finish`, which
// saves a launch. The order of combination depends only on the launch size: results repeat
// exactly.

// Running totals are set aside after this many steps, which keeps rounding errors near those of
// pairwise summation however long the array is.
#define RUN_LENGTH 128
#define PARTIALS_RUN_LENGTH 32

#define NEUTRAL_VALUE(type, pack, name, neutral) (type)(neutral),
#define NEUTRAL_PACK(type, pack, name, neutral) (pack)(neutral),
#define SPLIT_TOTAL(type, pack, name, neutral) \
    const type name##_lanes_[LANES] = {SPLIT_##type(packed_.name)};
#define TOTAL_LANE(type, pack, name, neutral) inner_[lane_].name = name##_lanes_[lane_];

INLINE Totals neutral(void)
{
    const Totals total = {TOTALS(NEUTRAL_VALUE)};
    return total;
}

INLINE Totals combine(Totals total, const Totals other)
{
    COMBINE;
    return total;
}

// Gives work-item 0 the combination of the whole group's totals.
INLINE Totals combine_group(Totals total, local Totals *shared)
{
#if GROUP_SIZE > 1
    const int item = get_local_id(0);
    shared[item] = total;
    // The global fence orders every item's reads through the pointers before FINISH writes there.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (int width = GROUP_SIZE / 2; width > 0; width /= 2) {
        if (item < width)
            shared[item] = total = combine(total, shared[item + width]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
    return total;
}

INLINE Totals fold_tiles(const Share tiles_, PARAMETERS)
{
    Totals outer_[LANES], inner_[LANES];
#pragma unroll
    for (int lane_ = 0; lane_ < LANES; lane_++)
        outer_[lane_] = neutral();
    for (long tile_ = tiles_.begin; tile_ < tiles_.end;) {
        const long end_ = min(tiles_.end, tile_ + RUN_LENGTH * tiles_.step);
#if VECTOR_BODY
        TileTotals packed_ = {TOTALS(NEUTRAL_PACK)};
        for (; tile_ < end_; tile_ += tiles_.step)
            visit_tile(tile_, ARGUMENTS, &packed_);
        TOTALS(SPLIT_TOTAL)
#pragma unroll
        for (int lane_ = 0; lane_ < LANES; lane_++) {
            TOTALS(TOTAL_LANE)
        }
#else
#pragma unroll
        for (int lane_ = 0; lane_ < LANES; lane_++)
            inner_[lane_] = neutral();
        for (; tile_ < end_; tile_ += tiles_.step)
            visit_tile(tile_, ARGUMENTS, inner_);
#endif
#pragma unroll
        for (int lane_ = 0; lane_ < LANES; lane_++)
            outer_[lane_] = combine(outer_[lane_], inner_[lane_]);
    }
#pragma unroll
    for (int lane_ = 1; lane_ < LANES; lane_++)
        outer_[0] = combine(outer_[0], outer_[lane_]);
    return outer_[0];
}

INLINE Totals fold_elements(const Share elements_, PARAMETERS)
{
    Totals outer_ = neutral();
    for (long at_ = elements_.begin; at_ < elements_.end;) {
        Totals inner_ = neutral();
        const long end_ = min(elements_.end, at_ + RUN_LENGTH * elements_.step);
        for (; at_ < end_; at_ += elements_.step)
            visit_element(at_, ARGUMENTS, &inner_);
        outer_ = combine(outer_, inner_);
    }
    return outer_;
}

INLINE Totals fold_partials(global const Totals *partials, int count, local Totals *shared)
{
    Totals total = neutral();
    for (int at = get_local_id(0); at < count;) {
        Totals run = neutral();
        const int end = min(count, at + PARTIALS_RUN_LENGTH * GROUP_SIZE);
        for (; at < end; at += GROUP_SIZE)
            run = combine(run, partials[at]);
        total = combine(total, run);
    }
    return combine_group(total, shared);
}

// With an outbox, the totals are only this device's share, and go there instead of to FINISH.
#define CONCLUDE                               \
    if (get_local_id(0) == 0) {                \
        if (outbox_) {                         \
            *(global Totals *)outbox_ = total; \
        } else {                               \
            FINISH;                            \
        }                                      \
    }

KERNEL void reduce(global uchar *partials_, global uchar *outbox_, global uint *ended_, PARAMETERS)
{
    local Totals shared_[GROUP_SIZE];
    local int is_last_;
    POINTERS(DECLARE_POINTER)
    const long visited_ = (SKIP_IF) ? 0 : count_;
    Totals total = combine(fold_tiles(tiles_of_group(visited_), ARGUMENTS),
                           fold_elements(elements_of_item(visited_), ARGUMENTS));
    total = combine_group(total, shared_);
    if (get_num_groups(0) > 1) {
        if (get_local_id(0) == 0)
            ((global Totals *)partials_)[get_group_id(0)] = total;
#ifdef DEVICE_FENCE
        if (get_local_id(0) == 0) {
            DEVICE_FENCE;
            is_last_ = atomic_inc(ended_) == get_num_groups(0) - 1;
            if (is_last_) {
                *ended_ = 0;
                DEVICE_FENCE;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (!is_last_)
            return;
        total = fold_partials((global const Totals *)partials_, get_num_groups(0), shared_);
#else
        return;
#endif
    }
    CONCLUDE
}

KERNEL void finish(global const uchar *partials_, global uchar *outbox_,
                   int count_ POINTERS(POINTER_PARAMETER))
{
    local Totals shared_[GROUP_SIZE];
    POINTERS(DECLARE_POINTER)
    Totals total = fold_partials((global const Totals *)partials_, count_, shared_);
    CONCLUDE
}
