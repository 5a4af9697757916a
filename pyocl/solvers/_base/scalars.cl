// Arithmetic that reads the same for real and complex problems. scalars.py defines SCALAR, its
// REAL part and IS_COMPLEX. Sums, and products with a REAL, need no help. In a real problem the
// macros also take OpenCL vectors.

#if !IS_COMPLEX  // otherwise complex_scalars.cl comes first

#define MUL(a, b) ((a) * (b))
#define DIV(a, b) ((a) / (b))
#define CONJ(a) (a)
#define REAL_DOT(a, b) ((a) * (b))
#define ABS(a) fabs(a)
#define ROUGH_ABS(a) fabs(a)
#define REAL_PART(a) (a)
#define FROM_REAL(a) ((REAL)1 * (a))
#define IS_FINITE(a) isfinite(a)
#define IS_ZERO(a) ((a) == 0)

#endif

// Keeps the norm after a step in the ring of a method's State, and stops the method if it is due.
#define NOTE_RESIDUAL(state, square)                                                    \
    do {                                                                                \
        state->residuals[(state->steps - 1) % MAX_BATCH] = sqrt(square) * state->unit;  \
        if (!isfinite(square))                                                          \
            state->status = NOT_FINITE;                                                 \
        else if (square <= state->threshold)                                            \
            state->status = SMALL_RESIDUAL;                                             \
    } while (0)

#define DOT(a, b) MUL(CONJ(a), b)
#define ABS2(a) REAL_DOT(a, a)
