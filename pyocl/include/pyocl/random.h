// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11): 128 random bits for each key and counter.

#ifndef PYOCL_RANDOM_H
#define PYOCL_RANDOM_H

typedef struct { uint a, b, c, d; } pyocl_random_bits;

// `low` and `high` are the halves of the counter.
static inline __attribute__((always_inline))
pyocl_random_bits pyocl_philox(ulong key, ulong low, ulong high)
{
    pyocl_random_bits x = {(uint)low, (uint)(low >> 32), (uint)high, (uint)(high >> 32)};
    uint key_a = (uint)key, key_b = (uint)(key >> 32);
#pragma unroll
    for (int round = 0; round < 10; round++) {
        const ulong left = (ulong)0xD2511F53u * x.a, right = (ulong)0xCD9E8D57u * x.c;
        const pyocl_random_bits next = {(uint)(right >> 32) ^ x.b ^ key_a, (uint)right,
                                        (uint)(left >> 32) ^ x.d ^ key_b, (uint)left};
        x = next;
        key_a += 0x9E3779B9u;
        key_b += 0xBB67AE85u;
    }
    return x;
}

#endif
