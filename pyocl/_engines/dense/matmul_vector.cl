// One matrix times one contiguous vector of reals, on a CPU. Both kernels read four lines of the
// matrix at a time, from distant parts of their share, so that each is a long prefetch stream.

#define EACH_STREAM UNROLLED for (int stream = 0; stream < 4; stream++)
#define VECTOR_KERNEL KERNEL __attribute__((vec_type_hint(VECTOR)))

#if ALONG_ROWS

// Running sums are set aside after this many vectors, which keeps rounding errors small.
#define RUN_LENGTH 64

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
                EACH_STREAM runs[stream] += LOAD(lines[stream] + k) * x;
            }
            EACH_STREAM sums[stream] += runs[stream];
        }
        ELEMENT rests[4] = {0, 0, 0, 0};
        _Pragma("clang loop vectorize(disable) unroll(disable)")
        for (long k = whole; k < depth; k++)
            EACH_STREAM rests[stream] += lines[stream][k] * b[k];
        EACH_STREAM {
#if LANES == 8
            const FOUR four = sums[stream].lo + sums[stream].hi;
#else
            const FOUR four = sums[stream];
#endif
            if (row + stream * gap <= last)
                C[row + stream * gap] =
                    ((four.x + four.z) + (four.y + four.w)) + rests[stream];
        }
    }
}

#else

// A work-item takes a strip of some contiguous columns. Each slice of the depth has a C of its own.
VECTOR_KERNEL void multiply(PARAMETERS, long strip, long slice_depth)
{
    const long strips = (rows + strip - 1) / strip, slice = get_global_id(0) / strips;
    const long top = get_global_id(0) % strips * strip, height = min(strip, rows - top);
    const long front = slice * slice_depth, length = min(slice_depth, depth - front);
    const long gap = length / 4, whole = height / LANES * LANES;
    global const ELEMENT *a = A + top + front * a_depth, *b = B + front;
    global ELEMENT *c = C + slice * rows + top;
    for (long row = 0; row < height; row++)
        c[row] = 0;
    for (long k = 0; k < gap; k++) {
        global const ELEMENT *lines[4];
        ELEMENT x[4];
        EACH_STREAM {
            lines[stream] = a + (k + stream * gap) * a_depth;
            x[stream] = b[k + stream * gap];
        }
#define TERMS(AT) ((AT(0) * x[0] + AT(1) * x[1]) + (AT(2) * x[2] + AT(3) * x[3]))
#define VECTOR_AT(stream) LOAD(lines[stream] + row)
#define ELEMENT_AT(stream) lines[stream][row]
        for (long row = 0; row < whole; row += LANES)
            STORE(LOAD(c + row) + TERMS(VECTOR_AT), c + row);
        _Pragma("clang loop vectorize(disable) unroll(disable)")
        for (long row = whole; row < height; row++)
            c[row] += TERMS(ELEMENT_AT);
    }
    for (long k = 4 * gap; k < length; k++)
        for (long row = 0; row < height; row++)
            c[row] += a[k * a_depth + row] * b[k];
}

#endif
