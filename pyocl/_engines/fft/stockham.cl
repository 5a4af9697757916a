// Stockham's transform of SIZE values, which ITEMS work-items hold in their registers.
//
// In a step of some radix, butterfly b takes the values b + r * SIZE / radix, and work-item i has
// the butterflies i, i + ITEMS and so on. The last step leaves its results in that order too.

// A work-item's line within its group, and its number among those that share the line.
typedef struct {
    uint line, item;
} Place;

// Neighbouring work-items take neighbouring values of a line or, `across`, neighbouring lines.
INLINE Place place_of_item(const bool across)
{
    const uint id = get_local_id(0);
    const Place place = {across ? id % LINES : id / ITEMS, across ? id / LINES : id % ITEMS};
    return place;
}

// Loops over a work-item's butterflies: number b has the registers from `first`.
#define EACH_BUTTERFLY(place, radix)                                                         \
    UNROLLED for (uint turn = 0; turn < (SIZE / (radix) + ITEMS - 1) / ITEMS; turn++)        \
        for (uint b = place.item + turn * ITEMS, first = turn * (radix), once = 1; once; once = 0) \
            if ((turn + 1) * ITEMS <= SIZE / (radix) || b < SIZE / (radix))

// Loops over a work-item's values: register `first + r` has number INDEX(radix) of the line.
#define EACH_VALUE(place, radix) \
    EACH_BUTTERFLY(place, radix) UNROLLED for (uint r = 0; r < (radix); r++)
#define INDEX(radix) (b + r * (SIZE / (radix)))

// A gap after every `run` values spreads the first step's writes over the memory's banks.
INLINE uint padded(uint index, const uint run) { return run ? index + index / run : index; }

// Where whole values do not fit in local memory, the real and imaginary parts take turns.
#if PARTS == 1
typedef real2 Part;
#define PART(z, part) (z)
#define SET_PART(z, part, value) ((z) = (value))
#else
typedef real Part;
#define PART(z, part) ((part) ? (z).y : (z).x)
#define SET_PART(z, part, value) ((z) = (part) ? (real2)((z).x, value) : (real2)(value, (z).y))
#endif

// Hands the results of a step to the next. They are transforms of length `done`.
INLINE void exchange(real2 *v, local Part *shared, Place from, Place to, const uint radix,
                     const uint next_radix, const uint done, const uint run)
{
    const uint stride = done / radix;
    real2 next[HELD];
    UNROLLED for (int i = 0; i < HELD; i++) next[i] = 0;
    UNROLLED for (int part = 0; part < PARTS; part++) {
        EACH_VALUE(from, radix) {
            const uint start = from.line * PITCH + padded(b / stride * done + b % stride, run);
            shared[start + padded(r * stride, run)] = PART(v[first + r], part);
        }
        // The global fence is for transforms in place.
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        EACH_VALUE(to, next_radix) {
            const uint start = to.line * PITCH + padded(b, run);
            SET_PART(next[first + r], part, shared[start + padded(r * (SIZE / next_radix), run)]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    UNROLLED for (int i = 0; i < HELD; i++) v[i] = next[i];
}

// Joins transforms of length `done` into ones that are `radix` times as long.
INLINE void join(real2 *v, Place place, const uint radix, const uint done)
{
    EACH_BUTTERFLY(place, radix) {
        // A root costs more than a product, so factor 4 a + c is made from factors 4 a and c.
        real2 w[MAX_RADIX];
        UNROLLED for (uint r = 1; r < (done > 1 ? radix : 1); r++) {
#if CHEAP
            w[r] = r == 1 || r == 4 ? short_root(r * (b % done), done * radix)
                   : r < 4 ? times(w[r - 1], w[1]) : r % 4 == 0 ? times(w[r - 4], w[4])
                                       : times(w[r - r % 4], w[r % 4]);
#else
            w[r] = r < 4 || r % 4 == 0 ? short_root(r * (b % done), done * radix)
                                       : times(w[r - r % 4], w[r % 4]);
#endif
            v[first + r] = times(v[first + r], w[r]);
        }
        butterfly(v + first, radix);
    }
}
