"""Sorting, searching and sets."""

from pyocl.array._sorting.sets import (
    UniqueAllResult as UniqueAllResult,
    UniqueCountsResult as UniqueCountsResult,
    UniqueInverseResult as UniqueInverseResult,
)
from pyocl.array._sorting.sorting import (
    argpartition as argpartition,
    argsort as argsort,
    compared_dtype as compared_dtype,
)
