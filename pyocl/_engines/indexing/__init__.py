"""Gathering, scattering and compacting elements."""

from pyocl._engines.indexing.compaction import (
    Trues as Trues,
    masked_rows as masked_rows,
    true_positions as true_positions,
)
from pyocl._engines.indexing.facts import (
    Facts as Facts,
    facts_of as facts_of,
    note_indices as note_indices,
)
from pyocl._engines.indexing.gather_scatter import (
    Flag as Flag,
    Positions as Positions,
    as_positions as as_positions,
    can_find_repeats as can_find_repeats,
    check_range as check_range,
    combined_positions as combined_positions,
    gather as gather,
    gathered as gathered,
    inspect_indices as inspect_indices,
    scatter as scatter,
)
from pyocl._engines.indexing.masked import (
    compacted as compacted,
    store_chosen as store_chosen,
    store_uncompacted as store_uncompacted,
)
from pyocl._engines.indexing.runs import run_numbers as run_numbers, unravelled as unravelled
