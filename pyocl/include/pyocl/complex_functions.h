// Part of complex.h, which includes it once for each precision: the functions, with the special
// values of C99's Annex G. No intermediate overflows unless the result does.

// Some drivers' hypot takes twenty times as long. Scaling by a power of two changes no digit.
#define PYOCL_MODULUS_(T, C)                                                                      \
FUNCTION_ T pyocl_cabs(C z_)                                                                      \
{                                                                                                 \
    const T x_ = fabs(z_.even), y_ = fabs(z_.odd), larger_ = x_ > y_ ? x_ : y_;                   \
    const REAL_ big_ =                                                                            \
        sizeof(REAL_) == 4 ? 0x1p45f : (REAL_)0x1p100f * 0x1p100f * 0x1p100f * 0x1p100f;          \
    const REAL_ up_ = sizeof(REAL_) == 4 ? 0x1p90f : big_ * 0x1p100f * 0x1p100f, down_ = 1 / up_; \
    const T scale_ = larger_ > big_ ? (T)down_ : larger_ < 1 / big_ ? (T)up_ : (T)1;              \
    const T back_ = larger_ > big_ ? (T)up_ : larger_ < 1 / big_ ? (T)down_ : (T)1;               \
    const T a_ = x_ * scale_, b_ = y_ * scale_;                                                   \
    return x_ == INFINITY || y_ == INFINITY ? (T)INFINITY : sqrt(a_ * a_ + b_ * b_) * back_;      \
}
PYOCL_MODULUS_(REAL_, COMPLEX_)
// The library's loops also take the moduli of a pack of numbers, which lie side by side.
#ifdef PYOCL_PACKED_MODULUS_
#define PYOCL_PASTED_(type, lanes) type##lanes
#define PYOCL_VECTOR_(type, lanes) PYOCL_PASTED_(type, lanes)
PYOCL_MODULUS_(PYOCL_VECTOR_(REAL_, 4), PYOCL_VECTOR_(REAL_, 8))
PYOCL_MODULUS_(PYOCL_VECTOR_(REAL_, 8), PYOCL_VECTOR_(REAL_, 16))
#endif

FUNCTION_ COMPLEX_ pyocl_creciprocal(COMPLEX_ z_)
{
    if (fabs(z_.x) >= fabs(z_.y)) {
        const REAL_ ratio_ = z_.y / z_.x;
        return (COMPLEX_)(1, -ratio_) / (z_.x + z_.y * ratio_);
    }
    const REAL_ ratio_ = z_.x / z_.y;
    return (COMPLEX_)(ratio_, -1) / (z_.x * ratio_ + z_.y);
}

FUNCTION_ int pyocl_cisnan(COMPLEX_ z_)
{
    return isnan(z_.x) || isnan(z_.y);
}

// NumPy orders complex numbers by real part, and then by imaginary part.
FUNCTION_ int pyocl_cless(COMPLEX_ a_, COMPLEX_ b_)
{
    return (a_.x < b_.x && !isnan(a_.y) && !isnan(b_.y)) || (a_.x == b_.x && a_.y < b_.y);
}

FUNCTION_ int pyocl_cless_equal(COMPLEX_ a_, COMPLEX_ b_)
{
    return pyocl_cless(a_, b_) || (a_.x == b_.x && a_.y == b_.y);
}

FUNCTION_ COMPLEX_ pyocl_csign(COMPLEX_ z_)
{
    if (pyocl_cisnan(z_) || (isinf(z_.x) && isinf(z_.y)))
        return (COMPLEX_)(NAN, NAN);
    if (isinf(z_.x) || isinf(z_.y))
        return isinf(z_.x) ? (COMPLEX_)(sign(z_.x), 0) : (COMPLEX_)(0, sign(z_.y));
    if (z_.x == 0 && z_.y == 0)
        return (COMPLEX_)(0, 0);
    if (fmax(fabs(z_.x), fabs(z_.y)) > MAX_ / 2)
        z_ *= 0.5f;
    return z_ / hypot(z_.x, z_.y);
}

