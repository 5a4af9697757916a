// A running result. This text appears twice: for one lane, and for a pack of LANES of them.

typedef struct {
    SIZED(Value) value;
#if COMPENSATED || POSITIONED
    SIZED(Extra) extra;  // what rounding has taken from the sum, or where the value was found
#endif
} SIZED(Total);

INLINE SIZED(Total) SIZED(total_of)(SIZED(Value) value, SIZED(Position) position)
{
    SIZED(Total) total;
    total.value = value;
#if COMPENSATED
    total.extra = (SIZED(Value))(0);
#elif POSITIONED
    total.extra = position;
#endif
    return total;
}

INLINE SIZED(Total) SIZED(neutral)(void)
{
    return SIZED(total_of)((SIZED(Value))(NEUTRAL), (SIZED(Position))(NO_POSITION));
}

INLINE SIZED(Value) SIZED(lifted)(SIZED(Source) x, SIZED(Source) centre)
{
    return LIFT;
}

INLINE SIZED(Total) SIZED(combined)(SIZED(Total) total, SIZED(Total) other)
{
    const SIZED(Value) a = total.value, b = other.value;
#if COMPENSATED
    // Knuth's two-sum, which finds the rounding error exactly.
    total.value = a + b;
    const SIZED(Value) added = total.value - a;
    total.extra += other.extra + ((a - (total.value - added)) + (b - added));
#elif POSITIONED
    const SIZED(Position) takes =
        TO_POSITION(COMBINE(b, a)) | (TO_POSITION(TIES) & (other.extra < total.extra));
    total.value = TO_MASK(takes) ? b : a;
    total.extra = takes ? other.extra : total.extra;
#else
    total.value = COMBINE(a, b);
#endif
    return total;
}

// For the few elements that are loaded together, whose rounding errors have no time to grow.
INLINE SIZED(Total) SIZED(paired)(SIZED(Total) total, SIZED(Total) other)
{
#if COMPENSATED
    total.value += other.value;
    return total;
#elif POSITIONED && IN_ORDER
    const SIZED(Value) a = other.value, b = total.value;
    total.value = COMBINE(a, b) ? a : b;
    total.extra = TO_POSITION(COMBINE(a, b)) ? other.extra : total.extra;
    return total;
#else
    return SIZED(combined)(total, other);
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
