// Complex functions, with the special values of C99's Annex G. scalar_math.py picks from them.
// No intermediate overflows unless the result does. exp(EXP_LIMIT) is just below MAX.

static inline COMPLEX F(reciprocal)(COMPLEX z)
{
    if (fabs(z.x) >= fabs(z.y)) {
        const T ratio = z.y / z.x;
        return (COMPLEX)(1, -ratio) / (z.x + z.y * ratio);
    }
    const T ratio = z.x / z.y;
    return (COMPLEX)(ratio, -1) / (z.x * ratio + z.y);
}

static inline int F(isnan)(COMPLEX z)
{
    return isnan(z.x) || isnan(z.y);
}

// NumPy orders complex numbers by real part, and then by imaginary part.
static inline int F(less)(COMPLEX a, COMPLEX b)
{
    return (a.x < b.x && !isnan(a.y) && !isnan(b.y)) || (a.x == b.x && a.y < b.y);
}

static inline int F(less_equal)(COMPLEX a, COMPLEX b)
{
    return F(less)(a, b) || (a.x == b.x && a.y == b.y);
}

static inline COMPLEX F(sign)(COMPLEX z)
{
    if (F(isnan)(z) || (isinf(z.x) && isinf(z.y)))
        return (COMPLEX)(NAN, NAN);
    if (isinf(z.x) || isinf(z.y))
        return isinf(z.x) ? (COMPLEX)(sign(z.x), 0) : (COMPLEX)(0, sign(z.y));
    if (z.x == 0 && z.y == 0)
        return (COMPLEX)(0, 0);
    if (fmax(fabs(z.x), fabs(z.y)) > MAX / 2)
        z *= 0.5f;
    return z / hypot(z.x, z.y);
}

static inline COMPLEX F(sqrt)(COMPLEX z)
{
    if (isinf(z.y))
        return (COMPLEX)(INFINITY, z.y);
    if (z.x == 0 && z.y == 0)
        return (COMPLEX)(0, z.y);
    const T larger = fmax(fabs(z.x), fabs(z.y));
    const T scale = larger > MAX / 4 ? 0.5f : larger < MIN / EPSILON ? 1 / EPSILON : 1;
    const COMPLEX scaled = fabs(z) * (scale * scale);
    const T root = sqrt((scaled.x + hypot(scaled.x, scaled.y)) / 2) / scale;
    const T other = fabs(z.y) / (2 * root);
    return z.x < 0 ? (COMPLEX)(other, copysign(root, z.y)) : (COMPLEX)(root, copysign(other, z.y));
}

static inline T F(log_modulus)(COMPLEX z)
{
    if (isinf(z.x) || isinf(z.y))
        return INFINITY;
    if (F(isnan)(z))
        return NAN;
    const T larger = fmax(fabs(z.x), fabs(z.y)), smaller = fmin(fabs(z.x), fabs(z.y));
    if (larger < 0.625f || larger > 1.25f) {
        const T ratio = smaller == 0 ? 0 : smaller / larger;
        return log(larger) + log1p(ratio * ratio) / 2;
    }
    // Near the unit circle the squares cancel against 1, so their rounding errors count.
    const T p = larger * larger, q = smaller * smaller;
    const T errors = fma(larger, larger, -p) + fma(smaller, smaller, -q);
    return log1p((larger < 0.75f ? (p - 0.5f) + (q - 0.5f) : (p - 1) + q) + errors) / 2;
}

static inline COMPLEX F(log)(COMPLEX z)
{
    return (COMPLEX)(F(log_modulus)(z), atan2(z.y, z.x));
}

static inline COMPLEX F(log1p)(COMPLEX z)
{
    if (fabs(z.x) < 0.5f && fabs(z.y) < 0.5f) {
        const T excess = fma(z.x, z.x, fma(z.y, z.y, 2 * z.x));
        return (COMPLEX)(log1p(excess) / 2, atan2(z.y, 1 + z.x));
    }
    return F(log)((COMPLEX)(1 + z.x, z.y));
}

// factor * exp(x) * (cos(y) + i sin(y)), which can be finite where exp(x) is not.
static inline COMPLEX F(from_polar)(T factor, T x, T y)
{
    const COMPLEX direction = (COMPLEX)(cos(y), sin(y));
    const T growth = exp(x > EXP_LIMIT ? x / 4 : x);
    const COMPLEX once = direction * (factor * growth);
    return x > EXP_LIMIT ? once * growth * growth * growth : once;
}

static inline COMPLEX F(exp)(COMPLEX z)
{
    if (z.y == 0)
        return (COMPLEX)(exp(z.x), z.y);
    if (isinf(z.x) && !isfinite(z.y))
        return z.x < 0 ? (COMPLEX)(0, copysign((T)0, z.y)) : (COMPLEX)(INFINITY, NAN);
    return F(from_polar)(1, z.x, z.y);
}

static inline COMPLEX F(expm1)(COMPLEX z)
{
    if (z.y == 0)
        return (COMPLEX)(z.x == 0 ? 0 : expm1(z.x), z.y);
    const COMPLEX power = F(exp)(z);
    const T sine = sin(z.y / 2);
    return (COMPLEX)(fabs(z.x) < 1 ? expm1(z.x) * cos(z.y) - 2 * sine * sine : power.x - 1, power.y);
}

