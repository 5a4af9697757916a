// NumPy's integer arithmetic, where C's would trap or be undefined. scalar_math.py picks from it.
// WORD is an unsigned type that holds T and that C does not promote.

static inline T F(floor_divide)(T a, T b)
{
    if (b == 0)
        return 0;
#if BITS <= 16
    // CPUs divide floats in vectors, but not integers. The half keeps the quotient much further
    // from a whole number than the division's error.
    return (T)(int)floor((a + (b > 0 ? 0.5f : -0.5f)) / b);
#elif SIGNED
    if (b == -1)
        return (T)(0 - (WORD)a);
    const T quotient = a / b;
    return quotient - (quotient * b != a && (a < 0) != (b < 0));
#else
    return a / b;
#endif
}

static inline T F(fmod)(T a, T b)
{
    return b == 0 || (SIGNED && b == (T)-1) ? 0 : a % b;
}

static inline T F(remainder)(T a, T b)
{
    const T rest = F(fmod)(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// The host has refused negative exponents.
static inline T F(pow)(T a, T b)
{
    WORD result = 1, square = a;
    for (WORD bits = b; bits; bits >>= 1, square *= square)
        result *= bits & 1 ? square : 1;
    return (T)result;
}

static inline T F(gcd)(T a, T b)
{
    WORD divisor = abs(a), other = abs(b);
    while (divisor) {
        const WORD rest = other % divisor;
        other = divisor;
        divisor = rest;
    }
    return (T)other;
}

static inline T F(lcm)(T a, T b)
{
    const WORD divisor = abs(F(gcd)(a, b));
    return divisor ? (T)((WORD)abs(a) / divisor * (WORD)abs(b)) : 0;
}

static inline T F(left_shift)(T a, T b)
{
    return (WORD)b < BITS ? (T)((WORD)a << b) : 0;
}

static inline T F(right_shift)(T a, T b)
{
    return (WORD)b < BITS ? a >> b : -(a < 0);
}

// Halves go to the even multiple.
static inline T F(round_to_multiple)(T a, ulong step)
{
    const ulong size = abs(a), below = size % step, above = step - below;
    const bool is_up = above < below || (above == below && size / step % 2);
    const ulong near = is_up ? size + above : size - below;
    return (T)(a < 0 ? -near : near);
}
