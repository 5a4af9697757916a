// Transforms of up to 16 values in a work-item's registers. Every size and stride is a constant
// once these are inlined, so no loop or branch is left.

#define MAX_RADIX 16

// Row n has exp(-2 pi i m / n), correctly rounded.
constant real2 ROOTS[MAX_RADIX + 1][MAX_RADIX] = {ROOT_ROWS};

INLINE void sum_and_difference(real2 *a, real2 *b)
{
    const real2 difference = *a - *b;
    *a += *b;
    *b = difference;
}

// Outputs k and n - k share their products.
INLINE void odd_butterfly(real2 *v, const int n)
{
    real2 x[MAX_RADIX];
    UNROLLED for (int j = 0; j < n; j++) x[j] = v[j];
    UNROLLED for (int j = 1; j <= n / 2; j++) {
        sum_and_difference(x + j, x + n - j);
        v[0] += x[j];
    }
    UNROLLED for (int k = 1; k <= n / 2; k++) {
        real2 even = x[0] + ROOTS[n][k].x * x[1], odd = ROOTS[n][k].y * x[n - 1];
        UNROLLED for (int j = 2; j <= n / 2; j++) {
            even += ROOTS[n][j * k % n].x * x[j];
            odd += ROOTS[n][j * k % n].y * x[n - j];
        }
        v[k] = even - times_minus_i(odd);
        v[n - k] = even + times_minus_i(odd);
    }
}

// For 4 or a prime.
INLINE void simple_butterfly(real2 *v, const int n)
{
    if (n == 2) {
        sum_and_difference(v, v + 1);
    } else if (n == 4) {
        const real2 a = v[0] + v[2], b = v[0] - v[2];
        const real2 c = v[1] + v[3], d = times_minus_i(v[1] - v[3]);
        v[0] = a + c, v[1] = b + d, v[2] = a - c, v[3] = b - d;
    } else {
        odd_butterfly(v, n);
    }
}

// One Cooley-Tukey step: the columns of a matrix, twiddle factors, and then its rows.
INLINE void butterfly(real2 *v, const int n)
{
    const int rows = n % 4 == 0 ? 4 : n % 2 == 0 ? 2 : n % 3 == 0 ? 3 : n, columns = n / rows;
    real2 matrix[MAX_RADIX], column[MAX_RADIX];
    UNROLLED for (int c = 0; c < columns; c++) {
        UNROLLED for (int r = 0; r < rows; r++) column[r] = v[r * columns + c];
        simple_butterfly(column, rows);
        UNROLLED for (int r = 0; r < rows; r++)
            matrix[r * columns + c] = r * c == 0       ? column[r]
                                      : 4 * r * c == n ? times_minus_i(column[r])
                                                       : times(column[r], ROOTS[n][r * c]);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        simple_butterfly(matrix + r * columns, columns);
        UNROLLED for (int c = 0; c < columns; c++) v[r + rows * c] = matrix[r * columns + c];
    }
}
