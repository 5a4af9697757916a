// The regularised incomplete gamma functions, P (the lower tail) and Q (the upper), and their
// inverses. No loop takes more than about 100 steps, whatever the arguments.

// x / a - 1 - log(x / a)
static inline T F(deviance)(T a, T x)
{
    const T d = (x - a) / a, r = d / (2 + d);
    return r * r < 0.125 ? r * (d - 2 * r * r * F(atanh_fit)(r * r)) : d - log(x / a);
}

// P over x^a exp(-x) / gamma(a + 1), by its power series.
static inline T F(lower_series)(T a, T x)
{
    T term = 1, sum = 1;
    for (T k = 1; term > 0.25 * EPSILON * sum; k++) {
        term *= x / (a + k);
        sum += term;
    }
    return sum;
}

// Q over x^a exp(-x) / gamma(a), by Legendre's continued fraction written as a series.
static inline T F(upper_fraction)(T a, T x)
{
    const T first = x - a + 1;
    T term = 1, sum = 1, ratio = 0;
    for (T k = 1; fabs(term) > 0.25 * EPSILON * sum; k++) {
        const T numerator = k * (a - k) * (1 + ratio);
        ratio = -numerator / ((first + 2 * k - 2) * (first + 2 * k) + numerator);
        term *= ratio;
        sum += term;
    }
    return sum / first;
}

// Q for small a and x, where 1 - P would cancel.
static inline T F(upper_series)(T a, T x)
{
    T term = -x, sum = term / (a + 1);
    for (T k = 2; fabs(term) > EPSILON * x; k++) {
        term *= -x / k;
        sum += term / (a + k);
    }
    const T leading = expm1(a * log(x) + log1p(F(rgamma_excess)(a)));
    return -leading - (1 + leading) * a * sum;
}

// The smaller tail times exp(a eta^2 / 2), by Temme's uniform expansion for large a.
static inline T F(temme)(T a, T eta)
{
    const T r = 1 / a;
    T sum = 0;
    if (IS_DOUBLE) {
        sum = F(temme_5)(eta) + r * (F(temme_6)(eta) + r * F(temme_7)(eta));
        sum = F(temme_3)(eta) + r * (F(temme_4)(eta) + r * sum);
    }
    sum = F(temme_0)(eta) + r * (F(temme_1)(eta) + r * (F(temme_2)(eta) + r * sum));
    sum *= 0.39894228040143268 / sqrt(a);
    return 0.5 * F(erfcx_positive)(fabs(eta) * sqrt(0.5 * a)) + (eta < 0 ? -sum : sum);
}

// A tail for finite a, x > 0, as the result times exp(*exponent), so that it need not underflow.
// Its derivative by log(x) is, but for the sign, *density times the same.
static inline T F(gamma_tail)(T a, T x, int is_upper, T *exponent, T *density)
{
    T leading, deviance = INFINITY, tail;  // the first is x^a exp(-x) / gamma(a + 1)
    if (a < 10) {
        *exponent = -x;
        leading = pow(fmin(x, (T)2000), a) * (1 + F(rgamma_excess)(a - floor(a)));
        leading /= a < 1 ? 1 : a * F(falling_product)(a);
    } else {
        deviance = F(deviance)(a, x);
        *exponent = -a * deviance;
        leading = 0.39894228040143268 * exp(-F(stirling_rest)(a)) / sqrt(a);
    }
    *density = a * leading;
    if (is_upper && a < 1 && x < 1.125) {
        *density *= exp(-x);
        *exponent = 0;
        return F(upper_series)(a, x);
    }
    const int found_upper = x >= a && x >= 1.125;
    if (a >= 50 && deviance < 0.125)
        tail = F(temme)(a, copysign(sqrt(2 * deviance), x - a));
    else if (*exponent < -2000)
        tail = leading;
    else
        tail = found_upper ? *density * F(upper_fraction)(a, x) : leading * F(lower_series)(a, x);
    if (found_upper == is_upper)
        return tail;
    const T scale = exp(*exponent);
    *density *= scale;
    *exponent = 0;
    return 1 - tail * scale;
}

static inline T F(incomplete_gamma)(T a, T x, int is_upper)
{
    if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == INFINITY)))
        return NAN;
    if (a == 0 || x == INFINITY)
        return !is_upper;
    if (x == 0 || a == INFINITY)
        return is_upper;
    T exponent, density;
    const T tail = F(gamma_tail)(a, x, is_upper, &exponent, &density), root = exp(0.5 * exponent);
    return fmin(tail * root * root, (T)1);
}

// Where the inverse's iteration starts. The tail is the smaller one.
static inline T F(gamma_quantile_guess)(T a, T tail, int is_upper)
{
    const T log_factorial = a < 1 ? -log1p(F(rgamma_excess)(a)) : F(gammaln)(a + 1);
    // A lower bound, from the first term of the series.
    const T least = exp(((is_upper ? log1p(-tail) : log(tail)) + log_factorial) / a);
    if (a < 1) {
        const T far = log(a) - log(tail) - log_factorial;
        return is_upper && far > 1 ? far - (1 - a) * log(far) : least;
    }
    // Wilson and Hilferty: the cube root is nearly normal.
    const T root = 1 - 1 / (9 * a) + (is_upper ? -1 : 1) * F(ndtri)(tail) / (3 * sqrt(a));
    const T most = a - log(tail) + sqrt(-2 * log(tail)) * sqrt(a);
    return fmax(least < INFINITY ? least : 0, fmin(a * root * root * root, most));
}

// Halley's method on log(tail) as a function of log(x), which is concave.
static inline T F(gamma_quantile)(T a, T tail, int is_upper)
{
    if (!(a >= 0 && tail >= 0 && tail <= 1))
        return NAN;
    if (tail > 0.5) {
        tail = 1 - tail;
        is_upper = !is_upper;
    }
    if (tail == 0)
        return is_upper ? INFINITY : 0;
    if (a == 0 || a == INFINITY)
        return NAN;
    T x = F(gamma_quantile_guess)(a, tail, is_upper);
    // Outside these limits the guess is exact.
    for (int count = 0; count < 30 && x > EPSILON && a < 1 / EPSILON; count++) {
        T exponent, density;
        const T found = F(gamma_tail)(a, x, is_upper, &exponent, &density), ratio = found / tail;
        const T miss = exponent + (ratio > MIN && ratio < MAX ? log(ratio) : log(found) - log(tail));
        const T slope = (is_upper ? -density : density) / found;
        T step = -miss / slope;
        const T bend = 0.5 * step * (a - x - slope);
        step = fabs(bend) < 0.5 ? step / (1 + bend) : step > 0 ? log1p(step) : step;
        x += x * expm1(step);
        // The next step would be about the cube of this one, in units of the distribution's width.
        if (fabs(step) * sqrt(1 + a) < (IS_DOUBLE ? 2.0e-6 : 2.0e-3) || fabs(step) < EPSILON)
            break;
    }
    return x;
}
