// Folds the reduced axes of some operands. fold_source.py supplies the macros and the types, and
// fold_layout.py the Layout_. Global names end in an underscore, to keep clear of users' own.
//
// Elements are loaded in packs of LANES. These lie along a reduced axis or, if ACROSS, along a kept
// one. A column is what one running total stands for: a result, or if ACROSS a pack of results.
// A work-group takes `width` columns and one of `splits` parts of their elements; `merge_` then
// combines the parts, so no group waits for another and the order depends only on the layout.

#if ON_CPU
// The hint stops Intel's compiler from also vectorising across work-items, which triples a build.
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float16)))
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif

typedef struct { Offset_ extent; Place_ step; } Axis_;
// Innermost axis first.
typedef struct { Offset_ count; Place_ origin; Axis_ axes[REDUCED_RANK]; } Box_;
typedef struct {
    Offset_ results, columns, width, splits;
    Offset_ band;  // on a CPU, the packs to add to a column before turning to the next
    Offset_ side_by_side;  // on a GPU, whether neighbouring work-items take different columns
    Place_ lane;
    Axis_ kept[KEPT_RANK];
    Box_ packs, leftovers;
} Layout_;

#if ACROSS
#define COLUMN(name) name##_pack_
#else
#define COLUMN(name) name##_
#endif

#define MOVE(operand) start.operand + step.operand * count,
INLINE Place_ moved_(const Place_ start, const Place_ step, const Offset_ count)
{
    const Place_ place = {OPERANDS(MOVE)};
    return place;
}

#define ENTER_REDUCED(axis)                                                                   \
    place = moved_(place, box->axes[axis].step,                                                \
                   axis == REDUCED_RANK - 1 ? at : at % (Index_)box->axes[axis].extent);       \
    if (axis < REDUCED_RANK - 1)                                                              \
        at /= (Index_)box->axes[axis].extent;
INLINE Place_ place_in_(const Box_ *box, const Place_ start, Index_ at)
{
    Place_ place = moved_(start, box->origin, 1);
    REDUCED_AXES(ENTER_REDUCED)
    return place;
}

// A last pack of results that would run past the end moves back, and repeats some lanes.
#define ENTER_KEPT(axis)                                                          \
    {                                                                             \
        const Index_ lanes = ACROSS && axis == 0 ? LANES : 1;                     \
        const Index_ extent = layout->kept[axis].extent;                           \
        const Index_ count = (extent + lanes - 1) / lanes;                        \
        const Index_ rest = column < count ? 0 : column / count;                  \
        const Index_ wanted = (column - rest * count) * lanes;                    \
        const Index_ at = min(wanted, extent - lanes);                            \
        place = moved_(place, layout->kept[axis].step, at);                        \
        repeated += wanted - at;                                                  \
        column = rest;                                                            \
    }
typedef struct { Place_ place; int repeated; } Start_;
INLINE Start_ start_of_(const Layout_ *layout, Index_ column)
{
    int repeated = 0;
#if ON_CPU
    // Zero. Rusticl would read {0} through a hidden argument, and warn of that in a branch.
    Place_ place = moved_(layout->lane, layout->lane, -1);
#else
    Place_ place = {0};
#endif
    KEPT_AXES(ENTER_KEPT)
    const Start_ start = {place, repeated};
    return start;
}

INLINE Total_pack_ pack_(const Layout_ *layout, const Place_ start, Index_ at, PARAMETERS)
{
    return load_pack_(place_in_(&layout->packs, start, at), layout->lane, ARGUMENTS);
}

// The packs that are in flight together. With eight, a GPU sums rows 7% slower.
#define BATCH 4
#define ONE(n) pack_(layout, start, at + (n) * gap, ARGUMENTS)
INLINE Total_pack_ batch_(const Layout_ *layout, const Place_ start, Index_ at, Index_ gap,
                          PARAMETERS)
{
    return paired_pack_(paired_pack_(ONE(0), ONE(1)), paired_pack_(ONE(2), ONE(3)));
}

#define FOLD_LANES(SWAP)                                                       \
    packed = JOIN_LANES(packed, total_pack_((Value_pack_)(SWAP(packed.value)), \
                                            EXTRA((Extra_pack_)(SWAP(packed.extra)))));

