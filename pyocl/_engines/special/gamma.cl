// The gamma and beta functions. OpenCL promises no accuracy for lgamma, so they use no driver's.

static inline int F(is_pole)(T x)
{
    return x <= 0 && x == floor(x);
}

// Not every driver's sinpi reduces its argument exactly.
static inline T F(sin_pi)(T x)
{
    const T whole = rint(x);
    return sinpi(whole == 2 * floor(0.5 * whole) ? x - whole : whole - x);
}

// 1 / gamma(1 + z) - 1 for z from 0 to 1, which is accurate near both ends.
static inline T F(rgamma_excess)(T z)
{
    return z * (z - 1) * F(rgamma_fit)(z);
}

// What Stirling's formula lacks of log(gamma(x)), for x >= 10.
static inline T F(stirling_rest)(T x)
{
    const T r = 1 / x, s = r * r;
    const T high = 1.0 / 1188 - s * (691.0 / 360360 - s * (1.0 / 156));
    return r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * (1.0 / 1680 - s * high))));
}

// gamma(x) / gamma(1 + the fraction of x), for a small x >= 1.
static inline T F(falling_product)(T x)
{
    T product = 1;
    for (; x >= 2; x -= 1)
        product *= x - 1;
    return product;
}

// gamma(x) for x >= 0, as the result times *other. Both stay finite where gamma overflows.
static inline T F(gamma_factors)(T x, T *other)
{
    // As far as factorials are exact.
    if (x < (IS_DOUBLE ? 24 : 15)) {
        *other = 1 / (1 + F(rgamma_excess)(x - floor(x)));
        return x < 1 ? 1 / x : F(falling_product)(x);
    }
    const T largest = IS_DOUBLE ? 200 : 45;
    x = x > largest ? largest : x;
    *other = pow(x, 0.5 * x - 0.25);
    return *other * exp(-x) * (2.5066282746310005 * exp(F(stirling_rest)(x)));
}

static inline T F(gamma)(T x)
{
    T other;
    const T factor = F(gamma_factors)(fabs(x), &other);
    if (x > 0)
        return factor * other;
    if (x > -EPSILON * EPSILON)
        return 1 / x;
    return F(is_pole)(x) ? NAN : -PI / (F(sin_pi)(x) * (x * factor)) / other;
}

static inline T F(rgamma)(T x)
{
    T other;
    const T factor = F(gamma_factors)(fabs(x), &other);
    if (fabs(x) < EPSILON * EPSILON)
        return x;
    return x > 0 ? 1 / factor / other : F(is_pole)(x) ? 0 : F(sin_pi)(x) * (x * factor) / -PI * other;
}

static inline T F(gammasgn)(T x)
{
    if (x >= 0)
        return copysign((T)1, x);
    return x != x || F(is_pole)(x) ? NAN : floor(x) == 2 * floor(0.5 * floor(x)) ? 1 : -1;
}

static inline T F(gammaln)(T x)
{
    const T y = fabs(x);
    if (!(y < INFINITY))
        return x;
    T result;
    if (y < 10) {
        const T whole = log(y < 1 ? y : F(falling_product)(y));
        result = (y < 1 ? -whole : whole) - log1p(F(rgamma_excess)(y - floor(y)));
    } else {
        result = (y - 0.5) * (log(y) - 1) + (0.41893853320467274 + F(stirling_rest)(y));
    }
    return x > -EPSILON * EPSILON ? result : -log(fabs(F(sin_pi)(x)) * y / PI) - result;
}

static inline T F(digamma)(T x)
{
    if (F(is_pole)(x))
        return x == 0 ? -1 / x : NAN;
    T sum = 0;
    if (x < 0) {
        sum = -PI * cospi(x - rint(x)) / sinpi(x - rint(x));
        x = 1 - x;
    }
    if (!(x < 10)) {
        const T r = 1 / x, s = r * r;
        const T high = 1.0 / 240 - s * (1.0 / 132 - s * (691.0 / 32760 - s * (1.0 / 12)));
        const T series = s * (1.0 / 12 - s * (1.0 / 120 - s * (1.0 / 252 - s * high)));
        return sum + (log(x) - (0.5 * r + series));
    }
    if (x < 1)
        sum -= 1 / x;
    for (; x >= 2; x -= 1)
        sum += 1 / (x - 1);
    // The root is in two parts, of which the first is subtracted exactly.
    const T z = x - floor(x), from_root = z - 0.4616321623325348 + 1.7364172448776403e-08;
    return sum + from_root * F(digamma_fit)(z) / (1 + z);
}

// Orders a and b. If a is a pole that one of a + b cancels, makes them regular arguments.
// Returns the sign that beta gains by that, or 0 if it is infinite.
static inline T F(regular_beta)(T *a, T *b)
{
    T low = *a < *b ? *a : *b, high = *a < *b ? *b : *a, sign = 1;
    if (F(is_pole)(low) && high > 0 && high == floor(high) && low + high <= 0) {
        sign = high == 2 * floor(0.5 * high) ? 1 : -1;
        low = 1 - low - high;
    }
    *a = low < high ? low : high;
    *b = low < high ? high : low;
    return F(is_pole)(low) || F(is_pole)(high) ? 0 : sign;
}

static inline T F(betaln)(T a, T b)
{
    if (a != a || b != b)
        return NAN;
    if (F(regular_beta)(&a, &b) == 0)
        return INFINITY;
    const T sum = a + b;
    if (b == INFINITY)
        return a == INFINITY ? NAN : -a * INFINITY;
    if (b < 10 || sum < 10)
        return F(gammaln)(a) + (F(gammaln)(b) - F(gammaln)(sum));
    // Stirling's formula, with the large terms cancelled.
    const T rest = F(stirling_rest)(b) - F(stirling_rest)(sum) - (b - 0.5) * log1p(a / b);
    if (a < 10)
        return F(gammaln)(a) + a * (1 - log(sum)) + rest;
    return 0.91893853320467274 - 0.5 * log(a) - a * log1p(b / a) + F(stirling_rest)(a) + rest;
}

static inline T F(beta)(T a, T b)
{
    if (a != a || b != b)
        return NAN;
    const T sign = F(regular_beta)(&a, &b), sum = a + b;
    if (sign == 0 || F(is_pole)(sum))
        return sign == 0 ? INFINITY : 0;
    if (a > -10 && b < 10)
        return sign * F(gamma)(b) * F(rgamma)(sum) * F(gamma)(a);
    return sign * F(gammasgn)(a) * F(gammasgn)(b) * F(gammasgn)(sum) * exp(F(betaln)(a, b));
}
