// The least-squares problem of GMRES, kept triangular by Givens rotations in one work-item.
// gmres.py mirrors State. Follows scalars.cl.

// Some drivers give a kernel's required size as its limit, which would then apply to the others.
#if ON_CPU
#define SERIAL KERNEL
#else
#define SERIAL kernel
#endif

typedef struct {
    long steps;                 // taken since the host's restart
    int status;
    int columns;                // of the triangle, that x does not reflect yet
    int solved;                 // how many factors the latest triangular solve left
    int correcting;             // whether the second projection is worth taking off
    REAL tolerance;
    REAL opening;               // the true residual at the start of the cycle
    REAL remainder;             // the last entry of the rotated right-hand side
    REAL scale, inverse;        // their product normalises the next basis vector
    REAL residuals[MAX_BATCH];  // after the latest steps, as a ring
} State;

// Its cosine is complex and its sine real, which leaves the triangle a real diagonal.
typedef struct { SCALAR cosine; REAL sine; } Rotation;

// A power of two near 1 / size.
INLINE REAL scale_for(REAL size)
{
    return ldexp((REAL)1, -clamp(ilogb(size), -MAX_EXPONENT, MAX_EXPONENT));
}

// Follows the two projections of a residual on the empty basis.
SERIAL void open_cycle(global State *state, global const SCALAR *first, global const SCALAR *second)
{
    if (state->status != RUNNING)
        return;
    const REAL scale = scale_for(REAL_PART(first[0])), length = sqrt(REAL_PART(second[0]));
    const REAL residual = length / scale;
    // After a cycle without progress every later one would be the same: the host decides.
    const bool is_over = residual <= state->tolerance || residual >= state->opening;
    if (!isfinite(residual))
        state->status = NOT_FINITE;
    else if (is_over && (state->steps || residual == 0))
        state->status = SMALL_RESIDUAL;
    state->opening = state->remainder = residual;
    state->scale = scale;
    state->inverse = 1 / length;
}

// Follows the two projections of a product on count basis vectors, and adds their column.
SERIAL void rotate_column(global State *restrict state, global const SCALAR *restrict first,
                          global const SCALAR *restrict second, global SCALAR *restrict triangle,
                          global Rotation *restrict rotations, global SCALAR *restrict right,
                          global SCALAR *restrict probe, int count)
{
    if (state->status != RUNNING)
        return;
    const REAL scale = scale_for(REAL_PART(first[0])), left = REAL_PART(second[0]);
    REAL taken = 0, missed = 0;
    for (int k = 1; k <= count; k++) {
        const SCALAR once = first[k] * scale, twice = second[k] * scale;
        taken += ABS2(once);
        missed += ABS2(twice);
    }
    if (!isfinite(taken + missed + left)) {
        state->status = NOT_FINITE;
        return;
    }
    // The second projection measures the loss of orthogonality, and is mostly too small to matter.
    const int correcting = missed > HARMLESS_LOSS * HARMLESS_LOSS * left;
    // If it too takes most of the vector, only rounding was left: the space is invariant.
    const REAL length = missed > left / 2 ? 0 : sqrt(correcting ? left - missed : left);

    const int last = count - 1;
    global SCALAR *column = triangle + last * (long)count / 2;
    SCALAR upper = first[1] + (REAL)correcting * second[1];
    SCALAR probed = 0;
    for (int k = 0; k < last; k++) {
        const Rotation by = rotations[k];
        const SCALAR lower = first[k + 2] + (REAL)correcting * second[k + 2];
        const SCALAR entry = column[k] = DOT(by.cosine, upper) + by.sine * lower;
        probed += MUL(entry * scale, probe[k]);
        upper = MUL(by.cosine, lower) - by.sine * upper;
    }
    upper *= scale;
    const REAL diagonal = hypot(ABS(upper), length);
    // A column that depends on the others would put a quotient of rounding errors into x, and the
    // diagonal need not show it. probe solves the transposed triangle for the columns' lengths,
    // with the signs that make it grow (LINPACK's estimate of the condition number).
    const SCALAR grown = probed + FROM_REAL(copysign(sqrt(taken + left), REAL_PART(probed)));
    if (diagonal <= DEPENDENT * ABS(grown)) {
        state->status = BREAKDOWN;
        return;
    }
    const Rotation by = {upper / diagonal, length / diagonal};
    rotations[last] = by;
    probe[last] = -grown / diagonal;
    column[last] = FROM_REAL(diagonal / scale);
    right[last] = CONJ(by.cosine) * state->remainder;
    state->remainder *= -by.sine;
    state->residuals[state->steps++ % MAX_BATCH] = fabs(state->remainder);
    if (fabs(state->remainder) <= state->tolerance)
        state->status = SMALL_RESIDUAL;
    state->columns = count;
    state->correcting = correcting;
    state->scale = scale;
    state->inverse = 1 / length;
}

// Turns right into the factors of the basis vectors. Running it again solves for none.
SERIAL void solve_triangle(global State *restrict state, global const SCALAR *restrict triangle,
                           global SCALAR *restrict right)
{
    const int count = state->columns;
    for (int last = count - 1; last >= 0; last--) {
        global const SCALAR *column = triangle + last * (last + 1L) / 2;
        const SCALAR factor = right[last] / REAL_PART(column[last]);
        right[last] = factor;
        for (int k = 0; k < last; k++)
            right[k] -= MUL(factor, column[k]);
    }
    state->solved = count;
    state->columns = 0;
}
