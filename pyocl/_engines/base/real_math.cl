// NumPy's real functions that OpenCL C lacks. scalar_math.py picks from them.

static inline T F(remainder)(T a, T b)
{
    const T rest = fmod(a, b);
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

// floor(a / b) would be one too high where the division rounds up to a whole number.
static inline T F(floor_divide)(T a, T b)
{
    if (b == 0)
        return a / b;
    const T rest = fmod(a, b);
    const T near = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (near == 0)
        return copysign((T)0, a / b);
    const T whole = floor(near);
    return near - whole > 0.5f ? whole + 1 : whole;
}

static inline T F(mantissa)(T a)
{
    int power;
    return isfinite(a) && a != 0 ? frexp(a, &power) : a;
}

static inline int F(exponent)(T a)
{
    return isfinite(a) && a != 0 ? ilogb(a) + 1 : 0;
}

// For values that are float16. The result is one too, or else 65536, which rounds to infinity.
static inline T F(next_half)(T a, T b)
{
    if (a == b || isnan(a) || isnan(b))
        return a == b ? b : NAN;
    if (a == 0)
        return copysign(0x1p-24f, b);
    if (isinf(a))
        return copysign(65504.0f, a);
    const T step = ldexp(1.0f, max(ilogb(nextafter(a, b)), -14) - 10);
    return copysign(a < b ? a + step : a - step, a);
}
