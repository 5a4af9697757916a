// Where the values of a line are, and how each form of them is read and written.

#include "roots.cl"

#define PARAMETERS                                                                           \
    CONST_VIEW(source), VIEW(target), long lines, long16 axes, long first_position,          \
    long source_stride, long target_stride, long whole, REAL unit, REAL sign, COMPLEX scale, \
    global const real2 *restrict table

// Where a line starts in the source and the target, in bytes, and in the whole transform.
typedef struct {
    long source, target, position;
} Line;

// Each of `axes` has an extent, and then what a step along it adds to the fields of a Line.
INLINE Line line_at(ulong number, long16 axes, long first_position)
{
    const long4 each[4] = {axes.s0123, axes.s4567, axes.s89ab, axes.scdef};
    Line line = {0, 0, first_position};
    UNROLLED for (int i = 0; i < 4; i++) {
        const ulong rest = i == 3 || number < (ulong)each[i].x ? 0 : number / (ulong)each[i].x;
        const long index = number - rest * each[i].x;
        line.source += index * each[i].y;
        line.target += index * each[i].z;
        line.position += index * each[i].w;
        number = rest;
    }
    return line;
}

// The spectrum of real values is stored up to its middle: number n - p is the conjugate of p.
//
// Its inverse is computed as a forward transform of real values, by way of Hartley's transform:
// the real part less the imaginary part, both of what is loaded and of what is stored.
//
// `at` is where number p of n would be, and `stride` leads from there to p + 1.
INLINE real2 load(global const uchar *at, long p, long n, long stride, real sign)
{
#if SOURCE == REAL_VALUES
    return (real2)(*(global const real *)at, 0);
#elif SOURCE == HALF_SPECTRUM
    const real2 z = *(global const real2 *)(2 * p > n ? at + (n - 2 * p) * stride : at);
    return (real2)(p == 0 || 2 * p == n ? z.x : 2 * p > n ? z.x + z.y : z.x - z.y, 0);
#else
    const real2 z = *(global const real2 *)at;
    return (real2)(z.x, sign * z.y);
#endif
}

// `mirrors` says that no other line computes number n - p.
INLINE void store(global uchar *at, real2 z, long p, long n, long stride, bool mirrors)
{
    global uchar *mirror = at + (n - 2 * p) * stride;
#if TARGET == REAL_VALUES
    *(global real *)at = z.x - z.y;
    if (mirrors) *(global real *)mirror = z.x + z.y;
#elif TARGET == HALF_SPECTRUM
    if (!TWIDDLES && (p == 0 || 2 * p == n)) z.y = 0;
    if (2 * p <= n || mirrors)
        *(global real2 *)(2 * p <= n ? at : mirror) = 2 * p <= n ? z : conjugate(z);
#else
    *(global real2 *)at = z;
#endif
}
