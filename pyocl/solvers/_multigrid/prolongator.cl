// The prolongator of smoothed aggregation, for a near-null-space of K vectors.

#define AGGREGATE(node) START(const int, aggregates)[node]

// A node's list has room for its entries and one more.
#define LIST(node) (START(int, lists) + ROW_START(node) + (node))

// Lists in order the aggregates of a node and of those that it depends on strongly.
KERNEL void list_aggregates(long nodes, MATRIX, INPUT_VIEW(scales), INPUT_VIEW(largest),
                            INPUT_VIEW(aggregates), float threshold, VIEW(lists), VIEW(counts))
{
    FOR_ROWS(node, nodes) {
        const REAL least = threshold * START(const REAL, largest)[node];
        const SCALAR scale = START(const SCALAR, scales)[node];
        const int most = START(const REAL, largest)[node] > 0 ? MAX_WIDTH : 0;
        int found[MAX_WIDTH + 1];
        found[0] = AGGREGATE(node);
        int count = found[0] >= 0;
        FOR_ENTRIES(entry, node) {
            const int theirs = AGGREGATE(COLUMN(entry));
            int is_new = (theirs >= 0) & (coupling(VALUE(entry), scale) >= least) & (count < most);
            SHORT_LOOP for (int i = 0; i < count; i++)
                is_new &= found[i] != theirs;
            found[count] = theirs;
            count += is_new;
        }
        SHORT_LOOP for (int i = 0; i < count; i++) {
            int rank = 0;
            SHORT_LOOP for (int other = 0; other < count; other++)
                rank += found[other] < found[i];
            LIST(node)[rank] = found[i];
        }
        START(INDEX, counts)[node] = count;
    }
}

// Each of a node's `size` rows gets K columns for each aggregate in its list.
KERNEL void expand_lists(long nodes, INPUT_VIEW(indptr), INPUT_VIEW(lists), INPUT_VIEW(totals),
                         int size, VIEW(columns), VIEW(starts))
{
    FOR_ROWS(node, nodes) {
        const INDEX before = node ? START(const INDEX, totals)[node - 1] : 0;
        const int count = START(const INDEX, totals)[node] - before;
        INDEX place = before * size * K;
        if (node == 0)
            START(INDEX, starts)[0] = 0;
        SHORT_LOOP for (long row = node * size; row < (node + 1) * size; row++) {
            SHORT_LOOP for (int i = 0; i < count; i++)
                UNROLLED for (int j = 0; j < K; j++)
                    START(INDEX, columns)[place++] = (INDEX)LIST(node)[i] * K + j;
            START(INDEX, starts)[row + 1] = place;
        }
    }
}

#if K > 1

#define FOR_MEMBER_ROWS(row)                                                                     \
    for (INDEX member = ROW_START(aggregate + 1); member < ROW_START(aggregate + 2); member++)   \
        SHORT_LOOP for (long row = (long)COLUMN(member) * size, stop = row + size;               \
                        row < stop; row++)

// A QR factorisation of each aggregate's rows, in place, by Gram-Schmidt done twice. A column that
// depends on the earlier ones becomes zero, as does its row of R. The matrix lists the members,
// after a row for the nodes in no aggregate.
KERNEL void orthonormalise(long count, INPUT_VIEW(indices), INPUT_VIEW(indptr), int size,
                           VIEW(vectors), VIEW(triangles))
{
    FOR_ROWS(aggregate, count) {
        global SCALAR *q = START(SCALAR, vectors);
        global SCALAR *r = START(SCALAR, triangles) + aggregate * K * K;
        for (int j = 0; j < K; j++) {
            REAL before = 0, after = 0;
            for (int pass = 0; pass < 2; pass++) {
                SCALAR dots[K];
                UNROLLED for (int i = 0; i < K; i++)
                    dots[i] = FROM_REAL(0);
                FOR_MEMBER_ROWS(row) {
                    const SCALAR value = q[row * K + j];
                    before += pass ? 0 : ABS2(value);
                    UNROLLED for (int i = 0; i < K; i++)
                        dots[i] += i < j ? DOT(q[row * K + i], value) : FROM_REAL(0);
                }
                FOR_MEMBER_ROWS(row) {
                    SCALAR value = q[row * K + j];
                    UNROLLED for (int i = 0; i < K; i++)
                        value -= MUL(q[row * K + i], dots[i]);
                    after += pass ? ABS2(value) : 0;
                    q[row * K + j] = value;
                }
                UNROLLED for (int i = 0; i < K; i++)
                    r[i * K + j] = pass ? r[i * K + j] + dots[i] : dots[i];
            }
            const REAL norm = sqrt(after) > DEPENDENT * sqrt(before) ? sqrt(after) : 0;
            FOR_MEMBER_ROWS(row)
                q[row * K + j] = norm > 0 ? q[row * K + j] / norm : FROM_REAL(0);
            r[j * K + j] = FROM_REAL(norm);
        }
    }
}

