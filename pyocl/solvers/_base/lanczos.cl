// The start of the Lanczos method. Follows scalars.cl.

// A number between -1 and 1 that depends on the row alone, so the estimate repeats.
static inline REAL scattered(long row)
{
    ulong bits = (row + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93UL;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93UL;
    return (as_int((uint)(bits >> 32)) | 1) * (REAL)0x1p-31f;
}
