// The Euclidean norm in one pass without overflow or underflow (J. L. Blue, ACM TOMS 4(1), 1978):
// huge and tiny elements are scaled by powers of two and their squares are summed apart.

// Macros, because x may be a vector. A NaN is neither huge nor tiny, and lands in the middle sum.
#define IS_HUGE(x) (fabs(x) > HUGE_ABOVE)
#define IS_TINY(x) (fabs(x) < TINY_BELOW)
#define SQUARE(x) ((x) * (x))
#define ADD_SQUARE(total, x)                                        \
    total.huge += SQUARE((IS_HUGE(x) ? x : (REAL)0) * SCALE_DOWN);  \
    total.tiny += SQUARE((IS_TINY(x) ? x : (REAL)0) * SCALE_UP);    \
    total.middle += SQUARE((IS_HUGE(x) | IS_TINY(x)) ? (REAL)0 : x)

static inline REAL norm_of_sums(REAL tiny, REAL middle, REAL huge)
{
    if (isnan(middle))
        return middle;
    if (huge > 0)
        return sqrt(huge + middle * SCALE_DOWN * SCALE_DOWN) * (1 / SCALE_DOWN);
    if (tiny > 0)
        return hypot(sqrt(middle), sqrt(tiny) * (1 / SCALE_UP));
    return sqrt(middle);
}
