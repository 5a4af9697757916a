// The prolongator of smoothed aggregation, for a near-null-space of K vectors.

#define AGGREGATE(node) START(const int, aggregates)[node]

// Lists, in order, the aggregates of a node and of those that it depends on strongly.
INLINE int reached(long node, MATRIX, INPUT_VIEW(aggregates), SCALAR scale, REAL least, int *found)
{
    const int own = AGGREGATE(node);
    int count = own >= 0;
    found[0] = own;
    FOR_ENTRIES(entry, node) {
        const int theirs = AGGREGATE(COLUMN(entry));
        if (theirs == own || theirs < 0 || coupling(VALUE(entry), scale) < least)
            continue;
        int place = 0;
        while (place < count && found[place] < theirs)
            place++;
        if (count == MAX_WIDTH || (place < count && found[place] == theirs))
            continue;
        for (int later = count++; later > place; later--)
            found[later] = found[later - 1];
        found[place] = theirs;
    }
    return count;
}

// Each of a node's `size` rows has K columns for each aggregate reached. Unless `is_filling`, this
// only counts those aggregates.
KERNEL void prolongator_pattern(long nodes, MATRIX, INPUT_VIEW(scales), INPUT_VIEW(largest),
                                INPUT_VIEW(aggregates), float threshold, int size, int is_filling,
                                VIEW(totals), VIEW(columns), VIEW(starts))
{
    FOR_ROWS(node, nodes) {
        const REAL least = threshold * START(const REAL, largest)[node];
        int found[MAX_WIDTH], count = 0;
        if (least > 0)
            count = reached(node, PASS_VIEW(data), PASS_VIEW(indices), PASS_VIEW(indptr),
                            PASS_VIEW(aggregates), START(const SCALAR, scales)[node], least, found);
        if (!is_filling) {
            START(INDEX, totals)[node] = count;
            continue;
        }
        INDEX place = (START(INDEX, totals)[node] - count) * size * K;
        if (node == 0)
            START(INDEX, starts)[0] = 0;
        for (long row = node * size; row < (node + 1) * size; row++) {
            for (int i = 0; i < count * K; i++)
                START(INDEX, columns)[place++] = (INDEX)found[i / K] * K + i % K;
            START(INDEX, starts)[row + 1] = place;
        }
    }
}

#if K > 1

#define FOR_MEMBER_ROWS(row)                                                                     \
    for (INDEX member = ROW_START(aggregate + 1); member < ROW_START(aggregate + 2); member++)   \
        for (long row = (long)COLUMN(member) * size, stop = row + size; row < stop; row++)

// A QR factorisation of each aggregate's rows, in place, by Gram-Schmidt done twice. A column that
// depends on the earlier ones becomes zero, as does its row of R. The matrix lists the members,
// after a row for the nodes in no aggregate.
KERNEL void orthonormalise(long count, INPUT_VIEW(indices), INPUT_VIEW(indptr), int size,
                           VIEW(vectors), VIEW(triangles))
{
    FOR_ROWS(aggregate, count) {
        global SCALAR *q = START(SCALAR, vectors), *r = START(SCALAR, triangles) + aggregate * K * K;
        for (int i = 0; i < K * K; i++)
            r[i] = FROM_REAL(0);
        for (int j = 0; j < K; j++) {
            REAL before = 0, after = 0;
            FOR_MEMBER_ROWS(row)
                before += ABS2(q[row * K + j]);
            for (int step = 0; step < 2 * j; step++) {
                const int i = step < j ? step : step - j;
                SCALAR dot = FROM_REAL(0);
                FOR_MEMBER_ROWS(row)
                    dot += DOT(q[row * K + i], q[row * K + j]);
                FOR_MEMBER_ROWS(row)
                    q[row * K + j] -= MUL(q[row * K + i], dot);
                r[i * K + j] += dot;
            }
            FOR_MEMBER_ROWS(row)
                after += ABS2(q[row * K + j]);
            const REAL norm = sqrt(after) > DEPENDENT * sqrt(before) ? sqrt(after) : 0;
            FOR_MEMBER_ROWS(row)
                q[row * K + j] = norm > 0 ? q[row * K + j] / norm : FROM_REAL(0);
            r[j * K + j] = FROM_REAL(norm);
        }
    }
}

#endif

// P = (I - damping * scales * A) T, within P's pattern. A neighbour whose aggregate is not in the
// pattern counts as part of the row's own, so that P still reproduces the near-null-space.
KERNEL void smooth_prolongator(long rows, MATRIX, INPUT_VIEW(scales), float damping,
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
        SCALAR inside[K], outside[K];
        for (int j = 0; j < K; j++)
            inside[j] = outside[j] = FROM_REAL(0);
        for (int i = 0; i < width; i++)
            p[i] = FROM_REAL(0);
        FOR_ENTRIES(entry, row) {
            const long column = COLUMN(entry);
            const int theirs = AGGREGATE(size == 1 ? column : (INDEX)column / size);
            const SCALAR weight = MUL(factor, VALUE(entry));
            if (theirs < 0)
                continue;
            if (theirs == own) {
                for (int j = 0; j < K; j++)
                    inside[j] += MUL(weight, t[column * K + j]);
                continue;
            }
            int place = 0;
            while (place < width && pattern[place] != (INDEX)theirs * K)
                place += K;
            for (int j = 0; j < K; j++) {
                if (place < width)
                    p[place + j] += MUL(weight, t[column * K + j]);
                else
                    outside[j] += MUL(weight, b[column * K + j]);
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
        int place = 0;
        while (pattern[place] != (INDEX)own * K)
            place += K;
        for (int j = 0; j < K; j++)
            p[place + j] = t[row * K + j] + inside[j] + outside[j];
    }
}
