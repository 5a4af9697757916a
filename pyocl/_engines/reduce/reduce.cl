// The one loop of all reductions. source.py supplies the macros, the types and the functions that
// load, and layout.cl the places. Global names end in an underscore, to keep clear of users' own.
//
// Elements are loaded in packs of LANES. These lie along a reduced axis or, if ACROSS, along a kept
// one. A column is what one running total stands for: a result, or if ACROSS a pack of results.
// A work-group takes `width` columns and one of `splits` parts of their elements; `merge` then
// combines the parts, so no group waits for another and the order depends only on the layout.
// With MERGES_IN_LAST_GROUP, the group that ends last does that, which saves a launch.
// PARAMETERS and ARGUMENTS are the operands, each after a comma.
// With RETRIES, a sum that has overflowed is computed again from shrunk elements.

#include "group_reduce.cl"

#if ON_CPU
// The hint stops Intel's compiler from also vectorising across work-items, which triples a build.
#undef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float16)))
#endif

#if ACROSS
#define COLUMN(name) name##_pack_
#else
#define COLUMN(name) name##_
#endif

INLINE Totals_pack_ pack_(const Layout_ *layout, const Place_ start, Index_ at PARAMETERS)
{
    return load_pack_(layout, place_in_(layout, start, at, false) ARGUMENTS);
}

#if !ACROSS && LANES > 1
INLINE Totals_ leftover_(const Layout_ *layout, const Place_ start, Index_ at PARAMETERS)
{
    return load_(layout, place_in_(layout, start, at, true) ARGUMENTS);
}
#endif

// The BATCH packs that are in flight together.
#define ONE(n) pack_(layout, start, at + (n) * gap ARGUMENTS)
#define TWO(n) all_paired_pack_(ONE(n), ONE(n + 1))
INLINE Totals_pack_ batch_(const Layout_ *layout, const Place_ start, Index_ at, Index_ gap
                           PARAMETERS)
{
#if BATCH == 4 && IS_LENGTHY
    Totals_pack_ packs[BATCH];
#pragma nounroll
    for (int n = 0; n < BATCH; n++)
        packs[n] = ONE(n);
    return all_paired_pack_(all_paired_pack_(packs[0], packs[1]),
                            all_paired_pack_(packs[2], packs[3]));
#elif BATCH == 4
    return all_paired_pack_(TWO(0), TWO(2));
#elif BATCH == 2
    return TWO(0);
#else
    return ONE(0);
#endif
}

// A CPU joins a pack's lanes once, at the end. A GPU has no vectors to gain from, and saves
// registers by joining those of each batch, which is still few enough elements to be `paired`.
#define JOIN_SWAPPED(SWAP)                                                             \
    {                                                                                  \
        const Total_pack_ other = total_pack_((Value_pack_)(SWAP(packed.value)),       \
                                              EXTRA((Extra_pack_)(SWAP(packed.extra)))); \
        packed = is_batch ? paired_pack_(packed, other) : combined_pack_(packed, other); \
    }
INLINE Total_ lanes_joined_(Total_pack_ packed, const bool is_batch)
{
    ROTATIONS(JOIN_SWAPPED)
    return total_(FIRST_LANE(packed.value), EXTRA(FIRST_LANE(packed.extra)));
}

#define JOINED_TERM(n) lanes_joined_(packed.of[n], COMPENSATED && is_batch),
INLINE COLUMN(Totals) joined_(const Totals_pack_ packed, const bool is_batch)
{
#if ACROSS
    return packed;
#else
    RETURN_TOTALS(Totals_, JOINED_TERM)
#endif
}

// Completes a work-item's share of a column with the elements that fill no pack.
INLINE COLUMN(Totals) completed_(COLUMN(Totals) total, const Layout_ *layout, const Place_ start,
                                 Index_ at, const Index_ end, const Index_ gap PARAMETERS)
{
#if !ACROSS && LANES > 1
    for (; at < end; at += gap)
        total = all_combined_(total, leftover_(layout, start, at ARGUMENTS));
#endif
    return total;
}