#endif

// Where an aggregate's columns start in a row of `width` entries, or else -1.
INLINE int place_of(int aggregate, global const INDEX *pattern, int width)
{
    int place = -1;
    SHORT_LOOP for (int i = 0; i < width; i += K)
        place = pattern[i] == (INDEX)aggregate * K ? i : place;
    return place;
}

// P = (I - damping * scales * A) T, within P's pattern. A neighbour whose aggregate is not in the
// pattern counts as part of the row's own, so that P still reproduces the near-null-space. If
// `is_exact`, it does so even where A does not map that to zero.
KERNEL void smooth_prolongator(long rows, MATRIX, INPUT_VIEW(scales), float damping,
                               int is_exact,
                               INPUT_VIEW(aggregates), int size, INPUT_VIEW(nullspace),
                               INPUT_VIEW(tentative), INPUT_VIEW(triangles), INPUT_VIEW(columns),
                               INPUT_VIEW(starts), VIEW(values))
{
    global const SCALAR *b = START(const SCALAR, nullspace), *t = START(const SCALAR, tentative);
    FOR_ROWS(row, rows) {
        const INDEX first = START(const INDEX, starts)[row];
        const int width = START(const INDEX, starts)[row + 1] - first;
        const int own = AGGREGATE(size == 1 ? row : (INDEX)row / size);
        const SCALAR factor = -(REAL)damping * START(const SCALAR, scales)[row];
        global const INDEX *pattern = START(const INDEX, columns) + first;
        global SCALAR *p = START(SCALAR, values) + first;
        SCALAR outside[K];
        for (int j = 0; j < K; j++)
            outside[j] = FROM_REAL(0);
        if (!width)
            continue;
        SHORT_LOOP for (int i = 0; i < width; i++)
            p[i] = FROM_REAL(0);
        FOR_ENTRIES(entry, row) {
            const long column = COLUMN(entry);
            const int theirs = AGGREGATE(size == 1 ? column : (INDEX)column / size);
            const int place = place_of(theirs, pattern, width);
            const SCALAR weight = MUL(factor, VALUE(entry));
            // A CPU could not predict branches here.
            const REAL is_inside = place >= 0;
            const REAL own_share = is_exact ? -is_inside : (place < 0) & (theirs >= 0);
            UNROLLED for (int j = 0; j < K; j++) {
                p[max(place, 0) + j] += MUL(weight * is_inside, t[column * K + j]);
                outside[j] += MUL(weight * own_share, b[column * K + j]);
            }
        }
        if (own < 0)
            continue;
#if K > 1
        global const SCALAR *r = START(const SCALAR, triangles) + (long)own * K * K;
        for (int j = 0; j < K; j++) {
            for (int i = 0; i < j; i++)
                outside[j] -= MUL(outside[i], r[i * K + j]);
            const REAL norm = REAL_PART(r[j * K + j]);
            outside[j] = norm > 0 ? outside[j] / norm : FROM_REAL(0);
        }
#endif
        const int place = place_of(own, pattern, width);
        for (int j = 0; j < K; j++)
            p[place + j] += t[row * K + j] + outside[j];
    }
}
