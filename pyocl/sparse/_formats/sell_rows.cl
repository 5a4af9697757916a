// Sliced ELLPACK. A strip's values lie in slots of HEIGHT, one lane for each row, with zeros as
// padding. Its words say which column each lane of a slot stands for, in one of two ways:
//   general  HEIGHT words a slot: the columns, or -1 for padding.
//   banded   2 words a slot: lane 0's column, which the others follow one by one, and a bit for
//            each lane that holds an entry.
// starts[strip] is the strip's first slot and its first word. A spare zero follows the values.
//
// A solver's pass takes this file in too. Like sell.cl, sell.py then defines VALUE, INDEX,
// INDEX_PAIR, HEIGHT, BATCH, Sum, and the X_PARAMETERS with which X_AT(column) reads x.

#define MATRIX                                                               \
    global const long2 *restrict starts, global const INDEX *restrict words, \
    global VALUE *restrict values

typedef struct {
    global const INDEX *words;
    global VALUE *values;
    int width;
    bool is_banded;
} Strip;

INLINE Strip strip_at(long at, MATRIX)
{
    const long2 start = starts[at], size = starts[at + 1] - start;
    const Strip strip = {words + start.y, values + start.x * HEIGHT, size.x, size.y == 2 * size.x};
    return strip;
}

INLINE INDEX banded_column(global const INDEX *words, int slot, int lane)
{
    const INDEX_PAIR band = ((global const INDEX_PAIR *)words)[slot];
    return band.y >> lane & 1 ? band.x + lane : -1;
}

#if !ON_CPU

// Left to the compiler, the rounding could differ between those two kernels.
#if COMPLEX_VALUES
#define ADD_TERM(sum, value, factor) sum += times_value(value, factor)
#else
#define ADD_TERM(sum, value, factor) sum = fma((Sum)(value), factor, sum)
#endif

// A work-item takes a row. It asks for BATCH slots before it uses the first, to hide their latency.
#define ADD_SLOTS(COLUMN)                                                         \
    for (int first = 0; first < strip.width; first += BATCH) {                    \
        INDEX column[BATCH];                                                      \
        VALUE value[BATCH];                                                       \
        Sum factor[BATCH];                                                        \
        _Pragma("unroll") for (int k = 0; k < BATCH; k++) {                       \
            const int slot = first + k;                                           \
            column[k] = slot < strip.width ? COLUMN : -1;                         \
            value[k] = slot < strip.width ? mine[(long)slot * HEIGHT] : (VALUE)0; \
        }                                                                         \
        _Pragma("unroll") for (int k = 0; k < BATCH; k++)                         \
            factor[k] = X_AT(column[k]);                                          \
        _Pragma("unroll") for (int k = 0; k < BATCH; k++)                         \
            ADD_TERM(sum, value[k], factor[k]);                                   \
    }

// Oclgrind cannot run this with `restrict` on its parameters.
INLINE Sum row_sum(size_t row, global const long2 *starts, global const INDEX *words,
                   global VALUE *values, X_PARAMETERS)
{
    const Strip strip = strip_at(row / HEIGHT, starts, words, values);
    const int lane = row % HEIGHT;
    global const VALUE *mine = strip.values + lane;
    Sum sum = 0;
    if (strip.is_banded) {
        ADD_SLOTS(banded_column(strip.words, slot, lane))
    } else {
        ADD_SLOTS(strip.words[(long)slot * HEIGHT + lane])
    }
    return sum;
}

#endif