#if RETRIES
// Reads a work-item's share of a column again, shrunk: the packs from `at` to `end`, which are
// `gap` apart but for a `jump` after each batch, and every `rest_gap`th leftover from `rest` on.
INLINE COLUMN(Totals) shrunk_share_(const Layout_ *layout, const Place_ start, Index_ at,
                                    const Index_ end, const Index_ gap, const Index_ jump,
                                    Index_ rest, const Index_ rest_gap PARAMETERS)
{
    Totals_pack_ packed = neutral_pack_();
#pragma nounroll
    for (uint taken = 1; at < end; at += gap + (taken++ % BATCH ? 0 : jump))
        packed = all_combined_pack_(packed, all_shrunk_pack_(pack_(layout, start, at ARGUMENTS)));
    COLUMN(Totals) total = joined_(packed, false);
#if !ACROSS && LANES > 1
#pragma nounroll
    for (; rest < layout->leftovers; rest += rest_gap)
        total = all_combined_(total, all_shrunk_(leftover_(layout, start, rest ARGUMENTS)));
#endif
    return total;
}
#endif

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

// The results go to the target. With an EPILOGUE, they go to that code instead, and the target is
// its `state`. If other devices have a part in them, they wait at the start of `partials` until the
// host has combined them and launches `finish`.
#ifdef EPILOGUE
INLINE void epilogue_(const Results_ total, global STATE *state) { EPILOGUE; }
#define FINISHED_TERM(n) finished_(total.of[n], total.of[n], scalar),
#define RESULTS const Results_ results = {TERMS(FINISHED_TERM)}
#if IS_SHARED
#define CONCLUDE(store) RESULTS; *(global Results_ *)partials = results;
KERNEL void finish_(VIEW(target), global const uchar *results)
{
    if (get_local_id(0) == 0)
        epilogue_(*(global const Results_ *)results, START(STATE, target));
}
#else
#define CONCLUDE(store) RESULTS; epilogue_(results, START(STATE, target));
#endif
#define IS_SKIPPED is_skipped_(START(STATE, target))
INLINE bool is_skipped_(global const STATE *state) { return SKIP_IF; }
// All reads of the state come before the epilogue's writes.
#define BEFORE_CONCLUSION barrier(CLK_GLOBAL_MEM_FENCE);
#else
#define CONCLUDE(store) store
#define IS_SKIPPED false
#define BEFORE_CONCLUSION
#endif

// Partial totals are an array of values, followed by one of extras. Each has a plane of `count` for
// every term, and then one for a sum's shrunk totals.
#define EXTRAS(count) \
    (partials + (TERM_COUNT + RETRIES) * (count) * max(sizeof(Value_), sizeof(Extra_)))
#define STORE_PLANE(total)                               \
    STORE(Value_, partials, total.value)                 \
    WITH_EXTRA(STORE(Extra_, EXTRAS(count), total.extra)) \
    at += count;
#define STORE_TERM(n) STORE_PLANE(total.of[n])

INLINE void store_(const COLUMN(Totals) total, const COLUMN(Totals) shrunk, const Start_ start,
                   const Layout_ *layout, const Offset_ split, VIEW(target),
                   global uchar *partials, const SCALAR_ scalar)
{
    Offset_ at = split * layout->results + start.place.result;
    if (layout->splits == 1) {
        CONCLUDE(STORE(Result_, START(uchar, target), COLUMN(all_finished)(total, shrunk, scalar)))
    } else {
        const Offset_ count = layout->splits * layout->results;
        TERMS(STORE_TERM)
#if RETRIES
        STORE_PLANE(shrunk.of[0])
#endif
    }
}

#define PARTIAL_TERM(n)                                       \
    total_(((global const Value_ *)partials)[at + n * count], \
           EXTRA(((global const Extra_ *)EXTRAS(count))[at + n * count])),
INLINE Totals_ partial_(global const uchar *partials, const long count, const long at)
{
    RETURN_TOTALS(Totals_, PARTIAL_TERM)
}

// Every `gap`th part of a result from `split` on, or of its shrunk total.
INLINE Totals_ parts_(global const uchar *partials, const long count, const int splits,
                      const long at, int split, const int gap, const bool is_shrunk)
{
    const long first = at + is_shrunk * splits * count;
    Totals_ total = neutral_();
    for (; split < splits; split += gap)
        total = all_combined_(total, partial_(partials, splits * count, first + split * count));
    return total;
}

