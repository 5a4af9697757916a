// One pass of a least-significant-digit radix sort of each row. A group takes a chunk of a row.
//
// `count` fills a table with the number of each chunk's elements that have each digit. Its sums
// are the places in the whole array from which `scatter` writes them.

#if GROUP_SIZE > 1
#define DIGIT_BITS (5 + (GROUP_SIZE > 32) + (GROUP_SIZE > 64) + (GROUP_SIZE > 128))
#else
#define DIGIT_BITS SERIAL_BITS
#endif
#define RADIX (1u << DIGIT_BITS)
#define DIGIT_AT(word, shift) ((uint)(key_of(word, ORDER) >> (shift)) & (RADIX - 1))
#define DIGIT(word) DIGIT_AT(word, shift)

#define PASS_PARAMETERS                                                                        \
    INPUT_VIEW(source), global COUNT *restrict table, ulong length, uint chunks,               \
        uint chunk_size, uint shift, ORDER_PARAMETERS TREE_PARAMETERS
#define SCATTER_PARAMETERS                                                                     \
    PASS_PARAMETERS, global WORD *restrict target, global const INDEX *old_positions,          \
        global INDEX *new_positions, uint is_last

// Declares where this group's chunk is.
#define FIND_CHUNK                                                                             \
    uint row = (uint)get_group_id(0) / chunks, chunk = (uint)get_group_id(0) % chunks;         \
    ulong column = (ulong)chunk * chunk_size, start = row * length + column;                   \
    uint size = min(length - column, (ulong)chunk_size);                                       \
    global const WORD *const source = START(const WORD, source) + start

// Positions are made in the first pass, and widened to the dtype of indices in the last.
#define OLD_POSITION(i) (shift ? old_positions[start + (i)] : (INDEX)(column + (i)))
#define STORE_POSITION(place, position)                                                        \
    if (is_last)                                                                               \
        ((global long *)new_positions)[place] = position;                                      \
    else                                                                                       \
        new_positions[place] = position

#if GROUP_SIZE == 1

// The table is indexed by (row, digit, chunk), and `scatter` is given its prefix sums.
#define TREE_PARAMETERS
#define ENTRY(digit) table[((ulong)row * RADIX + (digit)) * chunks + chunk]

kernel void count(PASS_PARAMETERS)
{
    // Two sets of counters halve the chain of dependent updates in a run of equal digits.
    local uint even[RADIX], odd[RADIX];
    FIND_CHUNK;
    for (uint digit = 0; digit < RADIX; digit++)
        even[digit] = odd[digit] = 0;
    for (size_t i = 1; i < size; i += 2) {
        even[DIGIT(source[i - 1])]++;
        odd[DIGIT(source[i])]++;
    }
    if (size % 2)
        even[DIGIT(source[size - 1])]++;
    for (uint digit = 0; digit < RADIX; digit++)
        ENTRY(digit) = even[digit] + odd[digit];
}

// No hardware prefetcher follows so many streams, and a store that misses holds up all later ones.
#define FETCH_AFTER(line, array)
#if PREFETCHES && defined(__has_builtin)
#if __has_builtin(__builtin_prefetch)
#undef FETCH_AFTER
#define FETCH_AFTER(line, array)                                                               \
    for (uint at = 0; at < LINE; at += 64 / sizeof *(array))                                   \
        __builtin_prefetch((array) + (line + 1) * LINE + at, 1)
#endif
#endif

// Elements wait until a whole line can be written. Writing them at once would be twice as slow
// where the digits' places are a power of two apart, and evict each other from the cache.
kernel void scatter(SCATTER_PARAMETERS)
{
    local INDEX next[RADIX], begin[RADIX];
    local WORD words[RADIX * LINE];
#if POSITIONS
    local INDEX positions[RADIX * LINE];
#define POSITIONS_ONLY(statement) statement
#else
#define POSITIONS_ONLY(statement)
#endif
#define OF_LINE(name) JOIN(name, LINE)
#define LINE_OF(waiting) OF_LINE(vload)(digit, waiting)
#define WRITE_WAITING(digit, from, to)                                                         \
    for (INDEX at = from; at < (to); at++) {                                                   \
        target[at] = words[digit * LINE + at % LINE];                                          \
        POSITIONS_ONLY(STORE_POSITION(at, positions[digit * LINE + at % LINE]));               \
    }
    FIND_CHUNK;

    // The high digits of small integers are all alike, and the chunk just moves.
    uint leading = DIGIT(source[0]);
    bool ends_row = leading == RADIX - 1 && chunk == chunks - 1;
    INDEX first = ENTRY(leading), end = ends_row ? start + size : (&ENTRY(leading))[1];
    if (end - first == size) {
        for (size_t i = 0; i < size; i++) {
            target[first + i] = source[i];
            POSITIONS_ONLY(STORE_POSITION(first + i, OLD_POSITION(i)));
        }
        return;
    }

    for (uint digit = 0; digit < RADIX; digit++)
        next[digit] = begin[digit] = ENTRY(digit);
    for (size_t i = 0; i < size; i++) {
        WORD word = source[i];
        size_t digit = DIGIT(word), place = next[digit]++;
        words[digit * LINE + place % LINE] = word;
        POSITIONS_ONLY(positions[digit * LINE + place % LINE] = OLD_POSITION(i));
        if (place % LINE < LINE - 1)
            continue;
        size_t line = place / LINE;
        if (line * LINE < begin[digit]) {
            WRITE_WAITING(digit, begin[digit], place + 1)
            continue;
        }
        OF_LINE(vstore)(LINE_OF(words), line, target);
        FETCH_AFTER(line, target);
#if POSITIONS
        if (is_last) {
            global long *indices = (global long *)new_positions;
            OF_LINE(vstore)(OF_LINE(convert_long)(LINE_OF(positions)), line, indices);
            FETCH_AFTER(line, indices);
        } else {
            OF_LINE(vstore)(LINE_OF(positions), line, new_positions);
            FETCH_AFTER(line, new_positions);
        }
#endif
    }
    for (uint digit = 0; digit < RADIX; digit++)
        WRITE_WAITING(digit, max(begin[digit], next[digit] / LINE * LINE), next[digit])
}

