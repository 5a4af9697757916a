// The search for a pivot, which both ways of factoring a panel share.
//
// A work-group factors `width` columns of one column-major matrix, from its diagonal element
// `first` downward. It swaps rows within those columns only.

#include "elements.cl"
#if HAS_WARPS
#include "warp.cl"
#endif
#include "group_reduce.cl"

#define PANEL_PARAMETERS \
    VIEW(a), long matrix_step, long pitch, VIEW(pivots), int pivot_count, int first, int height, int width
#define PANEL (START(T, a) + get_group_id(0) * matrix_step + first * (pitch + 1))
#define PIVOTS (START(int, pivots) + get_group_id(0) * pivot_count + first)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// A size is the bits of a magnitude. They compare faster, and put a NaN above all numbers, so
// that it spreads and is not taken for a column of zeros.
typedef struct {
    BITS size;
    int row;
} Candidate;

INLINE Candidate candidate(T value, int row, bool is_eligible)
{
    const union { REAL magnitude; BITS bits; } size = {fabs(MAGNITUDE(value))};
    return (Candidate){size.bits | -(BITS)!is_eligible, row};
}

// For a `b` that lies below `a`.
INLINE Candidate larger(Candidate a, Candidate b)
{
    return (Candidate){b.size > a.size ? b.size : a.size, b.size > a.size ? b.row : a.row};
}

// Of equals the first wins, as in LAPACK.
INLINE Candidate better(Candidate a, Candidate b)
{
    const bool takes_b = (b.size > a.size) | ((b.size == a.size) & (b.row < a.row));
    return (Candidate){takes_b ? b.size : a.size, takes_b ? b.row : a.row};
}

// Returns the row of the group's best candidate. `shared` needs a barrier before its next use.
INLINE int pivot_row(Candidate best, local Candidate *shared)
{
    const uint item = get_local_id(0);
    REDUCE_IN_GROUP(Candidate, better, best, shared, item, GROUP_SIZE, 1)
    if (item == 0) shared[0] = best;
    BARRIER;
    return shared[0].row;
}

// Below a pivot of zero there are only zeros, which stay as they are.
INLINE Divisor pivot_divisor(T pivot)
{
    return divisor_of(MAGNITUDE(pivot) == 0 ? FROM_REAL(1) : pivot);
}
