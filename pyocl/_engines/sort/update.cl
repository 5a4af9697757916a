// Updates the rows of `target` that indices choose, each once for every time that it is chosen.
//
// `updated_` is an element's next value, and `merged_` makes one operand that acts as two do.
// Each kernel is built only if its name, in capitals, is defined. An index out of range, as after
// another thread's write, is left out.

#define OPERANDS                                                                    \
    VIEW(target), long extent, long step, long column_step, INPUT_VIEW(values),     \
        long value_step, long value_column_step, INPUT_VIEW(indices), long columns
#define INDEX_AT(at) START(const INDEX, indices)[at]
#define TARGET_AT(row, column) \
    ((global TARGET *)(START(uchar, target) + (row) * step + (column) * column_step))
#define VALUE_AT(at, column)                                                  \
    (*(global const VALUE *)(START(const uchar, values) + (at) * value_step + \
                             (column) * value_column_step))

INLINE TARGET updated(TARGET old, VALUE value)
{
#if IS_HALF
    ushort bits;
    vstore_half_rte(UPDATED(old, value), 0, (half *)&bits);
    return bits;
#else
    return UPDATED(old, value);
#endif
}

#define UPDATE(row, column, value) \
    *TARGET_AT(row, column) = updated(*TARGET_AT(row, column), value)

// Declares which of `count` parts a work-item has, and in which column.
#define TAKE_PART(count)                                           \
    const long item = get_global_id(0);                            \
    const long part = columns == 1 ? item : item / columns;        \
    const long column = item - part * columns;                     \
    if (part >= (count))                                           \
        return;

#ifdef ADD_ATOMICALLY
// For integers, whose sum is the same in any order. OpenCL 1.2 has atomics of 32 bits only.
KERNEL void add_atomically(OPERANDS, long count)
{
    TAKE_PART(count)
    const long index = INDEX_AT(part), row = index < 0 ? index + extent : index;
    if ((ulong)row >= (ulong)extent)
        return;
    const ulong change = updated(0, VALUE_AT(part, column));
    global uint *const words = (global uint *)TARGET_AT(row, column);
    const uint low = change, before = atomic_add(words, low);
    const uint high = (uint)(change >> 32) + (before + low < before);
    if (sizeof(TARGET) == 8 && high)
        atomic_add(words + 1, high);
}
#endif

#ifdef WHOLE_RUNS
// The indices are sorted, and `order` has each one's value. The first of a run does all its work.
KERNEL void whole_runs(OPERANDS, long count, global const long *restrict order)
{
    TAKE_PART(count)
    const INDEX row = INDEX_AT(part);
    if (row >= extent || (part && INDEX_AT(part - 1) == row))
        return;
    TARGET element = *TARGET_AT(row, column);
    for (long at = part; at < count && INDEX_AT(at) == row; at++)
        element = updated(element, VALUE_AT(order[at], column));
    *TARGET_AT(row, column) = element;
}
#endif

#ifdef MERGE_RUNS
// The indices are sorted, and `order`, unless null, has each one's value. A work-item merges the
// runs among ITEMS of them. It applies those that another index follows, which no other work-item
// can then apply, and leaves its last to the next launch. The last launch has null for that.
KERNEL void merge_runs(OPERANDS, long count, global const long *restrict order,
                       global INDEX *restrict left_indices, global VALUE *restrict left_values)
{
    TAKE_PART((count + ITEMS - 1) / ITEMS)
    const long first = part * ITEMS;
    // Without branches, the loads are in flight together.
    INDEX rows[ITEMS];
    VALUE operands[ITEMS];
    UNROLLED for (int k = 0; k < ITEMS; k++) {
        const long at = min(first + k, count - 1);
        rows[k] = INDEX_AT(at);
        operands[k] = VALUE_AT(order ? order[at] : at, column);
    }
    INDEX row = rows[0];
    VALUE total = operands[0];
    UNROLLED for (int k = 1; k < ITEMS; k++) {
        if (rows[k] != row) {
            if (row < extent)
                UPDATE(row, column, total);
            row = rows[k];
            total = operands[k];
        } else if (first + k < count) {
            total = merged_(0, total, operands[k]);
        }
    }
    if (left_values) {
        left_values[item] = total;
        if (!column)
            left_indices[part] = row;
    } else if (row < extent) {
        UPDATE(row, column, total);
    }
}
#endif
