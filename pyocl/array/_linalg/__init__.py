"""Dense linear algebra. `pyocl.array.linalg` gathers its public functions."""

from pyocl.array._linalg.results import (
    EighResult as EighResult,
    EigResult as EigResult,
    SlogdetResult as SlogdetResult,
    SVDResult as SVDResult,
)
