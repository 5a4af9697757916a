// The part of complex.h that needs no built-in function, and so adds little to a build.

#ifndef PYOCL_COMPLEX_PRODUCTS_H
#define PYOCL_COMPLEX_PRODUCTS_H

#include <pyocl/common.h>

// These also take a longer vector, which holds several numbers side by side.
#define PYOCL_COMPLEX_VECTOR_(T)                                          \
    PYOCL_OVERLOADED_ T pyocl_conj(T z_) { z_.odd = -z_.odd; return z_; } \
    PYOCL_OVERLOADED_ T pyocl_times_i(T z_)                               \
    {                                                                     \
        T result_;                                                        \
        result_.even = -z_.odd;                                           \
        result_.odd = z_.even;                                            \
        return result_;                                                   \
    }                                                                     \
    PYOCL_OVERLOADED_ T pyocl_cmul(T a_, T b_)                            \
    {                                                                     \
        T result_;                                                        \
        result_.even = a_.even * b_.even - a_.odd * b_.odd;               \
        result_.odd = a_.even * b_.odd + a_.odd * b_.even;                \
        return result_;                                                   \
    }

#define PYOCL_COMPLEX_VECTORS_(R)                           \
    PYOCL_COMPLEX_VECTOR_(R##2) PYOCL_COMPLEX_VECTOR_(R##4) \
    PYOCL_COMPLEX_VECTOR_(R##8) PYOCL_COMPLEX_VECTOR_(R##16)

PYOCL_COMPLEX_VECTORS_(float)
#ifdef PYOCL_HAS_DOUBLE_
PYOCL_COMPLEX_VECTORS_(double)
#endif

#endif
