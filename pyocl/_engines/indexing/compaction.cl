// Keeps the elements whose flag is not zero, in order.
//
// `count` leaves the number of flags set in each group's tile, the host has those summed up to
// `ends`, and `compact` fills each tile's part of the target. It stays within that part even if
// the flags have changed in between. The flags are aligned to 16 bytes.

#if WORDS
typedef struct { WORD words[WORDS]; } Element;
#define ELEMENT(at) (*(global const Element *)(START(const uchar, values) + (at) * stride))
#else
typedef long Element;
#define ELEMENT(at) (at)
#endif

#define FLAG_PARAMETERS INPUT_VIEW(flags), long size, global long *ends
#define COMPACT_PARAMETERS FLAG_PARAMETERS, global Element *target, INPUT_VIEW(values), long stride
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

KERNEL void count(FLAG_PARAMETERS)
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
    const long tile = get_group_id(0), end = min(size, (tile + 1) * CPU_TILE), stop = ends[tile];
    long next = tile ? ends[tile - 1] : 0, at = tile * CPU_TILE;
    // Every element is stored, and the next overwrites one not wanted: no branch to mispredict.
    for (; at + 16 <= end && next < stop; at += 16) {
        const ulong2 set = flags_at(FLAGS, at, size);
        if (!(set.x | set.y))
            continue;
        if (next + 16 <= stop) {
#pragma unroll
            for (int k = 0; k < 16; k++) {
                target[next] = ELEMENT(at + k);
                next += FLAG(set, k);
            }
        } else {
            for (int k = 0; k < 16 && next < stop; k++) {
                target[next] = ELEMENT(at + k);
                next += FLAG(set, k);
            }
        }
    }
    for (; at < end && next < stop; at++) {
        target[next] = ELEMENT(at);
        next += FLAGS[at] != 0;
    }
}

#else

#define TILE (16 * GROUP_SIZE)
typedef uint Total_;
#include "group_sum.cl"

KERNEL void count(FLAG_PARAMETERS)
{
    local uint sums[2 * GROUP_SIZE];
    const ulong2 set = flags_at(FLAGS, get_global_id(0) * 16, size);
    uint found = sum_of_bytes(set.x + set.y);
    sum_before(&found, sums);
    if (get_local_id(0) == 0)
        ends[get_group_id(0)] = found;
}

KERNEL void compact(COMPACT_PARAMETERS)
{
    local uint sums[2 * GROUP_SIZE];
    local ushort kept[TILE];
    const long tile = get_group_id(0), first = tile ? ends[tile - 1] : 0;
    const uint item = get_local_id(0), room = ends[tile] - first;
    if (room == 0)
        return;
    const ulong2 set = flags_at(FLAGS, get_global_id(0) * 16, size);
    uint found = sum_of_bytes(set.x + set.y);
    uint next = sum_before(&found, sums);
#pragma unroll
    for (int k = 0; k < 16; k++) {
        if (FLAG(set, k))
            kept[next++] = item * 16 + k;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // Neighbouring work-items move neighbouring elements, and load several before they store any.
    const uint total = min(found, room);
    for (uint start = item; start < total; start += 4 * GROUP_SIZE) {
        Element moved[4];
#pragma unroll
        for (int k = 0; k < 4; k++)
            moved[k] = ELEMENT(tile * TILE + kept[min(start + k * GROUP_SIZE, total - 1)]);
#pragma unroll
        for (int k = 0; k < 4; k++) {
            if (start + k * GROUP_SIZE < total)
                target[first + start + k * GROUP_SIZE] = moved[k];
        }
    }
}

#endif
