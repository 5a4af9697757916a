// What every library kernel starts with. KernelSpec adds ON_CPU, HAS_WARPS and GROUP_SIZE.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
// Even under -w, Oclgrind prints a count of the loops that it could not unroll as asked.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#if GROUP_SIZE == 1 && defined(cl_intel_vec_len_hint)
// Intel's compiler would also make a version for several work-items at once, which never runs.
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), intel_vec_len_hint(1)))
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif

// The two parameters that one view fills: its buffer, and the bytes before its first element.
#define VIEW(name) global uchar *name##_base_, const long name##_offset_
#define INPUT_VIEW(name) global const uchar *restrict name##_base_, const long name##_offset_
// For one that is only read, but may have elements in common with one that is written.
#define CONST_VIEW(name) global const uchar *name##_base_, const long name##_offset_
// Passes a view on to a function.
#define PASS_VIEW(name) name##_base_, name##_offset_
// A pointer to a view's first element.
#define START(type, name) ((global type *)(name##_base_ + name##_offset_))
