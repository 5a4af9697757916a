// The transpose of compressed rows, as a stable counting sort of the entries by their columns.

#define AT(name) START(INDEX, name)
#define RESULT VIEW(order), VIEW(new_indices), VIEW(new_data)
#define PUT(place, entry, row)                                          \
    AT(order)[place] = entry, AT(new_indices)[place] = row,             \
    START(VALUE, new_data)[place] = START(const VALUE, data)[entry]

#if IN_CHUNKS

// Each work-item takes a chunk of the entries, and has a count of its own for each column.
#define COUNT_OF(entry) AT(counts)[AT(indices)[entry] * get_global_size(0) + get_global_id(0)]

KERNEL void count_entries(INPUT_VIEW(indices), long entries, long chunk, VIEW(counts))
{
    const long first = get_global_id(0) * chunk, last = min(first + chunk, entries);
    for (long entry = first; entry < last; entry++) COUNT_OF(entry)++;
}

#else

// `slots` numbers each column's entries, in an order that varies.
KERNEL void count_entries(
    INPUT_VIEW(indices), long entries, VIEW(counts), VIEW(slots), int longest, VIEW(is_too_long))
{
    const long entry = get_global_id(0);
    if (entry >= entries) return;
    const int slot = AT(slots)[entry] = atomic_inc(START(int, counts) + AT(indices)[entry]);
    if (slot == longest) atomic_or(START(int, is_too_long), 1);
}

KERNEL void group_entries(
    INPUT_VIEW(indices), long entries, INPUT_VIEW(starts), INPUT_VIEW(slots), VIEW(grouped))
{
    const long entry = get_global_id(0);
    if (entry < entries) AT(grouped)[AT(starts)[AT(indices)[entry]] + AT(slots)[entry]] = entry;
}

#endif

INLINE INDEX row_of(INDEX entry, global const INDEX *indptr, INDEX rows)
{
    INDEX row = 0;
    for (INDEX span = rows; span > 1; span -= span >> 1)
        row += indptr[row + (span >> 1)] <= entry ? span >> 1 : 0;
    return row;
}

#if IN_CHUNKS

// By now the counts are those of all earlier entries of the result.
KERNEL void move_entries(
    INPUT_VIEW(data), INPUT_VIEW(indices), INPUT_VIEW(indptr), long rows, long entries, long chunk,
    VIEW(counts), RESULT)
{
    const long first = get_global_id(0) * chunk, last = min(first + chunk, entries);
    long entry = first;
    for (INDEX row = row_of(first, AT(indptr), rows); entry < last; row++)
        for (const long end = min((long)AT(indptr)[row + 1], last); entry < end; entry++) {
            const INDEX place = COUNT_OF(entry)++;
            PUT(place, entry, row);
        }
}

#else

// `grouped` has the entries column by column. Unless `is_sorted`, each finds its rank in its column.
KERNEL void move_entries(
    INPUT_VIEW(data), INPUT_VIEW(indices), INPUT_VIEW(indptr), long rows, long entries,
    INPUT_VIEW(starts), INPUT_VIEW(grouped), int is_sorted, RESULT)
{
    if (get_global_id(0) >= entries) return;
    INDEX place = get_global_id(0);
    const INDEX entry = AT(grouped)[place];
    if (!is_sorted) {
        const INDEX column = AT(indices)[entry], end = AT(starts)[column + 1];
        place = AT(starts)[column];
        for (INDEX other = place; other < end; other++) place += AT(grouped)[other] < entry;
    }
    PUT(place, entry, row_of(entry, AT(indptr), rows));
}

#endif
