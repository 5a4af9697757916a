// The products of Bluestein's method, for lines too long for a work-group.

#include "lines.cl"

// Stores `count` values, times the conjugate of a table or, without one, the chirp. The source ends
// after `whole`, and zeros follow. Here a Line is one value in the first of RUN equal parts.
KERNEL void multiply(PARAMETERS, long count)
{
    if (get_global_id(0) >= lines) return;
    const Line line = line_at(get_global_id(0), axes, first_position);
    const long spacing = (count + RUN - 1) / RUN;
    global const uchar *source = START(const uchar, source) + line.source;
    global uchar *target = START(uchar, target) + line.target;
    real2 v[RUN];
    UNROLLED for (int k = 0; k < RUN; k++) {
        const long p = line.position + k * spacing;
        v[k] = p < whole ? load(source + k * spacing * source_stride, p, whole, source_stride, sign)
                         : 0;
    }
    UNROLLED for (int k = 0; k < RUN; k++) {
        const long p = line.position + k * spacing;
        if (p < whole)
            v[k] = times(v[k], table ? conjugate(table[p])
                                     : long_root(p * p % (2 * whole), 2 * whole, unit / 2));
        global uchar *at = target + k * spacing * target_stride;
        if (p < count) store(at, v[k] * scale, p, whole, target_stride, false);
    }
}
