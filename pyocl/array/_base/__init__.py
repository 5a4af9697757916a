"""The array class, and the checks and transfers that all array functions share."""

from pyocl.array._base.array import (
    Array as Array,
    array_of as array_of,
    call_with_downloads as call_with_downloads,
    container_of as container_of,
    downloaded as downloaded,
    from_host as from_host,
    is_scalar as is_scalar,
    stream_among as stream_among,
    view_of as view_of,
)
from pyocl.array._base.checks import (
    MAX_DIMENSIONS as MAX_DIMENSIONS,
    ON_THE_HOST as ON_THE_HOST,
    Casting as Casting,
    ReadOnly as ReadOnly,
    array_shape as array_shape,
    as_stored as as_stored,
    asks_for_fortran as asks_for_fortran,
    check_cast as check_cast,
    check_conversion as check_conversion,
    check_same_queue as check_same_queue,
    check_writable as check_writable,
    checked_axis as checked_axis,
    element_dtype as element_dtype,
    host_array as host_array,
    integer as integer,
    integers as integers,
    listed_array as listed_array,
    narrowed as narrowed,
    refuse_keywords as refuse_keywords,
    why_read_only as why_read_only,
)
from pyocl.array._base.exchange import DLPACK_HOST as DLPACK_HOST
from pyocl.array._base.flags import ArrayFlags as ArrayFlags
from pyocl.array._base.host_product import product_of as product_of
from pyocl.array._base.inspection import NamespaceInfo as NamespaceInfo
from pyocl.array._base.joining import joined as joined
from pyocl.array._base.operands import (
    as_mask as as_mask,
    as_view as as_view,
    as_views as as_views,
    check_dtype as check_dtype,
    checked_out as checked_out,
    checked_view as checked_view,
    delivered as delivered,
    is_scipy_matrix as is_scipy_matrix,
    real_number as real_number,
    view_from as view_from,
    view_from_host as view_from_host,
    view_to_rearrange as view_to_rearrange,
    writable as writable,
)
from pyocl.array._base.placement import (
    Place as Place,
    default_dtype as default_dtype,
    default_real as default_real,
    element_or_default as element_or_default,
    stream_at as stream_at,
)
from pyocl.array._base.swaps import move_row as move_row, note_row as note_row
from pyocl.array._base.transfer import (
    download as download,
    shared_with_device as shared_with_device,
    shared_with_host as shared_with_host,
    transferred as transferred,
    upload as upload,
    uploaded as uploaded,
)
from pyocl.array._base.views import (
    along as along,
    axes_last as axes_last,
    checked_broadcast as checked_broadcast,
    empty_in_order as empty_in_order,
    flattened as flattened,
    other_axes as other_axes,
    reinterpreted as reinterpreted,
    reversed_axes as reversed_axes,
    with_axes as with_axes,
)
