// Compressed rows as a kernel's arguments. INDEX is the type of all their indices.

#define PATTERN(m) INPUT_VIEW(m##_indptr), INPUT_VIEW(m##_indices)
#define ROWS(m) PATTERN(m), INPUT_VIEW(m##_data)
#define INDPTR(m) START(const INDEX, m##_indptr)
#define INDICES(m) START(const INDEX, m##_indices)
#define DATA(m) START(const VALUE, m##_data)

#ifdef VALUE
INLINE VALUE times(VALUE a, VALUE b)
{
#if IS_COMPLEX
    return (VALUE)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
#else
    return a * b;
#endif
}
#endif
