"""Counter-based random numbers."""

from pyocl._engines.random import philox as philox, rejection as rejection
