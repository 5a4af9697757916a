// Finds entries by a binary search in their rows. `places` gets the number of the matrix's entries
// that come before each (row, column), and `found` whether the next one is that entry.

kernel void locate_entries(CONST_VIEW(indptr), CONST_VIEW(indices), CONST_VIEW(rows),
                           CONST_VIEW(columns), long count, global long *places,
                           global uchar *found)
{
    const long at = get_global_id(0);
    if (at >= count)
        return;
    global const INDEX *stored = START(const INDEX, indices);
    const long row = START(const long, rows)[at], column = START(const COLUMN, columns)[at];
    const long end = START(const INDEX, indptr)[row + 1];
    long low = START(const INDEX, indptr)[row], high = end;
    while (low < high) {
        const long middle = (low + high) >> 1;
        if (stored[middle] < column)
            low = middle + 1;
        else
            high = middle;
    }
    places[at] = low;
    found[at] = low < end && stored[low] == column;
}
