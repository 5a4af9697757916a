"""What `einsum`'s arguments mean: a label for each axis, and the order of contraction."""

from __future__ import annotations

import functools
import math
import re
import reprlib
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyocl._engines.base import Shape
from pyocl.array._base import array_shape, integers
from pyocl.errors import ArgumentError, InvalidValue

Labels = tuple[str, ...]
"""One for each axis: a letter, or ``...-1`` for the last axis of an ellipsis, and so on."""
Path = tuple[tuple[int, ...], ...]
"""Each step takes the operands at these positions from the list, and appends their product."""

# In the order of the numbers that stand for them in lists of subscripts.
LETTERS = string.ascii_uppercase + string.ascii_lowercase
TERM = re.compile(r"([A-Za-z ]*)(?:(\.\.\.)([A-Za-z ]*))?")
MAX_CHARACTERS = 10_000
MAX_OPERANDS = 64
# The search for the best order takes seconds for seven operands, and minutes for eight.
MAX_OPERANDS_IF_OPTIMAL = 7
# The elements of an intermediate result, unless an operand or the result has more. NumPy allows
# none beyond those, which often rules out matrix products.
INTERMEDIATE_SIZE = 1 << 26


class Equation(NamedTuple):
    """Subscripts that have been checked against the operands' shapes."""

    inputs: tuple[Labels, ...]
    output: Labels
    lengths: dict[str, int]

    def shape(self, labels: Sequence[str]) -> Shape:
        return tuple([self.lengths[label] for label in labels])


