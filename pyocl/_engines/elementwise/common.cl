// What the elementwise loops share. kernel.py defines the rest:
//   ARRAYS(X, with), LOADED, STORED...   X(type, name, with) for each of those arrays
//   PARAMETERS                           the scalars and pointers
//   COMPUTE(function, index)             sets each stored array's variable from the loaded ones

#define VIEW_PARAMETER(type, name, _) , VIEW(name)
#define READ_PARAMETER(type, name, _) , CONST_VIEW(name)
#define OPERANDS STORED(VIEW_PARAMETER, _) ONLY_LOADED(READ_PARAMETER, _) PARAMETERS
#define DECLARE(type, name, _) type name;
#define EACH_LANE UNROLLED for (int lane_ = 0; lane_ < LANES; lane_++)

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
