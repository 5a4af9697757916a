// Quickselect on a CPU: the elements that would stand at some ranks of each row, were it sorted.

// More pivots than this are forgotten, which costs only time.
#define STACK 64

// The inverse of `key_of`, but for the sign of a zero and the bits of a NaN.
static inline WORD word_of(WORD key, ORDER_PARAMETERS)
{
    if (!infinity)
        return key ^ flip;
    return key >= SIGN ? key - SIGN : (SIGN - key) | SIGN;
}

// Moves the keys up to `bound` to the front, without a branch, and returns where the others start.
static inline long partition(global WORD *keys, long start, long end, WORD bound)
{
    for (long i = start; i < end; i++) {
        const WORD key = keys[i];
        keys[i] = keys[start];
        keys[start] = key;
        start += key <= bound;
    }
    return start;
}

// The median of three keys from scattered places, so that no usual order of the input is slow.
static inline WORD pivot_of(global const WORD *keys, ulong count, ulong *state)
{
    WORD picked[3];
    for (int i = 0; i < 3; i++) {
        *state = *state * 6364136223846793005UL + 1;
        picked[i] = keys[count >> 32 ? *state % count : (*state >> 32) * count >> 32];
    }
    return max(min(picked[0], picked[1]), min(max(picked[0], picked[1]), picked[2]));
}

// A work-item takes `run` rows in turn, and has `length` keys of scratch. Rising ranks are fastest.
KERNEL void select_ranks(INPUT_VIEW(source), long rows, long length, long run, INPUT_VIEW(ranks),
                         long ranks_step, long count, ORDER_PARAMETERS, global WORD *scratch,
                         global WORD *results)
{
    const long item = get_global_id(0);
    global WORD *const keys = scratch + item * length;
    ulong state = 0;
    for (long row = item * run; row < min(rows, (item + 1) * run); row++) {
        global const WORD *const words = START(const WORD, source) + row * length;
        for (long i = 0; i < length; i++)
            keys[i] = key_of(words[i], ORDER);
        // The keys from `settled` to `start` are in their final places. No key before `start`, or
        // before one of the `cuts`, is larger than one after it.
        long settled = 0, start = 0, cuts[STACK];
        int depth = 0;
        for (long j = 0; j < count; j++) {
            const long rank = START(const long, ranks)[row * ranks_step + j];
            if (rank < settled)
                settled = start = depth = 0;
            while (depth && cuts[depth - 1] <= rank) {
                if (cuts[--depth] > start)
                    settled = start = cuts[depth];
            }
            long end = depth ? cuts[depth - 1] : length;
            while (start <= rank) {
                if (end - start == 1) {
                    start = end;
                    break;
                }
                const WORD pivot = pivot_of(keys + start, end - start, &state);
                long cut = pivot ? partition(keys, start, end, pivot - 1) : start;
                if (cut == start) {
                    // The pivot is the least key, so its equals are settled.
                    start = partition(keys, start, end, pivot);
                } else if (cut <= rank) {
                    settled = start = cut;
                } else {
                    end = cut;
                    if (depth < STACK)
                        cuts[depth++] = cut;
                }
            }
            results[row * count + j] = word_of(keys[rank], ORDER);
        }
    }
}
