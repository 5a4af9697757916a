// The scalar half of MINRES (Paige and Saunders, 1975). Each function finishes a reduction, in one
// work-item. minres.py mirrors State. Follows scalars.cl.
//
// A Hermitian matrix has a real Lanczos matrix, so every scalar is real. The Lanczos vectors u are
// stored at whatever length keeps u . M u in range, and v = M u / length.

// Beyond a condition number of 1 / SINGULAR, a step is made of rounding errors.
#define SINGULAR (sizeof(REAL) == 4 ? 10 * FLT_EPSILON : 10 * 0x1p-52f)

typedef struct {
    long steps;                  // taken since the restart; -1 while restarting
    int status;
    REAL unit;                   // of r and phi_bar
    REAL threshold;              // for r . r
    REAL alpha;                  // the latest entry on the diagonal of the Lanczos matrix
    REAL gauge;                  // the next u is gauge * (q - of_older * older - of_newer * newer)
    REAL of_older, of_newer;
    REAL length, per_length;     // of the newest u
    REAL cosine, sine;           // the latest rotation
    REAL delta_bar, next_epsilon, phi_bar;
    REAL largest_gamma;
    REAL epsilon, delta, per_gamma;  // the next w is (v - epsilon * w_older - delta * w) / gamma
    REAL phi;                    // x gains phi * w
    REAL r_kept, r_of_u;         // the next r is r_kept * r - r_of_u * u
    REAL residuals[MAX_BATCH];   // norms after the latest steps, as a ring
} State;

// `size` is the 1-norm of A v, which cannot overflow as soon as its square.
static inline void project(global State *state, REAL alpha, REAL size)
{
    if (state->status != RUNNING)
        return;
    state->alpha = alpha;
    state->of_newer = alpha * state->per_length;
    state->gauge = isnormal(1 / size) ? 1 / size : 1;
    if (!isfinite(alpha))
        state->status = NOT_FINITE;
}

// Extends the QR factorisation by a column, given u . M u for the newest u.
static inline void rotate_column(global State *state, REAL weight)
{
    if (state->status != RUNNING)
        return;
    if (!isfinite(weight) || weight < 0 || (weight == 0 && state->steps < 0)) {
        state->status = isfinite(weight) ? BREAKDOWN : NOT_FINITE;
        return;
    }
    const REAL length = sqrt(weight), beta = length / state->gauge;
    state->of_older = state->steps < 0 ? 0 : beta * state->per_length;
    state->length = length;
    state->per_length = length > 0 ? 1 / length : 0;
    if (state->steps < 0) {
        state->phi_bar = length;
        return;
    }

    const REAL gamma_bar = state->sine * state->delta_bar - state->cosine * state->alpha;
    const REAL gamma = hypot(gamma_bar, beta);
    if (gamma <= SINGULAR * state->largest_gamma) {
        state->status = BREAKDOWN;
        return;
    }
    state->largest_gamma = fmax(state->largest_gamma, gamma);
    state->per_gamma = 1 / gamma;
    state->epsilon = state->next_epsilon;
    state->delta = state->cosine * state->delta_bar + state->sine * state->alpha;
    state->next_epsilon = state->sine * beta;
    state->delta_bar = -state->cosine * beta;
    state->cosine = gamma_bar / gamma;
    state->sine = beta / gamma;
    state->phi = state->cosine * state->phi_bar;
    state->phi_bar *= state->sine;
    // phi_bar is the residual's norm only as M weighs it, so the residual itself is carried along.
    state->r_kept = state->sine * state->sine;
    state->r_of_u = state->phi / (gamma * state->gauge);
}

static inline void judge_residual(global State *state, REAL square)
{
    if (state->status != RUNNING || ++state->steps == 0)
        return;
    NOTE_RESIDUAL(state, square);
    if (state->status == RUNNING && state->length == 0)
        state->status = BREAKDOWN;
}
