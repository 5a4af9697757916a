// What sliced ELLPACK and block CSR share. Both store HEIGHT neighbouring rows together, as a
// strip, and pad it. strips.py defines the constants, and the including file defines:
//   MATRIX                          the parameters that hold the matrix;
//   TEAM                            how many work-items lay out a strip: 1, or a warp;
//   VALUES_BEFORE(strip)            how many values the earlier strips store;
//   KEY(lane, column)               what all entries of a slot or block can have in common;
//   FOR_EACH_PLACE(row, statement)  a loop over a row and its padding, which sets `place`,
//                                   `column` and `is_held`.

#define PATTERN global const INDEX *restrict indptr, global const INDEX *restrict indices
#define NO_KEY ((INDEX)(sizeof(INDEX) == 4 ? INT_MAX : LONG_MAX))

// The i-th team of neighbouring work-items takes the i-th run of neighbouring numbers below count.
#define FOR_TEAM_SHARE(at, count, team)                                                           \
    for (long share_ = ((count) + get_global_size(0) / (team) - 1) / (get_global_size(0) / (team)), \
              at = share_ * (get_global_id(0) / (team)), stop_ = min((long)(count), at + share_); \
         at < stop_; at++)
#define FOR_MY_SHARE(at, count) FOR_TEAM_SHARE(at, count, 1)

// Whether x is one vector of the matrix's dtype, which a CPU multiplies by several rows at once.
#define IS_PLAIN (!HAS_PITCH && COMPLEX_VALUES == COMPLEX_ELEMENTS)

#if WITH_LAYOUT

// A merge goes through a strip's sorted rows side by side, in the order of KEY(lane, column). Each
// of the TEAM work-items that share the strip has MY_LANES of them, from FIRST_LANE on.
#define MY_LANES (HEIGHT / TEAM)
#define FIRST_LANE ((int)(get_local_id(0) % TEAM))
typedef struct {
    INDEX next, end, key;
    int lane;
} Cursor;

INLINE void move_to(Cursor *cursor, global const INDEX *indices, INDEX entry)
{
    cursor->next = entry;
    cursor->key = entry < cursor->end ? KEY(cursor->lane, indices[entry]) : NO_KEY;
}

INLINE Cursor cursor_at(long rows, global const INDEX *indptr, global const INDEX *indices,
                        long strip, int lane)
{
    const long row = strip * HEIGHT + lane;
    Cursor cursor;
    cursor.lane = lane, cursor.end = indptr[min(rows, row + 1)];
    move_to(&cursor, indices, indptr[min(rows, row)]);
    return cursor;
}

INLINE INDEX least_in_team(INDEX least)
{
#if TEAM > 1
    UNROLLED for (int distance = 1; distance < TEAM; distance *= 2) {
        INDEX other;
        FROM_PARTNER(INDEX, other, least, distance)
        least = min(least, other);
    }
#endif
    return least;
}

// Returns NO_KEY once every row is used up.
INLINE INDEX least_key(const Cursor *cursors, int count)
{
    INDEX least = NO_KEY;
    for (int at = 0; at < count; at++)
        least = min(least, cursors[at].key);
    return least_in_team(least);
}

// `stored` counts the values with the spare ones at their end, which become zero.
KERNEL void set_values(long rows, MATRIX, long stored, global const INDEX *indptr, INPUT_VIEW(data))
{
    const long strips = (rows + HEIGHT - 1) / HEIGHT;
    FOR_MY_SHARE(row, strips * HEIGHT) {
        long entry = indptr[min(row, rows)];
        FOR_EACH_PLACE(row, *place = is_held ? START(const VALUE, data)[entry++] : (VALUE)0;)
    }
    if (get_global_id(0) == 0)
        for (long spare = VALUES_BEFORE(strips); spare < stored; spare++)
            values[spare] = 0;
}

KERNEL void to_csr(long rows, MATRIX, global const INDEX *indptr, global INDEX *indices,
                   global VALUE *data)
{
#if !ON_CPU
    // A work-item has one row. Short ones meet in local memory, so that the group's writes coalesce.
    enum { ROOM = STAGED_BYTES / (sizeof(VALUE) + sizeof(INDEX)) };
    local VALUE staged_data[ROOM];
    local INDEX staged_indices[ROOM];
    const long top = get_group_id(0) * GROUP_SIZE, mine = get_global_id(0);
    const long first = indptr[min(top, rows)], count = indptr[min(top + GROUP_SIZE, rows)] - first;
    if (count <= ROOM && mine < rows) {
        int at = indptr[mine] - first;
        FOR_EACH_PLACE(mine, if (is_held) { staged_indices[at] = column; staged_data[at++] = *place; })
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (count <= ROOM) {
        for (int at = get_local_id(0); at < count; at += GROUP_SIZE)
            indices[first + at] = staged_indices[at], data[first + at] = staged_data[at];
        return;
    }
#endif
    FOR_MY_SHARE(row, rows) {
        long entry = indptr[row];
        FOR_EACH_PLACE(row, if (is_held) { indices[entry] = column; data[entry++] = *place; })
    }
}

KERNEL void diagonal_blocks(long rows, MATRIX, long size, global VALUE *out)
{
    FOR_MY_SHARE(row, rows) {
        const long first = row - row % size;
        FOR_EACH_PLACE(row, if (is_held && first <= column && column < first + size)
                                out[row * size + column - first] = *place;)
    }
}

#endif
