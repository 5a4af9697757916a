"""The iterative methods, and the loop on the host that drives them."""
