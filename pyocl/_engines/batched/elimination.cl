// LU with partial pivoting, Cholesky's factorisation, and what is solved with them. The right sides
// have K columns. A status is LAPACK's: 0, or the first bad pivot, counted from 1.

#include "team.cl"

// Leaves L below the diagonal and U above, and the row that each row was exchanged with.
INLINE int factor_lu(SHARED Column *a, SHARED int *pivots)
{
    int status = 0;
    UNROLLED_IF_SMALL for (int k = 0; k < N; k++) {
        int row = k;
        REAL largest = sum_of_parts(a[k][k]);
        for (int i = k + 1; i < N; i++) {
            const REAL size = sum_of_parts(a[k][i]);
            row = size > largest ? i : row;
            largest = size > largest ? size : largest;
        }
        if (largest == 0 && !status)
            status = k + 1;
        SYNC;
        if (MEMBER == 0)
            pivots[k] = row;
        EACH(j, 0, N) SWAP(T, a[j][k], a[j][row])
        SYNC;
        const T pivot = a[k][k];
        EACH(i, k + 1, N) {
            const T multiplier = a[k][i] = largest == 0 ? a[k][i] : over(a[k][i], pivot);
            for (int j = k + 1; j < N; j++)
                a[j][i] -= times(multiplier, a[j][k]);
        }
        SYNC;
    }
    return status;
}

// Solves with one triangle of `a`, in place. A member keeps to its column of `b`.
INLINE void substitute(SHARED Column *a, SHARED Column *b, bool is_lower, bool has_unit_diagonal)
{
    UNROLLED_IF_SMALL for (int step = 0; step < N; step++) {
        const int i = is_lower ? step : N - 1 - step;
        EACH(j, 0, K) {
            T rest = b[j][i];
            for (int earlier = 0; earlier < step; earlier++) {
                const int k = is_lower ? earlier : N - 1 - earlier;
                rest -= times(a[k][i], b[j][k]);
            }
            b[j][i] = has_unit_diagonal ? rest : over(rest, a[i][i]);
        }
    }
}

INLINE void solve_factored(SHARED Column *a, SHARED int *pivots, SHARED Column *b)
{
    for (int k = 0; k < N; k++)
        EACH(j, 0, K) SWAP(T, b[j][k], b[j][pivots[k]])
    substitute(a, b, true, true);
    substitute(a, b, false, false);
}

KERNEL void lu(long count, INPUT_STACK(matrices), STACK(factors), VIEW(exchanges), VIEW(statuses))
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(int, pivots, N);
    SET(a, N, N, READ(matrices, i, j));
    SYNC;
    const int status = factor_lu(a, pivots);
    STORE(factors, N, N, a[j][i]);
    STORE_VECTOR(int, exchanges, N, pivots[i]);
    STORE_VECTOR(int, statuses, 1, status);
}

KERNEL void solve(
    long count, INPUT_STACK(matrices), INPUT_STACK(sides), STACK(solutions), VIEW(statuses))
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(Column, b, K);
    TEAM_ARRAY(int, pivots, N);
    SET(a, N, N, READ(matrices, i, j));
    SET(b, N, K, READ(sides, i, j));
    SYNC;
    const int status = factor_lu(a, pivots);
    solve_factored(a, pivots, b);
    STORE(solutions, N, K, b[j][i]);
    STORE_VECTOR(int, statuses, 1, status);
}

KERNEL void inverse(long count, INPUT_STACK(matrices), STACK(inverses), VIEW(statuses))
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(Column, b, N);
    TEAM_ARRAY(int, pivots, N);
    SET(a, N, N, READ(matrices, i, j));
    SET(b, N, N, from_real(i == j));
    SYNC;
    const int status = factor_lu(a, pivots);
    solve_factored(a, pivots, b);
    STORE(inverses, N, N, b[j][i]);
    STORE_VECTOR(int, statuses, 1, status);
}

