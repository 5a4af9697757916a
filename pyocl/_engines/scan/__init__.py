"""Running totals along an axis."""

from pyocl._engines.scan.prefix_scan import (
    Monoid as Monoid,
    addition as addition,
    multiplication as multiplication,
    prefix_sums as prefix_sums,
    scan as scan,
)
