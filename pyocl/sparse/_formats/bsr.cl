// Block CSR with square blocks of side HEIGHT, each stored column by column, so that a strip is
// one dense column-major matrix. starts[strip] is its first block. Zeros pad what a block lacks,
// and each row of a block has MASK_BYTES with a bit for every entry that it really holds.

#define MASK_BYTES ((HEIGHT + 7) / 8)
#define MATRIX                                                                      \
    global const long *restrict starts, global const INDEX *restrict block_columns, \
    global const uchar *restrict masks, global VALUE *restrict values

#define TEAM 1
#define VALUES_BEFORE(strip) (starts[strip] * HEIGHT * HEIGHT)
#define KEY(lane, column) ((column) / HEIGHT)
#define FOR_EACH_PLACE(row, statement)                                                             \
    for (long block = starts[(row) / HEIGHT]; block < starts[(row) / HEIGHT + 1]; block++)         \
        for (int j = 0, lane = (row) % HEIGHT; j < HEIGHT; j++) {                                  \
            const bool is_held = masks[(block * HEIGHT + lane) * MASK_BYTES + j / 8] >> j % 8 & 1; \
            const long column = (long)block_columns[block] * HEIGHT + j;                           \
            global VALUE *place = values + (block * HEIGHT + j) * HEIGHT + lane;                   \
            statement                                                                              \
        }

#include "strips.cl"

#if WITH_LAYOUT

// Moves a row past a block, and returns a bit for each of its entries there.
INLINE ulong take_block(Cursor *cursor, global const INDEX *indices, INDEX key)
{
    ulong held = 0;
    INDEX entry = cursor->next;
    // Rusticl gets a loop on the cursor's own key wrong.
    for (; entry < cursor->end && indices[entry] - key * HEIGHT < HEIGHT; entry++)
        held |= (ulong)1 << (indices[entry] - key * HEIGHT);
    move_to(cursor, indices, entry);
    return held;
}

// Gives each strip's number of blocks.
KERNEL void measure(long rows, PATTERN, global long *sizes)
{
    FOR_MY_SHARE(at, rows / HEIGHT) {
        Cursor cursors[HEIGHT];
        for (int lane = 0; lane < HEIGHT; lane++)
            cursors[lane] = cursor_at(rows, indptr, indices, at, lane);
        long blocks = 0;
        for (INDEX key; (key = least_key(cursors, HEIGHT)) != NO_KEY; blocks++)
            for (int lane = 0; lane < HEIGHT; lane++)
                take_block(cursors + lane, indices, key);
        sizes[at] = blocks;
    }
}

KERNEL void lay_out(long rows, PATTERN, global const long *starts, global INDEX *block_columns,
                    global uchar *masks)
{
    FOR_MY_SHARE(at, rows / HEIGHT) {
        Cursor cursors[HEIGHT];
        for (int lane = 0; lane < HEIGHT; lane++)
            cursors[lane] = cursor_at(rows, indptr, indices, at, lane);
        for (long block = starts[at]; block < starts[at + 1]; block++) {
            const INDEX key = block_columns[block] = least_key(cursors, HEIGHT);
            for (int lane = 0; lane < HEIGHT; lane++) {
                const ulong held = take_block(cursors + lane, indices, key);
                for (int byte = 0; byte < MASK_BYTES; byte++)
                    masks[(block * HEIGHT + lane) * MASK_BYTES + byte] = held >> 8 * byte;
            }
        }
    }
}

#endif

// Padding changes a sum only by making it NaN, where x is not finite. So the product ignores the
// masks, and such a row is added up again without its padding.
#if WIDTH == 1 && !COMPLEX_ELEMENTS
#define HAS_NAN(sum) isnan(sum)
#else
#define HAS_NAN(sum) any(isnan(sum))
#endif
#define FINISH(row, sum)                                                     \
    do {                                                                     \
        Sum total = sum;                                                     \
        if (HAS_NAN(total)) {                                                \
            total = 0;                                                       \
            FOR_EACH_PLACE(row, if (is_held) total += TERM(*place, column);) \
        }                                                                    \
        STORE(row, total);                                                   \
    } while (0)

#if ON_CPU && IS_PLAIN

