"""The iterative methods, and the loop on the host that drives them."""

from pyocl.solvers._iterative.problem import Observer as Observer
