// The macros of scalars.cl for a complex problem. A real one builds sooner without this header.

#include <pyocl/complex.h>

static inline REAL complex_real_dot(SCALAR a, SCALAR b) { return a.x * b.x + a.y * b.y; }

#define MUL(a, b) pyocl_cmul(a, b)
#define DIV(a, b) pyocl_cdiv(a, b)
#define CONJ(a) pyocl_conj(a)
#define REAL_DOT(a, b) complex_real_dot(a, b)
#define ABS(a) pyocl_cabs(a)
#define ROUGH_ABS(a) (fabs((a).x) + fabs((a).y))
#define REAL_PART(a) ((a).x)
#define FROM_REAL(a) ((SCALAR)((REAL)(a), (REAL)0))
#define IS_FINITE(a) (isfinite((a).x) && isfinite((a).y))
#define IS_ZERO(a) ((a).x == 0 && (a).y == 0)
