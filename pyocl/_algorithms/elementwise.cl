// Runs BODY on every element. Follows traversal.cl.

KERNEL void elementwise(PARAMETERS)
{
    POINTERS(DECLARE_POINTER)
    if (SKIP_IF)
        return;
    const Share tiles_ = tiles_of_group(count_);
    for (long tile_ = tiles_.begin; tile_ < tiles_.end; tile_ += tiles_.step)
        visit_tile(tile_, ARGUMENTS);
    const Share elements_ = elements_of_item(count_);
    for (long at_ = elements_.begin; at_ < elements_.end; at_ += elements_.step)
        visit_element(at_, ARGUMENTS);
}