#define SHARED_PARAMETERS VIEW(target), global uchar *partials, const SCALAR_ scalar
#define SHARED_ARGUMENTS PASS_VIEW(target), partials, scalar
#define STORE_RESULT START(Result_, target)[at] = all_finished_(total, shrunk, scalar);

#if ON_CPU

KERNEL void reduce_(SHARED_PARAMETERS, global uint *ended, LAYOUT_PARAMETERS PARAMETERS)
{
    const Layout_ layout = LAYOUT;
    const long blocks = (layout.columns + layout.width - 1) / layout.width;
    const long split = get_global_id(0) / blocks, first = get_global_id(0) % blocks * layout.width;
    const int width = IS_WHOLE ? 1 : min(layout.width, layout.columns - first);
    const bool is_skipped = IS_SKIPPED;
    const Index_ begin = layout.packs * split / layout.splits;
    const Index_ end = is_skipped ? begin : layout.packs * (split + 1) / layout.splits;
    Totals_pack_ totals[IS_WHOLE ? 1 : MAX_WIDTH];
    // The packs of a batch come from distant parts, each with a hardware prefetch stream.
    const Index_ gap = (end - begin) / BATCH, first_end = begin + gap;
    Index_ from = begin;
    do {
        const Index_ to = IS_WHOLE ? first_end : min((long)first_end, (long)from + layout.band);
        for (int slot = 0; slot < width; slot++) {
            const Start_ start = start_of_(&layout, first + slot);
            Totals_pack_ total = neutral_pack_();
            if (from > begin)
                total = totals[slot];
            for (Index_ at = from; at < to; at++)
                total = all_combined_pack_(total, batch_(&layout, start.place, at, gap ARGUMENTS));
            if (to < first_end) {
                totals[slot] = total;
                continue;
            }
#if BATCH > 1
            for (Index_ at = begin + gap * BATCH; at < end; at++)
                total = all_combined_pack_(total, pack_(&layout, start.place, at ARGUMENTS));
#endif
            const COLUMN(Totals) column =
                completed_(joined_(total, false), &layout, start.place, split,
                           is_skipped ? 0 : layout.leftovers, layout.splits ARGUMENTS);
            COLUMN(Totals) shrunk = COLUMN(all_shrunk)(column);
#if RETRIES
            if (HAS_OVERFLOWED(column.of[0].value))
                shrunk = COLUMN(retried)(column, shrunk_share_(&layout, start.place, begin, end, 1,
                                                               0, split, layout.splits ARGUMENTS));
#endif
            store_(column, shrunk, start, &layout, split, SHARED_ARGUMENTS);
        }
        from = to;
    } while (from < first_end);
}

KERNEL void merge_(SHARED_PARAMETERS, const long count, const int splits, const int width)
{
    const long first = get_global_id(0) * width, end = IS_WHOLE ? 1 : min(count, first + width);
    for (long at = IS_WHOLE ? 0 : first; at < end; at++) {
        const Totals_ total = parts_(partials, count, splits, at, 0, 1, false);
        Totals_ shrunk = all_shrunk_(total);
#if RETRIES
        if (HAS_OVERFLOWED(total.of[0].value))
            shrunk = parts_(partials, count, splits, at, 0, 1, true);
#endif
        CONCLUDE(STORE_RESULT)
    }
}

#else

// If a sum that the group stores has overflowed, sets each `shrunk` from the work-items' `share`s.
#if RETRIES
#define DECLARE_OVERFLOW          \
    local int overflow[1];        \
    if (get_local_id(0) == 0)     \
        *overflow = 0;            \
    barrier(CLK_LOCAL_MEM_FENCE);
#define RETRY(Totals, combined, retried, spacing, share)                          \
    if (member == 0 && HAS_OVERFLOWED(total.of[0].value))                         \
        atomic_or(overflow, 1);                                                   \
    barrier(CLK_LOCAL_MEM_FENCE);                                                 \
    if (*overflow) {                                                              \
        shrunk = share;                                                           \
        REDUCE_IN_GROUP(Totals, combined, shrunk, shared, member, depth, spacing) \
        shrunk = retried(total, shrunk);                                          \
    }
#else
#define DECLARE_OVERFLOW local int overflow[1];
#define RETRY(Totals, combined, retried, spacing, share)
#endif

