// NumPy's order of real numbers, on their bits: one program serves every dtype of a size.

#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)
#define ALL_ONES ((WORD)-1)
#define SIGN ((WORD)(ALL_ONES ^ ALL_ONES >> 1))

// `infinity` holds the bits of that value, and 0 for integers. `flip` is xor-ed into each key.
#define ORDER_PARAMETERS WORD flip, WORD infinity
#define ORDER flip, infinity

static inline bool is_nan(WORD word, WORD infinity)
{
    return infinity && (WORD)(word & ~SIGN) > infinity;
}

// An unsigned integer that sorts as the number does. Both zeros have one key, and NaNs the last.
static inline WORD key_of(WORD word, ORDER_PARAMETERS)
{
    if (!infinity)
        return word ^ flip;
    WORD magnitude = word & ~SIGN, negative = -(word >> (8 * sizeof(WORD) - 1));
    WORD key = (SIGN + ((magnitude ^ negative) - negative)) ^ flip;
    return key | -(WORD)(magnitude > infinity);
}
