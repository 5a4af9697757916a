// Floats, or packs of them, with the exponent kept apart. scaling.py defines the macros.

// The shift that brings a number's largest part near 1. It is exact, also for subnormal numbers.
INLINE BITS NAMED(exponent)(const NUMBER number)
{
    const BITS stored = (AS_BITS(MAGNITUDE(number)) >> FRACTION_BITS) & (2 * BIAS + 1);
    return clamp(stored - BIAS, (BITS)(1 - BIAS), (BITS)(BIAS - 1));
}

// number * 2^exponent, for an exponent in that range. Drivers' own ldexp and frexp are far slower.
INLINE NUMBER NAMED(shifted)(const NUMBER number, const BITS exponent)
{
    return number * AS_REAL((exponent + BIAS) << FRACTION_BITS);
}

// The same for any exponent, and a number within 2^30 of 1 either way.
INLINE NUMBER NAMED(expanded)(const NUMBER number, const LONG exponent)
{
    const BITS whole = TO_BITS(clamp(exponent, (LONG)(2 - 2 * BIAS), (LONG)(2 * BIAS - 2)));
    return NAMED(shifted)(NAMED(shifted)(number, whole >> 1), whole - (whole >> 1));
}
