// erfcx and erfinv, the normal distribution and relative entropy.

// exp(scale x^2) for a power of two, without the rounding of the square that exp would magnify.
static inline T F(exp_square)(T x, T scale)
{
    x = fabs(x) > 64 ? 64 : x;
    const T square = x * x;
    return exp(scale * square) * (1 + scale * fma(x, x, -square));
}

static inline T F(erfcx_positive)(T x)
{
    const T v = x == INFINITY ? 1 : x / (x + 4);
    return 0.5 * (1 + v * F(erfcx_fit)(v)) / (x + 0.5);
}

static inline T F(erfcx)(T x)
{
    const T positive = F(erfcx_positive)(fabs(x));
    return x < 0 ? 2 * F(exp_square)(x, 1) - positive : positive;
}

static inline T F(ndtr)(T x)
{
    const T tail = 0.5 * F(erfcx_positive)(fabs(x) * 0.70710678118654752) * F(exp_square)(x, -0.5);
    return x < 0 ? tail : 1 - tail;
}

static inline T F(log_ndtr)(T x)
{
    const T scaled = 0.5 * F(erfcx_positive)(fabs(x) * 0.70710678118654752);
    return x < 0 ? log(scaled) - 0.5 * x * x : log1p(-scaled * F(exp_square)(x, -0.5));
}

// erfinv(x), given also 1 - x^2, which the callers know better than x tells it.
static inline T F(erfinv_given)(T x, T rest)
{
    if (!(rest > 0))
        return rest == 0 ? x * INFINITY : NAN;
    const T w = -log(rest);
    if (w < 4)
        return x * F(erfinv_center)(w);
    const T v = sqrt(w);
    return x * v * (v < 4 ? F(erfinv_near)(v) : v < 8 ? F(erfinv_middle)(v)
                    : v < 16 ? F(erfinv_far)(v) : F(erfinv_farthest)(v));
}

static inline T F(ndtri)(T p)
{
    return 1.4142135623730950 * F(erfinv_given)(2 * p - 1, 4 * p * (1 - p));
}

static inline T F(rel_entr)(T x, T y)
{
    if (!(x > 0 && y > 0))
        return x != x || y != y ? NAN : x == 0 && y >= 0 ? 0 : INFINITY;
    const T ratio = x / y;
    if (ratio > 0.5 && ratio < 2)
        return x * log1p((x - y) / y);
    return x * (ratio > MIN && ratio < INFINITY ? log(ratio) : log(x) - log(y));
}
