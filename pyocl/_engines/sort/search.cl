// Searches in sorted arrays, and their runs of equal elements. A work-item takes one element.

#if IS_COMPLEX

typedef JOIN(WORD, 2) Element;

static inline uint nans_in(Element z, WORD infinity)
{
    return 2 * is_nan(z.x, infinity) + is_nan(z.y, infinity);
}

static inline bool precedes(Element a, Element b, ORDER_PARAMETERS)
{
    if (nans_in(a, infinity) != nans_in(b, infinity))
        return nans_in(a, infinity) < nans_in(b, infinity);
    if (key_of(a.x, ORDER) != key_of(b.x, ORDER))
        return key_of(a.x, ORDER) < key_of(b.x, ORDER);
    return key_of(a.y, ORDER) < key_of(b.y, ORDER);
}

#define HAS_NAN(z) nans_in(z, infinity)
#define LEADING_WORD(z) (z).x

#else

typedef WORD Element;

static inline bool precedes(Element a, Element b, ORDER_PARAMETERS)
{
    return key_of(a, ORDER) < key_of(b, ORDER);
}

#define HAS_NAN(x) is_nan(x, infinity)
#define LEADING_WORD(x) (x)

#endif

#define SEARCH_PARAMETERS \
    ulong count, INPUT_VIEW(needles), INPUT_VIEW(sorted), ulong length, ORDER_PARAMETERS

// Every needle takes the same number of steps and no branch, so work-items stay together.
static inline ulong place_of(Element needle, global const Element *sorted, ulong length,
                             bool after_equals, ORDER_PARAMETERS)
{
    ulong place = 0;
    while (length) {
        ulong step = (length + 1) / 2;
        Element probe = sorted[place + step - 1];
        bool is_before = after_equals ? !precedes(needle, probe, ORDER)
                                      : precedes(probe, needle, ORDER);
        place += step & -(ulong)is_before;
        length -= step;
    }
    return place;
}

kernel void find_places(SEARCH_PARAMETERS, global long *places, uint after_equals)
{
    size_t i = get_global_id(0);
    if (i < count)
        places[i] = place_of(START(const Element, needles)[i], START(const Element, sorted),
                             length, after_equals, ORDER);
}

// A needle with any of the `foreign` bits matches nothing.
kernel void find_members(SEARCH_PARAMETERS, global uchar *found, WORD foreign, uint invert)
{
    size_t i = get_global_id(0);
    if (i >= count)
        return;
    Element needle = START(const Element, needles)[i];
    global const Element *sorted = START(const Element, sorted);
    ulong place = place_of(needle, sorted, length, false, ORDER);
    bool can_match = place < length && !HAS_NAN(needle) && !(LEADING_WORD(needle) & foreign);
    found[i] = (can_match && !precedes(needle, sorted[place], ORDER)) != invert;
}

kernel void mark_runs(ulong count, global const Element *sorted, ORDER_PARAMETERS,
                      global uchar *is_start, uint equal_nan)
{
    size_t i = get_global_id(0);
    if (i >= count)
        return;
    Element previous = sorted[i ? i - 1 : 0];
    is_start[i] = !i || (HAS_NAN(previous) ? !equal_nan : precedes(previous, sorted[i], ORDER));
}

kernel void measure_runs(ulong count, global const long *starts, long end, global long *lengths)
{
    size_t i = get_global_id(0);
    if (i < count)
        lengths[i] = (i + 1 < count ? starts[i + 1] : end) - starts[i];
}

kernel void number_runs(ulong count, global const long *starts_so_far,
                        global const long *positions, global long *numbers)
{
    size_t i = get_global_id(0);
    if (i < count)
        numbers[positions[i]] = starts_so_far[i] - 1;
}
