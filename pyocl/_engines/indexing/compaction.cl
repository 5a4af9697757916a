// Keeps the elements whose flag is not zero, in order, or stores others in their places.
//
// `count` leaves the number of flags set in each group's tile, the host has those summed up to
// `ends`, and `compact` fills each tile's part of the target. It stays within that part even if
// the flags have changed in between. `expand` is its reverse. The flags are aligned to 16 bytes.

#if WORDS
typedef struct { WORD words[WORDS]; } Element;
#define ELEMENT(at) (*(global const Element *)(START(const uchar, values) + (at) * stride))
#else
typedef long Element;
#define ELEMENT(at) (at)
#endif

#define COUNT_PARAMETERS INPUT_VIEW(flags), long size, global long *ends
#define FLAG_PARAMETERS INPUT_VIEW(flags), long size, global const long *ends
#define COMPACT_PARAMETERS FLAG_PARAMETERS, global Element *target, INPUT_VIEW(values), long stride
#define EXPAND_PARAMETERS FLAG_PARAMETERS, INPUT_VIEW(source), VIEW(values), long stride
#define PLACE(at) (*(global Element *)(START(uchar, values) + (at) * stride))
#define SOURCE START(const Element, source)
#define FLAGS START(const uchar, flags)

// Makes each byte 0 or 1: a kernel or a view can leave any other number in a bool.
INLINE ulong ones(ulong bytes)
{
    const ulong low = 0x7f7f7f7f7f7f7f7f;
    return ((((bytes & low) + low) | bytes) & ~low) >> 7;
}

INLINE uint sum_of_bytes(ulong bytes) { return bytes * 0x0101010101010101 >> 56; }

// Sixteen flags as bytes of 0 or 1, in the order of memory.
INLINE ulong2 flags_at(global const uchar *flags, long at, long size)
{
    if (at + 16 <= size) {
        const ulong2 bytes = *(global const ulong2 *)(flags + at);
#ifdef __ENDIAN_LITTLE__
        return (ulong2)(ones(bytes.x), ones(bytes.y));
#endif
    }
    ulong first = 0, second = 0;
    for (int k = 0; k < 8 && at + k < size; k++) {
        first |= (ulong)(flags[at + k] != 0) << 8 * k;
        second |= (ulong)(at + k + 8 < size && flags[at + k + 8] != 0) << 8 * k;
    }
    return (ulong2)(first, second);
}

#define FLAG(sixteen, k) ((uint)((k < 8 ? sixteen.x : sixteen.y) >> 8 * (k & 7)) & 1)

#if ON_CPU

// Sixteen flags as bits.
INLINE uint bits_at(global const uchar *flags, long at, long size)
{
    const ulong2 set = flags_at(flags, at, size);
    return set.x * 0x0102040810204080 >> 56 | set.y * 0x0102040810204080 >> 56 << 8;
}

#define FIND_TILE                                                              \
    const long tile = get_group_id(0), end = min(size, (tile + 1) * CPU_TILE); \
    const long stop = ends[tile];                                              \
    long next = tile ? ends[tile - 1] : 0, at = tile * CPU_TILE;

// Runs `move` for the tile's trues from `at` on, each of which is at `place` and the `next` of all.
#define EACH_TRUE(move)                                                            \
    for (; at < end && next < stop; at += 64) {                                    \
        ulong bits = 0;                                                            \
        UNROLLED for (int k = 0; k < 64; k += 16)                                  \
            bits |= (ulong)bits_at(FLAGS, at + k, end) << k;                       \
        if (bits == ~0ul && next + 64 <= stop) {                                   \
            for (long place = at; place < at + 64; place++, next++)                \
                move;                                                              \
            continue;                                                              \
        }                                                                          \
        for (; bits && next < stop; bits &= bits - 1, next++) {                    \
            const long place = at + popcount(~bits & (bits - 1));                  \
            move;                                                                  \
        }                                                                          \
    }

