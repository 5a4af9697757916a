// Jacobi's methods: rotations of both sides for Hermitian eigenproblems, and of the columns alone
// for the SVD. K is 0 if only the values are wanted. A status is 1 if the method did not converge,
// which it cannot for a matrix that is not finite.

#include "householder.cl"

// A sweep pairs every two columns, in rounds of disjoint pairs. With an odd N, one sits out.
#define PAIRS (N / 2)
#define ROUNDS (N - 1 + N % 2)
// A matrix is scaled to about 2^LEVEL, where sums of its fourth powers still fit.
#define LEVEL (MAX_EXPONENT / 4 - 8)
// The square of what cannot matter beside that. Rotating less would only chase rounding errors.
#define NEGLIGIBLE (ldexp(EPSILON * EPSILON, LEVEL) * ldexp(EPSILON * EPSILON, LEVEL))

typedef struct {
    T sine;
    REAL versine;  // 1 - cosine: the cosine of a small angle rounds to 1, and lengthens vectors
    REAL shift;    // what moves from the first diagonal element to the second
} Rotation;

INLINE int2 pair_of(int round, int pair)
{
    const int distance = pair + N % 2, p = round + distance, q = round - distance;
    return (int2)(p < ROUNDS ? p : p - ROUNDS, !distance ? N - 1 : q < 0 ? q + ROUNDS : q);
}

// The smaller rotation that makes the Hermitian matrix [first, coupling; ., second] diagonal.
INLINE Rotation rotation_for(REAL first, REAL second, T coupling, bool is_needed)
{
    Rotation rotation = {from_real(0), 0, 0};
    if (is_needed) {
        const REAL gap = (second - first) / 2;
        const T tangent = coupling / (gap + copysign(sqrt(gap * gap + abs_squared(coupling)), gap));
        const REAL secant = sqrt(1 + abs_squared(tangent));
        rotation.sine = tangent / secant;
        rotation.versine = abs_squared(tangent) / (secant * (1 + secant));
        rotation.shift = real_part(times(tangent, conjugate(coupling)));
    }
    return rotation;
}

INLINE void rotate(SHARED T *x, SHARED T *y, REAL versine, T sine)
{
    const T first = *x, second = *y;
    *x = first - (times(conjugate(sine), second) + versine * first);
    *y = second + (times(sine, first) - versine * second);
}

INLINE void rotate_columns(SHARED Column *a, int rows, SHARED Rotation *rotations, int round)
{
    for (int pair = 0; pair < PAIRS; pair++) {
        const int2 at = pair_of(round, pair);
        const REAL versine = rotations[pair].versine;
        const T sine = rotations[pair].sine;
        if (sum_of_parts(sine) != 0)
            EACH(i, 0, rows) rotate(&a[at.x][i], &a[at.y][i], versine, sine);
    }
}

// The largest `value` in the team, or with a `width` of GROUP_SIZE in the whole group.
INLINE REAL largest_among(REAL value, int width, local REAL *exchange)
{
#if TEAM > 1
    const int own = get_local_id(0);
    exchange[own] = value;
    SYNC;
    for (int other = 0; other < width; other++)
        value = fmax(value, exchange[(own & -width) + other]);
    SYNC;
#endif
    return value;
}

// Scales by a power of two, and returns its exponent. What is not finite becomes a matrix of zeros.
INLINE int normalise(SHARED Column *a, int *status, local REAL *exchange)
{
    REAL largest = 0;
    EACH(j, 0, N)
        for (int i = 0; i < M; i++) {
            const REAL size = is_finite(a[j][i]) ? larger_part(a[j][i]) : INFINITY;
            largest = size > largest ? size : largest;
        }
    largest = largest_among(largest, TEAM, exchange);
    *status = isinf(largest);
    const int exponent = largest == 0 || *status ? 0 : LEVEL - ilogb(largest);
    // The whole factor may be out of range.
    const REAL some = ldexp((REAL)1, exponent / 2), rest = ldexp((REAL)1, exponent - exponent / 2);
    SET(a, M, N, *status ? from_real(0) : a[j][i] * some * rest);
    SYNC;
    return exponent;
}

// Sorts the values upwards, and the columns of both matrices with them.
INLINE void sort(SHARED REAL *values, SHARED Column *a, int a_rows, SHARED Column *v, int v_rows)
{
    for (int k = 0; k < N - 1; k++) {
        int least = k;
        for (int j = k + 1; j < N; j++)
            least = values[j] < values[least] ? j : least;
        SYNC;
        if (MEMBER == 0)
            SWAP(REAL, values[k], values[least])
        EACH(i, 0, a_rows) SWAP(T, a[k][i], a[least][i])
        EACH(i, 0, v_rows) SWAP(T, v[k][i], v[least][i])
        SYNC;
    }
}