// A block's column is read as PACKS vectors. The last may reach into the next column, or into
// the spare values at the end; those lanes are never used.
#define REALS (HEIGHT * (1 + COMPLEX_VALUES))
#define PACKS ((REALS + PACK_SIZE - 1) / PACK_SIZE)
typedef JOIN(REAL, PACK_SIZE) Pack;
typedef union {
    Pack packs[PACKS];
    Sum lane[HEIGHT];
} Sums;

KERNEL void multiply(long rows, MATRIX, int per_row, OPERANDS)
{
    global const REAL *in = (global const REAL *)X_ROW(0);
    FOR_MY_SHARE(at, rows / HEIGHT) {
        // The columns times x's real parts, and times its imaginary parts.
        Pack by_real[PACKS], by_imaginary[PACKS];
        // Rusticl would read {0} through a hidden argument, and warn of that in a branch.
#pragma unroll
        for (int k = 0; k < PACKS; k++)
            by_real[k] = by_imaginary[k] = 0;
        const long end = starts[at + 1];
        for (long block = starts[at]; block < end; block++) {
            global const REAL *column = (global const REAL *)(values + block * HEIGHT * HEIGHT);
            global const REAL *factor = in + (long)block_columns[block] * REALS;
            for (int j = 0; j < HEIGHT; j++, column += REALS, factor += 1 + COMPLEX_VALUES) {
#pragma unroll
                for (int k = 0; k < PACKS; k++) {
                    const Pack pack = JOIN(vload, PACK_SIZE)(k, column);
                    by_real[k] += pack * factor[0];
                    if (COMPLEX_VALUES)
                        by_imaginary[k] += pack * factor[1];
                }
            }
        }
        Sums sums;
#pragma unroll
        for (int k = 0; k < PACKS; k++) {
#if COMPLEX_VALUES
            if (CONJUGATE)
                by_real[k] = pyocl_conj(by_real[k]), by_imaginary[k] = pyocl_conj(by_imaginary[k]);
            by_real[k] += pyocl_times_i(by_imaginary[k]);
#endif
            sums.packs[k] = by_real[k];
        }
        for (int lane = 0; lane < HEIGHT; lane++) {
            const long row = at * HEIGHT + lane;
            FINISH(row, sums.lane[lane]);
        }
    }
}

#elif ON_CPU

KERNEL void multiply(long rows, MATRIX, int per_row, OPERANDS)
{
    FOR_MY_SHARE(at, rows / HEIGHT) {
        for (long row = at * HEIGHT; row < (at + 1) * HEIGHT; row++) {
            Sum sum = 0;
            FOR_EACH_PLACE(row, sum += TERM(*place, column);)
            FINISH(row, sum);
        }
    }
}

#else

// A strip has per_row work-items for each of its rows. They take turns at its columns, so that
// together they read neighbouring values.
KERNEL void multiply(long rows, MATRIX, int per_row, OPERANDS)
{
    local Sum sums[GROUP_SIZE];
    const uint item = get_local_id(0), per_strip = per_row * HEIGHT;
    const uint per_group = GROUP_SIZE / per_strip, nth = item / per_strip, member = item - nth * per_strip;
    const long at = get_group_id(0) * per_group + nth;
    const bool has_work = nth < per_group && at * HEIGHT < rows;
    Sum sum = 0;
    if (has_work) {
        const long start = starts[at];
        const uint width = (starts[at + 1] - start) * HEIGHT;
        global const INDEX *mine = block_columns + start;
        global const VALUE *place = values + start * HEIGHT * HEIGHT + member;
        for (uint first = member / HEIGHT; first < width; first += BATCH * per_row) {
            VALUE value[BATCH];
            Sum factor[BATCH];
            INDEX column[BATCH];
#pragma unroll
            for (int k = 0; k < BATCH; k++, place += per_strip) {
                const uint j = first + k * per_row;
                column[k] = j < width ? mine[j / HEIGHT] * HEIGHT + (INDEX)(j % HEIGHT) : -1;
                value[k] = j < width ? *place : (VALUE)0;
            }
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                factor[k] = X_AT(column[k]);
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                sum += times_value(value[k], factor[k]);
        }
    }
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (has_work && member < HEIGHT) {
        const long row = at * HEIGHT + member;
        for (int part = 1; part < per_row; part++)
            sum += sums[item + part * HEIGHT];
        FINISH(row, sum);
    }
}

#endif
