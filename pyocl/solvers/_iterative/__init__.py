"""The iterative methods, and the loop on the host that drives them."""

from pyocl.solvers._iterative.by_name import METHODS as METHODS
from pyocl.solvers._iterative.problem import (
    Callback as Callback,
    Observer as Observer,
    Problem as Problem,
    Values as Values,
    asks_to_stop as asks_to_stop,
    checked_problem as checked_problem,
)
from pyocl.solvers._iterative.result import Reason as Reason, Result as Result, solver as solver
