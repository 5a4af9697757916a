// Complex numbers. A number is a float2 or a double2: its real part, then its imaginary part.
// Sums, and products with a real number, are OpenCL's own operators.

#ifndef PYOCL_COMPLEX_H
#define PYOCL_COMPLEX_H

#include <pyocl/complex_products.h>

// The quotient is by Smith's method, which never squares the divisor.
#define PYOCL_COMPLEX_(R)                                                                   \
    PYOCL_OVERLOADED_ R pyocl_carg(R##2 z_) { return atan2(z_.y, z_.x); }                   \
    PYOCL_OVERLOADED_ R##2 pyocl_cis(R angle_) { return (R##2)(cos(angle_), sin(angle_)); } \
    PYOCL_OVERLOADED_ R##2 pyocl_cdiv(R##2 a_, R##2 b_)                                     \
    {                                                                                       \
        if (b_.x == 0 && b_.y == 0)                                                         \
            return a_ / fabs(b_);                                                           \
        if (fabs(b_.x) >= fabs(b_.y)) {                                                     \
            const R ratio_ = b_.y / b_.x;                                                   \
            return (R##2)(a_.x + a_.y * ratio_, a_.y - a_.x * ratio_)                       \
                * (1 / (b_.x + b_.y * ratio_));                                             \
        }                                                                                   \
        const R ratio_ = b_.x / b_.y;                                                       \
        return (R##2)(a_.x * ratio_ + a_.y, a_.y * ratio_ - a_.x)                           \
                * (1 / (b_.y + b_.x * ratio_));                                             \
    }

// The compiler decides whether to inline the long functions. exp(EXP_LIMIT_) is just below MAX_.
#define FUNCTION_ static inline __attribute__((overloadable))

PYOCL_COMPLEX_(float)
#define REAL_ float
#define COMPLEX_ float2
#define EPSILON_ FLT_EPSILON
#define MIN_ FLT_MIN
#define MAX_ FLT_MAX
#define PI_ M_PI_F
#define LN2_ M_LN2_F
#define EXP_LIMIT_ 88
#include <pyocl/complex_functions.h>

#ifdef PYOCL_HAS_DOUBLE_
PYOCL_COMPLEX_(double)
#define REAL_ double
#define COMPLEX_ double2
#define EPSILON_ DBL_EPSILON
#define MIN_ DBL_MIN
#define MAX_ DBL_MAX
#define PI_ M_PI
#define LN2_ M_LN2
#define EXP_LIMIT_ 709
#include <pyocl/complex_functions.h>
#endif

#undef FUNCTION_

#endif
