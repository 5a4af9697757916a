// Moves words between `values` and the places in `table` that `positions` name.
//
// All operands are walked together over RANK axes, axis 0 innermost, each with its own strides in
// bytes. An element's position adds `position * step` to its place in the table. A negative one
// counts from `extent`; one out of range is never followed.
// Each kernel is built only if its name, in capitals, is defined.

#define AXIS_PARAMETERS(n)                                                            \
    , long length##n, uint magic##n, uint shift##n, long table##n, long positions##n, \
        long values##n, long skip##n
#define AXIS_ARGUMENTS(n) \
    , length##n, magic##n, shift##n, table##n, positions##n, values##n, skip##n
#define WALK_PARAMETERS long begin, long end, long chunk AXES(AXIS_PARAMETERS)
#define WALK begin, end, chunk AXES(AXIS_ARGUMENTS)
#define POSITIONS_PARAMETERS INPUT_VIEW(positions), int is_wide, long extent, long step
#define INTEGER(place) read_integer(START(const uchar, positions) + (place), is_wide)
#define POSITION(place) wrapped(INTEGER(place), extent)
#define IS_INSIDE(position) ((ulong)(position) < (ulong)extent)
#define WORD_AT(pointer) (*(global WORD *)(pointer))

typedef struct { long table, positions, values, skip, column; } Place;

INLINE long read_integer(global const uchar *at, int is_wide)
{
    return is_wide ? *(global const long *)at : *(global const int *)at;
}

INLINE long wrapped(long position, long extent)
{
    return position < 0 ? position + extent : position;
}

