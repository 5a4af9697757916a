"""The reduction engine: sums, products and extremes over any axes, and the passes of solvers."""