static inline COMPLEX F(pow)(COMPLEX a, COMPLEX b)
{
    if (b.x == 0 && b.y == 0)
        return (COMPLEX)(1, 0);
    if (a.x == 0 && a.y == 0)
        return b.x > 0 ? (COMPLEX)(0, 0) : (COMPLEX)(NAN, NAN);
    if (b.y != 0 || b.x != trunc(b.x) || fabs(b.x) >= 100)
        return F(exp)(pyocl_cmul(b, F(log)(a)));
    // Small whole powers are products, as in NumPy, so that 1j ** 2 is exactly -1.
    if (b.x == 1)
        return a;
    if (b.x == 2 || b.x == 3)
        return pyocl_cmul(a, b.x == 2 ? a : pyocl_cmul(a, a));
    COMPLEX result = (COMPLEX)(1, 0);
    for (int bits = (int)fabs(b.x); bits; bits >>= 1, a = pyocl_cmul(a, a))
        if (bits & 1)
            result = pyocl_cmul(result, a);
    return b.x < 0 ? pyocl_cdiv((COMPLEX)(1, 0), result) : result;
}

static inline COMPLEX F(sinh)(COMPLEX z)
{
    if (z.y == 0)
        return (COMPLEX)(sinh(z.x), z.y);
    if (!isfinite(z.y) && (z.x == 0 || isinf(z.x)))
        return (COMPLEX)(z.x, NAN);
    if (fabs(z.x) > EXP_LIMIT)
        return F(from_polar)(0.5f, fabs(z.x), z.y) * (COMPLEX)(sign(z.x), 1);
    return (COMPLEX)(sinh(z.x) * cos(z.y), cosh(z.x) * sin(z.y));
}

static inline COMPLEX F(cosh)(COMPLEX z)
{
    if (z.y == 0)
        return (COMPLEX)(cosh(z.x), z.x < 0 || (z.x == 0 && signbit(z.x)) ? -z.y : z.y);
    if (!isfinite(z.y) && (z.x == 0 || isinf(z.x)))
        return z.x == 0 ? (COMPLEX)(NAN, 0) : (COMPLEX)(INFINITY, NAN);
    if (fabs(z.x) > EXP_LIMIT)
        return F(from_polar)(0.5f, fabs(z.x), z.y) * (COMPLEX)(1, sign(z.x));
    return (COMPLEX)(cosh(z.x) * cos(z.y), sinh(z.x) * sin(z.y));
}

// Kahan's form, in which nothing cancels.
static inline COMPLEX F(tanh)(COMPLEX z)
{
    if (isinf(z.x))
        return (COMPLEX)(sign(z.x), copysign((T)0, z.y));
    if (isnan(z.x) || !isfinite(z.y))
        return (COMPLEX)(z.x == 0 ? z.x : NAN, z.y == 0 ? z.y : NAN);
    const T t = tan(z.y), secant2 = 1 + t * t;
    if (fabs(z.x) > 20) {
        const T decay = exp(-fabs(z.x));
        return (COMPLEX)(sign(z.x), 4 * t / secant2 * decay * decay);
    }
    const T s = sinh(z.x);
    return (COMPLEX)(secant2 * sqrt(1 + s * s) * s, t) / (1 + secant2 * s * s);
}

static inline COMPLEX F(cos)(COMPLEX z)
{
    return F(cosh)((COMPLEX)(-z.y, z.x));
}

// The real parts of asin(z) and acos(z) in x and y, and the imaginary part of asin(z) in
// *imaginary. Kahan's products of square roots keep the sign of a zero on the branch cuts.
static inline COMPLEX F(arc_parts)(COMPLEX z, T *imaginary)
{
    if (fmax(fabs(z.x), fabs(z.y)) > 1 / EPSILON) {
        *imaginary = copysign(F(log_modulus)(z) + LN2, z.y);
        return (COMPLEX)(atan2(z.x, fabs(z.y)), atan2(fabs(z.y), z.x));
    }
    const COMPLEX p = F(sqrt)((COMPLEX)(1 - z.x, -z.y)), q = F(sqrt)((COMPLEX)(1 + z.x, z.y));
    // The roots halve the imaginary part, which would lose the last bits of a subnormal one.
    const int is_tiny = fabs(z.x) < EPSILON && fabs(z.y) < EPSILON;
    *imaginary = is_tiny ? z.y : copysign(asinh(p.x * q.y - p.y * q.x), z.y);
    if (z.x == 0)
        return (COMPLEX)(z.x, PI / 2);
    return (COMPLEX)(atan2(z.x, p.x * q.x - p.y * q.y), 2 * atan2(p.x, q.x));
}

static inline COMPLEX F(asin)(COMPLEX z)
{
    T imaginary;
    const T real = F(arc_parts)(z, &imaginary).x;
    return (COMPLEX)(real, imaginary);
}

static inline COMPLEX F(acos)(COMPLEX z)
{
    T imaginary;
    const T real = F(arc_parts)(z, &imaginary).y;
    return (COMPLEX)(real, -imaginary);
}

static inline COMPLEX F(acosh)(COMPLEX z)
{
    const COMPLEX angle = F(acos)(z);
    return (COMPLEX)(fabs(angle.y), copysign(angle.x, z.y));
}

static inline COMPLEX F(atanh)(COMPLEX z)
{
    const T x = fabs(z.x), y = fabs(z.y);
    COMPLEX result;
    if (x == 0) {
        result = (COMPLEX)(0, atan(y));
    } else if (isinf(x) || isinf(y)) {
        result = (COMPLEX)(0, isnan(y) ? NAN : PI / 2);
    } else if (F(isnan)(z)) {
        result = (COMPLEX)(NAN, NAN);
    } else if (fmax(x, y) > 1 / EPSILON) {
        const T half_modulus = hypot(x / 2, y / 2);
        result = (COMPLEX)(x / 4 / half_modulus / half_modulus, PI / 2);
    } else {
        const int is_at_pole = x == 1 && y < EPSILON;
        result.x = is_at_pole ? (LN2 - log(y)) / 2 : log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
        result.y = atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2;
    }
    return copysign(result, z);
}
