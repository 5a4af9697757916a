// Calls the functions of the headers, since a compiler generates no code for unused ones.

#include <pyocl/atomics.h>
#include <pyocl/complex.h>
#include <pyocl/random.h>
#include <pyocl/reduce.h>

#define USE_HEADERS(Real, Vector)                                                    \
    kernel void use_##Real(global Real *x, global Real##2 *z, global Vector *drawn)  \
    {                                                                                \
        local Real scratch[256];                                                     \
        const size_t i = get_global_id(0);                                           \
        const pyocl_random_bits bits = pyocl_philox(1, i, 0);                        \
        drawn[i] = pyocl_uniform_##Vector(bits) + pyocl_normal_##Vector(bits);       \
        z[i] = pyocl_cdiv(pyocl_cmul(z[i], pyocl_conj(z[0])), pyocl_times_i(z[1]));  \
        pyocl_atomic_add(x, pyocl_group_sum(pyocl_cabs(z[i]), scratch));             \
        pyocl_atomic_min(x + 1, pyocl_group_min(z[i].x, scratch));                   \
        pyocl_atomic_max(x + 2, pyocl_group_max(z[i].y, scratch));                   \
        x[3] = pyocl_atomic_add(scratch, x[4]);                                      \
    }

USE_HEADERS(float, float4)
#if PYOCL_HAS_ATOMIC_DOUBLE
USE_HEADERS(double, double2)
#endif
