// Part of random.h, which includes it once for each precision: real numbers from random words.
//
// Devices differ in log, sqrt, sin, cos and division, and may fuse a product with a sum. So that
// all give the same bits, this uses only fma, and products and sums that never feed each other.

#define SPARE_MASK_ ((1 << SPARE_BITS_) - 1)
// A step of Horner's rule, whose coefficient is 1 / divisor.
#define TERM_(divisor) sum_ = fma(sum_, z_, 1 / (REAL_)(divisor));

// A word's leading bits, as a whole number below 2^DIGITS.
PYOCL_OVERLOADED_ REAL_ pyocl_leading_(WORD_ word_)
{
    return (REAL_)(word_ >> (8 * sizeof word_ - DIGITS_));
}

PYOCL_OVERLOADED_ REAL_ pyocl_uniform_(WORD_ word_) { return pyocl_leading_(word_) * UNIT_; }

// 1 / sqrt(x) by Newton's method, from a guess that halves the exponent.
PYOCL_OVERLOADED_ REAL_ pyocl_inverse_root_(REAL_ x_)
{
    REAL_ y_ = AS_REAL_(ROOT_GUESS_ - (AS_WORD_(x_) >> 1));
#pragma unroll
    for (int step_ = 0; step_ < NEWTON_STEPS_; step_++)
        y_ = fma(fma(-(x_ * y_), y_, (REAL_)1), y_ * (REAL_)0.5f, y_);
    return y_;
}

// -2 log(n / 2^(DIGITS + SPARE_BITS)), from log(m) = 2 atanh((m - 1) / (m + 1)) for m near 1.
PYOCL_OVERLOADED_ REAL_ pyocl_squared_radius_(REAL_ n_)
{
    const int exponent_ = (int)((AS_WORD_(n_) - AS_WORD_(ROOT_OF_HALF_)) >> (DIGITS_ - 1));
    const REAL_ m_ = AS_REAL_(AS_WORD_(n_) - ((WORD_)exponent_ << (DIGITS_ - 1)));
    const REAL_ root_ = pyocl_inverse_root_(m_ + 1);
    const REAL_ s_ = (m_ - 1) * root_ * root_, z_ = s_ * s_;
    REAL_ sum_ = 0;
    ATANH_SERIES_
    return fma((REAL_)(DIGITS_ + SPARE_BITS_ - exponent_), TWO_LOG_2_, -4 * s_ * sum_);
}

// Two independent normal values (Box and Muller).
PYOCL_OVERLOADED_ void pyocl_normal_pair_(WORD_ for_radius_, WORD_ for_angle_, REAL_ *pair_)
{
    // All of a short word counts near zero, which lets float32's tails reach past six sigmas.
    const WORD_ top_ = for_radius_ >> (8 * sizeof for_radius_ - DIGITS_);
    const WORD_ rest_ = for_radius_ & SPARE_MASK_;
    const REAL_ square_ =
        pyocl_squared_radius_(fma((REAL_)top_, (REAL_)(SPARE_MASK_ + 1), (REAL_)(rest_ + 1)));
    const REAL_ radius_ = square_ > 0 ? square_ * pyocl_inverse_root_(square_) : 0;

    // An angle within 45 degrees of zero; the two lowest bits turn it to any quadrant.
    const REAL_ angle_ = fma(pyocl_leading_(for_angle_), UNIT_, (REAL_)-0.5f) * HALF_PI_;
    const REAL_ z_ = angle_ * angle_;
    REAL_ sum_ = 0;
    COSINE_SERIES_
    const REAL_ cosine_ = sum_;
    sum_ = 0;
    SINE_SERIES_
    const REAL_ sine_ = sum_ * angle_, length_ = for_angle_ & 2 ? -radius_ : radius_;
    pair_[0] = length_ * (for_angle_ & 1 ? -sine_ : cosine_);
    pair_[1] = length_ * (for_angle_ & 1 ? cosine_ : sine_);
}

#undef REAL_
#undef WORD_
#undef AS_REAL_
#undef AS_WORD_
#undef DIGITS_
#undef SPARE_BITS_
#undef UNIT_
#undef ROOT_OF_HALF_
#undef TWO_LOG_2_
#undef HALF_PI_
#undef ROOT_GUESS_
#undef NEWTON_STEPS_
#undef ATANH_SERIES_
#undef COSINE_SERIES_
#undef SINE_SERIES_
#undef SPARE_MASK_
#undef TERM_
