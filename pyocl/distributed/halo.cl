// The two ends of an exchange.

// Copies what the neighbours need of x, in the order in which it is sent.
kernel void pack(long count, global const long *places, INPUT_VIEW(x), global ELEMENT *packed)
{
    long i = get_global_id(0);
    if (i < count)
        packed[i] = START(const ELEMENT, x)[places[i]];
}

// Adds the neighbours' share to the boundary rows. No row is listed twice.
kernel void add_to_rows(long count, global const long *rows, global const ELEMENT *sums, VIEW(y))
{
    long i = get_global_id(0);
    if (i < count)
        START(ELEMENT, y)[rows[i]] += sums[i];
}
