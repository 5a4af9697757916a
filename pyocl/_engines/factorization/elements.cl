// Arithmetic on a T, which is a REAL or, if IS_COMPLEX, a pair of them. BITS is an integer as wide
// as a REAL.

#if IS_COMPLEX
#include <pyocl/complex.h>
#define CONJUGATE(x) pyocl_conj(x)
#define REAL_PART(z) (z).x
#define IMAGINARY_PART(z) (z).y
#define FROM_REAL(x) (T)((x), 0)
#define TIMES(a, b) pyocl_cmul(a, b)
#define ADD_PRODUCT(sum, a, b) (sum += (a).x * (b), sum += (a).y * pyocl_times_i(b))
#define RECIPROCAL(x) pyocl_cdiv(FROM_REAL(1), x)
// The measure by which LAPACK chooses pivots.
#define MAGNITUDE(z) (fabs((z).x) + fabs((z).y))
INLINE T minus_product(T sum, T a, T b) { return sum - a.x * b - a.y * pyocl_times_i(b); }
#else
#define CONJUGATE(x) (x)
#define REAL_PART(x) (x)
#define IMAGINARY_PART(x) (REAL)0
#define FROM_REAL(x) (T)(x)
#define TIMES(a, b) ((a) * (b))
#define ADD_PRODUCT(sum, a, b) sum += (a) * (b)
#define RECIPROCAL(x) (1 / (x))
#define MAGNITUDE(x) fabs(x)
INLINE T minus_product(T sum, T a, T b) { return sum - a * b; }
#endif

// A number that many others are divided by. It is scaled by a power of two if its reciprocal
// would overflow or lose digits.
typedef struct {
    T value, reciprocal;
    REAL scale;
} Divisor;

INLINE Divisor divisor_of(T value)
{
    const REAL size = MAGNITUDE(value);
    Divisor d;
    d.scale = size < 0x1p-60f ? 0x1p60f : size > 0x1p60f ? 0x1p-8f : 1.0f;
    d.value = value * d.scale;
    d.reciprocal = RECIPROCAL(d.value);
    return d;
}

// One step of Newton's method makes x / x exactly 1, so that equal rows cancel.
INLINE T quotient(T x, Divisor d)
{
    x *= d.scale;
    const T rough = TIMES(x, d.reciprocal);
    const T refined = minus_product(rough, -minus_product(x, rough, d.value), d.reciprocal);
    return MAGNITUDE(refined) < INFINITY ? refined : rough;
}
