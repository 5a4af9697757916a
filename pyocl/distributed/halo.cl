// The two ends of an exchange. Starts count elements.

// Copies what the neighbours need of x, in the order in which it is sent.
kernel void pack(long count, global const long *places, global const ELEMENT *x, long x_start,
                 global ELEMENT *packed)
{
    long i = get_global_id(0);
    if (i < count)
        packed[i] = x[x_start + places[i]];
}

// Adds the neighbours' share to the boundary rows. No row is listed twice.
kernel void add_to_rows(long count, global const long *rows, global const ELEMENT *sums,
                        global ELEMENT *y, long y_start)
{
    long i = get_global_id(0);
    if (i < count)
        y[y_start + rows[i]] += sums[i];
}
