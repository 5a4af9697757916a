// The scalar half of the Lanczos process. lanczos.py mirrors State. Follows scalars.cl.

typedef struct {
    long steps;
    REAL alpha, beta;
    REAL largest;         // of the alphas so far
    REAL per_unit;        // brings the next vector near 1, so that its square stays in range
    REAL per_length;      // then normalises it
    REAL entries[MAX_BATCH][3];  // of each step's column: above, on and below the diagonal
} State;

static inline void note_projection(global State *state, REAL above, REAL alpha)
{
    state->entries[state->steps][0] = above;
    state->entries[state->steps][1] = state->alpha = alpha;
    state->largest = fmax(state->largest, fabs(alpha));
    const int exponent = clamp(ilogb(state->largest), -MAX_EXPONENT, MAX_EXPONENT);
    state->per_unit = state->largest > 0 ? ldexp((REAL)1, -exponent) : 1;
    state->steps++;
}

static inline void note_length(global State *state, REAL length)
{
    state->per_length = length > 0 ? 1 / length : 0;
    if (state->steps)
        state->entries[state->steps - 1][2] = state->beta = length / state->per_unit;
}

// A number between -1 and 1 that depends on the row alone, so the estimate repeats.
static inline REAL scattered(long row)
{
    ulong bits = (row + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93UL;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93UL;
    return (as_int((uint)(bits >> 32)) | 1) * (REAL)0x1p-31f;
}
