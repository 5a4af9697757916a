// Bessel functions of integer order.

// J or Y of order 0 or 1, for x >= 4. Subtracting the phase from x would lose digits.
static inline T F(hankel)(T x, int order, int is_y)
{
    if (x == INFINITY)
        return NAN;
    const T v = 1 / x, sine = sin(x), cosine = cos(x);
    const T p = order ? F(hankel_p1)(v) : F(hankel_p0)(v);
    const T q = order ? F(hankel_q1)(v) : F(hankel_q0)(v);
    const T c = order ? sine - cosine : sine + cosine, s = order ? -sine - cosine : sine - cosine;
    return (is_y ? p * s + q * c : p * c - q * s) * 0.56418958354775629 / sqrt(x);
}

static inline T F(j0)(T x)
{
    return fabs(x) < 4 ? 1 + x * x * F(j0_fit)(x * x) : F(hankel)(fabs(x), 0, 0);
}

static inline T F(j1)(T x)
{
    return fabs(x) < 4 ? x * F(j1_fit)(x * x) : copysign((T)1, x) * F(hankel)(fabs(x), 1, 0);
}

static inline T F(y0)(T x)
{
    if (!(x < 4))
        return F(hankel)(x, 0, 1);
    return 2 / PI * log(x) * (1 + x * x * F(j0_fit)(x * x)) + F(y0_fit)(x * x);
}

static inline T F(y1)(T x)
{
    if (!(x < 4))
        return F(hankel)(x, 1, 1);
    const T regular = x * (2 / PI * log(x) * F(j1_fit)(x * x) + F(y1_fit)(x * x));
    return x == 0 ? -INFINITY : regular - 2 / PI / x;
}

// Order n from orders 0 and 1. This is stable for Y, and for J while n <= x.
static inline T F(bessel_upwards)(T n, T x, T current, T next)
{
    for (T k = 1; k <= n; k++) {
        const T after = isinf(next) ? next : 2 * k / x * next - current;
        current = next;
        next = after;
    }
    return current;
}

// The array function refuses other orders, except under xp.fuse, where it cannot see them.
static inline int F(is_bessel_order)(T n)
{
    return fabs(n) <= 10000 && n == floor(n);
}

static inline T F(jn)(T order, T signed_x)
{
    if (!F(is_bessel_order)(order) || !isfinite(signed_x))
        return NAN;
    const T n = fabs(order), x = fabs(signed_x), stable = fmin(n, floor(x));
    T result = F(bessel_upwards)(stable, x, F(j0)(x), F(j1)(x));
    if (stable < n) {
        // The ratios of neighbouring orders, downwards from where the start no longer matters.
        T ratio = 0, product = 1;
        for (T k = n + 10 + floor(3 * sqrt(x)); k > stable; k--) {
            ratio = x / (2 * k - x * ratio);
            product *= k <= n ? ratio : 1;
        }
        result *= product;
    }
    return (int)n & 1 && (order < 0) != (signed_x < 0) ? -result : result;
}

static inline T F(yn)(T order, T x)
{
    if (!F(is_bessel_order)(order))
        return NAN;
    const T result = F(bessel_upwards)(fabs(order), x, F(y0)(x), F(y1)(x));
    return (int)order & 1 && order < 0 ? -result : result;
}

// I of order 0 or 1 by its power series, for |x| <= 8, or with fewer terms for |x| <= 1.
static inline T F(i_series)(T x, int order, int is_small)
{
    T sum = 1;
#pragma unroll
    for (int k = IS_DOUBLE ? 21 : 14; k > 0; k--)
        if (!is_small || k <= (IS_DOUBLE ? 9 : 5))
            sum = F(multiply_add)(sum, x * x * (0.25 / (k * (k + order))), 1);
    return order ? 0.5 * x * sum : sum;
}

// I of order 0 or 1, times exp(-|x|) if it is scaled.
static inline T F(bessel_i)(T x, int order, int is_scaled)
{
    const T y = fabs(x);
    if (y <= 8)
        return F(i_series)(x, order, 0) * (is_scaled ? exp(-y) : 1);
    const T fit = order ? copysign(F(i1e_fit)(1 / y), x) : F(i0e_fit)(1 / y);
    const T root = is_scaled ? 1 : exp(0.5 * y);  // exp(y) would overflow before the result
    return fit / sqrt(y) * root * root;
}

// K of order 0 or 1, times exp(x) if it is scaled.
static inline T F(bessel_k)(T x, int order, int is_scaled)
{
    if (x > 1) {
        const T v = rsqrt(x);
        return v * (order ? F(k1e_fit)(v) : F(k0e_fit)(v)) * (is_scaled ? 1 : exp(-x));
    }
    const T product = log(x) * F(i_series)(x, order, 1);
    const T k = order ? 1 / x + (product + x * F(k1_fit)(x * x)) : F(k0_fit)(x * x) - product;
    return x == 0 ? INFINITY : k * (is_scaled ? exp(x) : 1);
}
