// The product on a CPU. A work-item copies STEP layers of its tile into the order in which the
// innermost loop reads them, which then keeps REACH rows of two vectors in registers.

#define PANEL (2 * LANES)

typedef union {
    VECTOR vector[2];
    ELEMENT element[PANEL];
} Line;

// Copies `lines` x `layers` elements to `target[line * STEP + layer]`; zeros complete the last rows.
void pack_a(local ELEMENT *target, global const ELEMENT *source, long line_step, long layer_step,
            int lines, int layers)
{
    if (abs(layer_step) <= abs(line_step)) {
        for (int i = 0; i < lines; i++) {
            int k = 0;
            if (layer_step == 1)
                for (; k + LANES <= layers; k += LANES)
                    *(local VECTOR *)(target + i * A_PITCH + k) = LOAD(source + i * line_step + k);
            for (; k < layers; k++)
                target[i * A_PITCH + k] = source[i * line_step + k * layer_step];
        }
    } else {
        for (int k = 0; k < layers; k++)
            for (int i = 0; i < lines; i++)
                target[i * A_PITCH + k] = source[i * line_step + k * layer_step];
    }
    for (int i = lines; i % REACH; i++)
        for (int k = 0; k < layers; k++)
            target[i * A_PITCH + k] = 0;
}

// Copies `lines` x `layers` elements to panels of PANEL lines; zeros complete the last panel.
void pack_b(local Line *target, global const ELEMENT *source, long line_step, long layer_step,
            int lines, int layers)
{
    const int whole = line_step == 1 ? lines / PANEL : 0;
    for (int k = 0; k < layers; k++)
        for (int panel = 0; panel < whole; panel++)
            UNROLLED for (int v = 0; v < 2; v++)
                target[panel * B_PITCH + k].vector[v] =
                    LOAD(source + k * layer_step + panel * PANEL + v * LANES);
    for (int panel = whole; panel * PANEL < lines; panel++) {
        const int count = min(PANEL, lines - panel * PANEL);
        for (int k = 0; k < layers; k++) {
            local Line *line = target + panel * B_PITCH + k;
            line->vector[0] = line->vector[1] = 0;
            for (int j = 0; j < count; j++)
                line->element[j] = source[(panel * PANEL + j) * line_step + k * layer_step];
        }
    }
}

#if IS_BOOL
#define MERGED(x, y) ((x) | (y))
#else
#define MERGED(x, y) ((x) + (y))
#endif

// Sets `height` x `width` elements of C to the product of packed operands, or adds it to them.
void multiply_panel(global ELEMENT *c, long c_row, int height, int width, bool adds,
                    local const ELEMENT *a, local const Line *b, int layers)
{
    VECTOR sums[REACH][2];
    UNROLLED for (int i = 0; i < REACH; i++) sums[i][0] = sums[i][1] = 0;
    _Pragma("unroll 4") for (int k = 0; k < layers; k++) {
        const VECTOR first = b[k].vector[0], second = b[k].vector[1];
        UNROLLED for (int i = 0; i < REACH; i++) {
            const ELEMENT x = a[i * A_PITCH + k];
            ADD_PRODUCT(VECTOR, sums[i][0], x, first);
            ADD_PRODUCT(VECTOR, sums[i][1], x, second);
        }
    }
    if (height >= REACH && width >= PANEL) {
        UNROLLED for (int i = 0; i < REACH; i++)
            UNROLLED for (int v = 0; v < 2; v++) {
                global ELEMENT *place = c + i * c_row + v * LANES;
                STORE(adds ? MERGED(LOAD(place), sums[i][v]) : sums[i][v], place);
            }
        return;
    }
    Line edge[REACH];
    UNROLLED for (int i = 0; i < REACH; i++)
        UNROLLED for (int v = 0; v < 2; v++) edge[i].vector[v] = sums[i][v];
    for (int i = 0; i < min(height, REACH); i++)
        for (int j = 0; j < min(width, PANEL); j++) {
            const ELEMENT sum = edge[i].element[j];
            c[i * c_row + j] = adds ? MERGED(c[i * c_row + j], sum) : sum;
        }
}

// The hint stops a compiler from vectorising across work-items as well.
KERNEL __attribute__((vec_type_hint(VECTOR)))
void multiply(PARAMETERS, long tile_rows, ulong matrices, long slice_depth)
{
    local VECTOR a_storage[BLOCK_ROWS * A_PITCH / LANES];
    local Line b_packed[TILE_COLUMNS / PANEL * B_PITCH];
    local ELEMENT *a_packed = (local ELEMENT *)a_storage;
    FIND_TILE(tile_rows, TILE_COLUMNS)

    for (int k = 0; k < length; k += STEP) {
        const int layers = min(STEP, length - k);
        pack_b(b_packed, b_tile + k * b_depth, b_column, b_depth, width, layers);
        for (int block = 0; block < height; block += BLOCK_ROWS) {
            const int lines = min(BLOCK_ROWS, height - block);
            pack_a(a_packed, a_tile + block * a_row + k * a_depth, a_row, a_depth, lines, layers);
            for (int i = 0; i < lines; i += REACH)
                for (int j = 0; j < width; j += PANEL)
                    multiply_panel(c_tile + (block + i) * columns + j, columns, lines - i,
                                   width - j, k > 0, a_packed + i * A_PITCH,
                                   b_packed + j / PANEL * B_PITCH, layers);
        }
    }
}
