// Computes every element of contiguous arrays, which on a GPU are aligned to their packs.

#define LOAD(type, name, at) name = START(type, name)[at];
#define STORE(type, name, at) START(type, name)[at] = name;
#define ELEMENT(at) { ARRAYS(DECLARE, _) LOADED(LOAD, at) COMPUTE(element_, at) STORED(STORE, at) }

#if BY_RUNS

// For scalar code on a CPU, whose compiler vectorises a plain loop better than an unrolled one.
kernel void elementwise(long count_ OPERANDS)
{
    if (SKIP_IF)
        return;
    const long first_ = get_group_id(0) * RUN, length_ = min(count_ - first_, (long)RUN);
    EACH_IN_RUN(at_, length_) ELEMENT(first_ + at_)
}

#else

// A work-item loads ELEMENTS packs of LANES elements from every array before it stores any, which
// keeps the loads in flight together although the arrays may alias. A group's packs are a block.
#define BLOCK (GROUP_SIZE * ELEMENTS * LANES)
#define EACH_PACK UNROLLED for (int pack_ = 0; pack_ < ELEMENTS; pack_++)

#if ON_CPU
// Each worker takes a chunk. Its packs lie far apart, so that each gets a hardware prefetch stream,
// and they can start at any element.
#define EACH_IN_SHARE(at, begin, end, worker, workers)                        \
    for (long chunk_ = (end - begin + workers - 1) / workers,                 \
              at = begin + worker * chunk_, stop_ = min(end, at + chunk_); at < stop_; at++)
#define PACK_INDEX (block_ + pack_ * blocks_)
#define ALIGNMENT(type) __attribute__((aligned(sizeof(type))))
#else
#define EACH_IN_SHARE(at, begin, end, worker, workers) \
    for (long at = begin + worker; at < end; at += workers)
#define PACK_INDEX (block_ * (ELEMENTS * GROUP_SIZE) + get_local_id(0) + pack_ * GROUP_SIZE)
#define ALIGNMENT(type)
#endif

#define DECLARE_PACKS(type, name, _)                    \
    typedef PACK_##type ALIGNMENT(type) name##_memory_; \
    PACK_##type name##_packs_[ELEMENTS];
#define LOAD_PACK(type, name, _) name##_packs_[pack_] = START(name##_memory_, name)[PACK_INDEX];
#define STORE_PACK(type, name, _) START(name##_memory_, name)[PACK_INDEX] = name##_packs_[pack_];
// An aligned result that no cache can hold goes past them, which saves reading its lines first.
#if BY_UNCACHED_BLOCKS && defined(__has_builtin)
#if __has_builtin(__builtin_nontemporal_store)
#undef STORE_PACK
#define STORE_PACK(type, name, _) \
    __builtin_nontemporal_store(name##_packs_[pack_], START(PACK_##type, name) + PACK_INDEX);
#endif
#endif

#define DECLARE_VECTOR(type, name, _) PACK_##type name;
#define TAKE_VECTOR(type, name, _) name = name##_packs_[pack_];
#define KEEP_VECTOR(type, name, _) name##_packs_[pack_] = name;

#define SPLIT_PACK(type, name, _) const type name##_in_[LANES] = {SPLIT_##type(name##_packs_[pack_])};
#define TAKE_LANE(type, name, _) name = name##_in_[lane_];
#define DECLARE_LANES(type, name, _) type name##_out_[LANES];
#define KEEP_LANE(type, name, _) name##_out_[lane_] = name;
#define JOIN_LANES(type, name, _) name##_packs_[pack_] = (PACK_##type)(EVERY_LANE(name##_out_));

KERNEL void elementwise(long count_ OPERANDS)
{
    if (SKIP_IF)
        return;
    const long blocks_ = count_ / BLOCK;
    EACH_IN_SHARE(block_, 0, blocks_, (long)get_group_id(0), (long)get_num_groups(0)) {
        ARRAYS(DECLARE_PACKS, _)
        EACH_PACK { LOADED(LOAD_PACK, _) }
        EACH_PACK {
#if IS_VECTOR
            ARRAYS(DECLARE_VECTOR, _)
            LOADED(TAKE_VECTOR, _)
            COMPUTE(vector_, 0)
            STORED(KEEP_VECTOR, _)
#else
            LOADED(SPLIT_PACK, _)
            STORED(DECLARE_LANES, _)
            EACH_LANE {
                ARRAYS(DECLARE, _)
                LOADED(TAKE_LANE, _)
                COMPUTE(element_, PACK_INDEX * LANES + lane_)
                STORED(KEEP_LANE, _)
            }
            STORED(JOIN_LANES, _)
#endif
        }
        EACH_PACK { STORED(STORE_PACK, _) }
    }
#pragma unroll 1
    EACH_IN_SHARE(at_, blocks_ * BLOCK, count_, (long)get_global_id(0), (long)get_global_size(0))
        ELEMENT(at_)
}

#endif
