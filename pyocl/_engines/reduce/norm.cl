// The Euclidean norm in one pass without overflow or underflow. Every element is squared at three
// scales, and the largest sum that stayed finite gives the result. That is cheaper than sorting
// the elements by size, and partial sums still combine by adding.

// Macros, because x may be a vector. FLOOR is far too small to matter when the third sum is used;
// it keeps the squares of ordinary numbers from being subnormal there, which stalls a CPU.
#define SQUARE(x) ((x) * (x))
#define ADD_SQUARE(total, x)                  \
    total.enlarged += SQUARE(x * SCALE_UP);   \
    total.plain += SQUARE(x);                 \
    total.reduced += SQUARE(fabs(x) * SCALE_DOWN + FLOOR)

static inline REAL norm_of_sums(REAL enlarged, REAL plain, REAL reduced)
{
    if (isfinite(enlarged))
        return sqrt(enlarged) * (1 / SCALE_UP);
    if (isfinite(plain))
        return sqrt(plain);
    return sqrt(reduced) * (1 / SCALE_DOWN);
}
