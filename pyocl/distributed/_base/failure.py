"""An exception in a form that travels between ranks."""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Mapping
from typing import NamedTuple

LISTED_RANKS = 8


class Failure(NamedTuple):
    classes: tuple[bytes, ...]
    """The pickled class and its bases, since another rank may be unable to make the first."""
    message: str
    details: dict[str, object]

    @staticmethod
    def of(error: Exception) -> Failure:
        classes = []
        for cls in type(error).__mro__:
            with contextlib.suppress(Exception):
                classes += [pickle.dumps(cls)] * issubclass(cls, Exception)
        details = {name: value for name, value in vars(error).items() if isinstance(value, str)}
        return Failure(tuple(classes), str(error) or type(error).__name__, {**details})

    def rebuilt(self, message: str) -> Exception:
        """Return an exception of the nearest class that a message alone can make."""
        for pickled in self.classes:
            with contextlib.suppress(Exception):
                error: Exception = pickle.loads(pickled)(message)
                vars(error).update(self.details)
                return error
        return Exception(message)


def common_error(failures: Mapping[int, Failure], size: int) -> Exception:
    """Return what all ``size`` ranks raise: the error of the first rank that failed."""
    first, *others = failures
    failure = failures[first]
    if len(failures) == size and all(f.message == failure.message for f in failures.values()):
        return failure.rebuilt(failure.message)
    listed = ", ".join(map(str, others[:LISTED_RANKS])) + ", ..." * (len(others) > LISTED_RANKS)
    also = f" (rank{'s' * (len(others) > 1)} {listed} failed too)" if others else ""
    return failure.rebuilt(f"rank {first}: {failure.message}{also}")
