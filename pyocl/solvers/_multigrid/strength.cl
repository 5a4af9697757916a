// Which nodes of a matrix are strongly connected.

// A row's `scale` divides by its 1-norm and by its diagonal's sign. `largest` is its largest
// coupling: 0 if the diagonal dominates, and otherwise positive.
KERNEL void measure_rows(long rows, MATRIX, VIEW(scales), VIEW(largest))
{
    FOR_ROWS(row, rows) {
        SCALAR diagonal = FROM_REAL(0);
        REAL others = 0, most = 0;
        FOR_ENTRIES(entry, row) {
            const bool is_diagonal = COLUMN(entry) == row;
            diagonal = is_diagonal ? VALUE(entry) : diagonal;
            others += is_diagonal ? 0 : ABS(VALUE(entry));
        }
        const REAL size = ABS(diagonal), norm = size + others;
        const SCALAR sign = size > 0 ? CONJ(diagonal) / size : FROM_REAL(1);
        FOR_ENTRIES(entry, row) {
            const REAL each = coupling(VALUE(entry), sign);
            most = each > most ? each : most;
        }
        START(SCALAR, scales)[row] = norm > 0 ? sign / norm : FROM_REAL(0);
        START(REAL, largest)[row] = others > (REAL)DOMINANCE * size ? max(most, EPSILON * norm) : 0;
    }
}

// Makes a matrix with minus the 1-norm of each block off the diagonal, without the rows and
// columns whose diagonal dominates. Unless `is_filling`, it only counts each row's blocks.
KERNEL void block_norms(long nodes, MATRIX, INPUT_VIEW(largest), int size, int is_filling,
                        VIEW(starts), VIEW(columns), VIEW(norms))
{
    FOR_ROWS(node, nodes) {
        INDEX count = 0;
        for (long block = 0, next; block < nodes; block = next) {
            const long first = block * size;
            long following = nodes * size;
            REAL norm = 0;
            bool is_stored = false;
            for (long row = node * size; row < (node + 1) * size; row++) {
                const INDEX last = ROW_START(row + 1);
                INDEX entry = lower_bound(&COLUMN(0), ROW_START(row), last, first);
                for (; entry < last && COLUMN(entry) < first + size; entry++) {
                    is_stored = true;
                    if (is_filling && START(const REAL, largest)[row] > 0 &&
                        START(const REAL, largest)[COLUMN(entry)] > 0)
                        norm += ABS(VALUE(entry));
                }
                if (entry < last)
                    following = min(following, (long)COLUMN(entry));
            }
            next = (INDEX)following / size;
            if (!is_stored || block == node)
                continue;
            if (is_filling) {
                const INDEX place = START(INDEX, starts)[node] + count;
                START(INDEX, columns)[place] = block;
                START(SCALAR, norms)[place] = FROM_REAL(-norm);
            }
            count++;
        }
        if (!is_filling)
            START(INDEX, starts)[node + 1] = count;
    }
}

// Gives each entry its column if it is strong, and otherwise its own row. It is strong if it and
// its mirror image are large for their own rows, or, as in a flow, if either is large for both.
// So no aggregate straddles a jump.
KERNEL void strong_links(long nodes, MATRIX, INPUT_VIEW(scales), INPUT_VIEW(largest),
                         float threshold, VIEW(links))
{
    FOR_ROWS(node, nodes) {
        const REAL own = START(const REAL, largest)[node];
        const SCALAR scale = START(const SCALAR, scales)[node];
        FOR_ENTRIES(entry, node) {
            const INDEX other = COLUMN(entry);
            const REAL theirs = START(const REAL, largest)[other];
            const REAL least = threshold * max(own, theirs), size = coupling(VALUE(entry), scale);
            bool is_strong = own > 0 && theirs > 0 && other != node;
            if (is_strong && size < least) {
                const INDEX last = ROW_START(other + 1);
                const INDEX place = lower_bound(&COLUMN(0), ROW_START(other), last, node);
                REAL mirror = 0;
                if (place < last && COLUMN(place) == node)
                    mirror = coupling(VALUE(place), START(const SCALAR, scales)[other]);
                is_strong = mirror >= least ||
                            (size >= threshold * own && mirror >= threshold * theirs);
            }
            START(int, links)[entry] = is_strong ? other : node;
        }
    }
}
