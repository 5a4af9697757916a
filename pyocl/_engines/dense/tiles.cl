// What the kernels for C = alpha A B + beta C share, whose work-groups each take a tile of C.
// Steps count elements.

#if IS_COMPLEX
#include <pyocl/complex_products.h>
#endif

// The bits of `flags`.
#define CONJUGATES_A 1
#define CONJUGATES_B 2
#define ONLY_LOWER 4

#define BATCH_PARAMETERS(axis) \
    , uint extent##axis, long c_step##axis, long a_step##axis, long b_step##axis
#define TARGET_PARAMETERS \
    VIEW(c), long c_row, long c_column, long rows, long columns, SUM alpha, SUM beta, uint flags
#define PARAMETERS                                                                           \
    TARGET_PARAMETERS, INPUT_VIEW(a), long a_row, long a_depth, INPUT_VIEW(b), long b_depth, \
    long b_column, long depth, long slice_depth, uint matrices BATCH_AXES(BATCH_PARAMETERS)

#define FOLLOW_AXIS(axis)                          \
    c_start += rest % extent##axis * c_step##axis; \
    a_start += rest % extent##axis * a_step##axis; \
    b_start += rest % extent##axis * b_step##axis; \
    rest /= extent##axis;
#define FIND_MATRICES(number)                   \
    long c_start = 0, a_start = 0, b_start = 0; \
    uint rest = number;                         \
    BATCH_AXES(FOLLOW_AXIS)

// Groups that run at the same time take tiles from BAND rows of tiles, column by column, and so
// find most of both operands in the cache.
//
// A work-group's part: a tile of C, over a slice of the depth. With several slices, C is
// contiguous, and has the whole stack once for each.
#define FIND_TILE(tile_rows, tile_columns)                                                 \
    const uint across = (columns + tile_columns - 1) / tile_columns;                       \
    const uint down = (rows + tile_rows - 1) / tile_rows, group = get_group_id(0);         \
    const uint layer = group / (across * down), tile = group % (across * down);            \
    const uint band = tile / across / BAND * BAND, in_band = tile - band * across;         \
    const uint band_rows = min(BAND, down - band), slice = layer / matrices;               \
    const long top = (long)(band + in_band % band_rows) * tile_rows;                       \
    const long left = (long)(in_band / band_rows) * tile_columns;                          \
    const long front = slice * slice_depth;                                                \
    const int height = min(rows - top, (long)tile_rows);                                   \
    const int width = min(columns - left, (long)tile_columns);                             \
    const bool is_skipped = flags & ONLY_LOWER && left >= top + height;                    \
    const int length = is_skipped ? 0 : min(depth - front, slice_depth);                   \
    FIND_MATRICES(layer % matrices)                                                        \
    global const ELEMENT *a_tile = START(const ELEMENT, a) + a_start                       \
                                   + top * a_row + front * a_depth;                        \
    global const ELEMENT *b_tile = START(const ELEMENT, b) + b_start                       \
                                   + left * b_column + front * b_depth;                    \
    global RESULT *c_tile = START(RESULT, c) + c_start + slice * rows * columns * matrices \
                            + top * c_row + left * c_column;

// x, y and sum have the type SUM.
#if IS_BOOL
// Any byte but 0 is true.
#define ADD_PRODUCT(sum, x, y) sum |= min((SUM)((x) != 0), y)
#elif IS_COMPLEX
#define ADD_PRODUCT(sum, x, y) (sum += (x).even * (y), sum += (x).odd * pyocl_times_i(y))
#else
#define ADD_PRODUCT(sum, x, y) sum += (x) * (y)
#endif

#if IS_COMPLEX
// A real factor must not turn an infinite part into NaN.
INLINE SUM scaled(SUM factor, SUM z)
{
    SUM product = factor.x * z;
    if (factor.y != 0)
        product += factor.y * (SUM)(-z.y, z.x);
    return product;
}
#define READS_TARGET (beta.x != 0 || beta.y != 0)
#define CONJUGATED(z, flag) (SUM)((z).x, flags & flag ? -(z).y : (z).y)
#else
#define scaled(factor, x) (factor * (x))
#define READS_TARGET (beta != 0)
#define CONJUGATED(x, flag) (x)
#endif

#if RESULT_IS_HALF
// RESULT is ushort.
INLINE float widened(ushort bits) { return vload_half(0, (const half *)&bits); }
INLINE ushort rounded(float x)
{
    ushort bits;
    vstore_half_rte(x, 0, (half *)&bits);
    return bits;
}
#else
#define widened(x) (x)
#define rounded(x) (x)
#endif

#define UPDATE(place, sum)                           \
    {                                                \
        SUM updated = scaled(alpha, sum);            \
        if (READS_TARGET)                            \
            updated += scaled(beta, widened(place)); \
        place = rounded(updated);                    \
    }
