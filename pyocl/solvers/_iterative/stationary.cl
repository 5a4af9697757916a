// The scalar half of the damped Jacobi iteration, which finishes its reduction in one work-item.
// stationary.py mirrors State. Follows scalars.cl.

typedef struct {
    long steps;                 // taken since the restart; -1 while restarting
    int status;
    REAL unit;                  // of the vectors other than x
    REAL rescale;               // 1 / unit while restarting, then 1
    REAL damping;               // 0 while restarting, then omega
    REAL omega;
    REAL threshold, ceiling;    // for r . r
    REAL residuals[MAX_BATCH];  // after the latest steps, as a ring
} State;

static inline void judge_residual(global State *state, REAL square)
{
    state->rescale = 1;
    state->damping = state->omega;
    if (state->status != RUNNING || ++state->steps == 0)
        return;
    NOTE_RESIDUAL(state, square);
    if (state->status == RUNNING && square > state->ceiling)
        state->status = DIVERGENCE;
}