#else

// There is a work-item for each digit. On any device, "warp" here means 32 of them: a mask's bits.
#define WARP 32
#define WARPS (RADIX / WARP)
#define EACH(name, count) UNROLLED for (uint name = 0; name < (count); name++)
#define SYNCHRONISE barrier(CLK_LOCAL_MEM_FENCE)

// Each pass has a table of its own, with a tree's levels, each indexed by (row, node, digit). The
// leaves are the chunks, and each of the `levels` above has a node for every FAN below. `count`
// adds to a chunk's ancestors, so `scatter` finds its places from a few nodes of each level, and no
// scan has to come between.
//
// In a large sort, the atomics would queue up at the top of the tree. So its table `is_summed`:
// `count` fills the leaves alone, and a launch of `sum_siblings` makes each level from the one below.
//
// A small sort's time goes in launches. It has leaves alone, and only its first pass has a `count`:
// each `scatter` counts for the next, whose table is `ahead` of its own.
#define TREE_PARAMETERS , ulong level_start, uint levels, uint is_summed, uint ahead
#define ROW_NODES (table + level_start + (ulong)row * nodes * RADIX)
#define CLIMB                                                                                  \
    level_start += (ulong)((uint)get_num_groups(0) / chunks) * nodes * RADIX;                 \
    nodes = (nodes + FAN - 1) / FAN;                                                           \
    node /= FAN

kernel void clear(global uint4 *table)
{
    table[get_global_id(0)] = 0;
}

kernel void count(PASS_PARAMETERS)
{
    local uint counts[RADIX];
    uint me = get_local_id(0);
    FIND_CHUNK;
    WORD words[ITEMS];
    EACH(item, ITEMS) words[item] = source[min(item * RADIX + me, size - 1)];
    counts[me] = 0;
    SYNCHRONISE;
    EACH(item, ITEMS) if (item * RADIX + me < size)
        atomic_inc(&counts[DIGIT(words[item])]);
    SYNCHRONISE;
    uint nodes = chunks, node = chunk, found = counts[me];
    global uint *leaf = ROW_NODES + node * (ulong)RADIX + me;
    *leaf = found;
    for (uint pass = 1; ahead && pass * DIGIT_BITS < 8 * sizeof(WORD); pass++)
        leaf[pass * ahead] = 0;
    for (uint level = 0; found && !is_summed && level < levels; level++) {
        CLIMB;
        atomic_add(ROW_NODES + node * (ulong)RADIX + me, found);
    }
}

// A group stores one parent's total, and replaces each child's with that of its earlier siblings.
kernel void sum_siblings(global uint *table, ulong level_start, uint rows, uint nodes)
{
    uint parent = get_group_id(0), parents = (nodes + FAN - 1) / FAN;
    uint row = parent / parents, first = parent % parents * FAN, found[FAN], sum = 0;
    global uint *children = ROW_NODES + first * (ulong)RADIX + get_local_id(0);
    EACH(each, FAN) found[each] = first + each < nodes ? children[each * RADIX] : 0;
    EACH(each, FAN) if (first + each < nodes) {
        children[each * RADIX] = sum;
        sum += found[each];
    }
    table[level_start + ((ulong)rows * nodes + parent) * RADIX + get_local_id(0)] = sum;
}

typedef INDEX Total_;
#include "group_sum.cl"

