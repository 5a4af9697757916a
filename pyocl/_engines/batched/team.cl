// What the kernels for small matrices share. A team of TEAM work-items has a matrix of M rows and N
// columns in local memory, by columns: a[j][i] is in row i of column j. On a GPU the team has a
// member for each row and column. On a CPU it is one work-item, and the memory is its own.

#if IS_DOUBLE
#define EPSILON DBL_EPSILON
#define MAX_EXPONENT DBL_MAX_EXP
#else
#define EPSILON FLT_EPSILON
#define MAX_EXPONENT FLT_MAX_EXP
#endif

#if IS_COMPLEX
#include <pyocl/complex_products.h>
#define conjugate pyocl_conj
#define times pyocl_cmul
INLINE T from_real(REAL x) { return (T)(x, 0); }
INLINE REAL real_part(T x) { return x.x; }
INLINE REAL abs_squared(T x) { return x.x * x.x + x.y * x.y; }
INLINE REAL sum_of_parts(T x) { return fabs(x.x) + fabs(x.y); }
INLINE REAL larger_part(T x) { return fmax(fabs(x.x), fabs(x.y)); }
INLINE bool is_finite(T x) { return isfinite(x.x) && isfinite(x.y); }
INLINE T shifted(T x, int exponent) { return (T)(ldexp(x.x, exponent), ldexp(x.y, exponent)); }
// Smith's method, without the reciprocal, which overflows for a tiny divisor.
INLINE T over(T a, T b)
{
    if (fabs(b.x) < fabs(b.y))
        a = (T)(a.y, -a.x), b = (T)(b.y, -b.x);
    const REAL ratio = b.y / b.x;
    return (T)(a.x + a.y * ratio, a.y - a.x * ratio) / (b.x + b.y * ratio);
}
#else
INLINE T from_real(REAL x) { return x; }
INLINE REAL real_part(T x) { return x; }
INLINE T conjugate(T x) { return x; }
INLINE T times(T a, T b) { return a * b; }
INLINE REAL abs_squared(T x) { return x * x; }
INLINE REAL sum_of_parts(T x) { return fabs(x); }
INLINE REAL larger_part(T x) { return fabs(x); }
INLINE bool is_finite(T x) { return isfinite(x); }
INLINE T shifted(T x, int exponent) { return ldexp(x, exponent); }
INLINE T over(T a, T b) { return a / b; }
#endif

// EACH shares a loop among the team, so that an index always falls to the same member.
// TEAM_ARRAY declares an array for each team.
#if TEAM == 1
#define SHARED private
#define MEMBER 0
#define EACH(i, start, stop) for (int i = (start); i < (stop); i++)
#define TEAM_ARRAY(Type, name, length) Type name[length]
#define SYNC
#else
#define SHARED local
#define MEMBER ((int)get_local_id(0) & (TEAM - 1))
#define EACH(i, start, stop) for (int i = MEMBER; i >= (start) && i < (stop); i += TEAM)
#define TEAM_ARRAY(Type, name, length)             \
    local Type name##s_[GROUP_SIZE / TEAM][length]; \
    local Type *const name = name##s_[get_local_id(0) / TEAM]
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#endif

// Unrolled, the loops over a small matrix keep much of it in NVIDIA's many registers.
#if HAS_WARPS && TEAM <= 8
#define UNROLLED_IF_SMALL UNROLLED
#else
#define UNROLLED_IF_SMALL
#endif

typedef T Column[PITCH];

// The team's place in the stack. One past the end repeats the last matrix, for the barriers' sake,
// and stores nothing.
#define NUMBER min((long)(get_global_id(0) / TEAM), count - 1)
#define IS_WANTED ((long)(get_global_id(0) / TEAM) < count)

// A stack of matrices, with the bytes from one matrix, row and column to the next.
#define STRIDES(name) const long name##_matrix, const long name##_row, const long name##_column
#define INPUT_STACK(name) INPUT_VIEW(name), STRIDES(name)
#define STACK(name) VIEW(name), STRIDES(name)
#define ELEMENT(Type, name, i, j)                                                       \
    *(global Type *)(name##_base_ + name##_offset_ + NUMBER * name##_matrix + (i) * name##_row \
                     + (j) * name##_column)
#define READ(name, i, j) (ELEMENT(const T, name, i, j))
// For a stack that is also written, whose last matrix only its own team may read.
#define READ_OWN(name, i, j) (IS_WANTED ? READ(name, i, j) : from_real(0))

// Both take an expression of the row i and the column j. Neighbours get neighbouring columns.
#define SET(a, rows, columns, value) \
    for (int i = 0; i < (rows); i++) \
        EACH(j, 0, columns) a[j][i] = (value)
#define STORE(name, rows, columns, value)             \
    for (int i = 0; i < (rows) && IS_WANTED; i++) \
        EACH(j, 0, columns) ELEMENT(T, name, i, j) = (value)
// For a contiguous view with `length` elements for each matrix.
#define STORE_VECTOR(Type, name, length, value) \
    if (IS_WANTED)                              \
        EACH(i, 0, length) START(Type, name)[NUMBER * (length) + i] = (value)

#define SWAP(Type, x, y) { const Type first_ = x; x = y; y = first_; }
