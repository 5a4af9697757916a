// Part of rejection.cl: the Poisson, binomial and hypergeometric distributions.
//
// A large count is an integer near the mean plus a real offset, so that no digits cancel.

constant int FACTORIALS[10] = {1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880};

// The logarithm of Poisson's probability of k, where offset is k - mean (Loader, "Fast and accurate
// computation of binomial probabilities", 2000). The other two are products of such terms.
INLINE Real log_poisson(long count, Real mean, Real offset)
{
    const Real k = (Real)count, v = offset / (k + mean), w = v * v;
    const bool is_small = count < 10;
    const Real r = 1 / max(k, R(1.0)), s = r * r;
    const bool is_near = !is_small && w < R(0.01);
    const Real log_ratio = is_near ? 0 : log(is_small ? mean : mean * r);
    const Real log_rest = log(is_small ? FACTORIALS[clamp(count, 0L, 9L)] : R(6.2831853071795865) * k);
    Real series = 0;
#pragma unroll
    for (int odd = 15; odd > 1; odd -= 2)
        series = (series + R(1.0) / odd) * w;
    const Real deviance = is_near ? v * (offset + 2 * k * series) : -k * log_ratio - offset;
    const Real stirling = r * (R(1.0) / 12 - s * (R(1.0) / 360 - s * (R(1.0) / 1260
        - s * (R(1.0) / 1680 - s * (R(1.0) / 1188)))));
    return is_small ? k * log_ratio - mean - log_rest : -deviance - stirling - log_rest / 2;
}

// For a small mean, a search from 0, whose probability is `mass`; `tail` is 1 - mass. The next is
// ratio (1 - k a) (1 - k b) / ((k + 1) (1 + k c)) times that of k.
INLINE long by_inversion(Source source, Real mass, Real tail, long most, Real ratio, Real a, Real b, Real c)
{
    const int last = (int)min(most, 100L);
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        Real next = mass, rest = tail - FIRST_UNIT(bits);
        int k = 0;
        for (; rest > 0 && k < last; k++) {
            next *= ratio * (1 - k * a) * (1 - k * b) / ((k + 1) * (1 + k * c));
            rest -= next;
        }
        if (!(rest > 0))  // or else rounding has left a remainder
            return k;
    }
    return 0;
}

// floor(x). Where reals are too coarse to reach all integers alike, `word` gives the lowest digits.
INLINE long dithered_floor(Real x, Real deviation, uint word)
{
    const Real step = deviation * EPSILON * 256, below = floor(x);
    const Real spread = step * (R(0x1p-32) * (Real)word - R(0.5));
    return (long)below + (step > R(0.01) ? (int)floor(x - below + spread) : 0);
}

// Hoermann's PTRS, Insurance: Mathematics and Economics 12(1), 1993.
INLINE long poisson(Source source, Real mean)
{
    if (!(mean >= 10))
        return by_inversion(source, exp(-mean), -expm1(-mean), LONG_MAX, mean, 0, 0, 0);
    mean = min(mean, R(0x1p63) * (1 - EPSILON / 2) - R(3e10));
    const long base = (long)mean;
    const Real part = mean - floor(mean), deviation = sqrt(mean);
    const Real b = R(0.931) + R(2.53) * deviation, a = R(-0.059) + R(0.02483) * b;
    const Real sure = R(0.9277) - R(3.6224) / (b - 2), scale = R(1.1239) + R(1.1328) / (b - R(3.4));
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        const Real u = FIRST_UNIT(bits) - R(0.5), v = SECOND_UNIT(bits), edge = R(0.5) - fabs(u);
        const Real x = (2 * a / edge + b) * u + part + R(0.43);
        if (!(fabs(x) < 9 * deviation + 50))
            continue;
        const long step = dithered_floor(x, deviation, bits.word3), k = base + step;
        if (edge >= R(0.07) && v <= sure)
            return k;
        if (k >= 0 && log(v * scale / (a / (edge * edge) + b)) <= log_poisson(k, mean, step - part))
            return k;
    }
    return base;
}

INLINE Real log_binomial(long k, long n, Real mean, Real offset)
{
    return log_poisson(k, mean, offset) + log_poisson(n - k, n - mean, -offset);
}

