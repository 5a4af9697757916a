// A running result. This text appears twice: for one lane, and for a pack of LANES of them.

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

// A part of a sum can overflow although the whole does not, so a sum has a second total, of its
// elements times 2^-40. That is only worth reading them again for once the first has overflowed.
INLINE SIZED(Total) SIZED(shrunk)(const SIZED(Total) total)
{
#if COMPENSATED
    return SIZED(total)(total.value * 0x1p-40f, total.extra * 0x1p-40f);
#else
    return total;
#endif
}

#if COMPENSATED
INLINE bool SIZED(has_overflowed)(const SIZED(Total) total)
{
    // any() reads sign bits, and a scalar comparison gives 1 where a vector's gives -1.
    return any(-((total.value - total.value != 0) & 1));
}

INLINE SIZED(Value) SIZED(corrected)(const SIZED(Total) total)
{
    // Once a sum is infinite, its error is NaN.
    return total.extra - total.extra == 0 ? total.value + total.extra : total.value;
}
#endif

INLINE SIZED(Result) SIZED(finished)(const SIZED(Total) folded, const SIZED(Total) folded_shrunk,
                                     const Scalar_ scalar)
{
#if HAS_INITIAL
    const SIZED(Total) initial = SIZED(total_of)((SIZED(Value))(scalar), 0);
    const SIZED(Total) total = SIZED(combined)(initial, folded);
    const SIZED(Total) shrunk = SIZED(combined)(SIZED(shrunk)(initial), folded_shrunk);
#else
    const SIZED(Total) total = folded, shrunk = folded_shrunk;
#endif
#if POSITIONED
    return TO_RESULT(total.extra);
#else
    SIZED(Value) value = total.value;
#if COMPENSATED
    value = value - value == 0 ? SIZED(corrected)(total) : SIZED(corrected)(shrunk) * 0x1p40f;
#elif SCALED
    value = SIZED(expanded)(value, total.extra);
#endif
    return TO_RESULT(FINISH);
#endif
}
