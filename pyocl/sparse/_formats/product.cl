// The arithmetic of y = alpha * A @ x + beta * y, for every format. _format.py defines the macros.
//
// A VALUE belongs to the matrix and an ELEMENT to x or y. A Sum is WIDTH neighbouring elements of
// one row of x or y, as an OpenCL vector of REAL: start it at 0 and add with +.

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))

typedef SUM Sum;

// A product kernel's last parameters. Starts and the pitch from row to row count elements.
#define OPERANDS                                                            \
    ELEMENT alpha, global const ELEMENT *restrict x, long x_start, ELEMENT beta, \
    global ELEMENT *restrict y, long y_start, long pitch

// One entry's share of its row's sum, and the end of a row.
#define TERM(value, column) times_value(value, load_sum(x + x_start + ROW_OFFSET(column)))
#define STORE(row, sum) store_scaled(y + y_start + ROW_OFFSET(row), alpha, sum, beta)

#define ROW_OFFSET(row) (HAS_PITCH ? (row) * pitch : (row))

#if WIDTH == 1
INLINE Sum load_sum(global const ELEMENT *place) { return *place; }
INLINE void store_sum(global ELEMENT *place, Sum sum) { *place = sum; }
#else
INLINE Sum load_sum(global const ELEMENT *place) { return LOAD_LANES(0, (global const REAL *)place); }
INLINE void store_sum(global ELEMENT *place, Sum sum) { STORE_LANES(sum, 0, (global REAL *)place); }
#endif

#if COMPLEX_ELEMENTS
INLINE Sum times_complex(REAL real, REAL imaginary, Sum sum)
{
    Sum result;
    result.even = real * sum.even - imaginary * sum.odd;
    result.odd = real * sum.odd + imaginary * sum.even;
    return result;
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
