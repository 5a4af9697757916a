// Running results. This file is included twice: for one lane, and for a pack of LANES of them.

typedef struct {
    SIZED(Value) value;
    // What rounding has taken from the sum, the product's exponent, or where the value was found.
    WITH_EXTRA(SIZED(Extra) extra;)
} SIZED(Total);

// Totals are only ever made whole: Rusticl can copy a struct before a store to one of its fields.
INLINE SIZED(Total) SIZED(total)(const SIZED(Value) value, const SIZED(Extra) extra)
{
    const SIZED(Total) total = {value, WITH_EXTRA(extra)};
    return total;
}

#if SCALED
INLINE SIZED(Total) SIZED(normalised)(const SIZED(Value) value, const SIZED(Extra) exponent)
{
    return SIZED(total)(SIZED(shifted)(value, -SIZED(exponent)(value)),
                        exponent + TO_EXPONENT(SIZED(exponent)(value)));
}
#endif

INLINE SIZED(Total) SIZED(total_of)(const SIZED(Value) value, const SIZED(Position) position)
{
#if POSITIONED
    return SIZED(total)(value, position);
#elif SCALED
    return SIZED(normalised)(value, 0);
#else
    return SIZED(total)(value, 0);
#endif
}

INLINE SIZED(Total) SIZED(combined)(const SIZED(Total) one, const SIZED(Total) other)
{
    const SIZED(Value) a = one.value, b = other.value;
#if COMPENSATED
    const SIZED(Value) sum = a + b;
    return SIZED(total)(sum, one.extra + (other.extra + SUM_ERROR(a, b, sum)));
#elif SCALED
    return SIZED(normalised)(COMBINE(a, b), one.extra + other.extra);
#elif POSITIONED
    const SIZED(Position) takes =
        TO_POSITION(COMBINE(b, a)) | (TO_POSITION(TIES) & (other.extra < one.extra));
    return SIZED(total)(TO_MASK(takes) ? b : a, takes ? other.extra : one.extra);
#else
    return SIZED(total)(COMBINE(a, b), 0);
#endif
}

// For the few packs that are loaded together: their rounding errors and their product have no time
// to grow, and if they are IN_ORDER, the earlier wins a tie.
INLINE SIZED(Total) SIZED(paired)(const SIZED(Total) earlier, const SIZED(Total) later)
{
#if COMPENSATED
    return SIZED(total)(earlier.value + later.value, 0);
#elif SCALED
    const SIZED(Value) a = earlier.value, b = later.value;
    return SIZED(total)(COMBINE(a, b), earlier.extra + later.extra);
#elif POSITIONED && IN_ORDER
    const SIZED(Value) a = later.value, b = earlier.value;
    return SIZED(total)(COMBINE(a, b) ? a : b,
                        TO_POSITION(COMBINE(a, b)) ? later.extra : earlier.extra);
#else
    return SIZED(combined)(earlier, later);
#endif
}

// Unless a total has overflowed, this equals the sum of its shrunk elements.
INLINE SIZED(Total) SIZED(shrunk)(const SIZED(Total) total)
{
#if RETRIES
    return SIZED(total)(total.value * SUM_SHRINK, total.extra * SUM_SHRINK);
#else
    return total;
#endif
}

INLINE SIZED(Result) SIZED(finished)(const SIZED(Total) whole, const SIZED(Total) whole_shrunk,
                                     const SCALAR_ scalar)
{
#if HAS_INITIAL
    const SIZED(Total) initial = SIZED(total_of)((SIZED(Value))(scalar), 0);
    const SIZED(Total) total = SIZED(combined)(initial, whole);
    const SIZED(Total) shrunk = SIZED(combined)(SIZED(shrunk)(initial), whole_shrunk);
#else
    const SIZED(Total) total = whole, shrunk = whole_shrunk;
#endif
#if POSITIONED
    return TO_RESULT(total.extra);
#else
    SIZED(Value) value = total.value;
#if COMPENSATED
    value = value - value == 0 ? CORRECTED_SUM(value, total.extra)
                               : CORRECTED_SUM(shrunk.value, shrunk.extra) * SUM_GROW;
#elif SCALED
    value = SIZED(expanded)(value, total.extra);
#endif
    return TO_RESULT(FINISH);
#endif
}

// A kernel has one total for each of its terms. TERMS(X) lists X(0), X(1) and so on.
typedef struct { SIZED(Total) of[TERM_COUNT]; } SIZED(Totals);
#define RETURN_TOTALS(Totals, X) const Totals totals = {{TERMS(X)}}; return totals;

#define NEUTRAL_TERM(n) SIZED(total_of)((SIZED(Value))(NEUTRAL), (SIZED(Position))(NO_POSITION)),
INLINE SIZED(Totals) SIZED(neutral)(void) { RETURN_TOTALS(SIZED(Totals), NEUTRAL_TERM) }

#define COMBINED_TERM(n) SIZED(combined)(a.of[n], b.of[n]),
INLINE SIZED(Totals) SIZED(all_combined)(const SIZED(Totals) a, const SIZED(Totals) b)
{
    RETURN_TOTALS(SIZED(Totals), COMBINED_TERM)
}

#define PAIRED_TERM(n) SIZED(paired)(a.of[n], b.of[n]),
INLINE SIZED(Totals) SIZED(all_paired)(const SIZED(Totals) a, const SIZED(Totals) b)
{
    RETURN_TOTALS(SIZED(Totals), PAIRED_TERM)
}

#define SHRUNK_TERM(n) SIZED(shrunk)(a.of[n]),
INLINE SIZED(Totals) SIZED(all_shrunk)(const SIZED(Totals) a)
{
    RETURN_TOTALS(SIZED(Totals), SHRUNK_TERM)
}

#define VALUE_OF_TERM(n) SIZED(finished)(total.of[n], shrunk.of[n], scalar),
INLINE SIZED(Result) SIZED(all_finished)(const SIZED(Totals) total, const SIZED(Totals) shrunk,
                                         const SCALAR_ scalar)
{
    const SIZED(Result) values[] = {TERMS(VALUE_OF_TERM)};
    return JOIN;
}

#if RETRIES
// Takes the sums that were computed `again` only where they had overflowed, so that no result
// depends on which others share its pack or its group.
INLINE SIZED(Totals) SIZED(retried)(const SIZED(Totals) first, const SIZED(Totals) again)
{
    const SIZED(Total) a = SIZED(shrunk)(first.of[0]), b = again.of[0];
    const SIZED(Totals) totals = {{SIZED(total)(a.value - a.value == 0 ? a.value : b.value,
                                                a.value - a.value == 0 ? a.extra : b.extra)}};
    return totals;
}
#endif

INLINE SIZED(Total) SIZED(lifted)(const SIZED(Source) x, const SIZED(Position) position)
{
    return SIZED(total_of)(LIFT, position);
}
