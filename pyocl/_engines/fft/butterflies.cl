// butterfly_N(v) transforms N values in a work-item's registers. Macros write these functions,
// because an array only stays in registers if the compiler knows the bounds of each loop over it.

// Row n has exp(-2 pi i m / n), correctly rounded, if the kernel uses that size.
constant real2 ROOTS[17][16] = {ROOT_ROWS};

INLINE void butterfly_1(real2 *v) {}

INLINE void butterfly_2(real2 *v)
{
    const real2 a = v[0], b = v[1];
    v[0] = a + b, v[1] = a - b;
}

INLINE void butterfly_4(real2 *v)
{
    const real2 a = v[0] + v[2], b = v[0] - v[2], c = v[1] + v[3], d = times_minus_i(v[1] - v[3]);
    v[0] = a + c, v[1] = b + d, v[2] = a - c, v[3] = b - d;
}

// Results k and n - k share their products.
#define PRIME(n)                                                               \
    INLINE void butterfly_##n(real2 *v)                                        \
    {                                                                          \
        const real2 first = v[0];                                              \
        real2 sums[n / 2], differences[n / 2];                                 \
        UNROLLED for (int j = 1; j <= n / 2; j++) {                            \
            v[0] += sums[j - 1] = v[j] + v[n - j];                             \
            differences[j - 1] = v[j] - v[n - j];                              \
        }                                                                      \
        UNROLLED for (int k = 1; k <= n / 2; k++) {                            \
            real2 even = first, odd = 0;                                       \
            UNROLLED for (int j = 1; j <= n / 2; j++) {                        \
                even += ROOTS[n][j * k % n].x * sums[j - 1];                   \
                odd += ROOTS[n][j * k % n].y * differences[j - 1];             \
            }                                                                  \
            v[k] = even - times_minus_i(odd);                                  \
            v[n - k] = even + times_minus_i(odd);                              \
        }                                                                      \
    }

// Cooley and Tukey's method: the columns of a matrix, twiddle factors, and then its rows.
#define COMPOSITE(n, rows, columns)                                            \
    INLINE void butterfly_##n(real2 *v)                                        \
    {                                                                          \
        real2 matrix[rows][columns], z[rows];                                  \
        UNROLLED for (int c = 0; c < columns; c++) {                           \
            UNROLLED for (int r = 0; r < rows; r++) z[r] = v[r * columns + c]; \
            butterfly_##rows(z);                                               \
            UNROLLED for (int r = 0; r < rows; r++)                            \
                matrix[r][c] = r * c == 0       ? z[r]                         \
                               : 4 * r * c == n ? times_minus_i(z[r])          \
                                                : times(z[r], ROOTS[n][r * c]); \
        }                                                                      \
        UNROLLED for (int r = 0; r < rows; r++) {                              \
            butterfly_##columns(matrix[r]);                                    \
            UNROLLED for (int c = 0; c < columns; c++) v[r + rows * c] = matrix[r][c]; \
        }                                                                      \
    }

PRIME(3)
PRIME(5)
PRIME(7)
PRIME(11)
PRIME(13)
COMPOSITE(6, 2, 3)
COMPOSITE(8, 4, 2)
COMPOSITE(9, 3, 3)
COMPOSITE(10, 2, 5)
COMPOSITE(12, 4, 3)
COMPOSITE(14, 2, 7)
COMPOSITE(15, 3, 5)
COMPOSITE(16, 4, 4)
