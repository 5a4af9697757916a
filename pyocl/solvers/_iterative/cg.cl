// The scalar half of conjugate gradients. Each function finishes a reduction, in one work-item.
// cg.py mirrors State. Follows scalars.cl.

typedef struct {
    long steps;               // taken since the restart; -1 while restarting
    int status;
    int stepping;             // whether the vectors are to take the iteration under way
    REAL unit;                // of r and p
    REAL rescale;             // 1 / unit while restarting, then 1
    REAL threshold;           // for r . r
    REAL rho, alpha, beta;
    REAL gauge;               // the last alpha, which brings q to the size of r
    REAL residuals[MAX_BATCH];  // norms after the latest steps, as a ring
} State;

static inline void choose_step(global State *state, REAL curvature)
{
    if (state->status == RUNNING) {
        state->rescale = 1;
        state->alpha = state->rho / curvature;
        if (!isfinite(curvature) || !isfinite(state->rho))
            state->status = NOT_FINITE;
        else if (state->rho == 0 || !isfinite(state->alpha))
            state->status = BREAKDOWN;
    }
    state->stepping = state->status == RUNNING;
}

// Expanding (r - alpha q) . M (r - alpha q) gives the next rho before r is updated, so one pass can
// update r, x and p. Only beta uses the prediction, and that pass sums rho anew, which keeps the
// accuracy of the classic recurrence ("predict and recompute", Chen and Carson).
static inline void predict_direction(global State *state, REAL r_dot_q, REAL q_dot_q)
{
    const REAL step = state->alpha / state->gauge;
    const REAL beta = (state->rho - step * (2 * r_dot_q - step * q_dot_q)) / state->rho;
    // Before there is a gauge, q . q can leave the range. Starting afresh from r is always sound.
    state->beta = isfinite(beta) && isnormal(q_dot_q) ? beta : 0;
    state->gauge = state->alpha;
}

static inline void judge_residual(global State *state, REAL square)
{
    if (!state->stepping || ++state->steps == 0)
        return;
    NOTE_RESIDUAL(state, square);
}

static inline void choose_direction(global State *state, REAL rho)
{
    if (!state->stepping)
        return;
    state->beta = state->steps ? rho / state->rho : 0;
    state->rho = rho;
}
