"""Communication among ranks, and errors that all of them raise."""

from pyocl.distributed._base.ranks import Ranks as Ranks
