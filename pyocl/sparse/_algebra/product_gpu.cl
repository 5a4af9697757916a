// A team of 1 << team_bits work-items computes each row, in its share of local memory. A row that
// is too much for its team is put on the list `left`, for a launch with larger teams. The order of
// that list varies, but no result depends on it.

// Without a list, the rows are those from 0 to `count`.
#define WORK global const int *listed, long count, int team_bits, int max_steps
#define LEFT VIEW(left), VIEW(left_count)
#define FIND_ROW                                                                     \
    const int size = 1 << team_bits, team = get_local_id(0) >> team_bits;            \
    const int member = get_local_id(0) & (size - 1);                                 \
    const long place = get_global_id(0) >> team_bits;                                \
    const bool has_row = place < count;                                              \
    const INDEX row = !has_row ? 0 : listed ? listed[place] : place;                 \
    const INDEX a_first = INDPTR(a)[row], a_length = INDPTR(a)[row + 1] - a_first
#define LEAVE_ROW START(int, left)[atomic_inc(START(uint, left_count))] = row

#ifdef VALUE

// A team splits into as many parts as it has room for copies of c's row. The parts take turns
// over a's entries. A part's lanes share one row of b at a time, so they add to different sums.
KERNEL void multiply_rows(ROWS(a), ROWS(b), PATTERN(c), VIEW(c_data), WORK, LEFT)
{
    local VALUE all_sums[GROUP_SIZE * SLOTS];
    local INDEX all_columns[GROUP_SIZE * SLOTS];
    local int group_steps;
    FIND_ROW;
    local VALUE *sums = all_sums + team * size * SLOTS;
    local INDEX *columns = all_columns + team * size * SLOTS;
    const INDEX c_first = INDPTR(c)[row], c_length = INDPTR(c)[row + 1] - c_first;
    int lane_bits = 0;
    while (lane_bits < team_bits && SLOTS << lane_bits < c_length) lane_bits++;
    const int parts = size >> lane_bits, lanes = 1 << lane_bits;
    const int part = member >> lane_bits, lane = member & (lanes - 1);
    const bool fits = c_length <= size * SLOTS && a_length <= parts * max_steps;
    if (has_row && !fits && !member) LEAVE_ROW;
    const int length = has_row && fits ? c_length : 0, entries = length ? a_length : 0;

    if (!get_local_id(0)) group_steps = 0;
    for (int i = member; i < length; i += size) columns[i] = INDICES(c)[c_first + i];
    for (int i = member; i < length * parts; i += size) sums[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!member) atomic_max(&group_steps, (entries + parts - 1) >> (team_bits - lane_bits));
    barrier(CLK_LOCAL_MEM_FENCE);

    const int steps = group_steps;
    for (int step = 0; step < steps; step++) {
        const int i = step * parts + part;
        if (i < entries) {
            const INDEX k = INDICES(a)[a_first + i], end = INDPTR(b)[k + 1];
            const VALUE factor = DATA(a)[a_first + i];
            for (INDEX j = INDPTR(b)[k] + lane; j < end; j += lanes) {
                const INDEX column = INDICES(b)[j];
                const VALUE value = DATA(b)[j];
                int at = 0;
                for (int span = length; span > 1; span -= span >> 1)
                    at += columns[at + (span >> 1)] <= column ? span >> 1 : 0;
                sums[part * length + at] += times(factor, value);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = member; i < length; i += size) {
        VALUE sum = sums[i];
        for (int other = 1; other < parts; other++) sum += sums[other * length + i];
        START(VALUE, c_data)[c_first + i] = sum;
    }
}

#else

// A hash table has this many slots for each member, of which a quarter stay empty.
#define SLOT_BITS 4
#define FILLED_SLOTS 12
#define EMPTY (-1)

// Puts the row's columns in a hash table. Without `c_indptr` it counts them, and notes in `teams`
// what size of team did so. With it, a team of that size writes them in ascending order.
KERNEL void find_columns(
    PATTERN(a), PATTERN(b), VIEW(counts), VIEW(teams), global const INDEX *c_indptr,
    global INDEX *c_indices, WORK, LEFT)
{
    local int tables[GROUP_SIZE << SLOT_BITS];
    local int found[GROUP_SIZE / MIN_TEAM];
    FIND_ROW;
    const int table_bits = team_bits + SLOT_BITS, capacity = size * FILLED_SLOTS;
    local int *table = tables + (team << table_bits);
    const bool is_mine = has_row && (!c_indptr || START(uchar, teams)[row] == team_bits);
    const INDEX c_first = c_indptr ? c_indptr[row] : 0;

    UNROLLED for (int i = 0; i < 1 << SLOT_BITS; i++)
        tables[i * GROUP_SIZE + get_local_id(0)] = EMPTY;
    if (!member) found[team] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    // Once the table is at its capacity, each member adds one more column at most.
    int steps_left = a_length <= size * max_steps ? max_steps : -1;
    for (INDEX i = member; is_mine && i < a_length && steps_left >= 0; i += size) {
        const INDEX k = INDICES(a)[a_first + i], first = INDPTR(b)[k], end = INDPTR(b)[k + 1];
        steps_left = end - first > capacity ? -1 : steps_left - 1 - (int)(end - first);
        // One loop takes the terms and their probes, so that a collision delays no other member.
        uint probes = 0;
        for (INDEX j = first; j < end && steps_left >= 0;) {
            const int column = INDICES(b)[j];
            const uint slot = ((uint)column * 2654435761u >> (32 - table_bits)) + probes;
            const int held = atomic_cmpxchg(table + (slot & ((1 << table_bits) - 1)), EMPTY, column);
            if (held == EMPTY) {
                const int earlier = atomic_inc(found + team);
                if (earlier >= capacity) steps_left = -1;
                else if (c_indptr) c_indices[c_first + earlier] = column;
            }
            const bool is_placed = held == EMPTY || held == column;
            probes = is_placed ? 0 : probes + 1;
            j += is_placed;
        }
    }
    if (is_mine && steps_left < 0) atomic_add(found + team, capacity + 1);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    if (!c_indptr && is_mine && !member) {
        START(long, counts)[row] = found[team];
        START(uchar, teams)[row] = found[team] <= capacity ? team_bits : UCHAR_MAX;
        if (found[team] > capacity) LEAVE_ROW;
    }
    // The teams' lists are staggered, so that they lie in different banks.
    local int *list = table + (team & (4 * size - 1));
    const int length = c_indptr ? found[team] : 0;
    for (int i = member; i < length; i += size) list[i] = c_indices[c_first + i];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (int i = member; i < length; i += size) {
        const int column = list[i];
        int rank = 0;
        for (int other = 0; other < length; other++) rank += list[other] < column;
        c_indices[c_first + rank] = column;
    }
}

#endif