FUNCTION_ COMPLEX_ pyocl_csqrt(COMPLEX_ z_)
{
    if (isinf(z_.y))
        return (COMPLEX_)(INFINITY, z_.y);
    if (z_.x == 0 && z_.y == 0)
        return (COMPLEX_)(0, z_.y);
    const REAL_ larger_ = fmax(fabs(z_.x), fabs(z_.y));
    const REAL_ scale_ = larger_ > MAX_ / 4 ? 0.5f : larger_ < MIN_ / EPSILON_ ? 1 / EPSILON_ : 1;
    const COMPLEX_ scaled_ = fabs(z_) * (scale_ * scale_);
    const REAL_ root_ = sqrt((scaled_.x + hypot(scaled_.x, scaled_.y)) / 2) / scale_;
    const REAL_ other_ = fabs(z_.y) / (2 * root_);
    return z_.x < 0 ? (COMPLEX_)(other_, copysign(root_, z_.y))
        : (COMPLEX_)(root_, copysign(other_, z_.y));
}

FUNCTION_ REAL_ pyocl_log_modulus_(COMPLEX_ z_)
{
    if (isinf(z_.x) || isinf(z_.y))
        return INFINITY;
    if (pyocl_cisnan(z_))
        return NAN;
    const REAL_ larger_ = fmax(fabs(z_.x), fabs(z_.y)), smaller_ = fmin(fabs(z_.x), fabs(z_.y));
    if (larger_ < 0.625f || larger_ > 1.25f) {
        const REAL_ ratio_ = smaller_ == 0 ? 0 : smaller_ / larger_;
        return log(larger_) + log1p(ratio_ * ratio_) / 2;
    }
    // Near the unit circle the squares cancel against 1, so their rounding errors count.
    const REAL_ p_ = larger_ * larger_, q_ = smaller_ * smaller_;
    const REAL_ errors_ = fma(larger_, larger_, -p_) + fma(smaller_, smaller_, -q_);
    return log1p((larger_ < 0.75f ? (p_ - 0.5f) + (q_ - 0.5f) : (p_ - 1) + q_) + errors_) / 2;
}

FUNCTION_ COMPLEX_ pyocl_clog(COMPLEX_ z_)
{
    return (COMPLEX_)(pyocl_log_modulus_(z_), atan2(z_.y, z_.x));
}

FUNCTION_ COMPLEX_ pyocl_clog1p(COMPLEX_ z_)
{
    if (fabs(z_.x) < 0.5f && fabs(z_.y) < 0.5f) {
        const REAL_ excess_ = fma(z_.x, z_.x, fma(z_.y, z_.y, 2 * z_.x));
        return (COMPLEX_)(log1p(excess_) / 2, atan2(z_.y, 1 + z_.x));
    }
    return pyocl_clog((COMPLEX_)(1 + z_.x, z_.y));
}

// factor * exp(x) * (cos(y) + i sin(y)), which can be finite where exp(x) is not.
FUNCTION_ COMPLEX_ pyocl_from_polar_(REAL_ factor_, REAL_ x_, REAL_ y_)
{
    const COMPLEX_ direction_ = (COMPLEX_)(cos(y_), sin(y_));
    const REAL_ growth_ = exp(x_ > EXP_LIMIT_ ? x_ / 4 : x_);
    const COMPLEX_ once_ = direction_ * (factor_ * growth_);
    return x_ > EXP_LIMIT_ ? once_ * growth_ * growth_ * growth_ : once_;
}

FUNCTION_ COMPLEX_ pyocl_cexp(COMPLEX_ z_)
{
    if (z_.y == 0)
        return (COMPLEX_)(exp(z_.x), z_.y);
    if (isinf(z_.x) && !isfinite(z_.y))
        return z_.x < 0 ? (COMPLEX_)(0, copysign((REAL_)0, z_.y)) : (COMPLEX_)(INFINITY, NAN);
    return pyocl_from_polar_((REAL_)1, z_.x, z_.y);
}

FUNCTION_ COMPLEX_ pyocl_cexpm1(COMPLEX_ z_)
{
    if (z_.y == 0)
        return (COMPLEX_)(z_.x == 0 ? 0 : expm1(z_.x), z_.y);
    const COMPLEX_ power_ = pyocl_cexp(z_);
    const REAL_ sine_ = sin(z_.y / 2);
    return (COMPLEX_)(fabs(z_.x) < 1 ? expm1(z_.x) * cos(z_.y) - 2 * sine_ * sine_ : power_.x - 1,
                      power_.y);
}

