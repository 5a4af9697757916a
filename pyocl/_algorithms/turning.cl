// Copies a stack of matrices of bytes into their transposes, on a CPU.
//
// A work-item turns one tile, in squares that fit in vector registers, and collects it in a
// buffer. So each cache line is written whole, however the rows alias.

#define UNROLLED _Pragma("unroll")
#define EACH_LINE UNROLLED for (int line = 0; line < 16; line++)
// The last tile of a side also takes what is left over, in a square that overlaps the one before.
#define EACH_SQUARE(at, extent) \
    for (int next = 0, at = 0; next < extent; next += 16, at = min(next, extent - 16))
#define FOUR_PAIRS(n) n, n + 16, n + 1, n + 17, n + 2, n + 18, n + 3, n + 19
#define INTERLEAVED(a, b, first) \
    __builtin_shufflevector(a, b, FOUR_PAIRS(first), FOUR_PAIRS(first + 4))

// PoCL's vload16 and vstore16 move bytes one by one.
typedef uchar16 __attribute__((aligned(1))) Line;

kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(uchar16)))
void turn(long rows, long columns,
          global uchar *target, long target_start, long target_row, long target_matrix,
          global const uchar *source, long source_start, long source_column, long source_matrix)
{
    const long down = (rows - 16) / TILE + 1, across = (columns - 16) / TILE + 1;
    const long band = get_global_id(0) / down, matrix = band / across;
    const long top = get_global_id(0) % down * TILE, left = band % across * TILE;
    const int height = rows - top < TILE + 16 ? rows - top : TILE;
    const int width = columns - left < TILE + 16 ? columns - left : TILE;
    source += source_start + matrix * source_matrix + left * source_column + top;
    target += target_start + matrix * target_matrix + top * target_row + left;

    uchar tile[TILE + 16][TILE + 16];
    EACH_SQUARE(column, width) EACH_SQUARE(row, height) {
        uchar16 lines[16], mixed[16];
        EACH_LINE
            lines[line] = *(global const Line *)(source + (column + line) * source_column + row);
        // Interleaving the two halves of a square four times transposes it.
        UNROLLED for (int turn = 0; turn < 4; turn++) {
            UNROLLED for (int pair = 0; pair < 8; pair++) {
                mixed[2 * pair] = INTERLEAVED(lines[pair], lines[pair + 8], 0);
                mixed[2 * pair + 1] = INTERLEAVED(lines[pair], lines[pair + 8], 8);
            }
            EACH_LINE lines[line] = mixed[line];
        }
        EACH_LINE *(Line *)&tile[row + line][column] = lines[line];
    }
    for (int row = 0; row < height; row++)
        EACH_SQUARE(column, width)
            *(global Line *)(target + row * target_row + column) = *(Line *)&tile[row][column];
}
