// Atomic updates of a float or double in global or local memory. Each returns the old value.
// Work-items take their turns in any order, so a sum's last bits may differ from run to run.

#ifndef PYOCL_ATOMICS_H
#define PYOCL_ATOMICS_H

#include <pyocl/common.h>

// Bits are compared, since a NaN would never equal itself. The first try guesses zero and learns
// the real value, where a plain load would race with the other work-items.
#define PYOCL_ATOMIC_(name, Real, Word, exchange, space, updated)                             \
    PYOCL_OVERLOADED_ Real name(volatile space Real *target_, Real value_)                    \
    {                                                                                         \
        Word expected_, found_ = 0;                                                           \
        do {                                                                                  \
            expected_ = found_;                                                               \
            const Real old_ = as_##Real(expected_);                                           \
            found_ = exchange((volatile space Word *)target_, expected_, as_##Word(updated)); \
        } while (found_ != expected_);                                                        \
        return as_##Real(found_);                                                             \
    }

#define PYOCL_ATOMICS_(Real, Word, exchange, space)                                  \
    PYOCL_ATOMIC_(pyocl_atomic_add, Real, Word, exchange, space, old_ + value_)      \
    PYOCL_ATOMIC_(pyocl_atomic_min, Real, Word, exchange, space, fmin(old_, value_)) \
    PYOCL_ATOMIC_(pyocl_atomic_max, Real, Word, exchange, space, fmax(old_, value_))

PYOCL_ATOMICS_(float, uint, atomic_cmpxchg, __global)
PYOCL_ATOMICS_(float, uint, atomic_cmpxchg, __local)

#if defined PYOCL_HAS_DOUBLE_ && defined cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define PYOCL_HAS_ATOMIC_DOUBLE 1
PYOCL_ATOMICS_(double, ulong, atom_cmpxchg, __global)
PYOCL_ATOMICS_(double, ulong, atom_cmpxchg, __local)
#else
#define PYOCL_HAS_ATOMIC_DOUBLE 0
#endif

#endif
