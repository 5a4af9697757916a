// Stockham's transform of SIZE values, which ITEMS work-items hold in their registers `v`.
//
// In a step of some radix, butterfly b takes the values b + r * SIZE / radix. A work-item has every
// ITEMS-th butterfly. The last step leaves its results in that order too.

// A work-item's line within its group, and its number among those that share the line.
typedef struct {
    uint line, item;
} Place;

// Neighbouring work-items take neighbouring values of a line or, `across`, neighbouring lines.
INLINE Place place_of_item(bool across)
{
    const uint id = get_local_id(0);
    const Place place = {across ? id % LINES : id / ITEMS, across ? id / LINES : id % ITEMS};
    return place;
}

// How many butterflies a work-item has. Its last may lie beyond the line's end.
#define TURNS(radix) ((SIZE / radix + ITEMS - 1) / ITEMS)
// The butterfly that has register i, and the number of that value in the line.
#define BUTTERFLY(place, radix) (place.item + i / radix * ITEMS)
#define INDEX(place, radix) (BUTTERFLY(place, radix) + i % radix * (SIZE / radix))
#define EACH_VALUE(place, radix)                             \
    UNROLLED for (uint i = 0; i < TURNS(radix) * radix; i++) \
        if ((i / radix + 1) * ITEMS <= SIZE / radix || BUTTERFLY(place, radix) < SIZE / radix)

// A gap after every `run` values spreads the first step's writes over local memory's banks.
INLINE uint padded(uint index, uint run) { return run ? index + index / run : index; }

// Where whole values do not fit in local memory, the real and imaginary parts take turns.
#if PARTS == 1
typedef real2 Part;
#define PART(z, part) (z)
#define SET_PART(z, part, value) (z = value)
#else
typedef real Part;
#define PART(z, part) (part ? z.y : z.x)
#define SET_PART(z, part, value) (z = part ? (real2)(z.x, value) : (real2)(value, z.y))
#endif

// Hands the results of a step, which are transforms of length `done`, to the next one. The global
// fence is for transforms in place.
#define EXCHANGE_PART(part, from, radix, to, next_radix, done, run)                          \
    EACH_VALUE(from, radix) {                                                                \
        const uint b = BUTTERFLY(from, radix), stride = done / radix;                        \
        const uint start = from.line * PITCH + padded(b / stride * done + b % stride, run);  \
        shared[start + padded(i % radix * stride, run)] = PART(v[i], part);                  \
    }                                                                                        \
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);                                     \
    EACH_VALUE(to, next_radix) {                                                             \
        const uint start = to.line * PITCH + padded(BUTTERFLY(to, next_radix), run);         \
        SET_PART(v[i], part, shared[start + padded(i % next_radix * (SIZE / next_radix), run)]); \
    }                                                                                        \
    barrier(CLK_LOCAL_MEM_FENCE);

// Factor r of a butterfly. A root costs more than a product, so 4 a + c is made from 4 a and c.
INLINE real2 twiddle(const real2 *earlier, uint r, uint k, uint n)
{
    return r < 4 || r % 4 == 0 ? short_root(r * k, n) : times(earlier[r - r % 4], earlier[r % 4]);
}

// Joins transforms of length `done` into ones that are `radix` times as long.
#define JOIN(place, radix, done)                                                \
    UNROLLED for (uint turn = 0; turn < TURNS(radix); turn++) {                 \
        real2 w[radix];                                                         \
        UNROLLED for (uint r = 1; r < (done > 1 ? radix : 1); r++) {            \
            w[r] = twiddle(w, r, (place.item + turn * ITEMS) % done, done * radix); \
            v[turn * radix + r] = times(v[turn * radix + r], w[r]);             \
        }                                                                       \
        butterfly_##radix(v + turn * radix);                                    \
    }

// A step after the first. Its work-items may have other places than they had in the one before.
#define STEP(from, radix, to, next_radix, done, run)                 \
    EXCHANGE_PART(0, from, radix, to, next_radix, done, run)         \
    if (PARTS == 2) {                                                \
        EXCHANGE_PART(1, from, radix, to, next_radix, done, run)     \
    }                                                                \
    JOIN(to, next_radix, done)
