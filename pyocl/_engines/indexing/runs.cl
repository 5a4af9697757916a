// Says for each of `count` places which run holds it. `ends` are the runs' ascending ends, the
// last of which is `count`.

// The first run from `low` on that ends after `place`. Doubling steps find a near one quickly.
static inline long run_at(global const long *ends, long runs, long low, long place, long stride)
{
    long high = min(low + stride - 1, runs - 1);
    // llvmpipe's idle lanes load zeros, and would loop for ever without the first condition.
    for (; high < runs - 1 && ends[high] <= place; stride *= 2) {
        low = high + 1;
        high = min(high + stride, runs - 1);
    }
    while (low < high) {
        const long middle = (low + high) >> 1;
        if (ends[middle] <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

kernel void run_numbers(global const long *ends, long runs, global long *numbers, long count)
{
    const long first = (long)get_global_id(0) * PLACES, stop = min(count, first + PLACES);
    long run = 0;
    for (long place = first; place < stop; place++)
        numbers[place] = run = run_at(ends, runs, run, place, place == first ? runs : 1);
}
