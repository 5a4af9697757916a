// One pass over an array: each work-group reads LINES lines of LENGTH, transforms and writes them.
//
// A line may be part of a longer transform, of length `whole`. Its value k is then that
// transform's number `position + k * whole / LENGTH`: in the source of a pass with twiddle factors,
// and in the target of any other. The line's other end has its values one stride apart.
//
// passes.py defines the constants. STEPS is a JOIN and then a STEP for each further radix.

#include "lines.cl"
#include "butterflies.cl"
#include "stockham.cl"

// Real values can be transformed in pairs, as LENGTH complex ones. From numbers k and LENGTH - k of
// that transform, this makes twice number k of their own. With conjugates, it also leads back.
INLINE real2 unpaired(real2 z, real2 mirror, uint butterfly, uint k)
{
    // The first root serves a whole butterfly, and the second is a constant.
    const real2 w = times(short_root(butterfly, 2 * LENGTH), short_root(k - butterfly, 2 * LENGTH));
    return z + conjugate(mirror) + times(times_minus_i(w), z - conjugate(mirror));
}

KERNEL void fft(PARAMETERS, long period)
{
#if SIZE > FIRST_RADIX || TARGET == SPECTRUM_OF_PAIRS
    local Part shared[LINES * PITCH];
#endif
    Place reader = place_of_item(READS_ACROSS), writer = place_of_item(WRITES_ACROSS);
    const long first_line = (long)get_group_id(0) * LINES;
    const long spacing = IS_PART ? (ulong)whole / LENGTH : 1, n = IS_PART ? whole : LENGTH;
    const long source_step = source_stride * (TWIDDLES ? spacing : 1);
    real2 v[HELD];
    UNROLLED for (int i = 0; i < HELD; i++) v[i] = 0;

    if (first_line + reader.line < lines) {
        const Line line = line_at(first_line + reader.line, axes, first_position);
        global const uchar *start = START(const uchar, source) + line.source;
        EACH_VALUE(reader, FIRST_RADIX) {
            const uint k = INDEX(reader, FIRST_RADIX);
            const long p = IS_PART ? line.position + k * spacing : k;
            if (SIZE > LENGTH && k >= LENGTH) continue;
            v[i] = load(start + k * source_step, p, n, source_stride, sign);
#if SOURCE == SPECTRUM_OF_PAIRS
            real2 mirror = load(start + (LENGTH - k) * source_step, p, n, source_stride, sign);
            if (k == 0) v[i].y = mirror.y = 0;
            v[i] = unpaired(v[i], mirror, BUTTERFLY(reader, FIRST_RADIX), k);
#endif
        }
    }

#if SIZE == LENGTH
    STEPS
#else
    // Bluestein's convolution. The table has its spectrum, and then the chirp. The way back takes
    // the radices in reverse, and so starts with the values where they are.
    global const real2 *chirp = table + SIZE;
    EACH_VALUE(reader, FIRST_RADIX)
        if (INDEX(reader, FIRST_RADIX) < LENGTH)
            v[i] = times(v[i], chirp[INDEX(reader, FIRST_RADIX)]);
    STEPS
    EACH_VALUE(reader, MIDDLE_RADIX)
        v[i] = times(conjugate(v[i]), table[INDEX(reader, MIDDLE_RADIX)]);
    // This adds 0, and keeps the compiler from holding the twiddle factors for the way back,
    // in which case Intel's CPU runtime computes wrong results.
    reader.item += lines >> 62, writer.item += lines >> 62;
    STEPS_BACK
    EACH_VALUE(writer, LAST_RADIX)
        if (INDEX(writer, LAST_RADIX) < LENGTH)
            v[i] = times(conjugate(v[i]), chirp[INDEX(writer, LAST_RADIX)]);
#endif

#if TARGET == SPECTRUM_OF_PAIRS
    real2 mirrored[HELD];
    UNROLLED for (int part = 0; part < PARTS; part++) {
        local Part *own = shared + writer.line * PITCH;
        EACH_VALUE(writer, LAST_RADIX) own[INDEX(writer, LAST_RADIX)] = PART(v[i], part);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_VALUE(writer, LAST_RADIX) {
            const uint k = INDEX(writer, LAST_RADIX);
            if (!part) mirrored[i] = 0;
            SET_PART(mirrored[i], part, own[k && k < LENGTH ? LENGTH - k : 0]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif

    if (first_line + writer.line >= lines) return;
    const Line line = line_at(first_line + writer.line, axes, first_position);
    global uchar *start = START(uchar, target) + line.target;
    const bool mirrors = IS_PART && period && 2 * line.position % period;
#if TARGET == HALF_SPECTRUM && (TWIDDLES || !IS_PART)
    const uint kept = LENGTH / 2 + 1;
#else
    const uint kept = LENGTH;
#endif
    EACH_VALUE(writer, LAST_RADIX) {
        const uint k = INDEX(writer, LAST_RADIX);
        // The first test spares the arithmetic for registers that no work-item stores.
        if (kept < SIZE && (i % LAST_RADIX * (SIZE / LAST_RADIX) >= kept || k >= kept)) continue;
        real2 z = v[i];
#if TWIDDLES
        // The compiler finds that few of these roots differ.
        const uint fine = i % LAST_RADIX % 4 * (SIZE / LAST_RADIX);
        real2 w = long_root(line.position * (k - fine), whole, unit);
        if (fine) w = times(w, long_root(line.position * fine, whole, unit));
        store(start + k * target_stride, times(z, w), k, LENGTH, 0, false);
#else
        const long p = IS_PART ? line.position + k * spacing : k;
#if TARGET == SPECTRUM_OF_PAIRS
        if (k == 0) {
            *(global real2 *)(start + LENGTH * target_stride) = (real2)(z.x - z.y, 0) * scale;
            z = (real2)(z.x + z.y, 0);
        } else {
            z = unpaired(z / 2, mirrored[i] / 2, BUTTERFLY(writer, LAST_RADIX), k);
        }
#endif
        store(start + k * spacing * target_stride, z * scale, p, n, target_stride, mirrors);
#endif
    }
}
