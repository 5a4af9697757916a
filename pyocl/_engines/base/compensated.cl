// Compensated sums: a value, and beside it the sum of its rounding errors. These are macros so that
// they take any floating-point type, vectors included.

// What rounding took from `sum`, which is a + b. Knuth's two-sum finds that exactly.
#define SUM_ERROR(a, b, sum) (((a) - ((sum) - ((sum) - (a)))) + ((b) - ((sum) - (a))))

// Once a sum is infinite, its error is NaN.
#define CORRECTED_SUM(value, error) ((error) - (error) == 0 ? (value) + (error) : (value))

// any() reads sign bits, and a scalar comparison gives 1 where a vector's gives -1.
#define HAS_OVERFLOWED(value) any(-(((value) - (value) != 0) & 1))

// A part of a sum can overflow although the whole does not. Its elements are then added again times
// SUM_SHRINK, and the result is multiplied by SUM_GROW.
#define SUM_SHRINK 0x1p-40f
#define SUM_GROW 0x1p40f
