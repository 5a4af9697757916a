// The nearest float16, as a float. Storing and loading one needs no cl_khr_fp16.
#ifndef NEAREST_HALF_
#define NEAREST_HALF_(real)                                                                   \
    static inline __attribute__((always_inline)) float nearest_half_##real##_(real wide)      \
    {                                                                                         \
        ushort bits;                                                                          \
        vstore_half_rte(wide, 0, (half *)&bits);                                              \
        return vload_half(0, (const half *)&bits);                                            \
    }
NEAREST_HALF_(float)
#ifdef cl_khr_fp64
NEAREST_HALF_(double)
#endif
#endif
