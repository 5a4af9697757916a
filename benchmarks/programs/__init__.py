"""Whole programs, written as NumPy's users write them. Each stands for its kind: tune for none.

``setup(n, rng)`` makes the inputs on the host, for statements of about ``n`` elements.
``run(np, steps, *inputs)`` returns a list of arrays, and leaves the inputs as they were. Its ``np``
is NumPy, CuPy or ``pyocl.array``.

``STEPS`` fills about a third of a second of NumPy's time at the large size. A program with many
arrays divides that size by its ``SHRINK``. One that sets ``USES_BLAS`` is timed with pauses.
"""

import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]
