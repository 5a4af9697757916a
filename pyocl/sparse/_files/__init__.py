"""Readers of matrix files."""

from pyocl.sparse._files.matrix_market import (
    MAX_COMMENT_BYTES as MAX_COMMENT_BYTES,
    MAX_ENTRY_BYTES as MAX_ENTRY_BYTES,
)
from pyocl.sparse._files.reader import (
    format_suffix as format_suffix,
    read_host as read_host,
    reading as reading,
)
from pyocl.sparse._files.text import (
    DIGITS_TO_ZERO as DIGITS_TO_ZERO,
    FORTRAN_EXPONENT as FORTRAN_EXPONENT,
    UNSIGNED as UNSIGNED,
    blocks as blocks,
    count_infinities as count_infinities,
    quoted as quoted,
    require_in_range as require_in_range,
)
