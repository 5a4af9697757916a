// result[i] is the sum over k of signal[start + i + k] * taps[k], for the k that stay in the signal.
//
// A team of TEAM work-items computes a tile of results, and each member PACKS packs of LANES of
// them. A CPU has wide packs and teams of one; a GPU has single elements and a warp for a team.

#define PASTED(a, b) a##b
#define PASTE(a, b) PASTED(a, b)
#if LANES == 1
typedef T Pack;
#define LOAD(from) (*(from))
#define STORE(pack, to) (*(to) = (pack))
#else
typedef PASTE(T, LANES) Pack;
#define LOAD(from) PASTE(vload, LANES)(0, from)
#define STORE(pack, to) PASTE(vstore, LANES)(pack, 0, to)
#endif
#define STEP (TEAM * LANES)
// From a work-item's first result to its last.
#define REACH ((PACKS - 1) * STEP + LANES - 1)
// So many products are summed apart before they join the total, which keeps a long sum accurate.
#define BLOCK 128

// Terms beyond the ends are left out, since a zero in their place would make NaN of an infinite tap.
INLINE Pack near_an_end(global const T *signal, long length, long at, T tap)
{
    if (at >= 0 && at + LANES <= length)
        return LOAD(signal + at) * tap;
    T terms[LANES];
    for (int lane = 0; lane < LANES; lane++)
        terms[lane] = at + lane >= 0 && at + lane < length ? signal[at + lane] * tap : 0;
    return LOAD(terms);
}

// A team takes `run` tiles, and one slice of `depth` taps. Each slice has a row of `count` results.
KERNEL void correlate(INPUT_VIEW(signal), long length, INPUT_VIEW(taps), long tap_count, long start,
                      global T *results, long count, long teams_per_slice, long run, long depth)
{
    global const T *const x = START(const T, signal), *const w = START(const T, taps);
    const long team = get_global_id(0) / TEAM, slice = team / teams_per_slice;
    if (slice * depth >= tap_count)
        return;
    global T *const row = results + slice * count;
    long i = (team - slice * teams_per_slice) * run * PACKS * STEP + get_global_id(0) % TEAM;
    for (long tile = 0; tile < run && i < count; tile++, i += PACKS * STEP) {
        const long at = start + i, end = min(min(tap_count, (slice + 1) * depth), length - at);
        Pack totals[PACKS], sums[PACKS];
        UNROLLED for (int p = 0; p < PACKS; p++)
            totals[p] = 0;
        for (long k = max(slice * depth, -at - REACH); k < end; k += BLOCK) {
            const int n = min(end - k, (long)BLOCK);
            UNROLLED for (int p = 0; p < PACKS; p++)
                sums[p] = 0;
            if (at + k >= 0 && at + k + n + REACH <= length) {
                global const T *const window = x + at + k, *const weights = w + k;
                int j = 0;
#if TEAM > 1
                // Taps that are STEP apart meet mostly the same elements, which are loaded once.
#define TAPS_TOGETHER(taps)                                                            \
    for (; j + taps * STEP <= n; j += (taps - 1) * STEP)                               \
        for (int left = STEP; left; left--, j++) {                                     \
            UNROLLED for (int t = 0; t < taps; t++)                                    \
                UNROLLED for (int p = 0; p < PACKS; p++)                               \
                    sums[p] += window[j + (t + p) * STEP] * weights[j + t * STEP];     \
        }
                TAPS_TOGETHER(4)
                TAPS_TOGETHER(2)
#endif
                for (; j < n; j++) {
                    UNROLLED for (int p = 0; p < PACKS; p++)
                        sums[p] += LOAD(window + j + p * STEP) * weights[j];
                }
            } else {
                for (int j = 0; j < n; j++) {
                    UNROLLED for (int p = 0; p < PACKS; p++)
                        sums[p] += near_an_end(x, length, at + k + j + p * STEP, w[k + j]);
                }
            }
            UNROLLED for (int p = 0; p < PACKS; p++)
                totals[p] += sums[p];
        }
        UNROLLED for (int p = 0; p < PACKS; p++) {
            const long first = i + p * STEP;
            if (first + LANES <= count) {
                STORE(totals[p], row + first);
            } else {
                T lanes[LANES];
                STORE(totals[p], lanes);
                for (int lane = 0; lane < count - first; lane++)
                    row[first + lane] = lanes[lane];
            }
        }
    }
}
