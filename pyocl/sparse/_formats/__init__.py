"""The layouts of a sparse matrix in memory, with their kernels."""

from pyocl.sparse._formats.format import (
    Product as Product,
    RowProduct as RowProduct,
    Variant as Variant,
    index_dtype as index_dtype,
)
from pyocl.sparse._formats.host import (
    HostCSR as HostCSR,
    canonicalised as canonicalised,
    check_extremes as check_extremes,
    from_arrays as from_arrays,
    matrix_shape as matrix_shape,
    row_numbers as row_numbers,
    summable as summable,
    values_in_pattern as values_in_pattern,
)
from pyocl.sparse._formats.rows import Rows as Rows
from pyocl.sparse._formats.scipy_input import (
    checked as checked,
    from_scipy as from_scipy,
)
from pyocl.sparse._formats.storage import (
    Products as Products,
    Storage as Storage,
    check_row_count as check_row_count,
    converted_values as converted_values,
    rows_from_host as rows_from_host,
)
from pyocl.sparse._formats.survey import cpu_items as cpu_items
from pyocl.sparse._formats.transpose import transposed_rows as transposed_rows