// Brings a number that is far from 1 near to it, and adds the power of two to `exponent`.
INLINE T moderated(T x, int *exponent)
{
    const REAL size = larger_part(x);
    if ((size > 0x1p-30f && size < 0x1p30f) || size == 0 || !is_finite(x))
        return x;
    *exponent += ilogb(size);
    return shifted(x, -ilogb(size));
}

// Gives the determinant, or else its sign and the logarithm of its size.
KERNEL void determinant(
    long count, INPUT_STACK(matrices), int wants_sign, VIEW(results), VIEW(logarithms))
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(int, pivots, N);
    SET(a, N, N, READ(matrices, i, j));
    SYNC;
    factor_lu(a, pivots);
    // The exponent is carried apart, or a part of the product could overflow.
    T product = from_real(1);
    int exponent = 0;
    for (int k = 0; k < N; k++) {
        const T pivot = moderated(pivots[k] == k ? a[k][k] : -a[k][k], &exponent);
        product = moderated(times(product, pivot), &exponent);
    }
    const REAL size = sqrt(abs_squared(product));
#if IS_COMPLEX
    const T unit = product / size;
#else
    const T unit = isnan(product) ? product : sign(product);
#endif
    const T result = wants_sign ? unit : exponent ? shifted(product, exponent) : product;
    STORE_VECTOR(T, results, 1, size == 0 ? from_real(0) : result);
    if (wants_sign)
        STORE_VECTOR(REAL, logarithms, 1, log(size) + exponent * log((REAL)2));
}

// With `is_transposed`, the factors come transposed, and so U is the lower one.
KERNEL void solve_lu(
    long count, INPUT_STACK(factors), INPUT_STACK(exchanges), STACK(sides), int is_transposed,
    int conjugates)
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(Column, b, K);
    TEAM_ARRAY(int, pivots, N);
    SET(a, N, N, conjugates ? conjugate(READ(factors, i, j)) : READ(factors, i, j));
    SET(b, N, K, READ_OWN(sides, i, j));
    // A user's pivots are checked only afterwards.
    EACH(i, 0, N) pivots[i] = clamp(ELEMENT(const int, exchanges, i, 0), 0, N - 1);
    SYNC;
    if (is_transposed) {
        substitute(a, b, true, false);
        substitute(a, b, false, true);
        for (int k = N - 1; k >= 0; k--)
            EACH(j, 0, K) SWAP(T, b[j][k], b[j][pivots[k]])
    } else
        solve_factored(a, pivots, b);
    STORE(sides, N, K, b[j][i]);
}

KERNEL void solve_triangular(
    long count, INPUT_STACK(matrices), STACK(sides), int is_lower, int has_unit_diagonal,
    int conjugates)
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(Column, b, K);
    SET(a, N, N, conjugates ? conjugate(READ(matrices, i, j)) : READ(matrices, i, j));
    SET(b, N, K, READ_OWN(sides, i, j));
    SYNC;
    if (is_lower)
        substitute(a, b, true, has_unit_diagonal);
    else
        substitute(a, b, false, has_unit_diagonal);
    STORE(sides, N, K, b[j][i]);
}

KERNEL void cholesky(long count, INPUT_STACK(matrices), STACK(factors), VIEW(statuses))
{
    TEAM_ARRAY(Column, a, N);
    SET(a, N, N, READ(matrices, i, j));
    SYNC;
    int status = 0;
    for (int k = 0; k < N; k++) {
        EACH(i, k, N) {
            T rest = a[k][i];
            for (int j = 0; j < k; j++)
                rest -= times(a[j][i], conjugate(a[j][k]));
            a[k][i] = rest;
        }
        SYNC;
        const REAL square = real_part(a[k][k]), root = sqrt(square);
        if (!(square > 0 && isfinite(square)) && !status)
            status = k + 1;
        SYNC;
        EACH(i, k, N) a[k][i] = i == k ? from_real(root) : a[k][i] / root;
        SYNC;
    }
    STORE(factors, N, N, i < j ? from_real(0) : a[j][i]);
    STORE_VECTOR(int, statuses, 1, status);
}