// Reads the lower triangle, or its conjugate.
KERNEL void eigh(
    long count, INPUT_STACK(matrices), int conjugates, VIEW(eigenvalues), STACK(eigenvectors),
    VIEW(statuses))
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(Column, v, K ? N : 1);
    TEAM_ARRAY(REAL, values, N);
    TEAM_ARRAY(Rotation, rotations, PAIRS + 1);
    local REAL exchange[GROUP_SIZE];
    SET(a, N, N, READ(matrices, max(i, j), min(i, j)));
    SET(a, N, N, (i < j) != conjugates ? conjugate(a[j][i]) : a[j][i]);
    EACH(j, 0, N) a[j][j] = from_real(real_part(a[j][j]));
    SET(v, K, K, from_real(i == j));
    int status;
    const int exponent = normalise(a, &status, exchange);
    // The diagonal is kept apart, where a rotation rounds it only once.
    EACH(j, 0, N) values[j] = real_part(a[j][j]);
    SYNC;

    bool has_rotated = true;
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        has_rotated = false;
        for (int round = 0; round < ROUNDS; round++) {
            EACH(pair, 0, PAIRS) {
                const int2 at = pair_of(round, pair);
                const REAL first = values[at.x], second = values[at.y];
                const T coupling = a[at.y][at.x];
                const REAL least = EPSILON * EPSILON / 4 * fabs(first * second) + NEGLIGIBLE;
                const bool is_needed = abs_squared(coupling) > least;
                const Rotation rotation = rotation_for(first, second, coupling, is_needed);
                rotations[pair] = rotation;
                values[at.x] = first - rotation.shift;
                values[at.y] = second + rotation.shift;
                // With zeros here, the rotations below leave the pair's own four elements alone.
                a[at.x][at.x] = a[at.x][at.y] = a[at.y][at.x] = a[at.y][at.y] = from_real(0);
                has_rotated |= is_needed;
            }
            SYNC;
            rotate_columns(a, N, rotations, round);
            rotate_columns(v, K, rotations, round);
            SYNC;
            for (int pair = 0; pair < PAIRS; pair++) {
                const int2 at = pair_of(round, pair);
                const REAL versine = rotations[pair].versine;
                const T sine = conjugate(rotations[pair].sine);
                if (sum_of_parts(sine) != 0)
                    EACH(j, 0, N) rotate(&a[j][at.x], &a[j][at.y], versine, sine);
            }
            SYNC;
        }
        if (largest_among(has_rotated, GROUP_SIZE, exchange) == 0)
            break;
    }
    status |= largest_among(has_rotated, TEAM, exchange) != 0;

    sort(values, a, 0, v, K);
    STORE_VECTOR(REAL, eigenvalues, N, ldexp(values[i], -exponent));
    STORE(eigenvectors, K, K, v[j][i]);
    STORE_VECTOR(int, statuses, 1, status);
}

// For M >= N. U has K columns.
KERNEL void svd(
    long count, INPUT_STACK(matrices), STACK(us), VIEW(singular_values), STACK(vhs), VIEW(statuses))
{
    TEAM_ARRAY(Column, a, N);
    TEAM_ARRAY(Column, v, K ? K : 1);
    TEAM_ARRAY(REAL, values, N);
    TEAM_ARRAY(Rotation, rotations, PAIRS + 1);
    TEAM_ARRAY(T, taus, N);
    local REAL exchange[GROUP_SIZE];
    const int v_rows = K ? N : 0;
    SET(a, M, N, READ(matrices, i, j));
    SET(v, v_rows, v_rows, from_real(i == j));
    int status;
    const int exponent = normalise(a, &status, exchange);

    // The rounding of a dot product must not pass for an angle.
    const REAL tolerance = (M + 4) * EPSILON * EPSILON;
    bool has_rotated = true;
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        has_rotated = false;
        for (int round = 0; round < ROUNDS; round++) {
            EACH(pair, 0, PAIRS) {
                const int2 at = pair_of(round, pair);
                REAL first = 0, second = 0;
                T coupling = from_real(0);
                for (int i = 0; i < M; i++) {
                    first += abs_squared(a[at.x][i]);
                    second += abs_squared(a[at.y][i]);
                    coupling += times(conjugate(a[at.x][i]), a[at.y][i]);
                }
                const bool is_needed = first > NEGLIGIBLE && second > NEGLIGIBLE
                    && abs_squared(coupling) > tolerance * (first * second);
                rotations[pair] = rotation_for(first, second, coupling, is_needed);
                has_rotated |= is_needed;
            }
            SYNC;
            rotate_columns(a, M, rotations, round);
            rotate_columns(v, v_rows, rotations, round);
            SYNC;
        }
        if (largest_among(has_rotated, GROUP_SIZE, exchange) == 0)
            break;
    }
    status |= largest_among(has_rotated, TEAM, exchange) != 0;

    EACH(j, 0, N) {
        const REAL scale = safe_scale(largest_from(a[j], 0));
        values[j] = -scaled_norm_from(a[j], 0, scale) / scale;  // negative, to sort downwards
    }
    SYNC;
    sort(values, a, K ? M : 0, v, v_rows);
    STORE_VECTOR(REAL, singular_values, N, ldexp(-values[i], -exponent));
    STORE_VECTOR(int, statuses, 1, status);
#if K
    STORE(vhs, N, N, conjugate(v[i][j]));
    // Dividing the columns by their norms would fail for those that are zero, or only rounding
    // errors. Their Q is orthonormal in any case, and their R is diagonal.
    factor_qr(a, taus);
    form_q(v, a, taus);
    STORE(us, M, K, j < N && real_part(a[j][j]) < 0 ? -v[j][i] : v[j][i]);
#endif
}
