"""``solve``, which chooses a method and a preconditioner."""
