"""Dense linear algebra. `pyocl.array.linalg` gathers its public functions."""

from pyocl.array._linalg.results import (
    EighResult as EighResult,
    EigResult as EigResult,
    QRResult as QRResult,
    SlogdetResult as SlogdetResult,
    SVDResult as SVDResult,
)
