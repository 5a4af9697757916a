from rows import refused, row, table

test_rows = table(
    row(lambda m, a: m.i0(a), on="M E s J d"),
    refused(lambda m, z: m.i0(z)),
    row(lambda m: [m.hanning(count) for count in (-1, 0, 1, 2, 9)], everywhere=True),
    lambda m: [m.hamming(1), m.hamming(8), m.blackman(9), m.bartlett(1), m.bartlett(6)],
    lambda m: [m.kaiser(count, 8.6) for count in (0, 1, 12)],
    row(lambda m, a: m.emath.sqrt(a), on="M w E J z"),
    row(lambda m, a: [m.emath.log(a), m.emath.log2(a), m.emath.log10(a)], on="w d"),
    lambda m, w: m.emath.logn(w + 1, -w),
    lambda m, j: [m.emath.power(j, 2), m.emath.power(abs(j) + 1, -2)],
    lambda m, w: [m.emath.arccos(w), m.emath.arcsin(1 / w), m.emath.arctanh(w + 1)],
)
