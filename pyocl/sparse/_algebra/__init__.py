"""The public matrix: making one, its products and its algebra."""

from pyocl.sparse._algebra.convert import asmatrix as asmatrix
from pyocl.sparse._algebra.matrix import (
    Matrix as Matrix,
    bound_product as bound_product,
    host_rows as host_rows,
    is_reordered as is_reordered,
    matrix_facts as matrix_facts,
    matrix_from as matrix_from,
    matrix_of as matrix_of,
    row_product as row_product,
    rows_of as rows_of,
    storage_of as storage_of,
)
from pyocl.sparse._algebra.operands import (
    bindable_views as bindable_views,
    check_queue as check_queue,
    check_source as check_source,
    check_target as check_target,
    check_value_order as check_value_order,
    checked_request as checked_request,
    complex_of as complex_of,
    host_number as host_number,
    matrix_dtype as matrix_dtype,
    unconfirmed_order as unconfirmed_order,
    uploaded as uploaded,
    vector_for as vector_for,
)
from pyocl.sparse._algebra.product import (
    multiply_into as multiply_into,
    product_pattern as product_pattern,
)