// Small whole powers are products, as in NumPy, so that 1j ** 2 is exactly -1.
FUNCTION_ COMPLEX_ pyocl_cpown_(COMPLEX_ a_, int n_)
{
    if (n_ == 0)
        return (COMPLEX_)(1, 0);
    if (a_.x == 0 && a_.y == 0)
        return n_ > 0 ? (COMPLEX_)(0, 0) : (COMPLEX_)(NAN, NAN);
    if (n_ == 1)
        return a_;
    if (n_ == 2 || n_ == 3)
        return pyocl_cmul(a_, n_ == 2 ? a_ : pyocl_cmul(a_, a_));
    COMPLEX_ result_ = (COMPLEX_)(1, 0);
    for (uint bits_ = abs(n_); bits_; bits_ >>= 1, a_ = pyocl_cmul(a_, a_))
        if (bits_ & 1)
            result_ = pyocl_cmul(result_, a_);
    return n_ < 0 ? pyocl_cdiv((COMPLEX_)(1, 0), result_) : result_;
}

FUNCTION_ COMPLEX_ pyocl_cpow(COMPLEX_ a_, COMPLEX_ b_)
{
    if (b_.y == 0 && b_.x == trunc(b_.x) && fabs(b_.x) < 100)
        return pyocl_cpown_(a_, (int)b_.x);
    if (a_.x == 0 && a_.y == 0)
        return b_.x > 0 ? (COMPLEX_)(0, 0) : (COMPLEX_)(NAN, NAN);
    return pyocl_cexp(pyocl_cmul(b_, pyocl_clog(a_)));
}

FUNCTION_ COMPLEX_ pyocl_csinh(COMPLEX_ z_)
{
    if (z_.y == 0)
        return (COMPLEX_)(sinh(z_.x), z_.y);
    if (!isfinite(z_.y) && (z_.x == 0 || isinf(z_.x)))
        return (COMPLEX_)(z_.x, NAN);
    if (fabs(z_.x) > EXP_LIMIT_)
        return pyocl_from_polar_((REAL_)0.5f, fabs(z_.x), z_.y) * (COMPLEX_)(sign(z_.x), 1);
    return (COMPLEX_)(sinh(z_.x) * cos(z_.y), cosh(z_.x) * sin(z_.y));
}

FUNCTION_ COMPLEX_ pyocl_ccosh(COMPLEX_ z_)
{
    if (z_.y == 0)
        return (COMPLEX_)(cosh(z_.x), z_.x < 0 || (z_.x == 0 && signbit(z_.x)) ? -z_.y : z_.y);
    if (!isfinite(z_.y) && (z_.x == 0 || isinf(z_.x)))
        return z_.x == 0 ? (COMPLEX_)(NAN, 0) : (COMPLEX_)(INFINITY, NAN);
    if (fabs(z_.x) > EXP_LIMIT_)
        return pyocl_from_polar_((REAL_)0.5f, fabs(z_.x), z_.y) * (COMPLEX_)(1, sign(z_.x));
    return (COMPLEX_)(cosh(z_.x) * cos(z_.y), sinh(z_.x) * sin(z_.y));
}

// Kahan's form, in which nothing cancels.
FUNCTION_ COMPLEX_ pyocl_ctanh(COMPLEX_ z_)
{
    if (isinf(z_.x))
        return (COMPLEX_)(sign(z_.x), copysign((REAL_)0, z_.y));
    if (isnan(z_.x) || !isfinite(z_.y))
        return (COMPLEX_)(z_.x == 0 ? z_.x : NAN, z_.y == 0 ? z_.y : NAN);
    const REAL_ t_ = tan(z_.y), secant2_ = 1 + t_ * t_;
    if (fabs(z_.x) > 20) {
        const REAL_ decay_ = exp(-fabs(z_.x));
        return (COMPLEX_)(sign(z_.x), 4 * t_ / secant2_ * decay_ * decay_);
    }
    const REAL_ s_ = sinh(z_.x);
    return (COMPLEX_)(secant2_ * sqrt(1 + s_ * s_) * s_, t_) / (1 + secant2_ * s_ * s_);
}

FUNCTION_ COMPLEX_ pyocl_ccos(COMPLEX_ z_)
{
    return pyocl_ccosh((COMPLEX_)(-z_.y, z_.x));
}

