// Runs BODY on every element of contiguous arrays. Follows traversal.cl.

#ifdef RUN

// For a CPU, whose compiler vectorises one copy of BODY better than an unrolled one, and sooner.
kernel void elementwise(PARAMETERS)
{
    POINTERS(DECLARE_POINTER)
    if (SKIP_IF)
        return;
    const long first_ = get_group_id(0) * RUN, length_ = min(count_ - first_, (long)RUN);
    EACH_IN_RUN(at_, length_)
        visit_element(first_ + at_, ARGUMENTS);
}

#else

KERNEL void elementwise(PARAMETERS)
{
    POINTERS(DECLARE_POINTER)
    if (SKIP_IF)
        return;
    const Share tiles_ = tiles_of_group(count_);
    for (long tile_ = tiles_.begin; tile_ < tiles_.end; tile_ += tiles_.step)
        visit_tile(tile_, ARGUMENTS);
    const Share elements_ = elements_of_item(count_);
#pragma unroll 1
    for (long at_ = elements_.begin; at_ < elements_.end; at_ += elements_.step)
        visit_element(at_, ARGUMENTS);
}

#endif
