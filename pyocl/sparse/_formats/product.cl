// The arithmetic of y = alpha * A @ x + beta * y, for every format. format.py defines the macros,
// and includes <pyocl/complex.h> if that is needed.
//
// A VALUE belongs to the matrix and an ELEMENT to x or y. A Sum is WIDTH neighbouring elements of
// one row of x or y, as an OpenCL vector of REAL: start it at 0 and add with +.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

typedef SUM Sum;

// A product kernel's last parameters. With HAS_PITCH, a row of x and y has `pitch` elements, of
// which the kernel takes those from `skipped` on.
#define OPERANDS ELEMENT alpha, INPUT_VIEW(x), ELEMENT beta, VIEW(y), long skipped, long pitch
#define ROW_OFFSET(row) (HAS_PITCH ? skipped + (row) * pitch : (row))
#define X_ROW(row) (START(const ELEMENT, x) + ROW_OFFSET(row))
#define Y_ROW(row) (START(ELEMENT, y) + ROW_OFFSET(row))
// Padding has a negative column.
#define X_AT(column) ((column) < 0 ? (Sum)0 : load_sum(X_ROW(column)))

// One entry's share of its row's sum, and the end of a row.
#define TERM(value, column) times_value(value, load_sum(X_ROW(column)))
#define STORE(row, sum) store_scaled(Y_ROW(row), alpha, sum, beta)

#if WIDTH == 1
INLINE Sum load_sum(global const ELEMENT *place) { return *place; }
INLINE void store_sum(global ELEMENT *place, Sum sum) { *place = sum; }
#else
INLINE Sum load_sum(global const ELEMENT *place) { return JOIN(vload, LANES)(0, (global const REAL *)place); }
INLINE void store_sum(global ELEMENT *place, Sum sum) { JOIN(vstore, LANES)(sum, 0, (global REAL *)place); }
#endif

#if COMPLEX_ELEMENTS
INLINE Sum times_complex(REAL real, REAL imaginary, Sum sum)
{
    return real * sum + imaginary * pyocl_times_i(sum);
}

// A real factor must not mix the parts: 0 * infinity would spoil the finite one.
INLINE Sum times_element(ELEMENT factor, Sum sum)
{
    return factor.y == 0 ? factor.x * sum : times_complex(factor.x, factor.y, sum);
}
INLINE bool is_zero(ELEMENT factor) { return factor.x == 0 && factor.y == 0; }
#else
INLINE Sum times_element(ELEMENT factor, Sum sum) { return factor * sum; }
INLINE bool is_zero(ELEMENT factor) { return factor == 0; }
#endif

INLINE Sum times_value(VALUE value, Sum sum)
{
#if COMPLEX_VALUES
    return times_complex(value.x, CONJUGATE ? -value.y : value.y, sum);
#else
    return value * sum;
#endif
}

// With beta == 0 the old value is not read, so that a NaN there does not survive.
INLINE void store_scaled(global ELEMENT *place, ELEMENT alpha, Sum sum, ELEMENT beta)
{
    sum = times_element(alpha, sum);
    if (!is_zero(beta))
        sum += times_element(beta, load_sum(place));
    store_sum(place, sum);
}
