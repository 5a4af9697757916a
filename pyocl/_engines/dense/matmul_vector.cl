// One matrix times one contiguous vector, on a CPU. Each kernel reads four lines of the
// matrix at a time, from distant parts of their share, so that each is a long prefetch stream.

#define EACH_STREAM UNROLLED for (int stream = 0; stream < 4; stream++)
#define VECTOR_KERNEL KERNEL __attribute__((vec_type_hint(VECTOR)))

#if !IS_COMPLEX
#define TIMES(a, x) ((a) * (x))
#define VECTOR_TIMES TIMES
#define REPEATED(x) (VECTOR)(x)
#elif LANES == 2
#define TIMES pyocl_cmul
#define VECTOR_TIMES(a, x) ((a) * (x).s0022 + (a).s1032 * ((x).s1133 * REPEATED((ELEMENT)(-1, 1))))
#define REPEATED(x) (VECTOR)(x, x)
#else
#define TIMES pyocl_cmul
#define VECTOR_TIMES(a, x) \
    ((a) * (x).s00224466 + (a).s10325476 * ((x).s11335577 * REPEATED((ELEMENT)(-1, 1))))
#define REPEATED(x) (VECTOR)(x, x, x, x)
#endif

#if ALONG_ROWS

// Running sums are set aside after this many vectors, which keeps rounding errors small.
#define RUN_LENGTH 64

#define FOLDED(v) ((v).lo + (v).hi)
#if LANES == 8
#define TOTAL(v) FOLDED(FOLDED(FOLDED(v)))
#elif LANES == 4
#define TOTAL(v) FOLDED(FOLDED(v))
#else
#define TOTAL FOLDED
#endif

// A work-item takes 4 * `quarter` contiguous rows. A stream past the last row repeats it.
VECTOR_KERNEL void multiply(PARAMETERS, long quarter)
{
    const long top = get_global_id(0) * 4 * quarter, last = min(top + 4 * quarter, rows) - 1;
    const long gap = (last - top) / 4 + 1, whole = depth / LANES * LANES;
    global const ELEMENT *b = B;
    for (long row = top; row < top + gap; row++) {
        global const ELEMENT *lines[4];
        VECTOR sums[4];
        EACH_STREAM {
            lines[stream] = A + min(row + stream * gap, last) * a_row;
            sums[stream] = 0;
        }
        for (long k = 0; k < whole;) {
            VECTOR runs[4] = {0, 0, 0, 0};
            for (const long end = min(whole, k + RUN_LENGTH * LANES); k < end; k += LANES) {
                const VECTOR x = LOAD(b + k);
                EACH_STREAM runs[stream] += VECTOR_TIMES(LOAD(lines[stream] + k), x);
            }
            EACH_STREAM sums[stream] += runs[stream];
        }
        ELEMENT rests[4] = {0, 0, 0, 0};
        _Pragma("clang loop vectorize(disable) unroll(disable)")
        for (long k = whole; k < depth; k++)
            EACH_STREAM rests[stream] += TIMES(lines[stream][k], b[k]);
        EACH_STREAM if (row + stream * gap <= last)
            C[row + stream * gap] = TOTAL(sums[stream]) + rests[stream];
    }
}

#else

#define TERMS(AT) ((AT(0) + AT(1)) + (AT(2) + AT(3)))

// A work-item takes a strip of some contiguous columns. Each slice of the depth has a C of its own.
VECTOR_KERNEL void multiply(PARAMETERS, long strip, long slice_depth)
{
    const long strips = (rows + strip - 1) / strip, slice = get_global_id(0) / strips;
    const long top = get_global_id(0) % strips * strip, height = min(strip, rows - top);
    const long front = slice * slice_depth, length = min(slice_depth, depth - front);
    const long gap = length / 4, whole = height / LANES * LANES;
    global const ELEMENT *a = A + top + front * a_depth, *b = B + front;
    global ELEMENT *c = C + slice * rows + top;
#if SHORT_HEIGHT
#define EACH_ROW UNROLLED for (int row = 0; row < SHORT_HEIGHT; row++)
#define SUM_AT(stream) sums[stream][row]
    ELEMENT sums[4][SHORT_HEIGHT] = {0};
    for (long k = 0; k < gap; k++)
        EACH_STREAM {
            const long at = k + stream * gap;
            EACH_ROW sums[stream][row] += TIMES(a[at * a_depth + row], b[at]);
        }
    for (long k = 4 * gap; k < length; k++)
        EACH_ROW sums[0][row] += TIMES(a[k * a_depth + row], b[k]);
    EACH_ROW c[row] = TERMS(SUM_AT);
#else
    for (long row = 0; row < height; row++)
        c[row] = 0;
    for (long k = 0; k < gap; k++) {
        global const ELEMENT *lines[4];
        ELEMENT x[4];
        EACH_STREAM {
            lines[stream] = a + (k + stream * gap) * a_depth;
            x[stream] = b[k + stream * gap];
        }
#define VECTOR_AT(stream) VECTOR_TIMES(LOAD(lines[stream] + row), REPEATED(x[stream]))
#define ELEMENT_AT(stream) TIMES(lines[stream][row], x[stream])
        for (long row = 0; row < whole; row += LANES)
            STORE(LOAD(c + row) + TERMS(VECTOR_AT), c + row);
        _Pragma("clang loop vectorize(disable) unroll(disable)")
        for (long row = whole; row < height; row++)
            c[row] += TERMS(ELEMENT_AT);
    }
    for (long k = 4 * gap; k < length; k++)
        for (long row = 0; row < height; row++)
            c[row] += TIMES(a[k * a_depth + row], b[k]);
#endif
}

#endif
