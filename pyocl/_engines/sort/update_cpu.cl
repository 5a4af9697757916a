// Updates rows in the order of the indices, on a CPU. It follows update.cl.

#ifdef IN_ORDER
// Each work-item goes through all the indices, and takes those in its own `share` of the rows.
KERNEL void in_order(OPERANDS, long begin, long end, long share)
{
    const long first = get_group_id(0) * share, own = min(share, extent - first);
    if (columns == 1) {
        for (long at = begin; at < end; at++) {
            const long index = INDEX_AT(at), row = index < 0 ? index + extent : index;
            if ((ulong)(row - first) < (ulong)own)
                UPDATE(row, 0, VALUE_AT(at, 0));
        }
        return;
    }
    for (long at = begin; at < end; at++) {
        const long index = INDEX_AT(at), row = index < 0 ? index + extent : index;
        if ((ulong)(row - first) < (ulong)own)
            for (long column = 0; column < columns; column++)
                UPDATE(row, column, VALUE_AT(at, column));
    }
}
#endif