INLINE void merge_parts_(SHARED_PARAMETERS, const long count, const int splits, const int width,
                         const long group, local Totals_ *shared, local int *overflow)
{
    const uint item = get_local_id(0), depth = GROUP_SIZE / width, member = item / width;
    const long at = group * width + item % width;
    const int first = at < count ? member : splits;
    Totals_ total = parts_(partials, count, splits, at, first, depth, false);
    REDUCE_IN_GROUP(Totals_, all_combined_, total, shared, member, depth, width)
    Totals_ shrunk = all_shrunk_(total);
    RETRY(Totals_, all_combined_, retried_, width,
          parts_(partials, count, splits, at, first, depth, true))
    BEFORE_CONCLUSION
    if (at < count && member == 0) {
        CONCLUDE(STORE_RESULT)
    }
}

KERNEL void reduce_(SHARED_PARAMETERS, global uint *ended, LAYOUT_PARAMETERS PARAMETERS)
{
    const Layout_ layout = LAYOUT;
    local COLUMN(Totals) shared[GROUP_SIZE];
    DECLARE_OVERFLOW
    // Both are powers of two.
    const uint width = layout.width, depth = GROUP_SIZE >> (31 - clz(width));
    const bool side_by_side = !IS_WHOLE && layout.side_by_side;
    const uint item = get_local_id(0), run = side_by_side ? width : depth;
    const uint near = item & (run - 1), far = item >> (31 - clz(run));
    const uint member = side_by_side ? far : near, slot = side_by_side ? near : far;
    const uint splits = layout.splits, spacing = side_by_side ? width : 1;
    const uint blocks = IS_WHOLE ? 1 : (layout.columns + width - 1) >> (31 - clz(width));
    const uint group = get_group_id(0), split = splits > 1 ? group / blocks : 0;
    const Index_ column = (Index_)(group - split * blocks) * width + slot;
    const bool has_column = column < layout.columns, has_work = has_column && !IS_SKIPPED;
    const Start_ start = start_of_(&layout, has_column ? column : 0);

    const Index_ count = has_work ? layout.packs : 0;
    COLUMN(Totals) total = COLUMN(neutral)();
    Index_ at = split * depth * BATCH + member;
#pragma nounroll
    for (; at + (BATCH - 1) * depth < count; at += splits * depth * BATCH)
        total = COLUMN(all_combined)(
            total, joined_(batch_(&layout, start.place, at, depth ARGUMENTS), true));
#if BATCH > 1
#pragma nounroll
    for (; at < count; at += depth)
        total =
            COLUMN(all_combined)(total, joined_(pack_(&layout, start.place, at ARGUMENTS), true));
#endif
    total = completed_(total, &layout, start.place, split * depth + member,
                       has_work ? layout.leftovers : 0, splits * depth ARGUMENTS);
    REDUCE_IN_GROUP(COLUMN(Totals), COLUMN(all_combined), total, shared, member, depth, spacing)
    COLUMN(Totals) shrunk = COLUMN(all_shrunk)(total);
    RETRY(COLUMN(Totals), COLUMN(all_combined), COLUMN(retried), spacing,
          shrunk_share_(&layout, start.place, split * depth * BATCH + member, count, depth,
                        (splits - 1) * depth * BATCH, split * depth + member, splits * depth
                        ARGUMENTS))
    BEFORE_CONCLUSION
    if (has_column && member == 0)
        store_(total, shrunk, start, &layout, split, SHARED_ARGUMENTS);

#if MERGES_IN_LAST_GROUP
    // There is one column, so work-item 0 has stored the group's part.
    local int is_last;
    if (splits == 1)
        return;
    if (item == 0) {
        DEVICE_FENCE;
        is_last = atomic_inc(ended) == splits - 1;
        if (is_last) {
            *ended = 0;
            DEVICE_FENCE;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (is_last)
        merge_parts_(SHARED_ARGUMENTS, 1, splits, 1, 0, shared, overflow);
#endif
}

#if !MERGES_IN_LAST_GROUP
KERNEL void merge_(SHARED_PARAMETERS, const long count, const int splits, const int width)
{
    local Totals_ shared[GROUP_SIZE];
    DECLARE_OVERFLOW
    merge_parts_(SHARED_ARGUMENTS, count, splits, width, get_group_id(0), shared, overflow);
}
#endif

#endif
