// What depends on the dtype in `mma`. A Fragment is a work-item's share of 8 lines and
// LAYERS layers of an operand, and a Block its share of 16 x 8 sums. PTX's manual has the layouts.
//
// `read` fills two fragments, from line `line + i` on, where `i` is a constant. `add_product`
// multiplies two of A by one of B. `sum_in` returns one of a block's four sums.

#if IS_HALF

#define LAYERS 16
typedef struct { uint near, far; } Fragment;
typedef struct { float at[4]; } Block;

#define LOAD_MATRICES(modifier)                                                          \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16"              \
                     " {%0, %1, %2, %3}, [%4];"                                          \
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])    \
                     : "r"((uint)(ulong)stages + moved(layout, stage + first, i, layer)) \
                     : "memory")

INLINE void read(Layout layout, Fragment *f, local const uchar *stages, uint stage, int line, int i,
                 int layer)
{
    // Each work-item names one row of four 8 x 8 matrices, in the order in which `mma` takes them.
    const int odd = LANE & 8, late = LANE / 16 * 8;
    const int lines = line + (layout.is_a ? odd : late), layers = layout.is_a ? late : odd;
    const uint first = layout.by_depth ? place_of(layout, lines + LANE % 8, layers)
                                       : place_of(layout, lines, layers + LANE % 8);
    uint words[4];
    if (layout.by_depth)
        LOAD_MATRICES("");
    else
        LOAD_MATRICES(".trans");
    f[0] = (Fragment){words[0], words[layout.is_a ? 2 : 1]};
    f[1] = (Fragment){words[layout.is_a ? 1 : 2], words[3]};
}

INLINE void add_product(Block *c, Fragment upper, Fragment lower, Fragment b)
{
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(c->at[0]), "+f"(c->at[1]), "+f"(c->at[2]), "+f"(c->at[3])
                     : "r"(upper.near), "r"(lower.near), "r"(upper.far), "r"(lower.far),
                       "r"(b.near), "r"(b.far));
}

INLINE SUM sum_in(const Block *c, int i, uint flags) { return c->at[i]; }

#else

// Single precision is widened, and uses the instruction for doubles. That for floats drops bits.
#define LAYERS 4
typedef ELEMENT Fragment;
typedef struct { double real[4], imaginary[4]; } Block;

INLINE void read(Layout layout, Fragment *f, local const uchar *stages, uint stage, int line, int i,
                 int layer)
{
    const uint first = place_of(layout, line + LANE / 4, LANE % 4);
    f[0] = *(local const ELEMENT *)(stages + moved(layout, stage + first, i, layer));
    f[1] = *(local const ELEMENT *)(stages + moved(layout, stage + first, i + 8, layer));
}

INLINE void mma(double *c, double upper, double lower, double b)
{
    __asm__ volatile(
#if COMPUTE_CAPABILITY >= 90
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
#else
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};"
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
#endif
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3]) : "d"(upper), "d"(lower), "d"(b));
}

INLINE void add_product(Block *c, Fragment upper, Fragment lower, Fragment b)
{
#if IS_COMPLEX
    // conj(a) b = conj(a conj(b)), which leaves only B's signs to change here.
    const double b_imaginary = CONJUGATES_ONE ? -(double)b.y : b.y;
    mma(c->real, upper.x, lower.x, b.x);
    mma(c->imaginary, upper.x, lower.x, b_imaginary);
    mma(c->real, upper.y, lower.y, -b_imaginary);
    mma(c->imaginary, upper.y, lower.y, b.x);
#else
    mma(c->real, upper, lower, b);
#endif
}

#if IS_COMPLEX
INLINE SUM sum_in(const Block *c, int i, uint flags)
{
    const SUM sum = (SUM)(c->real[i], c->imaginary[i]);
    return CONJUGATED(sum, CONJUGATES_A);
}
#else
INLINE SUM sum_in(const Block *c, int i, uint flags) { return c->real[i]; }
#endif

#endif