// A CPU joins a pack's lanes once, at the end. A GPU has no vectors to gain from, and saves
// registers by joining those of each batch, which is still few enough elements to be `paired`.
#if COMPENSATED && !ON_CPU
#define JOIN_LANES paired_pack_
#else
#define JOIN_LANES combined_pack_
#endif

INLINE COLUMN(Total) joined_(Total_pack_ packed)
{
#if ACROSS
    return packed;
#else
    ROTATIONS(FOLD_LANES)
    return total_(FIRST_LANE(packed.value), EXTRA(FIRST_LANE(packed.extra)));
#endif
}

// Completes a work-item's share of a column with the elements that fill no pack.
INLINE COLUMN(Total) completed_(COLUMN(Total) total, const Layout_ *layout, const Place_ start,
                                Index_ at, const Index_ end, const Index_ gap, PARAMETERS)
{
#if !ACROSS && LANES > 1
    for (; at < end; at += gap)
        total = combined_(total, load_(place_in_(&layout->leftovers, start, at), ARGUMENTS));
#endif
    return total;
}

#if COMPENSATED
// Reads a work-item's share of a column again, shrunk: the packs from `at` to `end`, which are
// `gap` apart but for a `jump` after each batch, and every `rest_gap`th leftover from `rest` on.
INLINE COLUMN(Total) shrunk_share_(const Layout_ *layout, const Place_ start, Index_ at,
                                   const Index_ end, const Index_ gap, const Index_ jump,
                                   Index_ rest, const Index_ rest_gap, PARAMETERS)
{
    Total_pack_ packed = neutral_pack_();
#pragma nounroll
    for (uint taken = 1; at < end; at += gap + (taken++ % BATCH ? 0 : jump))
        packed = combined_pack_(packed, shrunk_pack_(pack_(layout, start, at, ARGUMENTS)));
#if ACROSS
    return packed;
#else
// These lanes hold long sums, whose errors count on any device.
#undef JOIN_LANES
#define JOIN_LANES combined_pack_
    ROTATIONS(FOLD_LANES)
    Total_ total = total_(FIRST_LANE(packed.value), FIRST_LANE(packed.extra));
#pragma nounroll
    for (; LANES > 1 && rest < layout->leftovers.count; rest += rest_gap) {
        const Place_ place = place_in_(&layout->leftovers, start, rest);
        total = combined_(total, shrunk_(load_(place, ARGUMENTS)));
    }
    return total;
#endif
}
#endif

// Partial totals are an array of values, followed by one of extras. In each, a sum's shrunk totals
// follow the others.
#define PARTIALS(count) ((1 + COMPENSATED) * (count))
#define EXTRAS_OFFSET(count) (PARTIALS(count) * max(sizeof(Value_), sizeof(Extra_)))

