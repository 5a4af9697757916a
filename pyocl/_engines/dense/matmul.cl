// What the kernels for C = A @ B share. C is contiguous; steps count elements.

#define BATCH_PARAMETERS(axis) , ulong extent##axis, long a_step##axis, long b_step##axis
#define PARAMETERS                                                                  \
    VIEW(c), long rows, long columns, long depth, INPUT_VIEW(a), long a_row, long a_depth, \
    INPUT_VIEW(b), long b_depth, long b_column BATCH_AXES(BATCH_PARAMETERS)
#define A START(const ELEMENT, a)
#define B START(const ELEMENT, b)
#define C START(ELEMENT, c)

// A kernel for a large product may start with SET_CONSTANTS, which assigns the short sides and the
// steps of 1 to its arguments, so that the compiler knows them. UNROLLED_DEPTH is then UNROLLED.

// Most batches have one axis, and then need no division.
#define FOLLOW_AXIS(axis)                                                  \
    {                                                                      \
        const ulong outer = rest < extent##axis ? 0 : rest / extent##axis; \
        const long position = rest - outer * extent##axis;                 \
        a_matrix += position * a_step##axis;                               \
        b_matrix += position * b_step##axis;                               \
        rest = outer;                                                      \
    }
#define FIND_MATRICES(number)                                              \
    global const ELEMENT *a_matrix = A, *b_matrix = B;                     \
    ulong rest = number;                                                   \
    BATCH_AXES(FOLLOW_AXIS)

// x is one number. y and sum are numbers too, or vectors of them, of the type TYPE.
#if IS_BOOL
// Any byte but 0 is true.
#define ADD_PRODUCT(TYPE, sum, x, y) sum |= min((TYPE)((x) != 0), y)
#elif IS_COMPLEX
#define ADD_PRODUCT(TYPE, sum, x, y) (sum += (x).even * (y), sum += (x).odd * pyocl_times_i(y))
#else
#define ADD_PRODUCT(TYPE, sum, x, y) sum += (TYPE)(x) * (y)
#endif

// A work-group's part: a tile of C, over a slice of the depth. Each slice has a C of its own.
#define FIND_TILE(tile_rows, tile_columns)                                        \
    const ulong across = (columns + tile_columns - 1) / tile_columns;             \
    const ulong down = (rows + tile_rows - 1) / tile_rows;                        \
    const ulong strip = get_group_id(0) / across, layer = strip / down;           \
    const ulong slice = layer / matrices;                                         \
    const long left = (get_group_id(0) - strip * across) * tile_columns;          \
    const long top = (strip - layer * down) * tile_rows;                          \
    const long front = slice * slice_depth;                                       \
    const int height = min(rows - top, (long)tile_rows);                          \
    const int width = min(columns - left, (long)tile_columns);                    \
    const int length = min(depth - front, slice_depth);                           \
    FIND_MATRICES(layer - slice * matrices)                                       \
    global const ELEMENT *a_tile = a_matrix + top * a_row + front * a_depth;      \
    global const ELEMENT *b_tile = b_matrix + left * b_column + front * b_depth;  \
    global ELEMENT *c_tile = C + (layer * rows + top) * columns + left;
