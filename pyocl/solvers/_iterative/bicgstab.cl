// The scalar half of BiCGSTAB. Each function finishes a reduction, in one work-item.
// bicgstab.py mirrors State. Follows scalars.cl.

typedef struct {
    long steps;                 // taken since the restart
    SCALAR rho, alpha, omega, beta;
    int status;
    REAL unit;                  // of the vectors other than x
    REAL threshold;             // for r . r
    REAL gain;                  // undoes the scale of A, so that t . t stays in range
    REAL residuals[MAX_BATCH];  // after the latest steps, as a ring
} State;

// overlap is the sum of the sizes of sigma's terms.
static inline void choose_alpha(global State *state, SCALAR sigma, REAL overlap)
{
    if (state->status != RUNNING)
        return;
    const SCALAR alpha = state->alpha = DIV(state->rho, sigma);
    // Later on sigma sinks into its rounding errors together with rho, and the method lives with it.
    const bool is_first = state->steps == 0, is_noise = ABS(sigma) <= 4 * EPSILON * overlap;
    if (!IS_FINITE(sigma))
        state->status = NOT_FINITE;
    else if (!IS_FINITE(alpha) || (is_first && is_noise))
        state->status = BREAKDOWN;
    else if (is_first)
        state->gain = ldexp((REAL)1, -clamp(ilogb(overlap), -MAX_EXPONENT, MAX_EXPONENT));
}

// Half a step that solves the system leaves t = 0, and the other half has nothing to do.
static inline void choose_omega(global State *state, SCALAR along, REAL square)
{
    if (state->status != RUNNING)
        return;
    state->omega = square > 0 ? along / square * state->gain : FROM_REAL(0);
    if (!isfinite(square) || !IS_FINITE(state->omega))
        state->status = NOT_FINITE;
}

static inline void choose_beta(global State *state, SCALAR rho, REAL square)
{
    if (state->status != RUNNING)
        return;
    state->steps++;
    state->beta = MUL(DIV(rho, state->rho), DIV(state->alpha, state->omega));
    state->rho = rho;
    NOTE_RESIDUAL(state, square);
    if (state->status == RUNNING && (IS_ZERO(rho) || !IS_FINITE(state->beta)))
        state->status = BREAKDOWN;
}
