// A running result. This text appears twice: for one lane, and for a pack of LANES of them.

typedef struct {
    SIZED(Value) value;
    // What rounding has taken from the sum, or where the value was found.
    WITH_EXTRA(SIZED(Extra) extra;)
} SIZED(Total);

// Totals are only ever made whole: Rusticl can copy a struct before a store to one of its fields.
INLINE SIZED(Total) SIZED(total)(const SIZED(Value) value, const SIZED(Extra) extra)
{
    const SIZED(Total) total = {value, WITH_EXTRA(extra)};
    return total;
}

INLINE SIZED(Total) SIZED(total_of)(const SIZED(Value) value, const SIZED(Position) position)
{
#if POSITIONED
    return SIZED(total)(value, position);
#else
    return SIZED(total)(value, 0);
#endif
}

INLINE SIZED(Total) SIZED(neutral)(void)
{
    return SIZED(total_of)((SIZED(Value))(NEUTRAL), (SIZED(Position))(NO_POSITION));
}

INLINE SIZED(Value) SIZED(lifted)(SIZED(Source) x, SIZED(Source) centre)
{
    return LIFT;
}

INLINE SIZED(Total) SIZED(combined)(const SIZED(Total) one, const SIZED(Total) other)
{
    const SIZED(Value) a = one.value, b = other.value;
#if COMPENSATED
    // Knuth's two-sum, which finds the rounding error exactly.
    const SIZED(Value) sum = a + b, added = sum - a;
    return SIZED(total)(sum, one.extra + (other.extra + ((a - (sum - added)) + (b - added))));
#elif POSITIONED
    const SIZED(Position) takes =
        TO_POSITION(COMBINE(b, a)) | (TO_POSITION(TIES) & (other.extra < one.extra));
    return SIZED(total)(TO_MASK(takes) ? b : a, takes ? other.extra : one.extra);
#else
    return SIZED(total)(COMBINE(a, b), 0);
#endif
}

// For the few packs that are loaded together: their rounding errors have no time to grow, and if
// they are IN_ORDER, the earlier wins a tie.
INLINE SIZED(Total) SIZED(paired)(const SIZED(Total) earlier, const SIZED(Total) later)
{
#if COMPENSATED
    return SIZED(total)(earlier.value + later.value, 0);
#elif POSITIONED && IN_ORDER
    const SIZED(Value) a = later.value, b = earlier.value;
    return SIZED(total)(COMBINE(a, b) ? a : b,
                        TO_POSITION(COMBINE(a, b)) ? later.extra : earlier.extra);
#else
    return SIZED(combined)(earlier, later);
#endif
}

INLINE SIZED(Result) SIZED(finished)(const SIZED(Total) total, const Divisor_ divisor)
{
#if POSITIONED
    return TO_RESULT(total.extra);
#else
    SIZED(Value) value = total.value;
#if COMPENSATED
    // Once a sum is infinite, its error is NaN.
    value = total.extra - total.extra == 0 ? value + total.extra : value;
#endif
    return TO_RESULT(FINISH);
#endif
}