// For p <= 1/2. Hoermann's BTRS, Journal of Statistical Computation and Simulation 46, 1993.
INLINE long rarer_outcomes(Source source, long n, Real p)
{
    const Real mean = n * p;
    if (!(mean >= 10)) {
        const Real log_none = n * log1p(-p);
        return by_inversion(
            source, exp(log_none), -expm1(log_none), n, mean / (1 - p), 1 / (Real)n, 0, 0);
    }
    // A large product is taken in fixed point, since rounding could move it by many deviations.
    const bool is_large = mean > R(0x1p20);
    const ulong fraction = (ulong)(p * R(0x1p64));
    const long base = is_large ? (long)mul_hi((ulong)n, fraction) : (long)mean;
    const Real part = is_large ? (Real)(n * fraction) * R(0x1p-64) : mean - floor(mean);
    const Real deviation = sqrt(mean * (1 - p));
    const Real b = R(1.15) + R(2.53) * deviation, a = R(-0.0873) + R(0.0248) * b + R(0.01) * p;
    const Real sure = R(0.92) - R(4.2) / b, scale = (R(2.83) + R(5.1) / b) * deviation;
    const int to_mode = part + p >= 1;
    const Real peak = log_binomial(base + to_mode, n, mean, to_mode - part);
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        const Real u = FIRST_UNIT(bits) - R(0.5), v = SECOND_UNIT(bits), edge = R(0.5) - fabs(u);
        const Real x = (2 * a / edge + b) * u + part + R(0.5);
        if (!(fabs(x) < 9 * deviation + 50))
            continue;
        const long step = dithered_floor(x, deviation, bits.word3), k = base + step;
        if (k < 0 || k > n)
            continue;
        if (edge >= R(0.07) && v <= sure)
            return k;
        if (log(v * scale / (a / (edge * edge) + b)) <= log_binomial(k, n, mean, step - part) - peak)
            return k;
    }
    return base;
}

// The chances of success and failure are as p to q, so that either may be tiny.
INLINE long binomial(Source source, long n, Real p, Real q)
{
    const Real rarer = min(p, q);
    const long k = rarer_outcomes(source, n, rarer > 0 ? rarer / (p + q) : 0);
    return p > q ? n - k : k;
}

// The four terms are the cells of a table of two rows and columns with fixed sums.
INLINE Real log_hypergeometric(long k, long few, long many, long total, Real offset)
{
    const Real share = many / (Real)total, others = (Real)(total - few);
    return log_poisson(k, few * share, offset) + log_poisson(few - k, few * (1 - share), -offset)
        + log_poisson(many - k, others * share, -offset)
        + log_poisson(total - few - many + k, others * (1 - share), offset);
}

// How many items two random subsets share, for few <= many <= total / 2. Large ones take
// Stadlober's ratio of uniforms, Journal of Computational and Applied Mathematics 31(1), 1990.
INLINE long overlap(Source source, long few, long many, long total)
{
    if (few <= 32) {
        // The chances of no and of some overlap, over one denominator and scaled to stay in range.
        const Real scale = 1 / (Real)max(total, 1L), share = many * scale;
        Real none = 1, some = 0;
        for (int drawn = 0; drawn < (int)few; drawn++) {
            some = some * ((int)(total - drawn) * scale) + none * share;
            none *= (int)(total - many - drawn) * scale;
        }
        const Real all = 1 / (none + some), c = 1 / (Real)(total - few - many + 1);
        return by_inversion(
            source, none * all, some * all, few, few * many * c, 1 / (Real)few, 1 / (Real)many, c);
    }
    const long base = few * many / total, mode = (few + 1) * (many + 1) / (total + 2);
    const Real part = (few * many - base * total) / (Real)total, share = many / (Real)total;
    const Real deviation = sqrt(few * share * (1 - share) * (total - few) / (total - 1) + R(0.5));
    const Real width = R(1.7155277699214135) * deviation + R(0.8989161620588988);
    const Real peak = log_hypergeometric(mode, few, many, total, mode - base - part);
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        const Real u = FIRST_UNIT(bits), x = part + R(0.5) + width * (SECOND_UNIT(bits) - R(0.5)) / u;
        if (!(fabs(x) < 9 * deviation + 50))
            continue;
        const long step = dithered_floor(x, deviation, bits.word3), k = base + step;
        if (k >= 0 && k <= few && 2 * log(u) <= log_hypergeometric(k, few, many, total, step - part) - peak)
            return k;
    }
    return mode;
}

// The total is below 2^31.
INLINE long hypergeometric(Source source, long good, long bad, long drawn)
{
    const long total = good + bad, rarer = min(good, bad), part = min(drawn, total - drawn);
    const long k = overlap(source, min(rarer, part), max(rarer, part), total);
    const long good_in_part = good > bad ? part - k : k;
    return part < drawn ? good - good_in_part : good_in_part;
}