def separated(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Return the subscripts as text, and the operands, from either form of the call."""
    if len(arguments) < 2:
        raise InvalidValue("einsum takes subscripts and operands, as in einsum('ij,j', a, x)")
    text, operands = arguments[0], arguments[1:]
    is_text = isinstance(text, str | bytes)
    if not is_text:
        operands = arguments[:-1:2]
    if len(operands) > MAX_OPERANDS:
        raise InvalidValue(
            f"einsum takes at most {MAX_OPERANDS} operands, not {len(operands)}; split the call"
        )
    if not is_text:
        text = ",".join(map(_as_text, arguments[1::2]))
        text += f"->{_as_text(arguments[-1])}" if len(arguments) % 2 else ""
    if len(text) > MAX_CHARACTERS:
        raise InvalidValue(f"einsum: the subscripts have over {MAX_CHARACTERS} characters")
    return (text.decode("latin-1") if isinstance(text, bytes) else text), operands


def _as_text(numbers: Any) -> str:
    form = "pass a string first, or follow each operand by a list of integers and ..."
    if not isinstance(numbers, Sequence | np.ndarray) or not np.iterable(numbers):
        raise ArgumentError(f"einsum: subscripts cannot be a {type(numbers).__name__}; {form}")
    if len(numbers) > MAX_CHARACTERS:
        raise InvalidValue(f"einsum: a list has {len(numbers)} subscripts; {form}")
    for each in numbers:
        if each is not ... and not isinstance(each, int | np.integer):
            raise ArgumentError(f"einsum: {reprlib.repr(each)} is no subscript; {form}")
        if each is not ... and not 0 <= each < len(LETTERS):
            raise InvalidValue(f"einsum: subscripts are from 0 to {len(LETTERS) - 1}, not {each}")
    return "".join("..." if each is ... else LETTERS[each] for each in numbers)


def parsed(text: str, shapes: Sequence[Shape]) -> Equation:
    """Label the axes of operands of these shapes, and those of the result."""
    left, arrow, right = text.partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise InvalidValue(
            f"einsum: {reprlib.repr(text)} has subscripts for {len(terms)} operands, "
            f"but there are {len(shapes)}"
        )
    inputs, lengths = [], dict[str, int]()
    for at, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        labels = _labels(term, len(shape) - sum(map(str.isalpha, term)))
        operand = f"einsum: operand {at} has shape {shape} and subscripts {reprlib.repr(term)}"
        if len(labels) != len(shape):
            raise InvalidValue(f"{operand}; give each axis a letter, or write ... for the rest")
        for label, length in zip(labels, shape, strict=True):
            if length != shape[labels.index(label)]:
                raise InvalidValue(f"{operand}, but the axes of a diagonal need the same length")
            if lengths.get(label, 1) == 1:
                lengths[label] = length
            elif length not in (1, lengths[label]):
                name = label.replace("...", "the ellipsis's axis ")
                raise InvalidValue(
                    f"{operand}, but {name} has length {lengths[label]} in an earlier operand; "
                    "lengths must be equal or 1"
                )
        inputs.append(labels)

    if not arrow:
        right = "..." + "".join(letter for letter in LETTERS if left.count(letter) == 1)
    unnamed = sum(label.startswith("...") for label in lengths)
    output = _labels(right, unnamed)
    if unnamed and "..." not in right:
        raise InvalidValue("einsum: the axes that ... stands for must remain; write it after ->")
    for label, count in Counter(output).items():
        if count > 1 or label not in lengths:
            fault = "more than once" if count > 1 else "but no operand has"
            raise InvalidValue(f"einsum: the result has subscript {label} {fault}; remove it")
    equation = Equation(tuple(inputs), output, lengths)
    array_shape(equation.shape(output))
    return equation


def _labels(term: str, unnamed: int) -> Labels:
    """Return the labels of one array, in which an ellipsis stands for ``unnamed`` axes."""
    if not (match := TERM.fullmatch(term)):
        raise InvalidValue(
            f"einsum: subscripts are letters and at most one ..., not {reprlib.repr(term)}; "
            "write them as in '...ij,j->...i'"
        )
    before, ellipsis, after = (part.replace(" ", "") for part in match.groups(""))
    return (*before, *(f"...{axis}" for axis in range(-unnamed, 0) if ellipsis), *after)


def checked_search(optimize: Any, count: int) -> tuple[str, int | None]:
    """Return the method and the limit on memory that ``optimize`` names."""
    method, limit = optimize, None
    if isinstance(optimize, bool | np.bool | None):
        method = "greedy"
    elif isinstance(optimize, list | tuple) and len(optimize) == 2:
        method, limit = optimize
    is_valid = limit is None or (isinstance(limit, int | float) and math.isfinite(limit))
    if not (is_valid and isinstance(method, str) and method in ("greedy", "optimal")):
        raise ArgumentError(
            "einsum: optimize is a bool, 'greedy', 'optimal', such a name and a number of "
            f"elements, or a path from einsum_path, not {reprlib.repr(optimize)}"
        )
    if method == "optimal" and count > MAX_OPERANDS_IF_OPTIMAL:
        raise InvalidValue(
            f"einsum: optimize='optimal' would take too long for {count} operands, or any more "
            f"than {MAX_OPERANDS_IF_OPTIMAL}; pass 'greedy'"
        )
    return method, None if limit is None else int(limit)


def given_path(optimize: Any, count: int) -> Path | None:
    """Return the steps of ``optimize``, if it is a path for ``count`` operands."""
    first = optimize[0] if isinstance(optimize, list | tuple) and optimize else None
    if not isinstance(first, str) or first != "einsum_path":
        return None
    path = tuple(integers("einsum: a step of a path", step) for step in optimize[1:])
    for step in path:
        if not step or len(set(step) & set(range(count))) < len(step):
            raise InvalidValue(
                f"einsum: the path's step {reprlib.repr(step)} must pick different operands "
                f"among the {count} that are left; take the path from einsum_path"
            )
        count -= len(step) - 1
    if count > 1 or not path:
        raise InvalidValue(f"einsum: the path leaves {count} operands; take it from einsum_path")
    return path


@functools.lru_cache(maxsize=256)
def searched_path(
    inputs: tuple[Labels, ...],
    shapes: tuple[Shape, ...],
    output: Labels,
    method: str,
    limit: int | None,
) -> Path:
    """Return NumPy's order of contraction, for operands without diagonals or axes of length 1."""
    lengths = dict(zip(sum(inputs, ()), sum(shapes, ()), strict=True))
    # The product of two operands that have every axis would be as large, and save no arithmetic.
    if len(inputs) < 3 or sum(len(labels) == len(lengths) for labels in inputs) > 1:
        return (tuple(range(len(inputs))),)
    if len(lengths) > len(LETTERS):
        raise InvalidValue(f"einsum: {len(lengths)} axes are too many; merge some with reshape")
    if limit is None:
        sizes = (math.prod(map(lengths.__getitem__, labels)) for labels in (*inputs, output))
        limit = max(INTERMEDIATE_SIZE, *sizes)
    letters = dict(zip(lengths, LETTERS, strict=False))
    *terms, result = ("".join(letters[label] for label in each) for each in (*inputs, output))
    text = f"{','.join(terms)}->{result}"
    return tuple(np.einsum_path(text, *map(stand_in, shapes), optimize=(method, limit))[0][1:])


def stand_in(shape: Shape) -> Any:
    """Return a NumPy array of this shape, without its memory."""
    return np.broadcast_to(False, shape)
