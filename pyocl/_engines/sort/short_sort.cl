// Stable sorts of rows that fit in local memory, in one launch. A group takes some whole rows.

// `positions` may be null.
#define PARAMETERS                                                                            \
    INPUT_VIEW(source), global WORD *target, global long *positions, ulong rows, uint length, \
        uint rows_per_group, ORDER_PARAMETERS

#if GROUP_SIZE == 1

#define KEYS JOIN(KEY, 8)
#define AS_KEYS JOIN(as_, KEYS)
#define LANES 8
// Counting takes quadratic time, but beats clearing and summing 256 counters for each byte.
#define COUNTING_LIMIT min(96u, 24u * (uint)sizeof(WORD))

// An element's place is the number of elements that come before it.
static inline void sort_by_counting(local const KEY *keys, local ushort *origins, uint length)
{
    for (uint first = 0; first < length; first += LANES) {
        KEYS mine = vload8(0, keys + first), at = (KEYS)(0, 1, 2, 3, 4, 5, 6, 7) + first;
        KEYS before = 0;
        uint end = min(first + LANES, length);
        for (size_t j = 0; j < first; j++)
            before -= AS_KEYS(keys[j] <= mine);
        for (size_t j = first; j < end; j++)
            before -= AS_KEYS((keys[j] < mine) | ((keys[j] == mine) & ((KEY)j < at)));
        for (size_t j = end; j < length; j++)
            before -= AS_KEYS(keys[j] < mine);
        KEY places[LANES];
        vstore8(before, 0, places);
        for (uint lane = 0; lane < end - first; lane++)
            origins[places[lane]] = first + lane;
    }
}

// Returns the half of `origins` that holds the result. Bytes that never vary are skipped.
static inline local ushort *sort_by_radix(local const KEY *keys, local ushort *origins,
                                          local uint *next, uint length)
{
    local ushort *from = origins, *to = origins + CAPACITY;
    KEY varying = 0;
    for (uint i = 0; i < length; i++) {
        varying |= keys[i] ^ keys[0];
        from[i] = i;
    }
    for (uint shift = 0; shift < 8 * sizeof(WORD); shift += 8) {
        if (!(varying >> shift & 255))
            continue;
        for (uint digit = 0; digit < 256; digit++)
            next[digit] = 0;
        for (uint i = 0; i < length; i++)
            next[keys[i] >> shift & 255]++;
        for (uint digit = 0, total = 0; digit < 256; digit++) {
            uint count = next[digit];
            next[digit] = total;
            total += count;
        }
        for (uint i = 0; i < length; i++) {
            ushort origin = from[i];
            to[next[keys[origin] >> shift & 255]++] = origin;
        }
        local ushort *result = to;
        to = from;
        from = result;
    }
    return from;
}

kernel void sort_rows(PARAMETERS)
{
    local KEY keys[CAPACITY];
    local ushort origins[2 * CAPACITY];
    local uint next[256];
    ulong first = get_group_id(0) * (ulong)rows_per_group;
    for (ulong row = first; row < min(rows, first + rows_per_group); row++) {
        ulong start = row * length;
        global const WORD *words = START(const WORD, source) + start;
        for (uint i = 0; i < length; i++)
            keys[i] = key_of(words[i], ORDER);
        local ushort *sorted = origins;
        if (length <= COUNTING_LIMIT)
            sort_by_counting(keys, origins, length);
        else
            sorted = sort_by_radix(keys, origins, next, length);
        for (uint i = 0; i < length; i++) {
            target[start + i] = words[sorted[i]];
            if (positions)
                positions[start + i] = sorted[i];
        }
    }
}

#else

#define ITEMS (CAPACITY / GROUP_SIZE)
#define EACH_ITEM UNROLLED for (uint item = 0; item < ITEMS; item++)
// Each 32 work-items take consecutive slots, so that a small array leaves whole warps idle.
#define FIRST_SLOT ((uint)get_local_id(0) / 32 * 32 * ITEMS + (uint)get_local_id(0) % 32)
#define SLOT (FIRST_SLOT + item * 32)

// A merge sort in which each element finds its place by a binary search of the neighbouring run.
kernel void sort_rows(PARAMETERS)
{
    local KEY keys[CAPACITY];
    local ushort origins[CAPACITY];
    ulong first = get_group_id(0) * (ulong)rows_per_group, start = first * length;
    uint count = min(rows - first, (ulong)rows_per_group) * length, column[ITEMS];
    global const WORD *source = START(const WORD, source) + start;
    EACH_ITEM column[item] = min(SLOT, count - 1) % length;
    EACH_ITEM if (SLOT < count) {
        keys[SLOT] = key_of(source[SLOT], ORDER);
        origins[SLOT] = column[item];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint width = 1; width < length; width *= 2) {
        KEY key[ITEMS];
        uint origin[ITEMS], place[ITEMS], reach[ITEMS], end[ITEMS];
        if (FIRST_SLOT < count) EACH_ITEM {
            uint slot = min(SLOT, count - 1), row = slot - column[item];
            key[item] = keys[slot];
            origin[item] = origins[slot];
            reach[item] = row + ((column[item] ^ width) & -width);
            end[item] = min(row + length, reach[item] + width);
            place[item] = slot - (column[item] & width) - reach[item];
        }
        // A work-item's searches advance together, which hides the latency of their loads.
        for (uint step = FIRST_SLOT < count ? width : 0; step; step /= 2)
            EACH_ITEM {
                uint further = reach[item] + step;
                KEY theirs = keys[min(further, end[item]) - 1];
                // Ties go to the left run, which keeps the sort stable.
                bool is_before = (column[item] & width) ? theirs <= key[item] : theirs < key[item];
                reach[item] = (is_before & (further <= end[item])) ? further : reach[item];
            }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_ITEM if (SLOT < count) {
            keys[place[item] + reach[item]] = key[item];
            origins[place[item] + reach[item]] = origin[item];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    EACH_ITEM if (SLOT < count) {
        target[start + SLOT] = source[SLOT - column[item] + origins[SLOT]];
        if (positions)
            positions[start + SLOT] = origins[SLOT];
    }
}

#endif
