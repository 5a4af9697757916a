// The roots of unity exp(-2 pi i m / n), which are computed where they are used. Whole quarter
// turns are taken off in integers, so the error does not grow with m or n.

#include <pyocl/complex_products.h>
#define times pyocl_cmul
#define conjugate pyocl_conj

typedef REAL real;
typedef COMPLEX real2;

INLINE real2 times_minus_i(real2 a) { return (real2)(a.y, -a.x); }

constant real INVERSE_FACTORIALS[2 * TAYLOR_TERMS] = {INVERSE_FACTORIAL_LIST};

// exp(-i (quarters pi / 2 + angle)), for an angle of at most pi / 4.
INLINE real2 rotation(uint quarters, real angle)
{
    const real square = -angle * angle;
    real cosine = INVERSE_FACTORIALS[2 * TAYLOR_TERMS - 2];
    real sine = INVERSE_FACTORIALS[2 * TAYLOR_TERMS - 1];
    UNROLLED for (int term = TAYLOR_TERMS - 2; term > 0; term--) {
        cosine = cosine * square + INVERSE_FACTORIALS[2 * term];
        sine = sine * square + INVERSE_FACTORIALS[2 * term + 1];
    }
    real2 z = (real2)(cosine * square + 1, -(sine * square * angle + angle));
    z = quarters & 1 ? times_minus_i(z) : z;
    return quarters & 2 ? -z : z;
}

// For an n that the compiler knows.
INLINE real2 short_root(uint m, uint n)
{
    const uint quarters = (8 * m + n) / (2 * n);
    return rotation(quarters, (int)(4 * m - quarters * n) * (HALF_PI / n));
}

// `unit` is pi / (2 n), from the host, because a device's division may be inexact.
INLINE real2 long_root(long m, long n, real unit)
{
    const uint quarters = (uint)((real)m * (unit * (4 / HALF_PI)) + 0.5f);
    return rotation(quarters, (real)(4 * m - quarters * n) * unit);
}
