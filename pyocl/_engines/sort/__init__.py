"""Sorting, and what is built on it: searches, partitions, histograms and ``ufunc.at``."""

from pyocl._engines.sort.histogram import bin_numbers as bin_numbers, bin_totals as bin_totals
from pyocl._engines.sort.partition import (
    partitioned_positions as partitioned_positions,
    partitioned_values as partitioned_values,
    ranked as ranked,
)
from pyocl._engines.sort.search import (
    Runs as Runs,
    members as members,
    places as places,
    run_starts as run_starts,
)
from pyocl._engines.sort.sort import (
    lexicographic_positions as lexicographic_positions,
    sorted_values as sorted_values,
    sorted_with_positions as sorted_with_positions,
)
from pyocl._engines.sort.update import (
    Update as Update,
    narrowest_index as narrowest_index,
    needs_sorting as needs_sorting,
    sorted_indices as sorted_indices,
    update_sorted as update_sorted,
    update_unsorted as update_unsorted,
)
