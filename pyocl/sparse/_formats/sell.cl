// Kernels for sliced ELLPACK, whose layout sell_rows.cl describes.

#define INDEX_PAIR JOIN(INDEX, 2)
#define X_PARAMETERS CONST_VIEW(x), long skipped, long pitch
#include "sell_rows.cl"

INLINE INDEX column_of(Strip strip, int slot, int lane)
{
    return strip.is_banded ? banded_column(strip.words, slot, lane)
                           : strip.words[(long)slot * HEIGHT + lane];
}

#if HAS_WARPS && HEIGHT == 32 && GROUP_SIZE >= 32 && WITH_LAYOUT
#include "warp.cl"
#define TEAM WARP_
#else
#define TEAM 1
#endif
#define VALUES_BEFORE(strip) (starts[strip].x * HEIGHT)
#define KEY(lane, column) ((column) - (lane))
// With `column` as a long, Rusticl takes padding for entries.
#define FOR_EACH_PLACE(row, statement)                                      \
    const Strip strip = strip_at((row) / HEIGHT, starts, words, values);    \
    for (int slot = 0, lane = (row) % HEIGHT; slot < strip.width; slot++) { \
        const INDEX column = column_of(strip, slot, lane);                  \
        const bool is_held = column >= 0;                                   \
        global VALUE *place = strip.values + (long)slot * HEIGHT + lane;    \
        statement                                                           \
    }

#include "strips.cl"

#if WITH_LAYOUT

// Most rows of a stencil are the one before, moved one column on. Those share its cursor.
typedef struct {
    Cursor cursors[MY_LANES];
    uint lanes[MY_LANES];
    int count;
    INDEX longest;
} Merge;
// The constant lets a GPU keep the arrays in registers.
#define COUNT(merge) (TEAM > 1 ? 1 : (merge)->count)

#if ON_CPU
// Whether all rows of a whole strip are like that, which vectors can tell at once.
INLINE bool is_uniform(global const INDEX *indptr, global const INDEX *indices)
{
    const INDEX length = indptr[1] - indptr[0];
    INDEX differs = 0;
    UNROLLED for (int lane = 0; lane < HEIGHT; lane++)
        differs |= indptr[lane + 1] - indptr[lane] - length;
    if (differs || !length)
        return !differs;
    global const INDEX *first = indices + indptr[0], *last = first + (HEIGHT - 1L) * length - 4;
    JOIN(INDEX, 4) steps = vload4(0, last + length) - vload4(0, last) - 1;
    for (; first < last; first += 4)
        steps |= vload4(0, first + length) - vload4(0, first) - 1;
    return !any(steps != 0);
}
#endif

INLINE void start_merge(Merge *merge, long rows, global const INDEX *indptr,
                        global const INDEX *indices, long strip)
{
#if ON_CPU
    if ((strip + 1) * HEIGHT <= rows && is_uniform(indptr + strip * HEIGHT, indices)) {
        merge->cursors[0] = cursor_at(rows, indptr, indices, strip, 0);
        merge->lanes[0] = (1 << HEIGHT) - 1, merge->count = 1;
        merge->longest = merge->cursors[0].end - merge->cursors[0].next;
        return;
    }
#endif
    INDEX longest = 0, previous_length = -1;
    int count = 0;
    for (int lane = 0; lane < MY_LANES; lane++) {
        const Cursor cursor = cursor_at(rows, indptr, indices, strip, FIRST_LANE + lane);
        const INDEX length = cursor.end - cursor.next;
        INDEX differs = length != previous_length;
        if (!differs)
            _Pragma("nounroll") for (INDEX entry = cursor.next; entry < cursor.end; entry++)
                differs |= indices[entry] - indices[entry - length] - 1;
        if (differs)
            merge->cursors[count] = cursor, merge->lanes[count++] = 0;
        merge->lanes[count - 1] |= 1u << lane;
        longest = max(longest, length), previous_length = length;
    }
    merge->count = count, merge->longest = -least_in_team(-longest);
}

// Moves on in the rows that have `key`, and returns a bit for each.
INLINE uint take_band(Merge *merge, global const INDEX *indices, INDEX key)
{
    uint held = 0;
    for (int at = 0; at < COUNT(merge); at++)
        if (merge->cursors[at].key == key) {
            move_to(merge->cursors + at, indices, merge->cursors[at].next + 1);
            held |= merge->lanes[at];
        }
#if TEAM > 1
    const uint alike = agreeing_(held, 1);
    return held ? alike : ~alike;
#else
    return held;
#endif
}

// Gives each strip's slots and words, in whichever way takes fewer bytes.
KERNEL void measure(long rows, PATTERN, global long2 *sizes)
{
    FOR_TEAM_SHARE(at, (rows + HEIGHT - 1) / HEIGHT, TEAM) {
        Merge merge;
        start_merge(&merge, rows, indptr, indices, at);
        const long longest = merge.longest;
        const long most_bands = longest * HEIGHT * (sizeof(VALUE) + sizeof(INDEX)) /
                                (HEIGHT * sizeof(VALUE) + 2 * sizeof(INDEX));
        long bands = 0;
        for (; bands <= most_bands; bands++) {
            const INDEX key = least_key(merge.cursors, COUNT(&merge));
            if (key == NO_KEY)
                break;
            take_band(&merge, indices, key);
        }
        if (FIRST_LANE == 0)
            sizes[at] = bands <= most_bands ? (long2)(bands, 2 * bands)
                                            : (long2)(longest, HEIGHT * longest);
    }
}