// Below 2^31, a multiplication replaces the division (Granlund and Montgomery, 1994).
#define TAKE_AXIS(n)                                                                       \
    {                                                                                      \
        const COUNT outer = n == RANK - 1 ? 0                                              \
            : sizeof(COUNT) == 4 ? (mul_hi((uint)rest, magic##n) + (uint)rest) >> shift##n \
            : rest / length##n;                                                            \
        const COUNT at = rest - outer * (COUNT)length##n;                                  \
        place.table += (long)at * table##n;                                                \
        place.positions += (long)at * positions##n;                                        \
        place.values += (long)at * values##n;                                              \
        place.skip += (long)at * skip##n;                                                  \
        place.column = n ? place.column : (long)at;                                        \
        rest = outer;                                                                      \
    }

INLINE Place place_of(COUNT rest, WALK_PARAMETERS)
{
    // Rusticl would read {0} through a hidden argument, and warn of that in a branch.
    Place place;
    place.table = place.positions = place.values = place.skip = place.column = 0;
    AXES(TAKE_AXIS)
    return place;
}

#if ON_CPU

#define FIRST (begin + (long)get_group_id(0) * chunk)
#define STOP min(end, FIRST + chunk)
// Declares `place` and `run` for each stretch of a work-item's chunk that lies along axis 0.
#define EACH_RUN(body)                                                       \
    for (long index = FIRST, stop = STOP, run; index < stop; index += run) { \
        Place place = place_of(index, WALK);                                 \
        run = min(stop - index, length0 - place.column);                     \
        body                                                                 \
    }
#define ALONG_RUN                                              \
    for (long left = run; left; left--, place.table += table0, \
         place.positions += positions0, place.values += values0, place.skip += skip0)
#define EACH_PLACE(body) EACH_RUN(ALONG_RUN { body })
// Whether axis 0 is contiguous on both sides, and so one position serves all of it.
#define IS_ROW (!positions0 && table0 == sizeof(WORD) && values0 == sizeof(WORD))

INLINE void copy_row(global uchar *target, global const uchar *source, long words)
{
    const long bytes = words * sizeof(WORD);
    long at = 0;
    for (; at + 16 * sizeof(LANE) <= bytes; at += 16 * sizeof(LANE))
        vstore16(vload16(0, (global const LANE *)(source + at)), 0, (global LANE *)(target + at));
    for (; at < bytes; at += sizeof(WORD))
        WORD_AT(target + at) = WORD_AT(source + at);
}

#else

#define INDEX(item) \
    ((COUNT)get_group_id(0) * (GROUP_SIZE * ITEMS) + (item) * GROUP_SIZE + (COUNT)get_local_id(0))
#define EACH_ITEM UNROLLED for (int item = 0; item < ITEMS; item++)
#define EACH_PLACE(body)                                 \
    EACH_ITEM if (INDEX(item) < (COUNT)end) {            \
        const Place place = place_of(INDEX(item), WALK); \
        body                                             \
    }

#endif

#ifdef GATHER
// Sets `error`, unless that is null, if a position is out of range.
KERNEL void gather(INPUT_VIEW(table), global uchar *restrict values, global uint *error,
                   POSITIONS_PARAMETERS, WALK_PARAMETERS)
{
    global const uchar *const table = START(const uchar, table);
    bool is_outside = false;
#if ON_CPU
    if (IS_ROW) {
        EACH_RUN(
            const long position = POSITION(place.positions);
            if (IS_INSIDE(position))
                copy_row(values + place.values, table + place.table + position * step, run);
            else
                is_outside = true;
        )
    } else if (is_wide && positions0 == 8 && !table0 && values0 == sizeof(WORD)) {
        // The usual case, in which only the loop's counter moves.
        EACH_RUN(
            global const long *const given =
                (global const long *)(START(const uchar, positions) + place.positions);
            global WORD *const target = (global WORD *)(values + place.values);
            for (long at = 0; at < run; at++) {
                long position = given[at];
                if (!IS_INSIDE(position)) {
                    position = wrapped(position, extent);
                    is_outside |= !IS_INSIDE(position);
                    position = IS_INSIDE(position) ? position : 0;
                }
                target[at] = WORD_AT(table + place.table + position * step);
            }
        )
    } else {
        EACH_PLACE(
            const long position = POSITION(place.positions);
            if (IS_INSIDE(position))
                WORD_AT(values + place.values) = WORD_AT(table + place.table + position * step);
            else
                is_outside = true;
        )
    }
#else
    // Without branches, a work-item's loads are in flight together. Spare items repeat the last
    // element's loads, and those out of range read position 0, which exists.
    Place places[ITEMS];
    long found[ITEMS];
    WORD words[ITEMS];
    EACH_ITEM {
        places[item] = place_of(min(INDEX(item), (COUNT)(end - 1)), WALK);
        found[item] = POSITION(places[item].positions);
    }
    EACH_ITEM {
        const bool is_inside = IS_INSIDE(found[item]);
        is_outside |= !is_inside;
        words[item] = WORD_AT(table + places[item].table + (is_inside ? found[item] : 0) * step);
    }
    EACH_ITEM if (INDEX(item) < (COUNT)end)
        WORD_AT(values + places[item].values) = words[item];
#endif
    if (is_outside && error)
        atomic_or(error, 1u);
}
#endif

#ifdef SCATTER
// Leaves out the elements that `claim` has marked in `skip`, unless that is null.
KERNEL void scatter(VIEW(table), INPUT_VIEW(values), global const uchar *restrict skip,
                    POSITIONS_PARAMETERS, WALK_PARAMETERS)
{
    global uchar *const table = START(uchar, table);
    global const uchar *const values = START(const uchar, values);
#define IS_STORED (IS_INSIDE(position) && !(skip && skip[place.skip]))
#if ON_CPU
    if (IS_ROW) {
        EACH_RUN(
            const long position = POSITION(place.positions);
            if (IS_STORED)
                copy_row(table + place.table + position * step, values + place.values, run);
        )
        return;
    }
#endif
    EACH_PLACE(
        const long position = POSITION(place.positions);
        const WORD word = WORD_AT(values + place.values);
        if (IS_STORED)
            WORD_AT(table + place.table + position * step) = word;
    )
}
#endif

#ifdef CLAIM
#define KEY(place) (lowest + (place).table + POSITION((place).positions) * step)

// Finds the last element for each place in the table. `owners` starts as zeros and holds, plus one,
// the last so far: of each key, or with `hash_bits`, of the key that took the slot first.
// Unless `skip` is null, an element that is displaced or comes too early is marked there.
KERNEL void claim(VIEW(owners), int hash_bits, global uchar *skip, long lowest,
                  POSITIONS_PARAMETERS, WALK_PARAMETERS)
{
    global uint *const owners = START(uint, owners);
    EACH_PLACE(
        const long key = KEY(place);
        const uint me = place.skip + 1;
        long slot = key;
        uint other = 1;
        if (hash_bits) {
            slot = (ulong)key * 0x9E3779B97F4A7C15ul >> (64 - hash_bits);
            while ((other = atomic_cmpxchg(owners + slot, 0u, me)) != 0) {
                const Place theirs = place_of(other - 1, WALK);
                if (KEY(theirs) == key)
                    break;
                slot = (slot + 1) & ((1l << hash_bits) - 1);
            }
        }
        if (other && (hash_bits || IS_INSIDE(POSITION(place.positions)))) {
            if (!skip)
                atomic_max(owners + slot, me);
            else if ((other = atomic_max(owners + slot, me)) != 0)
                skip[min(other, me) - 1] = 1;
        }
    )
}
#endif

#ifdef STORE_CLAIMED
// For elements of one word, on a GPU. Each slot, `unit` bytes after the one before, takes its
// owner's value. `end` counts the slots.
KERNEL void store_claimed(VIEW(table), long unit, INPUT_VIEW(values), INPUT_VIEW(owners),
                          POSITIONS_PARAMETERS, WALK_PARAMETERS)
{
    uint owners[ITEMS];
    WORD words[ITEMS];
    EACH_ITEM owners[item] = INDEX(item) < (COUNT)end ? START(const uint, owners)[INDEX(item)] : 0;
    EACH_ITEM {
        const Place place = place_of(max(owners[item], 1u) - 1, WALK);
        words[item] = WORD_AT(START(const uchar, values) + place.values);
    }
    EACH_ITEM if (owners[item])
        WORD_AT(START(uchar, table) + INDEX(item) * unit) = words[item];
}
#endif

#ifdef CHECK
// Sets `error` unless every position is from `low` to `high`.
KERNEL void check(global uint *error, long low, long high, POSITIONS_PARAMETERS, WALK_PARAMETERS)
{
    bool is_outside = false;
    EACH_PLACE(
        const long position = INTEGER(place.positions);
        is_outside |= (position < low) | (position > high);
    )
    if (is_outside && error)
        atomic_or(error, 1u);
}
#endif

#ifdef FIND_REPEATS
// `found` starts as zeros. Its first word gets OUTSIDE if a position is out of range, and REPEATS
// if one is negative or repeats. The next 2^word_bits have a bit for each position, and
// neighbouring positions lie in neighbouring words, so that their atomics do not queue up.
KERNEL void find_repeats(global uint *found, int word_bits, POSITIONS_PARAMETERS, WALK_PARAMETERS)
{
    // Repeats usually show early, and then only the range is left to check.
    local uint known;
    if (!get_local_id(0))
        known = atomic_or(found, 0u);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint mine = 0;
    EACH_PLACE(
        const long position = INTEGER(place.positions);
        if (!IS_INSIDE(position)) {
            mine |= IS_INSIDE(wrapped(position, extent)) ? REPEATS : OUTSIDE;
        } else if (!known) {
            const uint bit = 1u << (position >> word_bits);
            if (atomic_or(found + 1 + (position & ((1l << word_bits) - 1)), bit) & bit)
                mine |= REPEATS;
        }
    )
    if (mine & ~known)
        atomic_or(found, mine);
}
#endif

#ifdef COMBINE
// Adds `position * step` to `values`, which are longs that count as `start` if `is_first`.
KERNEL void combine(global uchar *restrict values, long start, int is_first, global uint *error,
                    POSITIONS_PARAMETERS, WALK_PARAMETERS)
{
    bool is_outside = false;
    EACH_PLACE(
        const long position = POSITION(place.positions);
        global long *const total = (global long *)(values + place.values);
        is_outside |= !IS_INSIDE(position);
        *total = (is_first ? start : *total) + (IS_INSIDE(position) ? position * step : 0);
    )
    if (is_outside && error)
        atomic_or(error, 1u);
}
#endif
