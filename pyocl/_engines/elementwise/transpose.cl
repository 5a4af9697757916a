// Copies a stack of matrices into their transposes, on a CPU. Strides are in bytes.
//
// A work-item transposes one tile, in squares that fit in vector registers, and collects it in a
// buffer. So each cache line is written whole, however the rows alias.

#define EACH_LINE UNROLLED for (int line = 0; line < SIDE; line++)
// The last tile of a side also takes what is left over, in a square that overlaps the one before.
#define EACH_SQUARE(at, extent) \
    for (int next = 0, at = 0; next < extent; next += SIDE, at = min(next, extent - SIDE))
#define PAIR(n) n, n + SIDE
#define FOUR_PAIRS(n) PAIR(n), PAIR(n + 1), PAIR(n + 2), PAIR(n + 3)
#if SIDE == 8
#define INTERLEAVED(a, b, first) __builtin_shufflevector(a, b, FOUR_PAIRS(first))
#else
#define INTERLEAVED(a, b, first) \
    __builtin_shufflevector(a, b, FOUR_PAIRS(first), FOUR_PAIRS(first + 4))
#endif
#define AT(matrix, stride, line, item) (matrix + (line) * stride + (item) * (long)sizeof(ITEM))

// PoCL's vload16 and vstore16 move bytes one by one.
typedef LINE __attribute__((aligned(1))) Line;

kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(LINE)))
void transpose(long rows, long columns,
               VIEW(to), long target_start, long target_row, long target_matrix,
               CONST_VIEW(from), long source_start, long source_column, long source_matrix)
{
    const long down = (rows - SIDE) / TILE + 1, across = (columns - SIDE) / TILE + 1;
    const long band = get_global_id(0) / down, matrix = band / across;
    const long top = get_global_id(0) % down * TILE, left = band % across * TILE;
    const int height = rows - top < TILE + SIDE ? rows - top : TILE;
    const int width = columns - left < TILE + SIDE ? columns - left : TILE;
    global const uchar *source =
        AT(START(uchar, from) + source_start + matrix * source_matrix, source_column, left, top);
    global uchar *target =
        AT(START(uchar, to) + target_start + matrix * target_matrix, target_row, top, left);

    ITEM tile[TILE + SIDE][TILE + SIDE];
    EACH_SQUARE(column, width) EACH_SQUARE(row, height) {
        LINE lines[SIDE], mixed[SIDE];
        EACH_LINE lines[line] = *(global const Line *)AT(source, source_column, column + line, row);
        // Interleaving the two halves of a square log2(SIDE) times transposes it.
        UNROLLED for (int done = 1; done < SIDE; done *= 2) {
            UNROLLED for (int pair = 0; pair < SIDE / 2; pair++) {
                mixed[2 * pair] = INTERLEAVED(lines[pair], lines[pair + SIDE / 2], 0);
                mixed[2 * pair + 1] = INTERLEAVED(lines[pair], lines[pair + SIDE / 2], SIDE / 2);
            }
            EACH_LINE lines[line] = mixed[line];
        }
        EACH_LINE *(Line *)&tile[row + line][column] = lines[line];
    }
    for (int row = 0; row < height; row++)
        EACH_SQUARE(column, width)
            *(global Line *)AT(target, target_row, row, column) = *(Line *)&tile[row][column];
}
