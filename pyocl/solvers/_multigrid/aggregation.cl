// Aggregates around the roots of a distance-two maximal independent set of the strong links.
//
// A node's key is OUT, ROOT, or while undecided its priority. In each round, a node whose key is
// the highest within two links becomes a root, and a node within two links of a root is out.

#define OUT 0u
#define ROOT 0xffffffffu
#define LINK(entry) START(const int, links)[entry]

KERNEL void draw_keys(long nodes, INPUT_VIEW(links), INPUT_VIEW(indptr), VIEW(keys), VIEW(nearby),
                      VIEW(is_root))
{
    FOR_ROWS(node, nodes) {
        bool is_linked = false;
        FOR_ENTRIES(entry, node)
            is_linked |= LINK(entry) != node;
        START(uint, keys)[node] = is_linked ? hashed(node) + 1 : OUT;
        START(uint, nearby)[node] = 1;
        START(INDEX, is_root)[node] = 0;
    }
}

// `nearby` is the highest key within one link. Once it is OUT or ROOT, it stays so.
KERNEL void spread_keys(long nodes, INPUT_VIEW(links), INPUT_VIEW(indptr), INPUT_VIEW(keys),
                        VIEW(nearby))
{
    FOR_ROWS(node, nodes) {
        if (START(uint, nearby)[node] + 1 <= 1)
            continue;
        uint highest = START(const uint, keys)[node];
        FOR_ENTRIES(entry, node)
            highest = max(highest, START(const uint, keys)[LINK(entry)]);
        START(uint, nearby)[node] = highest;
    }
}

// If `is_reporting`, a node that stays undecided sets `is_open`.
KERNEL void choose_roots(long nodes, INPUT_VIEW(links), INPUT_VIEW(indptr), VIEW(keys),
                         INPUT_VIEW(nearby), VIEW(is_root), int is_reporting, VIEW(is_open))
{
    FOR_ROWS(node, nodes) {
        const uint key = START(uint, keys)[node];
        if (key + 1 <= 1)
            continue;
        uint highest = START(const uint, nearby)[node];
        FOR_ENTRIES(entry, node)
            highest = max(highest, START(const uint, nearby)[LINK(entry)]);
        if (highest == key) {
            START(uint, keys)[node] = ROOT;
            START(INDEX, is_root)[node] = 1;
        } else if (highest == ROOT) {
            START(uint, keys)[node] = OUT;
        } else if (is_reporting) {
            atomic_or(START(int, is_open), 1);
        }
    }
}

KERNEL void number_roots(long nodes, INPUT_VIEW(keys), INPUT_VIEW(totals), VIEW(aggregates))
{
    FOR_ROWS(node, nodes) {
        const bool is_root = START(const uint, keys)[node] == ROOT;
        START(int, aggregates)[node] = is_root ? START(const INDEX, totals)[node] - 1 : -1;
    }
}

// A node without an aggregate takes that of the neighbour with the largest entry.
KERNEL void join_neighbours(long nodes, MATRIX, INPUT_VIEW(links), INPUT_VIEW(largest),
                            int takes_weak, INPUT_VIEW(before), VIEW(after))
{
    FOR_ROWS(node, nodes) {
        int chosen = START(const int, before)[node];
        if (chosen < 0 && START(const REAL, largest)[node] > 0) {
            REAL most = 0;
            FOR_ENTRIES(entry, node) {
                const INDEX other = takes_weak ? COLUMN(entry) : LINK(entry);
                const int theirs = START(const int, before)[other];
                const REAL size = ABS(VALUE(entry));
                const bool is_best = (theirs >= 0) & ((size > most) | (!takes_weak & (chosen < 0)));
                chosen = is_best ? theirs : chosen;
                most = is_best ? size : most;
            }
        }
        START(int, after)[node] = chosen;
    }
}