KERNEL void lay_out(long rows, PATTERN, global const long2 *starts, global INDEX *words)
{
    FOR_TEAM_SHARE(at, (rows + HEIGHT - 1) / HEIGHT, TEAM) {
        const long2 size = starts[at + 1] - starts[at];
        global INDEX *word = words + starts[at].y;
        if (size.y == 2 * size.x) {
            Merge merge;
            start_merge(&merge, rows, indptr, indices, at);
            for (long slot = 0; slot < size.x; slot++) {
                const INDEX key = least_key(merge.cursors, COUNT(&merge));
                const uint held = take_band(&merge, indices, key);
                if (FIRST_LANE == 0)
                    word[2 * slot] = key, word[2 * slot + 1] = as_int(held);
            }
        } else {
            for (int lane = FIRST_LANE; lane < FIRST_LANE + MY_LANES; lane++) {
                Cursor row = cursor_at(rows, indptr, indices, at, lane);
                for (long slot = 0; slot < size.x; slot++)
                    word[slot * HEIGHT + lane] = row.next < row.end ? indices[row.next++] : -1;
            }
        }
    }
}

#endif

#if ON_CPU && IS_PLAIN

// A slot is one vector of 16 reals.
typedef JOIN(REAL, 16) Slot;
#define ALL_LANES ((1 << HEIGHT) - 1)
#define EIGHT(f, n) f(n), f(n + 1), f(n + 2), f(n + 3), f(n + 4), f(n + 5), f(n + 6), f(n + 7)
#if COMPLEX_VALUES
#define EACH_LANE(f) ((Slot)(EIGHT(f, 0)))
#define BIT(n) 1 << (n) / 2
#else
#define EACH_LANE(f) ((Slot)(EIGHT(f, 0), EIGHT(f, 8)))
#define BIT(n) 1 << (n)
#endif
// Integers as wide as the reals, for select().
typedef JOIN(SELECTOR, 16) Lanes;
#define LANE_BITS ((Lanes)(EIGHT(BIT, 0), EIGHT(BIT, 8)))

// Padding points at a zero instead of into x, which needs no branch.
#define GENERAL_X(lane) (*(word[lane] < 0 ? zero : in + word[lane]))
#define BANDED_X(lane) (*(word[1] >> (lane) & 1 ? in + (word[0] + (lane)) : zero))

INLINE Slot slot_times(Slot a, Slot b)
{
#if COMPLEX_VALUES
    return pyocl_cmul(CONJUGATE ? pyocl_conj(a) : a, b);
#else
    return a * b;
#endif
}

KERNEL void multiply(long rows, MATRIX, long columns, OPERANDS)
{
    const long strips = (rows + HEIGHT - 1) / HEIGHT;
    global const VALUE *zero = values + starts[strips].x * HEIGHT, *in = X_ROW(0);
    FOR_MY_SHARE(at, strips) {
        const Strip strip = strip_at(at, starts, words, values);
        global const Slot *slots = (global const Slot *)strip.values;
        global const INDEX *word = strip.words;
        Slot sum = 0;
        if (strip.is_banded) {
            for (int slot = 0; slot < strip.width; slot++, word += 2) {
                Slot factor;
                if (0 <= word[0] && word[0] <= columns - HEIGHT) {
                    factor = vload16(0, (global const REAL *)(in + word[0]));
                    if (word[1] != ALL_LANES)
                        factor = select(factor, (Slot)0, (LANE_BITS & (SELECTOR)word[1]) == 0);
                } else {
                    factor = EACH_LANE(BANDED_X);
                }
                sum += slot_times(slots[slot], factor);
            }
        } else {
            for (int slot = 0; slot < strip.width; slot++, word += HEIGHT)
                sum += slot_times(slots[slot], EACH_LANE(GENERAL_X));
        }
        const int lanes = min((long)HEIGHT, rows - at * HEIGHT);
#if !COMPLEX_VALUES
        if (lanes == HEIGHT) {
            global REAL *out = Y_ROW(at * HEIGHT);
            vstore16(beta == 0 ? alpha * sum : alpha * sum + beta * vload16(0, out), 0, out);
            continue;
        }
#endif
        const union { Slot whole; Sum lane[HEIGHT]; } sums = {sum};
        for (int lane = 0; lane < lanes; lane++)
            STORE(at * HEIGHT + lane, sums.lane[lane]);
    }
}

#elif ON_CPU

KERNEL void multiply(long rows, MATRIX, long columns, OPERANDS)
{
    FOR_MY_SHARE(at, (rows + HEIGHT - 1) / HEIGHT) {
        const Strip strip = strip_at(at, starts, words, values);
        for (int lane = 0; lane < min((long)HEIGHT, rows - at * HEIGHT); lane++) {
            Sum sum = 0;
            for (int slot = 0; slot < strip.width; slot++) {
                const INDEX column = column_of(strip, slot, lane);
                if (column >= 0)
                    sum += TERM(strip.values[(long)slot * HEIGHT + lane], column);
            }
            STORE(at * HEIGHT + lane, sum);
        }
    }
}

#else

KERNEL void multiply(long rows, MATRIX, long columns, OPERANDS)
{
    const size_t row = get_global_id(0);
    if (row < rows)
        STORE(row, row_sum(row, starts, words, values, PASS_VIEW(x), skipped, pitch));
}

#endif
