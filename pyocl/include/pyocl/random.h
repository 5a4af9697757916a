// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC11): 128 random bits for each key and counter,
// and uniform or normal numbers from those bits.

#ifndef PYOCL_RANDOM_H
#define PYOCL_RANDOM_H

#include <pyocl/common.h>

typedef struct { uint word0, word1, word2, word3; } pyocl_random_bits;

// `low_` and `high_` are the halves of the counter.
PYOCL_INLINE_ pyocl_random_bits pyocl_philox(ulong key_, ulong low_, ulong high_)
{
    pyocl_random_bits bits_ = {(uint)low_, (uint)(low_ >> 32), (uint)high_, (uint)(high_ >> 32)};
    uint key_a_ = (uint)key_, key_b_ = (uint)(key_ >> 32);
#pragma unroll
    for (int round_ = 0; round_ < 10; round_++) {
        const ulong left_ = (ulong)0xD2511F53u * bits_.word0;
        const ulong right_ = (ulong)0xCD9E8D57u * bits_.word2;
        const pyocl_random_bits next_ = {(uint)(right_ >> 32) ^ bits_.word1 ^ key_a_, (uint)right_,
                                         (uint)(left_ >> 32) ^ bits_.word3 ^ key_b_, (uint)left_};
        bits_ = next_;
        key_a_ += 0x9E3779B9u;
        key_b_ += 0xBB67AE85u;
    }
    return bits_;
}

// ROOT_GUESS_ comes within 4% of 1 / sqrt(x) (Robertson, "A brief history of InvSqrt", 2012).
#define REAL_ float
#define WORD_ uint
#define AS_REAL_ as_float
#define AS_WORD_ as_uint
#define DIGITS_ 24
#define SPARE_BITS_ 8
#define UNIT_ 0x1p-24f
#define ROOT_OF_HALF_ 0x1.6a09e6p-1f
#define TWO_LOG_2_ 0x1.62e43p+0f
#define HALF_PI_ 0x1.921fb6p+0f
#define ROOT_GUESS_ 0x5F375A86u
#define NEWTON_STEPS_ 3
#define ATANH_SERIES_ TERM_(9) TERM_(7) TERM_(5) TERM_(3) TERM_(1)
#define COSINE_SERIES_ TERM_(40320) TERM_(-720) TERM_(24) TERM_(-2) TERM_(1)
#define SINE_SERIES_ TERM_(362880) TERM_(-5040) TERM_(120) TERM_(-6) TERM_(1)
#include <pyocl/random_functions.h>

// Uniform in [0, 1).
PYOCL_INLINE_ float4 pyocl_uniform_float4(pyocl_random_bits bits_)
{
    return (float4)(pyocl_uniform_(bits_.word0), pyocl_uniform_(bits_.word1),
                    pyocl_uniform_(bits_.word2), pyocl_uniform_(bits_.word3));
}

// Normal, with mean 0 and standard deviation 1.
PYOCL_INLINE_ float4 pyocl_normal_float4(pyocl_random_bits bits_)
{
    float values_[4];
    pyocl_normal_pair_(bits_.word0, bits_.word1, values_);
    pyocl_normal_pair_(bits_.word2, bits_.word3, values_ + 2);
    return (float4)(values_[0], values_[1], values_[2], values_[3]);
}

#ifdef PYOCL_HAS_DOUBLE_
#define REAL_ double
#define WORD_ ulong
#define AS_REAL_ as_double
#define AS_WORD_ as_ulong
#define DIGITS_ 53
#define SPARE_BITS_ 0
#define UNIT_ 0x1p-53
#define ROOT_OF_HALF_ 0x1.6a09e667f3bcdp-1
#define TWO_LOG_2_ 0x1.62e42fefa39efp+0
#define HALF_PI_ 0x1.921fb54442d18p+0
#define ROOT_GUESS_ 0x5FE6EB50C7B537A9ul
#define NEWTON_STEPS_ 4
#define ATANH_SERIES_ TERM_(21) TERM_(19) TERM_(17) TERM_(15) TERM_(13) TERM_(11) TERM_(9) \
    TERM_(7) TERM_(5) TERM_(3) TERM_(1)
#define COSINE_SERIES_ TERM_(20922789888000) TERM_(-87178291200) TERM_(479001600) TERM_(-3628800) \
    TERM_(40320) TERM_(-720) TERM_(24) TERM_(-2) TERM_(1)
#define SINE_SERIES_ TERM_(355687428096000) TERM_(-1307674368000) TERM_(6227020800) \
    TERM_(-39916800) TERM_(362880) TERM_(-5040) TERM_(120) TERM_(-6) TERM_(1)
#include <pyocl/random_functions.h>

PYOCL_INLINE_ double2 pyocl_uniform_double2(pyocl_random_bits bits_)
{
    return (double2)(pyocl_uniform_(upsample(bits_.word1, bits_.word0)),
                     pyocl_uniform_(upsample(bits_.word3, bits_.word2)));
}

PYOCL_INLINE_ double2 pyocl_normal_double2(pyocl_random_bits bits_)
{
    double values_[2];
    pyocl_normal_pair_(upsample(bits_.word1, bits_.word0),
                       upsample(bits_.word3, bits_.word2), values_);
    return (double2)(values_[0], values_[1]);
}
#endif

#endif
