// Complex arithmetic. A number is a float2 or a double2: its real part, then its imaginary part.
// Sums, and products with a real number, are OpenCL's own operators.

#ifndef PYOCL_COMPLEX_H
#define PYOCL_COMPLEX_H

#define PYOCL_OVERLOADED static inline __attribute__((overloadable, always_inline))

// These also take a longer vector, which holds several numbers side by side.
#define PYOCL_COMPLEX_VECTOR(T)                                                  \
    PYOCL_OVERLOADED T pyocl_conj(T z) { z.odd = -z.odd; return z; }             \
    PYOCL_OVERLOADED T pyocl_times_i(T z)                                        \
    {                                                                            \
        T result;                                                                \
        result.even = -z.odd;                                                    \
        result.odd = z.even;                                                     \
        return result;                                                           \
    }                                                                            \
    PYOCL_OVERLOADED T pyocl_cmul(T a, T b)                                      \
    {                                                                            \
        T result;                                                                \
        result.even = a.even * b.even - a.odd * b.odd;                           \
        result.odd = a.even * b.odd + a.odd * b.even;                            \
        return result;                                                           \
    }

// The quotient is by Smith's method, which never squares the divisor.
#define PYOCL_COMPLEX(R)                                                                     \
    PYOCL_COMPLEX_VECTOR(R##2) PYOCL_COMPLEX_VECTOR(R##4)                                    \
    PYOCL_COMPLEX_VECTOR(R##8) PYOCL_COMPLEX_VECTOR(R##16)                                   \
    PYOCL_OVERLOADED R pyocl_cabs(R##2 z) { return hypot(z.x, z.y); }                        \
    PYOCL_OVERLOADED R##2 pyocl_cdiv(R##2 a, R##2 b)                                         \
    {                                                                                        \
        if (b.x == 0 && b.y == 0)                                                            \
            return a / fabs(b);                                                              \
        if (fabs(b.x) >= fabs(b.y)) {                                                        \
            const R ratio = b.y / b.x;                                                       \
            return (R##2)(a.x + a.y * ratio, a.y - a.x * ratio) * (1 / (b.x + b.y * ratio)); \
        }                                                                                    \
        const R ratio = b.x / b.y;                                                           \
        return (R##2)(a.x * ratio + a.y, a.y * ratio - a.x) * (1 / (b.y + b.x * ratio));     \
    }

PYOCL_COMPLEX(float)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
PYOCL_COMPLEX(double)
#endif

#endif
