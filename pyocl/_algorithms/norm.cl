// The Euclidean norm in one pass without overflow or underflow (J. L. Blue, ACM TOMS 4(1), 1978):
// huge and tiny elements are scaled by powers of two and their squares are summed apart.

static inline REAL square(REAL x) { return x * x; }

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