// Stores a column's values, or its extras, or its results.
#if ACROSS
#define STORE(Type, target, column)                                       \
    {                                                                     \
        global Type *const first = (global Type *)(target) + at;          \
        if (layout->lane.result == 1 && !start.repeated) {                \
            STORE_LANES(column, 0, (global Type##part_ *)first);          \
        } else {                                                          \
            Type lanes[LANES];                                            \
            STORE_LANES(column, 0, (Type##part_ *)lanes);                 \
            UNROLL_ONLY_ON_GPU                                            \
            for (int lane = 0; lane < LANES; lane++)                      \
                if (lane >= start.repeated)                               \
                    first[lane * layout->lane.result] = lanes[lane];      \
        }                                                                 \
    }
#else
#define STORE(Type, target, column) ((global Type *)(target))[at] = column;
#endif

INLINE void store_(const COLUMN(Total) total, const COLUMN(Total) shrunk, const Start_ start,
                   const Layout_ *layout, const Offset_ split, global uchar *target,
                   const Scalar_ scalar)
{
    Offset_ at = split * layout->results + start.place.result + layout->packs.origin.result;
    if (layout->splits == 1) {
        STORE(Result_, target, COLUMN(finished)(total, shrunk, scalar))
    } else {
        STORE(Value_, target, total.value)
        global uchar *const extras = target + EXTRAS_OFFSET(layout->splits * layout->results);
        WITH_EXTRA(STORE(Extra_, extras, total.extra))
#if COMPENSATED
        at += layout->splits * layout->results;
        STORE(Value_, target, shrunk.value)
        STORE(Extra_, extras, shrunk.extra)
#endif
    }
}

INLINE Total_ partial_(global const uchar *partials, const long count, const long at)
{
    return total_(((global const Value_ *)partials)[at],
                  EXTRA(((global const Extra_ *)(partials + EXTRAS_OFFSET(count)))[at]));
}

// Every `gap`th part of a result from `split` on, or of its shrunk total.
INLINE Total_ parts_(global const uchar *partials, const long count, const int splits,
                     const long at, int split, const int gap, const bool is_shrunk)
{
    const long first = at + is_shrunk * splits * count;
    Total_ total = neutral_();
    for (; split < splits; split += gap)
        total = combined_(total, partial_(partials, splits * count, first + split * count));
    return total;
}

#if ON_CPU

KERNEL void fold_(global uchar *target, const Scalar_ scalar, const Layout_ given, PARAMETERS)
{
    // Rusticl warns of a struct argument that is read inside a branch.
    const Layout_ layout = given;
    const long blocks = (layout.columns + layout.width - 1) / layout.width;
    const long split = get_global_id(0) / blocks, first = get_global_id(0) % blocks * layout.width;
    const int width = min(layout.width, layout.columns - first);
    const Index_ begin = layout.packs.count * split / layout.splits;
    const Index_ end = layout.packs.count * (split + 1) / layout.splits;
    Total_pack_ totals[MAX_WIDTH];
    Index_ from = begin;
    do {
        const Index_ to = min((long)end, (long)from + layout.band);
        // The packs of a batch come from distant parts, each with a hardware prefetch stream.
        const Index_ gap = (to - from) / BATCH;
        for (int slot = 0; slot < width; slot++) {
            const Start_ start = start_of_(&layout, first + slot);
            Total_pack_ total = neutral_pack_();
            if (from > begin)
                total = totals[slot];
            for (Index_ at = from; at < from + gap; at++)
                total = combined_pack_(total, batch_(&layout, start.place, at, gap, ARGUMENTS));
            for (Index_ at = from + gap * BATCH; at < to; at++)
                total = combined_pack_(total, pack_(&layout, start.place, at, ARGUMENTS));
            if (to < end) {
                totals[slot] = total;
                continue;
            }
            const COLUMN(Total) column =
                completed_(joined_(total), &layout, start.place, split, layout.leftovers.count,
                           layout.splits, ARGUMENTS);
            COLUMN(Total) shrunk = COLUMN(shrunk)(column);
#if COMPENSATED
            if (COLUMN(has_overflowed)(column))
                shrunk = shrunk_share_(&layout, start.place, begin, end, 1, 0, split,
                                       layout.splits, ARGUMENTS);
#endif
            store_(column, shrunk, start, &layout, split, target, scalar);
        }
        from = to;
    } while (from < end);
}

KERNEL void merge_(global Result_ *results, const Scalar_ scalar, global const uchar *partials,
                   const long count, const int splits, const int width)
{
    const long first = get_global_id(0) * width;
    for (long at = first; at < min(count, first + width); at++) {
        const Total_ total = parts_(partials, count, splits, at, 0, 1, false);
        Total_ shrunk = shrunk_(total);
#if COMPENSATED
        if (has_overflowed_(total))
            shrunk = parts_(partials, count, splits, at, 0, 1, true);
#endif
        results[at] = finished_(total, shrunk, scalar);
    }
}

#else

// Gives member 0 of each team of `depth` work-items, `spacing` apart, the team's total.
#define COMBINE_TEAM(Total, combined, spacing)                                   \
    uint half_team = depth / 2;                                                  \
    for (; half_team * (spacing) >= NEAR_; half_team /= 2) {                      \
        if (member >= half_team && member < 2 * half_team)                       \
            shared[item] = total;                                                \
        barrier(CLK_LOCAL_MEM_FENCE);                                            \
        if (member < half_team)                                                  \
            total = combined(total, shared[item + half_team * (spacing)]);       \
    }                                                                            \
    COMBINE_NEAR(Total, combined, spacing)

#ifdef WARP_
#define NEAR_ WARP_
#define COMBINE_NEAR(Total, combined, spacing)                 \
    for (; half_team > 0; half_team /= 2) {                    \
        Total later;                                           \
        FROM_LATER(Total, later, total, half_team * (spacing)) \
        if (member < half_team)                                \
            total = combined(total, later);                    \
    }
#else
#define NEAR_ 1
#define COMBINE_NEAR(Total, combined, spacing)
#endif

// If a sum that the group stores has overflowed, sets each team's `shrunk` from the `share`s.
#if COMPENSATED
#define DECLARE_OVERFLOW          \
    local int overflow;           \
    if (get_local_id(0) == 0)     \
        overflow = 0;             \
    barrier(CLK_LOCAL_MEM_FENCE);
#define ON_OVERFLOW(is_overflow, Total, combined, spacing, share) \
    if (member == 0 && (is_overflow))                             \
        atomic_or(&overflow, 1);                                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                 \
    if (overflow) {                                               \
        Total total = share;                                      \
        COMBINE_TEAM(Total, combined, spacing)                    \
        shrunk = total;                                           \
    }
#else
#define DECLARE_OVERFLOW
#define ON_OVERFLOW(is_overflow, Total, combined, spacing, share)
#endif

KERNEL void fold_(global uchar *target, const Scalar_ scalar, const Layout_ layout, PARAMETERS)
{
    local COLUMN(Total) shared[GROUP_SIZE];
    DECLARE_OVERFLOW
    // Both are powers of two.
    const uint width = layout.width, depth = GROUP_SIZE >> (31 - clz(width));
    const uint item = get_local_id(0), run = layout.side_by_side ? width : depth;
    const uint near = item & (run - 1), far = item >> (31 - clz(run));
    const uint member = layout.side_by_side ? far : near;
    const uint splits = layout.splits, blocks = (layout.columns + width - 1) >> (31 - clz(width));
    const uint group = get_group_id(0), split = splits > 1 ? group / blocks : 0;
    const uint slot = layout.side_by_side ? near : far;
    const Index_ column = (Index_)(group - split * blocks) * width + slot;
    const bool has_column = column < layout.columns;
    const Start_ start = start_of_(&layout, has_column ? column : 0);

    const Index_ count = has_column ? layout.packs.count : 0;
    COLUMN(Total) total = COLUMN(neutral)();
    Index_ at = split * depth * BATCH + member;
#pragma nounroll
    for (; at + (BATCH - 1) * depth < count; at += splits * depth * BATCH)
        total = COLUMN(combined)(total,
                                 joined_(batch_(&layout, start.place, at, depth, ARGUMENTS)));
#pragma nounroll
    for (; at < count; at += depth)
        total = COLUMN(combined)(total, joined_(pack_(&layout, start.place, at, ARGUMENTS)));
    total = completed_(total, &layout, start.place, split * depth + member,
                       has_column ? layout.leftovers.count : 0, splits * depth, ARGUMENTS);
    COMBINE_TEAM(COLUMN(Total), COLUMN(combined), layout.side_by_side ? width : 1)
    COLUMN(Total) shrunk = COLUMN(shrunk)(total);
    ON_OVERFLOW(COLUMN(has_overflowed)(total), COLUMN(Total), COLUMN(combined),
                layout.side_by_side ? width : 1,
                shrunk_share_(&layout, start.place, split * depth * BATCH + member, count, depth,
                              (splits - 1) * depth * BATCH, split * depth + member, splits * depth,
                              ARGUMENTS))
    if (has_column && member == 0)
        store_(total, shrunk, start, &layout, split, target, scalar);
}

KERNEL void merge_(global Result_ *results, const Scalar_ scalar, global const uchar *partials,
                   const long count, const int splits, const int width)
{
    local Total_ shared[GROUP_SIZE];
    DECLARE_OVERFLOW
    const uint item = get_local_id(0), depth = GROUP_SIZE / width, member = item / width;
    const long at = get_group_id(0) * width + item % width;
    const int first = at < count ? member : splits;
    Total_ total = parts_(partials, count, splits, at, first, depth, false);
    COMBINE_TEAM(Total_, combined_, width)
    Total_ shrunk = shrunk_(total);
    ON_OVERFLOW(has_overflowed_(total), Total_, combined_, width,
                parts_(partials, count, splits, at, first, depth, true))
    if (at < count && member == 0)
        results[at] = finished_(total, shrunk, scalar);
}

#endif
