"""Groups strongly connected nodes into aggregates, in a way that scheduling cannot change."""

from __future__ import annotations

import numpy as np

import pyocl.array as xp
from pyocl.array._base import Array
from pyocl.solvers._multigrid.strength import GRAPH, Graph, Launcher, strong_links

# Rounds between two looks at the device. Millions of nodes take about a dozen, and a round in
# which most nodes are decided costs little.
FIRST_ROUNDS, FURTHER_ROUNDS = 10, 4


def aggregate(graph: Graph, threshold: float) -> tuple[Array, int]:
    """Return each node's aggregate, or -1 if it has none, and how many aggregates there are.

    The roots of the aggregates are more than two strong links apart. Their neighbours join them,
    then the neighbours of those, and last the nodes that have only weak links.
    """
    a = graph.rows
    launch, nodes = Launcher(GRAPH, a), a.shape[0]
    links = strong_links(graph, threshold)
    keys, nearby = launch.empty(np.uint32, nodes), launch.empty(np.uint32, nodes)
    is_root = launch.empty(a.indices.dtype, nodes)
    launch("draw_keys", nodes, links, a.indptr, keys, nearby, is_root)
    rounds = FIRST_ROUNDS
    while rounds:
        is_open = xp.zeros_like(keys[:1])
        for left in reversed(range(rounds)):
            state = (nodes, links, a.indptr, keys, nearby)
            launch("spread_keys", *state)
            launch("choose_roots", *state, is_root, int(not left), is_open)
        rounds = FURTHER_ROUNDS if is_open.item() else 0

    totals = xp.cumsum(is_root, dtype=is_root.dtype)
    before, after = nearby.view(np.int32), keys.view(np.int32)
    launch("number_roots", nodes, keys, totals, before)
    for takes_weak in (0, 0, 1):
        launch("join_neighbours", nodes, a, links, graph.largest, takes_weak, before, after)
        before, after = after, before
    return before, int(totals[-1])