KERNEL void count(COUNT_PARAMETERS)
{
    const long begin = get_group_id(0) * CPU_TILE, end = min(size, begin + CPU_TILE);
    uint found = 0;
    for (long at = begin; at < end; at += 16) {
        const ulong2 set = flags_at(FLAGS, at, size);
        found += sum_of_bytes(set.x + set.y);
    }
    ends[get_group_id(0)] = found;
}

KERNEL void compact(COMPACT_PARAMETERS)
{
    FIND_TILE
    // Where most are kept, every element is stored, and the next overwrites one not wanted.
    const bool is_dense = sizeof(Element) <= 8 && 2 * (stop - next) > end - at;
    for (; is_dense && at + 16 <= end && next + 16 <= stop; at += 16) {
        const ulong2 set = flags_at(FLAGS, at, size);
        if (!(set.x | set.y))
            continue;
#pragma unroll
        for (int k = 0; k < 16; k++) {
            target[next] = ELEMENT(at + k);
            next += FLAG(set, k);
        }
    }
    EACH_TRUE(target[next] = ELEMENT(place))
}

KERNEL void expand(EXPAND_PARAMETERS)
{
    FIND_TILE
    EACH_TRUE(PLACE(place) = SOURCE[next])
}

#else

#define TILE (16 * GROUP_SIZE)
typedef uint Total_;
#include "group_sum.cl"

KERNEL void count(COUNT_PARAMETERS)
{
    local uint sums[2 * GROUP_SIZE];
    const ulong2 set = flags_at(FLAGS, get_global_id(0) * 16, size);
    uint found = sum_of_bytes(set.x + set.y);
    sum_before(&found, sums);
    if (get_local_id(0) == 0)
        ends[get_group_id(0)] = found;
}

// Lists in `kept` where the tile has its trues, and returns how many of them there is `room` for.
INLINE uint list_trues(global const uchar *flags, long size, uint room, local uint *sums,
                       local ushort *kept)
{
    const ulong2 set = flags_at(flags, get_global_id(0) * 16, size);
    uint found = sum_of_bytes(set.x + set.y);
    uint next = sum_before(&found, sums);
#pragma unroll
    for (int k = 0; k < 16; k++) {
        if (FLAG(set, k))
            kept[next++] = get_local_id(0) * 16 + k;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return min(found, room);
}

// Neighbouring work-items move neighbouring elements, and load several before they store any.
// `from` and `to` see the number of a true in its tile as `nth`.
#define MOVE_TRUES(to, from)                                                     \
    local uint sums[2 * GROUP_SIZE];                                             \
    local ushort kept[TILE];                                                     \
    const long tile = get_group_id(0), first = tile ? ends[tile - 1] : 0;        \
    const uint room = ends[tile] - first;                                        \
    if (room == 0)                                                               \
        return;                                                                  \
    const uint total = list_trues(FLAGS, size, room, sums, kept);                \
    for (uint start = get_local_id(0); start < total; start += 4 * GROUP_SIZE) { \
        Element moved[4];                                                        \
        UNROLLED for (int k = 0; k < 4; k++) {                                   \
            const uint nth = min(start + k * GROUP_SIZE, total - 1);             \
            moved[k] = from;                                                     \
        }                                                                        \
        UNROLLED for (int k = 0; k < 4; k++) {                                   \
            const uint nth = start + k * GROUP_SIZE;                             \
            if (nth < total)                                                     \
                to = moved[k];                                                   \
        }                                                                        \
    }

KERNEL void compact(COMPACT_PARAMETERS)
{
    MOVE_TRUES(target[first + nth], ELEMENT(tile * TILE + kept[nth]))
}

KERNEL void expand(EXPAND_PARAMETERS)
{
    MOVE_TRUES(PLACE(tile * TILE + kept[nth]), SOURCE[first + nth])
}

#endif
