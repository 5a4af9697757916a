// Householder's QR factorisation, with LAPACK's reflections and so with its signs.

#include "team.cl"

#define DIAGONAL (M < N ? M : N)

// A power of two that brings numbers up to `largest` where their squares can be added.
INLINE REAL safe_scale(REAL largest)
{
#if IS_DOUBLE
    return largest > 0x1p400 ? 0x1p-700 : largest < 0x1p-400 ? 0x1p700 : 1;
#else
    return largest > 0x1p40f ? 0x1p-90f : largest < 0x1p-40f ? 0x1p90f : 1;
#endif
}

INLINE REAL largest_from(SHARED T *column, int start)
{
    REAL largest = 0;
    for (int i = start; i < M; i++)
        largest = larger_part(column[i]) > largest ? larger_part(column[i]) : largest;
    return largest;
}

INLINE REAL scaled_norm_from(SHARED T *column, int start, REAL scale)
{
    REAL sum = 0;
    for (int i = start; i < M; i++)
        sum += abs_squared(column[i] * scale);
    return sqrt(sum);
}

// Multiplies a column by 1 - tau v v^H, where v has zeros before element k, and a one there.
INLINE void reflect(SHARED T *column, SHARED T *v, int k, T tau)
{
    T sum = column[k];
    for (int i = k + 1; i < M; i++)
        sum += times(conjugate(v[i]), column[i]);
    sum = times(tau, sum);
    column[k] -= sum;
    for (int i = k + 1; i < M; i++)
        column[i] -= times(v[i], sum);
}

// Overwrites a column with its element of R at k, and with v below that. Returns tau.
INLINE T make_reflection(SHARED T *column, int k)
{
    const REAL below = largest_from(column, k + 1);
    const REAL scale = safe_scale(fmax(below, larger_part(column[k])));
    const T alpha = column[k] * scale;
    const REAL beta = -copysign(scaled_norm_from(column, k, scale), real_part(alpha));
    if (below == 0 && sum_of_parts(alpha - conjugate(alpha)) == 0 && !isnan(beta))
        return from_real(0);
    const T factor = over(from_real(1), alpha - from_real(beta));
    for (int i = k + 1; i < M; i++)
        column[i] = times(column[i] * scale, factor);
    column[k] = from_real(beta / scale);
    return (from_real(beta) - alpha) / beta;
}

// Leaves R above the diagonal, and the reflections' vectors below. A member keeps to its column.
INLINE void factor_qr(SHARED Column *a, SHARED T *taus)
{
    for (int k = 0; k < DIAGONAL; k++) {
        EACH(j, k, k + 1) taus[k] = make_reflection(a[k], k);
        SYNC;
        EACH(j, k + 1, N) reflect(a[j], a[k], k, conjugate(taus[k]));
    }
}

// Makes the first K columns of Q. A member keeps to its own.
INLINE void form_q(SHARED Column *q, SHARED Column *a, SHARED T *taus)
{
    SET(q, M, K, from_real(i == j));
    for (int k = DIAGONAL - 1; k >= 0; k--)
        EACH(j, k, K) reflect(q[j], a[k], k, taus[k]);
}

// Q has K columns, which may be none.
KERNEL void qr(long count, INPUT_STACK(matrices), STACK(qs), STACK(rs))
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(Column, q, K ? K : 1);
    TEAM_ARRAY(T, taus, DIAGONAL);
    SET(a, M, N, READ(matrices, i, j));
    factor_qr(a, taus);
    form_q(q, a, taus);
    STORE(qs, M, K, q[j][i]);
    STORE(rs, K ? K : DIAGONAL, N, i > j ? from_real(0) : a[j][i]);
}
