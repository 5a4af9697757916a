"""Products of dense matrices."""

from pyocl._engines.dense.contraction import contract as contract
