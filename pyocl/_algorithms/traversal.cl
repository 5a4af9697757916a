// Visits the elements of some arrays and runs BODY on each. traversal.py defines the macros.
//
// With RANK 0 the arrays are contiguous and aligned, and are walked a tile at a time: each
// work-item loads PACKS vectors of LANES elements from every array before it stores any, which
// keeps the loads in flight together although the arrays may alias. What is left after the last
// whole tile, and everything when RANK > 0, is walked an element at a time. Axis 0 is innermost.

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define TILE (GROUP_SIZE * PACKS * LANES)

#define AXIS_PARAMETER(axis, name) , long name##_##axis##_
#define ARRAY_PARAMETER(type, pack, name) \
    , global uchar *name##_base_, long name##_offset_ AXES(AXIS_PARAMETER, name##_stride)
#define SCALAR_PARAMETER(type, name) , type name
#define POINTER_PARAMETER(type, name) , global uchar *name##_base_, long name##_offset_
#define PARAMETERS                                                   \
    long count_ AXES(AXIS_PARAMETER, extent) ARRAYS(ARRAY_PARAMETER) \
    SCALARS(SCALAR_PARAMETER) POINTERS(POINTER_PARAMETER)

#define AXIS_ARGUMENT(axis, name) , name##_##axis##_
#define ARRAY_ARGUMENT(type, pack, name) \
    , name##_base_, name##_offset_ AXES(AXIS_ARGUMENT, name##_stride)
#define SCALAR_ARGUMENT(type, name) , name
#define POINTER_ARGUMENT(type, name) , name##_base_, name##_offset_
#define ARGUMENTS                                             \
    count_ AXES(AXIS_ARGUMENT, extent) ARRAYS(ARRAY_ARGUMENT) \
    SCALARS(SCALAR_ARGUMENT) POINTERS(POINTER_ARGUMENT)

#define START(type, name) ((global type *)(name##_base_ + name##_offset_))
#define DECLARE_POINTER(type, name) global type *const name = START(type, name);
#define DECLARE_ELEMENT(type, pack, name) type name;

// A reduction gives BODY one running `total` per lane, so that the lanes add independently.
#ifdef FIELDS
typedef struct { FIELDS } Totals;
#define TOTALS_PARAMETER , Totals *totals_
#define RUN_BODY(lane) { Totals total = totals_[lane]; { BODY; } totals_[lane] = total; }
#else
#define TOTALS_PARAMETER
#define RUN_BODY(lane) { BODY; }
#endif

typedef struct { long begin, end, step; } Share;

// The part of begin..end that falls to one of several workers.
INLINE Share share_of(long begin, long end, long worker, long workers)
{
#if ON_CPU
    const long chunk = (end - begin + workers - 1) / workers;
    const Share share = {begin + worker * chunk, min(end, begin + (worker + 1) * chunk), 1};
#else
    const Share share = {begin + worker, end, workers};
#endif
    return share;
}

INLINE long whole_tiles(long count) { return RANK ? 0 : count / TILE; }

INLINE Share tiles_of_group(long count)
{
    return share_of(0, whole_tiles(count), get_group_id(0), get_num_groups(0));
}

INLINE Share elements_of_item(long count)
{
    return share_of(whole_tiles(count) * TILE, count, get_global_id(0), get_global_size(0));
}

#define DECLARE_PACKS(type, pack, name) union { pack whole; type lane[LANES]; } name##_packs_[PACKS];
#define LOAD_PACK(type, pack, name) \
    name##_packs_[pack_].whole = START(pack, name)[first_ + pack_ * GROUP_SIZE];
#define STORE_PACK(type, pack, name) \
    START(pack, name)[first_ + pack_ * GROUP_SIZE] = name##_packs_[pack_].whole;
#define LOAD_LANE(type, pack, name) name = name##_packs_[pack_].lane[lane_];
#define STORE_LANE(type, pack, name) name##_packs_[pack_].lane[lane_] = name;

INLINE void visit_tile(long tile_, PARAMETERS TOTALS_PARAMETER)
{
#if RANK == 0
    const long first_ = tile_ * (GROUP_SIZE * PACKS) + (ON_CPU ? 0 : get_local_id(0));
    POINTERS(DECLARE_POINTER)
    ARRAYS(DECLARE_PACKS)
#pragma unroll
    for (int pack_ = 0; pack_ < PACKS; pack_++) {
        LOADED(LOAD_PACK)
    }
#pragma unroll
    for (int pack_ = 0; pack_ < PACKS; pack_++) {
#pragma unroll
        for (int lane_ = 0; lane_ < LANES; lane_++) {
            const long index = (first_ + pack_ * GROUP_SIZE) * LANES + lane_;
            ARRAYS(DECLARE_ELEMENT)
            LOADED(LOAD_LANE)
            RUN_BODY(lane_)
            STORED(STORE_LANE)
        }
    }
#pragma unroll
    for (int pack_ = 0; pack_ < PACKS; pack_++) {
        STORED(STORE_PACK)
    }
#endif
}

#define FIND_COORDINATE(axis, extent)                                            \
    const long at_##axis##_ = axis == RANK - 1 ? rest_ : rest_ % extent##_##axis##_; \
    rest_ /= extent##_##axis##_;
#define ADD_STRIDE(axis, name) + at_##axis##_ * name##_##axis##_
#if RANK == 0
#define ELEMENT(type, name) START(type, name)[index]
#else
#define ELEMENT(type, name) \
    *(global type *)(name##_base_ + (name##_offset_ AXES(ADD_STRIDE, name##_stride)))
#endif
#define LOAD_ELEMENT(type, pack, name) name = ELEMENT(type, name);
#define STORE_ELEMENT(type, pack, name) ELEMENT(type, name) = name;

INLINE void visit_element(const long index, PARAMETERS TOTALS_PARAMETER)
{
    long rest_ = index;
    AXES(FIND_COORDINATE, extent)
    POINTERS(DECLARE_POINTER)
    ARRAYS(DECLARE_ELEMENT)
    LOADED(LOAD_ELEMENT)
    RUN_BODY(0)
    STORED(STORE_ELEMENT)
}