// Sorts the chunk in local memory first, so that neighbours write to neighbouring addresses.
kernel void scatter(SCATTER_PARAMETERS)
{
    local union {
        INDEX sums[2 * RADIX];
        uint masks[WARPS * RADIX];
        WORD words[ITEMS * RADIX];
#if POSITIONS
        INDEX positions[ITEMS * RADIX];
#endif
    } shared;
    local ushort seen[WARPS * RADIX];
    local INDEX bases[RADIX];
    uint me = get_local_id(0), warp = me / WARP, bit = 1u << me % WARP;
    FIND_CHUNK;

    // A warp takes consecutive elements, one for each work-item at a time.
    uint first = warp * WARP * ITEMS + me % WARP, slots[ITEMS];
    WORD words[ITEMS];
    // Padding has the last key and comes last, so it ends up beyond `size`.
    WORD padding = infinity ? ALL_ONES : ALL_ONES ^ flip;
    EACH(item, ITEMS)
        words[item] = first + item * WARP < size ? source[first + item * WARP] : padding;

    uint nodes = chunks, node = chunk;
    INDEX in_row = 0, base = row * length;
    for (uint level = 0; level < levels; level++) {
        global const uint *siblings = ROW_NODES + node / FAN * FAN * (ulong)RADIX + me;
        if (is_summed) {
            base += siblings[node % FAN * RADIX];
        } else {
            EACH(each, FAN - 1) if (each < node % FAN)
                base += siblings[each * RADIX];
        }
        CLIMB;
    }
#pragma unroll 8
    for (uint each = 0; each < nodes; each++) {
        uint found = ROW_NODES[each * RADIX + me];
        in_row += found;
        base += each < node ? found : 0;
    }
    base += sum_before(&in_row, shared.sums);
    EACH(each, WARPS) seen[each * RADIX + me] = 0;
    SYNCHRONISE;

#if HAS_WARPS
    // Work-items with equal digits find each other by a vote on each bit.
    EACH(item, ITEMS) {
        uint digit = DIGIT(words[item]), at = warp * RADIX + digit, equals = ~0u;
        EACH(each, DIGIT_BITS) equals &= agreeing_(digit, 1u << each);
        uint earlier = seen[at], before = popcount(equals & (bit - 1));
        slots[item] = earlier + before;
        WARP_BARRIER;
        if (!before)
            seen[at] = earlier + popcount(equals);
        WARP_BARRIER;
    }
    SYNCHRONISE;
#else
    EACH(each, WARPS) shared.masks[each * RADIX + me] = 0;
    SYNCHRONISE;
    // Work-items with equal digits find each other by setting their bits in that digit's mask.
    // The first of them clears the bits again, by an xor that commutes with the next round's.
    uint at = 0, to_clear = 0;
    EACH(item, ITEMS) {
        if (to_clear)
            atomic_xor(&shared.masks[at], to_clear);
        at = warp * RADIX + DIGIT(words[item]);
        atomic_xor(&shared.masks[at], bit);
        uint earlier = seen[at];
        SYNCHRONISE;
        uint equals = shared.masks[at], before = popcount(equals & (bit - 1));
        slots[item] = earlier + before;
        to_clear = before ? 0 : equals;
        if (!before)
            seen[at] = earlier + popcount(equals);
        SYNCHRONISE;
    }
#endif

    // Turn the counts into prefix sums, by digit and then by warp.
    uint counts[WARPS];
    INDEX total = 0;
    EACH(each, WARPS) total += counts[each] = seen[each * RADIX + me];
    uint slot = sum_before(&total, shared.sums);
    bases[me] = base - slot;
    EACH(each, WARPS) {
        seen[each * RADIX + me] = slot;
        slot += counts[each];
    }
    SYNCHRONISE;

    EACH(item, ITEMS) {
        slots[item] += seen[warp * RADIX + DIGIT(words[item])];
        shared.words[slots[item]] = words[item];
    }
    SYNCHRONISE;
    INDEX places[ITEMS];
    EACH(item, ITEMS) if (item * RADIX + me < size) {
        WORD word = shared.words[item * RADIX + me];
        places[item] = bases[DIGIT(word)] + item * RADIX + me;
        target[places[item]] = word;
    }
    if (ahead && !is_last) {
        EACH(item, ITEMS) if (item * RADIX + me < size) {
            uint reached = (uint)(places[item] - row * length) / (ITEMS * RADIX);
            uint digit = DIGIT_AT(shared.words[item * RADIX + me], shift + DIGIT_BITS);
            atomic_inc(ROW_NODES + ahead + reached * RADIX + digit);
        }
    }

#if POSITIONS
    INDEX positions[ITEMS];
    EACH(item, ITEMS) positions[item] = OLD_POSITION(min(first + item * WARP, size - 1));
    SYNCHRONISE;
    EACH(item, ITEMS) shared.positions[slots[item]] = positions[item];
    SYNCHRONISE;
    EACH(item, ITEMS) if (item * RADIX + me < size) {
        STORE_POSITION(places[item], shared.positions[item * RADIX + me]);
    }
#endif
}

#endif
