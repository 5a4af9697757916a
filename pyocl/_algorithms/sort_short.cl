// Stable sorts of rows that fit in local memory, in one launch. A group takes some whole rows.

#define PARAMETERS                                                                            \
    global const WORD *source, ulong offset, global WORD *target, global long *positions,     \
        uint wants_positions, ulong rows, uint length, uint rows_per_group, ORDER_PARAMETERS

#if SERIAL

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
        global const WORD *words = source + offset + start;
        for (uint i = 0; i < length; i++)
            keys[i] = key_of(words[i], ORDER);
        local ushort *sorted = origins;
        if (length <= COUNTING_LIMIT)
            sort_by_counting(keys, origins, length);
        else
            sorted = sort_by_radix(keys, origins, next, length);
        for (uint i = 0; i < length; i++) {
            target[start + i] = words[sorted[i]];
            if (wants_positions)
                positions[start + i] = sorted[i];
        }
    }
}

#else

#define ITEMS (CAPACITY / GROUP_SIZE)
#define EACH_ITEM _Pragma("unroll") for (uint item = 0; item < ITEMS; item++)
#define SLOT (item * GROUP_SIZE + (uint)get_local_id(0))

// A merge sort in which each element finds its place by a binary search of the neighbouring run.
kernel void sort_rows(PARAMETERS)
{
    local KEY keys[CAPACITY];
    local ushort origins[CAPACITY];
    ulong first = get_group_id(0) * (ulong)rows_per_group, start = first * length;
    uint count = min(rows - first, (ulong)rows_per_group) * length, column[ITEMS];
    source += offset + start;
    EACH_ITEM if (SLOT < count) {
        keys[SLOT] = key_of(source[SLOT], ORDER);
        origins[SLOT] = column[item] = SLOT % length;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint width = 1; width < length; width *= 2) {
        KEY key[ITEMS];
        uint origin[ITEMS], place[ITEMS];
        EACH_ITEM if (SLOT < count) {
            KEY mine = key[item] = keys[SLOT];
            origin[item] = origins[SLOT];
            uint other = (column[item] ^ width) & -width, own = column[item] & width;
            uint run = SLOT - column[item] + other, end = SLOT - column[item] + length;
            // Ties go to the left run, which keeps the sort stable.
            uint reach = run;
            end = min(end, run + width);
            for (uint step = width; step; step /= 2) {
                KEY theirs = keys[min(reach + step, end) - 1];
                if (reach + step <= end && (own ? theirs <= mine : theirs < mine))
                    reach += step;
            }
            place[item] = SLOT - own + (reach - run);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_ITEM if (SLOT < count) {
            keys[place[item]] = key[item];
            origins[place[item]] = origin[item];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    EACH_ITEM if (SLOT < count) {
        target[start + SLOT] = source[SLOT - column[item] + origins[SLOT]];
        if (wants_positions)
            positions[start + SLOT] = origins[SLOT];
    }
}

#endif
