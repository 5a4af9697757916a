// What the other headers share.
//
// Their public names start with pyocl_ or PYOCL_. All their other names end in an underscore, down
// to the variables, so that no macro of the including program can rewrite them.

#ifndef PYOCL_COMMON_H
#define PYOCL_COMMON_H

#define PYOCL_INLINE_ static inline __attribute__((always_inline))
#define PYOCL_OVERLOADED_ static inline __attribute__((overloadable, always_inline))

// A program that has made `double` stand for `float` would get each overload twice.
#if defined cl_khr_fp64 && !defined double
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define PYOCL_HAS_DOUBLE_
#endif

#endif
