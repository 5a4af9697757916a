"""Products of dense matrices."""

from pyocl._engines.dense.contraction import contract as contract
from pyocl._engines.dense.correlate import correlated as correlated
from pyocl._engines.dense.tiled import multiply_add as multiply_add
