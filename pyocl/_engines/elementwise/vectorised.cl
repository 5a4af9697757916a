// How a CPU's work-group shares out a run of independent elements, so that they are vectorised.

#if !VECTORISES_LOOPS
#define EACH_IN_RUN(at, count) const long at = get_local_id(0); if (at < count)
#elif HAS_POINTERS
#define EACH_IN_RUN(at, count) for (long at = 0; at < count; at++)
#else
// Without the promise, an output that is also an input would fail the compiler's test for overlap.
#define EACH_IN_RUN(at, count) \
    _Pragma("clang loop vectorize(assume_safety)") for (long at = 0; at < count; at++)
#endif
