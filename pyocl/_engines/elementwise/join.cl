// Copies up to 16 matrices side by side into `width` columns of a target with contiguous rows.
// A lane of each vector belongs to a part: its first column, and its strides in bytes.

#define EACH_PART(F) \
    F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(a) F(b) F(c) F(d) F(e) F(f)
#define PART_PARAMETER(n) , CONST_VIEW(part##n)
#define LOOK_IN_PART(n)                                                \
    if (column >= starts.s##n)                                         \
        source = START(const uchar, part##n) + row * row_steps.s##n +  \
                 (column - starts.s##n) * column_steps.s##n;

KERNEL void join(VIEW(target), long pitch, long rows, long width, long16 starts, long16 row_steps,
                 long16 column_steps EACH_PART(PART_PARAMETER))
{
    const long row = get_global_id(0) / width, column = get_global_id(0) - row * width;
    if (row >= rows)
        return;
    global const uchar *source = 0;
    EACH_PART(LOOK_IN_PART)
    START(T, target)[row * pitch + column] = *(global const T *)source;
}
