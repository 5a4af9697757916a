// The scalar half of LSQR (Paige and Saunders, 1982) and LSMR (Fong and Saunders, 2011). Each
// function finishes a reduction, in one work-item. least_squares.py mirrors State. Follows scalars.cl.
//
// Both bidiagonalise B = gain * [A; damp I] M, so every scalar is real. The residual starts at length 1.

typedef struct {
    long steps;                 // taken since the restart; -1 while restarting
    int status;
    int stepping;               // whether x is to take the step under way
    int is_lsmr;
    REAL unit;                  // of the residual
    REAL gain;                  // undoes the scale of A and M
    REAL threshold;             // for r . r
    REAL goal;                  // for |B' r| / (|B| |r|)
    REAL size;                  // at most |B|
    REAL damped;                // the square of the part of u that belongs to damp
    REAL alpha, per_alpha, beta, per_beta;
    REAL alpha_bar, phi_bar, rho;
    REAL of_h, of_h_bar, step;  // h = z - of_h * h, h_bar = h - of_h_bar * h_bar, x gains step * h_bar
    REAL cosine, sine, rho_bar, zeta, zeta_bar;   // LSMR's second factorisation
    REAL rho_dot, beta_dot, theta_tilde, tau_tilde;  // and its third, which only yields |r|
    REAL residuals[MAX_BATCH];  // norms after the latest steps, as a ring
} State;

static inline void measure_u(global State *state, REAL square)
{
    state->stepping = state->status == RUNNING;
    if (!state->stepping)
        return;
    state->beta = sqrt(square + state->damped);
    state->per_beta = state->beta > 0 ? 1 / state->beta : 0;
    state->size = fmax(state->size, hypot(state->alpha, state->beta));
}

// Sets the step of LSMR, and returns what its residual has beyond that of LSQR.
static inline REAL minimise_gradient(global State *state, REAL rho, REAL theta, REAL phi)
{
    const REAL theta_bar = state->sine * rho, upper = state->cosine * rho;
    const REAL rho_bar = hypot(upper, theta), last_zeta = state->zeta;
    state->of_h_bar = theta_bar / state->rho * (rho / state->rho_bar);
    state->cosine = upper / rho_bar;
    state->sine = theta / rho_bar;
    state->zeta = state->cosine * state->zeta_bar;
    state->zeta_bar *= -state->sine;
    state->step = state->zeta / rho / rho_bar;
    state->rho_bar = rho_bar;

    const REAL rho_tilde = hypot(state->rho_dot, theta_bar);
    const REAL cosine = state->rho_dot / rho_tilde, sine = theta_bar / rho_tilde;
    state->tau_tilde = (last_zeta - state->theta_tilde * state->tau_tilde) / rho_tilde;
    state->theta_tilde = sine * rho_bar;
    state->rho_dot = cosine * rho_bar;
    state->beta_dot = cosine * phi - sine * state->beta_dot;
    return state->beta_dot - (state->zeta - state->theta_tilde * state->tau_tilde) / state->rho_dot;
}

// Extends the QR factorisation of the bidiagonal matrix by a column, given v . v.
static inline void rotate_column(global State *state, REAL square)
{
    if (state->status != RUNNING)
        return;
    const REAL alpha = state->alpha = sqrt(square);
    state->per_alpha = alpha > 0 ? 1 / alpha : 0;
    const REAL rho = state->steps < 0 ? alpha : hypot(state->alpha_bar, state->beta);
    if (!isfinite(alpha + rho) || rho == 0) {
        state->status = rho == 0 ? BREAKDOWN : NOT_FINITE;
        state->stepping = 0;
        return;
    }
    if (++state->steps == 0) {
        state->alpha_bar = state->zeta_bar = alpha;
        return;
    }
    const REAL cosine = state->alpha_bar / rho, sine = state->beta / rho;
    const REAL theta = sine * alpha, phi = cosine * state->phi_bar;
    state->alpha_bar = cosine * alpha;
    state->phi_bar *= -sine;
    state->of_h = theta / rho;
    state->step = phi / rho;
    REAL residual = fabs(state->phi_bar), gradient = fabs(state->phi_bar * state->alpha_bar);
    if (state->is_lsmr) {
        residual = hypot(residual, minimise_gradient(state, rho, theta, phi));
        gradient = fabs(state->zeta_bar);
    }
    state->rho = rho;
    NOTE_RESIDUAL(state, residual * residual);
    if (state->status == RUNNING && gradient <= state->goal * state->size * residual)
        state->status = SMALL_RESIDUAL;
}
