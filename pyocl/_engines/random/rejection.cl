// Distributions that take a varying number of random bits. Element i has the counters whose low
// half is first + i, and the high half counts its attempts, so no value depends on another.

#include <pyocl/random.h>

#if SINGLE
typedef float Real;
#define R(literal) literal##f
#define EPSILON FLT_EPSILON
#else
typedef double Real;
#define R(literal) literal
#define EPSILON DBL_EPSILON
#endif

// An attempt succeeds more often than one time in three, so that all fail once in 10^22 draws.
#define ATTEMPTS 128
#define FOR_ATTEMPTS(attempt) for (uint attempt = 0; attempt < ATTEMPTS; attempt++)

typedef pyocl_random_bits Block;
typedef struct { ulong key, counter; } Source;

INLINE Block block_of(Source source, uint attempt)
{
    return pyocl_philox(source.key, source.counter, attempt);
}

// Uniform in (0, 1). All 64 bits count near zero, so that is where rare events are put.
INLINE Real unit(uint high, uint low)
{
    return min(((Real)high + ((Real)low + R(0.5)) * R(0x1p-32)) * R(0x1p-32), 1 - EPSILON / 2);
}
#define FIRST_UNIT(bits) unit(bits.word0, bits.word1)
#define SECOND_UNIT(bits) unit(bits.word2, bits.word3)

// Uniform in 0 .. last (Lemire, ACM TOMACS 29(1), 2019).
INLINE ulong bounded(Source source, ulong last)
{
    const ulong span = last + 1;
    ulong word;
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        word = upsample(bits.word1, bits.word0);
        if (word * span >= span || word * span >= -span % span)
            break;
    }
    return span ? mul_hi(word, span) : word;
}

// Marsaglia and Tsang, ACM TOMS 26(3), 2000.
INLINE Real standard_gamma(Source source, Real shape)
{
    const Real d = shape + (shape < 1 ? R(2.0) / 3 : R(-1.0) / 3), c = 1 / (3 * sqrt(d));
    Real t;
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        Real pair[2];
#if SINGLE
        pyocl_normal_pair_(bits.word0, bits.word2, pair);
#else
        pyocl_normal_pair_(upsample(bits.word0, bits.word1), upsample(bits.word2, bits.word2), pair);
#endif
        const Real square = pair[0] * pair[0], u = unit(bits.word3, 0);
        t = c * pair[0];
        if (t <= -1)
            continue;
        if (u < 1 - R(0.0331) * square * square)
            break;
        // For a large shape, the first three terms of the logarithm's series cancel.
        const Real series = R(-0.25) + t * (R(0.2) + t * (R(-1.0) / 6 + t * (R(1.0) / 7 - t / 8)));
        const Real bound = fabs(t) < R(0.015) ? square * t * t * series * (R(1.0) / 3)
            : 3 * d * (log1p(t) - t * (1 - t * (R(0.5) - t * (R(1.0) / 3))));
        if (!(log(u) >= bound))
            break;
    }
    Real value = d * (t > R(-0.25) ? 1 + t * (3 + t * (3 + t)) : (1 + t) * (1 + t) * (1 + t));
    if (shape < 1) {
        const Block bits = block_of(source, ATTEMPTS);
        value *= exp(log(FIRST_UNIT(bits)) / fabs(shape));
    }
    return value;
}

// An angle about 0 (Best and Fisher, Applied Statistics 28(2), 1979). It is found through the
// tangent of its half, which unlike its cosine keeps its digits for any kappa.
INLINE Real vonmises(Source source, Real kappa)
{
    const Real least = R(0.5) + R(0.25) / (hypot(R(0.5), kappa) + kappa);
    const Real width = sqrt(least / 2) / sqrt(least / 2 + kappa);
    Real t;
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        t = width * tan(R(3.1415926535897932) * (1 - EPSILON) * (FIRST_UNIT(bits) - R(0.5)));
        const Real c = least + kappa * t * 2 * t / (1 + t * t);
        if (!(SECOND_UNIT(bits) > c * exp(1 - c)))
            break;
    }
    return 2 * atan(t);
}

// For the exponent 1 + excess, cut off at 2^63 (Devroye, Non-Uniform Random Variate Generation, X.6).
INLINE long zipf(Source source, Real excess)
{
    const Real log_2 = R(0.69314718055994531), cut = exp(-63 * log_2 * excess);
    const Real kept = -expm1(-63 * log_2 * excess), bound = -expm1(-log_2 * excess);
    FOR_ATTEMPTS(attempt) {
        const Block bits = block_of(source, attempt);
        const Real u = FIRST_UNIT(bits) * kept;
        const Real x = floor(exp((cut < R(0.5) ? log(cut + u) : log1p(-u)) / -excess));
        if (x < 2)
            break;
        if (x < R(0x1p63) && SECOND_UNIT(bits) * x * -expm1(-excess * log1p(1 / x)) <= bound)
            return (long)x;
    }
    return 1;
}

#include "counts.cl"

// A parameter is a dense array, or else one number.
#define PARAMETER(T, name) CONST_VIEW(name), const int name##_is_array, const T name##_number
#define VALUE(T, name) (name##_is_array ? START(const T, name)[at] : name##_number)

kernel void sample(global RESULT *out, long count, ulong key, ulong first, PARAMETERS)
{
    const long at = get_global_id(0);
    if (at < count) {
        const Source source = {key, first + at};
        out[at] = DISTRIBUTION(source, VALUES);
    }
}
