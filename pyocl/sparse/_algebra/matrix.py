"""The public matrix: its storage, its products with dense arrays, and new values for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike

import pyocl.array as xp
from pyocl._core.base import shared, whole_number
from pyocl._core.kernels import prepacked
from pyocl._core.queues import Queue, profiled_as
from pyocl._dtypes import DType
from pyocl._engines.base import View
from pyocl._engines.elementwise import assign, copied, dense
from pyocl._extras import require
from pyocl._runtime import Stream
from pyocl.array._base import Array, array_of, is_scipy_matrix, product_of, view_of, writable
from pyocl.errors import ArgumentError, InvalidValue
from pyocl.sparse._algebra.methods import SparseMethods, is_sparse
from pyocl.sparse._algebra.operands import (
    bindable_views,
    check_matrix_queue,
    check_source,
    check_target,
    check_value_order,
    check_vector,
    complex_of,
    host_number,
    packed_factor,
    unconfirmed_order,
    uploaded,
    values_on,
    vector_for,
)
from pyocl.sparse._algebra.triplets import Assembly
from pyocl.sparse._formats import (
    HostCSR,
    Product,
    Products,
    RowProduct,
    Rows,
    Storage,
    Variant,
    from_scipy,
    values_in_pattern,
)

# How many columns one pass over the matrix can take, by the kind of their dtype.
_WIDTHS = {"f": (8, 4, 3, 2, 1), "c": (4, 2, 1)}
_PLAIN_NUMBERS = (int, float)
_SUBSTITUTES = {
    **dict.fromkeys(
        ("tocsr", "tocsc"), "drop the call, since it picks its own format, or call A.to_scipy()"
    ),
    "todense": "call A.toarray()",
    "data": "read A.to_scipy().data, and write with A.set_values",
}


class Matrix(SparseMethods):
    """A sparse matrix tied to one in-order queue. Make one with ``asmatrix`` or ``read``."""

    __array_ufunc__ = None
    __slots__ = (
        "__weakref__",
        "_assembly",
        "_complex",
        "_dtype",
        "_is_conjugated",
        "_is_transposed",
        "_products",
        "_shape",
        "_storage",
        "_stream",
    )
    _storage: Storage
    _stream: Stream
    _shape: tuple[int, int]
    _dtype: DType
    _complex: DType
    """The complex dtype of the same precision."""
    _is_transposed: bool
    _is_conjugated: bool
    _products: Products
    _assembly: Assembly | None
    """What `reassemble` needs, if this was made from triplets."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise ArgumentError(
            "make a matrix with pyocl.sparse.asmatrix(A) or pyocl.sparse.read(path)"
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and columns."""
        return self._shape

    @property
    def ndim(self) -> int:
        """Always 2."""
        return 2

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the entries."""
        return self._dtype

    @property
    def nnz(self) -> int:
        """The number of entries, after duplicates were added up and without any padding."""
        return self._storage.nnz

    @property
    def format(self) -> str:
        """How the entries are stored: ``"csr"``, ``"sell"`` or ``"bsr"``."""
        return self._storage.plain().name

    @property
    def block_size(self) -> int | None:
        """The side of the dense blocks of ``"bsr"``, and None for other formats."""
        return self._storage.plain().block_size

    @property
    def nbytes(self) -> int:
        """The device memory in use, with what `reassemble` needs and any transposed copy."""
        return self._storage.nbytes + (self._assembly.nbytes if self._assembly else 0)

    @property
    def queue(self) -> Queue:
        """The queue that orders this matrix's operations."""
        return shared(self._stream.queue)

    @property
    def T(self) -> Matrix:
        """The transpose. Its first product waits to build a copy, which follows ``set_values``."""
        return matrix_of(self._storage, not self._is_transposed, self._is_conjugated)

    @property
    def H(self) -> Matrix:
        """The conjugate transpose, which shares that copy."""
        return matrix_of(self._storage, not self._is_transposed, not self._is_conjugated)

    def matvec(
        self, x: Array | ArrayLike, out: Array | None = None, alpha: complex = 1, beta: complex = 0
    ) -> Array:
        """Return ``alpha * A @ x + beta * out``, in ``out`` if that is given.

        ``x`` is a vector, or has one in each column. With ``beta=0``, ``out`` is not read. Host
        data in ``x`` is converted to the matrix's precision and copied to the device; otherwise
        the call does not wait.
        """
        if type(alpha) not in _PLAIN_NUMBERS:
            alpha = host_number("matvec()", "alpha", alpha)
        if type(beta) not in _PLAIN_NUMBERS:
            beta = host_number("matvec()", "beta", beta)
        source = view_of(x) if isinstance(x, Array) else self._uploaded(x)
        (rows, columns), stream, dtype = self._shape, self._stream, self._dtype
        shape: tuple[int, ...] = (rows,)
        if source.shape != (columns,) or source.dtype is not dtype or source.stream is not stream:
            check_source(source, columns, dtype, stream)
            shape += source.shape[1:]
        if source.dtype.kind == "c" or alpha.imag or beta.imag:
            dtype = self._complex
        if out is not None:
            target = view_of(out) if type(out) is Array else writable("matvec()", "out", out)
            is_usual = target.contiguous and target.dtype is dtype and target.stream is stream
            if not (is_usual and target.shape == shape):
                check_target(writable("matvec()", "out", out), shape, dtype, stream)
                dtype = target.dtype
        elif beta:
            raise ArgumentError("matvec(): 'beta' needs the 'out' that it multiplies")
        else:
            target = View.empty(stream, dtype, shape)
            out = product_of(x, array_of(target))
        a = packed_factor("matvec()", "alpha", alpha, dtype)
        b = packed_factor("matvec()", "beta", beta, dtype)
        if not target.size:
            return out
        if not source.contiguous or source.dtype != dtype or source.may_overlap(target):
            source = copied(source, dtype)
        if target.contiguous:
            self._multiply(a, source, b, target)
        else:
            result = copied(target) if beta else View.empty(stream, dtype, shape)
            self._multiply(a, source, b, result)
            assign(target, result)
        return out

    def rmatvec(
        self, x: Array | ArrayLike, out: Array | None = None, alpha: complex = 1, beta: complex = 0
    ) -> Array:
        """``matvec`` with the conjugate transpose, as in SciPy's ``LinearOperator``."""
        return self.H.matvec(x, out, alpha, beta)

    def apply(self, x: Array, *, out: Array) -> None:
        """Enqueue ``out = A @ x``. This is what makes a matrix an operator for the solvers."""
        self.matvec(x, out)

    def bind_apply(self, x: Array, out: Array) -> Callable[[], None]:
        """Check two contiguous, separate vectors, and return what enqueues ``out = A @ x``."""
        source, target = bindable_views(x, out)
        dtype = self._complex if source.dtype == self._complex else self._dtype
        check_vector("bind_apply()", "x", source, self._shape[1], dtype, self._stream)
        check_vector("bind_apply()", "out", target, self._shape[0], dtype, self._stream)
        return bound_product(self, source, target)

    def takes_complex_vectors(self) -> bool:
        """Return True: a real matrix multiplies a complex vector in one pass."""
        return True

    @profiled_as("diagonal")
    def diagonal(self) -> Array:
        """Return the main diagonal."""
        return self.diagonal_blocks(1).reshape(-1)

    @profiled_as("diagonal_blocks")
    def diagonal_blocks(self, size: int) -> Array:
        """Return the ``size`` x ``size`` blocks along the diagonal. Zeros fill up the last one."""
        if (size := whole_number(size, "size")) < 1:
            raise InvalidValue(f"diagonal_blocks(): 'size' must be 1 or more, not {size}")
        count, plain = -(-min(self._shape) // size), self._storage.plain()
        blocks = xp.zeros((count, size, size), self._dtype, queue=self._stream.queue)
        if count:
            plain.write_diagonal_blocks(size, view_of(blocks.reshape(-1, size)[: plain.shape[0]]))
        if self._is_transposed:
            blocks = array_of(dense(view_of(blocks).permuted((0, 2, 1))))
        return xp.conj(blocks) if self._is_conjugated else blocks

    @profiled_as("to_scipy")
    def to_scipy(self) -> Any:
        """Wait, and return a copy as a ``csr_array`` with sorted columns and no duplicates."""
        sparse = require("scipy.sparse", extra="sparse", feature="Matrix.to_scipy")
        host = host_rows(self)
        return sparse.csr_array(host[:3], shape=host.shape)

    @profiled_as("set_values")
    def set_values(self, values: Any, *, order: Literal["csr"] | None = None) -> None:
        """Replace the values and keep the pattern. A device array stays on the device.

        ``values`` is a sparse matrix without entries outside the pattern, or an array in the order
        of ``to_scipy().data``. If the matrix was made from data in another order, an array is
        refused unless ``order="csr"`` confirms that it is in this one.
        """
        check_value_order(order)
        if self._is_transposed or self._is_conjugated:
            raise ArgumentError(
                "set_values(): this is the .T or .H of another matrix; set the values of that one"
            )
        if isinstance(values, tuple) and any(map(np.ndim, values[:1])):
            raise ArgumentError("set_values(): the pattern is kept, so pass only the tuple's data")
        if is_sparse(values):
            if values.shape != self._shape:
                raise InvalidValue(
                    f"set_values(): 'values' has shape {values.shape}, but 'A' {self._shape}"
                )
            values = self._values_of(values)
        elif self._assembly and order is None:
            raise ArgumentError(
                "set_values(): the matrix was made from triplets; pass new values for those to "
                'A.reassemble, or values in the order of A.to_scipy().data with order="csr"'
            )
        elif self._storage.was_reordered and order is None:
            raise unconfirmed_order("to_scipy")
        view = vector_for("set_values()", "values", values, self.nnz, self._dtype, self._stream)
        self._storage.set_values(dense(view))

    @profiled_as("reassemble")
    def reassemble(self, values: Array | ArrayLike) -> None:
        """Replace the values of the triplets that this was made from, in their original order.

        Duplicates add up as they did then. For a device array, the call does not wait.
        """
        if self._assembly is None:
            raise ArgumentError(
                "reassemble() is for the matrix that asmatrix((values, (rows, columns))) returned; "
                "for any other, call A.set_values"
            )
        count, stream = self._assembly.size, self._stream
        view = vector_for("reassemble()", "values", values, count, self._dtype, stream)
        self._storage.set_values(dense(view_of(self._assembly.summed(array_of(view)))))

    def __imul__(self, factor: complex | np.number[Any] | Array) -> Matrix:
        return self._overwritten("*", self * factor)

    def __itruediv__(self, divisor: complex | np.number[Any] | Array) -> Matrix:
        return self._overwritten("/", self / divisor)

    @overload
    def __matmul__(self, x: Matrix) -> Matrix: ...  # type: ignore[overload-overlap]
    @overload
    def __matmul__(self, x: Array | ArrayLike) -> Array: ...
    def __matmul__(self, x: Matrix | Array | ArrayLike) -> Matrix | Array:
        if isinstance(x, Array):
            return self.matvec(x if x.dtype is self._dtype else self._promoted(x))
        return self._times_sparse(x) if is_sparse(x) else self.matvec(array_of(self._uploaded(x)))

    def __rmatmul__(self, x: Array | ArrayLike) -> Array:
        view = view_of(self._promoted(x)) if isinstance(x, Array) else self._uploaded(x)
        rows = self._shape[0]
        if len(view.shape) > 2 or view.shape[-1:] != (rows,):
            raise InvalidValue(
                f"x @ A: 'x' has shape {view.shape}, but 'A' needs ({rows},) or (k, {rows})"
            )
        if len(view.shape) == 1:
            return self.T.matvec(array_of(view))
        return self.T.matvec(array_of(view).T).T

    if not TYPE_CHECKING:  # so that a type checker still rejects these

        def __getattr__(self, name):
            fix = _SUBSTITUTES.get(name, "for SciPy's methods, use A.to_scipy()")
            raise AttributeError(f"a sparse Matrix has no attribute {name!r}; {fix}")

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise ArgumentError(
            "a sparse Matrix's entries cannot be assigned to; add a matrix of the changes, scale "
            "rows with sparse.diags(factors) @ A, or edit A.to_scipy() and call sparse.asmatrix"
        )

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise ArgumentError(
            "a sparse matrix cannot become a NumPy array; use A.to_scipy() or A.toarray().get(), "
            "and for S @ A with a SciPy matrix, write sparse.asmatrix(S) @ A"
        )

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a Matrix cannot be copied or pickled; use A.copy() or A.to_scipy()")

    def __repr__(self) -> str:
        blocks = "" if self.block_size is None else f" block_size={self.block_size}"
        return (
            f"<Matrix shape={self._shape} dtype={self._dtype} nnz={self.nnz} "
            f"format={self.format!r}{blocks} nbytes={self.nbytes} "
            f"on {self._stream.queue.device.name!r}>"
        )

    def _promoted(self, x: Array) -> Array:
        """Return ``x`` in the matrix's precision, if that is NumPy's promotion of the two."""
        wanted = self._complex if x.dtype.kind == "c" else self._dtype
        return x.astype(wanted, copy=False) if np.can_cast(x.dtype, wanted) else x

    def _rows(self) -> Rows:
        return rows_of(self)

    def _result(self, rows: Rows) -> Matrix:
        return result_of(rows)

    def _with_values(self, a: Rows, values: Array) -> Matrix:
        storage = self._storage
        if storage.has_format and not self._is_transposed:
            storage = storage.astype(values.dtype)
            storage.set_values(dense(view_of(values)))
            return matrix_of(storage)
        # Without a transposed copy, the rows of a transpose were made just for this call.
        if values is a.data and (storage.has_transposed_copy or not self._is_transposed):
            values = values.copy()
        return result_of(a._replace(data=values), was_reordered=is_reordered(self))

    def _scaled(self, scale: Callable[[Any], Any], needs_device: bool = False) -> Matrix:
        storage = self._storage
        if storage.has_format and not (needs_device or self._is_transposed or self._is_conjugated):
            with np.errstate(all="ignore"):
                padding = scale(np.zeros(1, self._dtype))
            if padding.dtype == self._dtype and padding[0] == 0:
                stored = storage.plain().mapped(lambda values: view_of(scale(array_of(values))))
                order = storage.was_reordered
                return matrix_of(
                    Storage(stored, self._stream, *storage.request, was_reordered=order)
                )
        a = self._rows()
        return self._with_values(a, scale(a.data))

    def _values_of(self, matrix: Any) -> Array | ArrayLike:
        """Return a sparse matrix's value at each of our entries."""
        if is_scipy_matrix(matrix):
            return values_in_pattern(from_scipy(matrix)[0], self._storage.pattern)
        check_matrix_queue("set_values()", matrix._stream, self._stream)
        rows = rows_of(matrix)
        if rows.has_pattern_of(rows_of(self)):
            return values_on("set_values(): 'values'", rows.data, self._dtype, self._stream)
        return values_in_pattern(rows.to_host(), self._storage.pattern)

    def _overwritten(self, operator: str, result: Matrix) -> Matrix:
        if self._is_transposed or self._is_conjugated or result.dtype.kind != self._dtype.kind:
            raise ArgumentError(
                f"A {operator}= x cannot change a .T or .H, or make a real matrix complex; "
                f"write A = A {operator} x"
            )
        self._storage.set_values(dense(view_of(rows_of(result).data), self._dtype))
        return self

    def _product(self, dtype: DType, width: int, has_pitch: bool) -> Product:
        product = self._products.get((dtype, width, has_pitch))
        if product is None:
            stored = self._storage.transposed() if self._is_transposed else self._storage.plain()
            product = stored.product(Variant(dtype, width, self._is_conjugated, has_pitch))
            self._products[dtype, width, has_pitch] = product
        return product

    def _multiply(self, alpha: float | bytes, x: View, beta: float | bytes, y: View) -> None:
        pitch, done = y.size // y.shape[0], 0
        for width in (1,) if pitch == 1 else _WIDTHS[y.dtype.kind]:
            while pitch - done >= width:
                self._product(y.dtype, width, pitch > 1)(alpha, x, beta, y, done, pitch)()
                done += width

    def _uploaded(self, x: object) -> View:
        if is_sparse(x):
            raise ArgumentError("matvec(): 'x' must be dense; for two sparse matrices, write A @ B")
        return view_of(uploaded(x, self._dtype, self._stream))


def matrix_of(storage: Storage, is_transposed: bool = False, is_conjugated: bool = False) -> Matrix:
    A = object.__new__(Matrix)
    A._storage, A._stream, A._dtype = storage, storage.stream, storage.dtype
    A._shape = storage.shape[::-1] if is_transposed else storage.shape
    A._assembly = None
    A._complex = complex_of(storage.dtype)
    A._is_transposed = is_transposed
    A._is_conjugated = is_conjugated and storage.dtype.kind == "c"
    A._products = storage.products[is_transposed, A._is_conjugated]
    return A


def matrix_from(
    rows: Rows,
    format: str | None = None,
    block_size: int | None = None,
    *,
    was_reordered: bool = False,
    assembly: Assembly | None = None,
) -> Matrix:
    """Return a matrix with its own copy of the values. It may keep ``indices`` and ``indptr``."""
    stream = view_of(rows.data).stream
    A = matrix_of(Storage(rows, stream, format, block_size, was_reordered=was_reordered))
    A._assembly = assembly
    return A


def result_of(rows: Rows, format: str | None = None, *, was_reordered: bool = False) -> Matrix:
    """Return a matrix that takes over new values.

    Choosing a format takes longer than most algebra, whose results are often only operands of
    more. So that is left to the first product. A format that is named may be refused, and so is
    built at once.
    """
    stream = view_of(rows.data).stream
    storage = Storage(rows, stream, format, None, was_reordered=was_reordered, defers=True)
    if format:
        storage.plain()
    return matrix_of(storage)


def rows_of(A: Matrix) -> Rows:
    """Return the rows with their current values. They may be its own, so only read them."""
    rows = A._storage.rows(A._is_transposed)
    return rows._replace(data=xp.conj(rows.data)) if A._is_conjugated else rows


def storage_of(A: Matrix) -> Storage:
    return A._storage


def matrix_facts(A: Matrix) -> set[str]:
    """Return a set that anyone may add to, and that is forgotten when the values change."""
    return A._storage.facts[A._is_transposed]


def is_reordered(A: Matrix) -> bool:
    """Whether the values were given in another order than that of `host_rows`."""
    return A._storage.was_reordered or A._is_transposed


def host_rows(A: Matrix) -> HostCSR:
    """Wait, and return the canonical rows."""
    return rows_of(A).to_host()


def bound_product(
    A: Matrix, x: View, out: View, alpha: complex = 1, beta: complex = 0
) -> Callable[[], None]:
    """Return a function that enqueues ``out = alpha * A @ x + beta * out``, unchecked.

    The vectors are contiguous, do not overlap, and have the matrix's dtype or its complex one.
    """
    if not out.size:
        return lambda: None
    a = packed_factor("matvec()", "alpha", alpha, out.dtype)
    b = packed_factor("matvec()", "beta", beta, out.dtype)
    return prepacked(A._product(out.dtype, 1, False)(a, x, b, out, 0, 1))


def row_product(A: Matrix, x: View) -> RowProduct | None:
    """Return ``A @ x`` for another kernel to compute row by row, where that is faster."""
    return None if A._is_transposed else A._storage.plain().row_product(x)
