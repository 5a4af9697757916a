// Random numbers of several distributions. Each work-item turns one counter value into VALUES
// numbers, so they depend on nothing but the key and their position.

#include <pyocl/random.h>

#define STREAM_PARAMETERS global ELEMENT *out, long count, ulong key, ulong first

typedef pyocl_random_bits Block;

INLINE ulong half_of(Block bits, int which)
{
    return which ? upsample(bits.word3, bits.word2) : upsample(bits.word1, bits.word0);
}

INLINE void store(global ELEMENT *out, long count, const ELEMENT *values)
{
    const long start = get_global_id(0) * VALUES;
    if (start + VALUES <= count) {
#if VALUES == 4
        ((global PACK *)out)[get_global_id(0)] = (PACK)(values[0], values[1], values[2], values[3]);
#else
        ((global PACK *)out)[get_global_id(0)] = (PACK)(values[0], values[1]);
#endif
        return;
    }
#pragma unroll
    for (int at = 0; at < VALUES - 1; at++)
        if (start + at < count)
            out[start + at] = values[at];
}

#ifndef WORD

// Uniform in low .. low + span - 1, where a span of 0 stands for 2^64. A draw that would favour
// some values is repeated with the next high counter (Lemire, ACM TOMACS 29(1), 2019).
kernel void integers(STREAM_PARAMETERS, ulong low, ulong span, ulong rejected_below)
{
    const Block bits = pyocl_philox(key, first + get_global_id(0), 0);
    ELEMENT values[VALUES];
#pragma unroll
    for (int at = 0; at < VALUES; at++) {
        ulong word = half_of(bits, at);
        for (ulong attempt = 1; word * span < rejected_below; attempt++)
            word = half_of(pyocl_philox(key, first + get_global_id(0), attempt), at);
        values[at] = (ELEMENT)(low + (span ? mul_hi(word, span) : word));
    }
    store(out, count, values);
}

#else

typedef ELEMENT Real;

INLINE WORD word_of(Block bits, int at)
{
#if VALUES == 4
    return at == 0 ? bits.word0 : at == 1 ? bits.word1 : at == 2 ? bits.word2 : bits.word3;
#else
    return half_of(bits, at);
#endif
}

// The result stays below `limit`, to which rounding could otherwise take it.
kernel void uniform(STREAM_PARAMETERS, ELEMENT low, ELEMENT width, ELEMENT limit)
{
    const Block bits = pyocl_philox(key, first + get_global_id(0), 0);
    Real values[VALUES];
#pragma unroll
    for (int at = 0; at < VALUES; at++)
        values[at] = min(fma(pyocl_uniform_(word_of(bits, at)), width, low), limit);
    store(out, count, values);
}

kernel void normal(STREAM_PARAMETERS, ELEMENT mean, ELEMENT deviation)
{
    const Block bits = pyocl_philox(key, first + get_global_id(0), 0);
    Real values[VALUES];
#pragma unroll
    for (int at = 0; at < VALUES; at += 2)
        pyocl_normal_pair_(word_of(bits, at), word_of(bits, at + 1), values + at);
#pragma unroll
    for (int at = 0; at < VALUES; at++)
        values[at] = fma(values[at], deviation, mean);
    store(out, count, values);
}

#endif
