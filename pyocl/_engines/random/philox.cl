// Random numbers of several distributions. Each work-item turns one counter value into VALUES
// numbers, so they depend on nothing but the key and their position.
//
// Devices differ in log, sqrt, sin, cos and division, and may fuse a product with a sum. So that
// all give the same bits, this uses only fma, and products and sums that never feed each other.

#include <pyocl/random.h>

#define STREAM_PARAMETERS global ELEMENT *out, long count, ulong key, ulong first

typedef pyocl_random_bits Block;

INLINE ulong half_of(Block x, int which) { return which ? upsample(x.d, x.c) : upsample(x.b, x.a); }

INLINE void store(global ELEMENT *out, long count, const ELEMENT *values)
{
    const long start = get_global_id(0) * VALUES;
    if (start + VALUES <= count) {
#if VALUES == 4
        ((global PACK *)out)[get_global_id(0)] = (PACK)(values[0], values[1], values[2], values[3]);
#else
        ((global PACK *)out)[get_global_id(0)] = (PACK)(values[0], values[1]);
#endif
        return;
    }
#pragma unroll
    for (int at = 0; at < VALUES - 1; at++)
        if (start + at < count)
            out[start + at] = values[at];
}

#ifndef DIGITS

// Uniform in low .. low + span - 1, where a span of 0 stands for 2^64. A draw that would favour
// some values is repeated with the next high counter (Lemire, ACM TOMACS 29(1), 2019).
kernel void integers(STREAM_PARAMETERS, ulong low, ulong span, ulong rejected_below)
{
    const Block x = pyocl_philox(key, first + get_global_id(0), 0);
    ELEMENT values[VALUES];
#pragma unroll
    for (int at = 0; at < VALUES; at++) {
        ulong bits = half_of(x, at);
        for (ulong attempt = 1; bits * span < rejected_below; attempt++)
            bits = half_of(pyocl_philox(key, first + get_global_id(0), attempt), at);
        values[at] = (ELEMENT)(low + (span ? mul_hi(bits, span) : bits));
    }
    store(out, count, values);
}

#else

typedef ELEMENT Real;
#define HORNER_STEP(coefficient) sum = fma(sum, z, (Real)coefficient);

INLINE WORD word_of(Block x, int at)
{
#if VALUES == 4
    return at == 0 ? x.a : at == 1 ? x.b : at == 2 ? x.c : x.d;
#else
    return half_of(x, at);
#endif
}

// A word's leading bits, as a whole number below 2^DIGITS.
INLINE Real leading(WORD word) { return (Real)(word >> (8 * sizeof word - DIGITS)); }

// The result stays below `limit`, to which rounding could otherwise take it.
kernel void uniform(STREAM_PARAMETERS, Real low, Real width, Real limit)
{
    const Block x = pyocl_philox(key, first + get_global_id(0), 0);
    Real values[VALUES];
#pragma unroll
    for (int at = 0; at < VALUES; at++)
        values[at] = min(fma(leading(word_of(x, at)) * UNIT, width, low), limit);
    store(out, count, values);
}

// 1 / sqrt(x) by Newton's method, from a guess that halves the exponent.
INLINE Real inverse_root(Real x)
{
    Real y = AS_REAL(ROOT_GUESS - (AS_WORD(x) >> 1));
#pragma unroll
    for (int step = 0; step < NEWTON_STEPS; step++)
        y = fma(fma(-(x * y), y, (Real)1), y * (Real)0.5f, y);
    return y;
}

// -2 log(n / 2^(DIGITS + SPARE_BITS)), from log(m) = 2 atanh((m - 1) / (m + 1)) for m near 1.
INLINE Real squared_radius(Real n)
{
    const int exponent = (int)((AS_WORD(n) - AS_WORD(ROOT_OF_HALF)) >> (DIGITS - 1));
    const Real m = AS_REAL(AS_WORD(n) - ((WORD)exponent << (DIGITS - 1)));
    const Real root = inverse_root(m + 1), s = (m - 1) * root * root, z = s * s;
    Real sum = 0;
    ATANH_SERIES(HORNER_STEP)
    return fma((Real)(DIGITS + SPARE_BITS - exponent), TWO_LOG_2, -4 * s * sum);
}

// Two independent normal values (Box and Muller).
INLINE void normal_pair(WORD for_radius, WORD for_angle, Real *pair)
{
    // All of a short word counts near zero, which lets float32's tails reach past six sigmas.
    const WORD top = for_radius >> (8 * sizeof for_radius - DIGITS), rest = for_radius & SPARE_MASK;
    const Real square = squared_radius(fma((Real)top, (Real)(SPARE_MASK + 1), (Real)(rest + 1)));
    const Real radius = square > 0 ? square * inverse_root(square) : 0;

    // An angle within 45 degrees of zero; the two lowest bits turn it to any quadrant.
    const Real angle = fma(leading(for_angle), UNIT, (Real)-0.5f) * HALF_PI, z = angle * angle;
    Real sum = 0;
    COSINE_SERIES(HORNER_STEP)
    const Real cosine = sum;
    sum = 0;
    SINE_SERIES(HORNER_STEP)
    const Real sine = sum * angle, length = for_angle & 2 ? -radius : radius;
    pair[0] = length * (for_angle & 1 ? -sine : cosine);
    pair[1] = length * (for_angle & 1 ? cosine : sine);
}

kernel void normal(STREAM_PARAMETERS, Real mean, Real deviation)
{
    const Block x = pyocl_philox(key, first + get_global_id(0), 0);
    Real values[VALUES];
#pragma unroll
    for (int at = 0; at < VALUES; at += 2)
        normal_pair(word_of(x, at), word_of(x, at + 1), values + at);
#pragma unroll
    for (int at = 0; at < VALUES; at++)
        values[at] = fma(values[at], deviation, mean);
    store(out, count, values);
}

#endif