// The real parts of asin(z) and acos(z) in x and y, and the imaginary part of asin(z) in
// *imaginary. Kahan's products of square roots keep the sign of a zero on the branch cuts.
FUNCTION_ COMPLEX_ pyocl_arc_parts_(COMPLEX_ z_, REAL_ *imaginary_)
{
    if (fmax(fabs(z_.x), fabs(z_.y)) > 1 / EPSILON_) {
        *imaginary_ = copysign(pyocl_log_modulus_(z_) + LN2_, z_.y);
        return (COMPLEX_)(atan2(z_.x, fabs(z_.y)), atan2(fabs(z_.y), z_.x));
    }
    const COMPLEX_ p_ = pyocl_csqrt((COMPLEX_)(1 - z_.x, -z_.y));
    const COMPLEX_ q_ = pyocl_csqrt((COMPLEX_)(1 + z_.x, z_.y));
    // The roots halve the imaginary part, which would lose the last bits of a subnormal one.
    const int is_tiny_ = fabs(z_.x) < EPSILON_ && fabs(z_.y) < EPSILON_;
    *imaginary_ = is_tiny_ ? z_.y : copysign(asinh(p_.x * q_.y - p_.y * q_.x), z_.y);
    if (z_.x == 0)
        return (COMPLEX_)(z_.x, PI_ / 2);
    return (COMPLEX_)(atan2(z_.x, p_.x * q_.x - p_.y * q_.y), 2 * atan2(p_.x, q_.x));
}

FUNCTION_ COMPLEX_ pyocl_casin(COMPLEX_ z_)
{
    REAL_ imaginary_;
    const REAL_ real_ = pyocl_arc_parts_(z_, &imaginary_).x;
    return (COMPLEX_)(real_, imaginary_);
}

FUNCTION_ COMPLEX_ pyocl_cacos(COMPLEX_ z_)
{
    REAL_ imaginary_;
    const REAL_ real_ = pyocl_arc_parts_(z_, &imaginary_).y;
    return (COMPLEX_)(real_, -imaginary_);
}

FUNCTION_ COMPLEX_ pyocl_cacosh(COMPLEX_ z_)
{
    const COMPLEX_ angle_ = pyocl_cacos(z_);
    return (COMPLEX_)(fabs(angle_.y), copysign(angle_.x, z_.y));
}

FUNCTION_ COMPLEX_ pyocl_catanh(COMPLEX_ z_)
{
    const REAL_ x_ = fabs(z_.x), y_ = fabs(z_.y);
    COMPLEX_ result_;
    if (x_ == 0) {
        result_ = (COMPLEX_)(0, atan(y_));
    } else if (isinf(x_) || isinf(y_)) {
        result_ = (COMPLEX_)(0, isnan(y_) ? NAN : PI_ / 2);
    } else if (pyocl_cisnan(z_)) {
        result_ = (COMPLEX_)(NAN, NAN);
    } else if (fmax(x_, y_) > 1 / EPSILON_) {
        const REAL_ half_modulus_ = hypot(x_ / 2, y_ / 2);
        result_ = (COMPLEX_)(x_ / 4 / half_modulus_ / half_modulus_, PI_ / 2);
    } else {
        const int is_at_pole_ = x_ == 1 && y_ < EPSILON_;
        result_.x = is_at_pole_ ? (LN2_ - log(y_)) / 2
            : log1p(4 * x_ / ((1 - x_) * (1 - x_) + y_ * y_)) / 4;
        result_.y = atan2(2 * y_, (1 - x_) * (1 + x_) - y_ * y_) / 2;
    }
    return copysign(result_, z_);
}

// Swapping a number's parts turns a hyperbolic function into a circular one.
PYOCL_OVERLOADED_ COMPLEX_ pyocl_csin(COMPLEX_ z_) { return pyocl_csinh(z_.yx).yx; }
PYOCL_OVERLOADED_ COMPLEX_ pyocl_ctan(COMPLEX_ z_) { return pyocl_ctanh(z_.yx).yx; }
PYOCL_OVERLOADED_ COMPLEX_ pyocl_catan(COMPLEX_ z_) { return pyocl_catanh(z_.yx).yx; }
PYOCL_OVERLOADED_ COMPLEX_ pyocl_casinh(COMPLEX_ z_) { return pyocl_casin(z_.yx).yx; }

#undef REAL_
#undef COMPLEX_
#undef EPSILON_
#undef MIN_
#undef MAX_
#undef PI_
#undef LN2_
#undef EXP_LIMIT_
