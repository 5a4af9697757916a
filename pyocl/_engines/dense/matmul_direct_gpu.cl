// Short products, too small to fill a tile, with a work-item for a few elements of C.
//
// Loads are the limit, so ITEM_ROWS x ITEM_COLUMNS elements share theirs. The rows are `down` apart
// and the columns `across`, so that neighbouring work-items store to neighbouring places.

#define EACH_ROW UNROLLED for (int i = 0; i < ITEM_ROWS; i++)
#define EACH_COLUMN UNROLLED for (int j = 0; j < ITEM_COLUMNS; j++)
// Past an edge, a work-item repeats its first row or column. Mesa miscompiles a guarded store here.
#define ROW (top + i * down < rows ? top + i * down : top)
#define COLUMN (left + j * across < columns ? left + j * across : left)

#if IS_HALF
#define LOAD(space, place) vload_half(0, (space const half *)(place))
#define STORE(place, sum) vstore_half_rte(sum, 0, (global half *)(place))
#else
#define LOAD(space, place) *(place)
#define STORE(place, sum) *(place) = sum
#endif

// Neighbours in a row of A, loaded as one. Mesa's compiler crashes on the copy of a struct.
typedef union { RUN_VECTOR vector; ELEMENT at[RUN]; } Run;

kernel void multiply(PARAMETERS, ulong count)
{
    SET_CONSTANTS
    const ulong at = get_global_id(0);
    if (at >= count)
        return;
    const long across = (columns + ITEM_COLUMNS - 1) / ITEM_COLUMNS;
    const long down = (rows + ITEM_ROWS - 1) / ITEM_ROWS;
    const ulong line = at / across, number = line < down ? 0 : line / down;
    const long left = at - line * across, top = line - number * down;
    FIND_MATRICES(number)

    SUM sums[ITEM_ROWS][ITEM_COLUMNS];
    EACH_ROW EACH_COLUMN sums[i][j] = 0;
    UNROLLED_DEPTH for (int k = 0; k < (int)depth; k += RUN)
        EACH_ROW {
            Run run;
            run.vector = *(global const RUN_VECTOR *)(a_matrix + ROW * a_row + k * a_depth);
            UNROLLED for (int n = 0; n < RUN; n++)
                EACH_COLUMN {
                    const SUM x = LOAD(private, run.at + n);
                    const SUM y = LOAD(global, b_matrix + (k + n) * b_depth + COLUMN * b_column);
                    ADD_PRODUCT(SUM, sums[i][j], x, y);
                }
        }
    EACH_ROW EACH_COLUMN STORE(C + (number * rows + ROW) * columns + COLUMN, sums[i][j]);
}
