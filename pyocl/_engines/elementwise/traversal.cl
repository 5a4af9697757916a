// Visits the elements of some arrays and runs BODY on each. traversal.py defines the macros.
//
// With RANK 0 the arrays are contiguous, on a GPU aligned too, and are walked a tile at a time. A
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

// A reduction keeps one running `total` per lane, so that the lanes add independently. They are
// an array of Totals or, if BODY works on whole packs, the lanes of one TileTotals.
#ifdef TOTALS
#define DECLARE_TOTAL(type, pack, name, neutral) type name;
#define DECLARE_TOTAL_PACK(type, pack, name, neutral) pack name;
typedef struct { TOTALS(DECLARE_TOTAL) } Totals;
#if VECTOR_BODY
typedef struct { TOTALS(DECLARE_TOTAL_PACK) } TileTotals;
#else
typedef Totals TileTotals;
#endif
#define TOTALS_PARAMETER(type) , type *totals_
#define RUN_BODY(type, lane) { type total = totals_[lane]; { BODY; } totals_[lane] = total; }
#else
#define TOTALS_PARAMETER(type)
#define RUN_BODY(type, lane) { BODY; }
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

// A CPU takes its packs from distant parts of the array: each part gets a hardware prefetch stream.
#if ON_CPU
#define PACK_INDEX (tile_ + pack_ * whole_tiles(count_))
#else
#define PACK_INDEX (tile_ * (PACKS * GROUP_SIZE) + get_local_id(0) + pack_ * GROUP_SIZE)
#endif
#if ON_CPU
// A CPU's packs can start at any element.
#define PACK(pack, name) START(name##_loose_, name)[PACK_INDEX]
#define DECLARE_PACKS(type, pack, name)                                \
    typedef pack __attribute__((aligned(sizeof(type)))) name##_loose_; \
    pack name##_packs_[PACKS];
#else
#define PACK(pack, name) START(pack, name)[PACK_INDEX]
#define DECLARE_PACKS(type, pack, name) pack name##_packs_[PACKS];
#endif
#define LOAD_PACK(type, pack, name) name##_packs_[pack_] = PACK(pack, name);
#define STORE_PACK(type, pack, name) PACK(pack, name) = name##_packs_[pack_];
// An aligned result that no cache can hold goes past them, which saves reading its lines first.
#if defined(BYPASSES_CACHE) && defined(__has_builtin)
#if __has_builtin(__builtin_nontemporal_store)
#undef STORE_PACK
#define STORE_PACK(type, pack, name) \
    __builtin_nontemporal_store(name##_packs_[pack_], START(pack, name) + PACK_INDEX);
#endif
#endif

#define DECLARE_VECTOR(type, pack, name) pack name;
#define LOAD_VECTOR(type, pack, name) name = name##_packs_[pack_];
#define STORE_VECTOR(type, pack, name) name##_packs_[pack_] = name;

// Few built-in functions take a vector and a scalar together.
#define WIDEN_SCALAR(type, pack, name) const pack name##_wide_ = (pack)(name);
#define TAKE_WIDE_SCALAR(type, pack, name) const pack name = name##_wide_;

#define SPLIT_PACK(type, pack, name) \
    const type name##_in_[LANES] = {SPLIT_##type(name##_packs_[pack_])};
#define LOAD_LANE(type, pack, name) name = name##_in_[lane_];
#define DECLARE_LANES(type, pack, name) type name##_out_[LANES];
#define STORE_LANE(type, pack, name) name##_out_[lane_] = name;
#define JOIN_LANES(type, pack, name) name##_packs_[pack_] = (pack)(EVERY_LANE(name##_out_));

INLINE void visit_tile(long tile_, PARAMETERS TOTALS_PARAMETER(TileTotals))
{
#if RANK == 0
    POINTERS(DECLARE_POINTER)
    ARRAYS(DECLARE_PACKS)
#pragma unroll
    for (int pack_ = 0; pack_ < PACKS; pack_++) {
        LOADED(LOAD_PACK)
    }
#pragma unroll
    for (int pack_ = 0; pack_ < PACKS; pack_++) {
#if VECTOR_BODY
        ARRAYS(DECLARE_VECTOR)
        LOADED(LOAD_VECTOR)
        WIDENED(WIDEN_SCALAR)
        {
            WIDENED(TAKE_WIDE_SCALAR)
            RUN_BODY(TileTotals, 0)
        }
        STORED(STORE_VECTOR)
#else
        LOADED(SPLIT_PACK)
        STORED(DECLARE_LANES)
#pragma unroll
        for (int lane_ = 0; lane_ < LANES; lane_++) {
            const long index = PACK_INDEX * LANES + lane_;
            ARRAYS(DECLARE_ELEMENT)
            LOADED(LOAD_LANE)
            RUN_BODY(Totals, lane_)
            STORED(STORE_LANE)
        }
        STORED(JOIN_LANES)
#endif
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

INLINE void visit_element(const long index, PARAMETERS TOTALS_PARAMETER(Totals))
{
    long rest_ = index;
    AXES(FIND_COORDINATE, extent)
    POINTERS(DECLARE_POINTER)
    ARRAYS(DECLARE_ELEMENT)
    LOADED(LOAD_ELEMENT)
    RUN_BODY(Totals, 0)
    STORED(STORE_ELEMENT)
}
