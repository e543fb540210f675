"""`numpy.linalg`. Outside a trace, a function that may raise `LinAlgError` waits to find out."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import strida as st
from strida import LinAlgError as LinAlgError
from strida import _core

from . import _products
from ._base import (
    ArrayLike,
    AxesLike,
    DTypeLike,
    allow,
    as_floats,
    axes_of,
    deliver,
    operand,
    operands,
    promoted,
    refuse_name,
    result,
    wrap,
)
from ._products import matmul as matmul
from ._products import vecdot as vecdot
from ._shapes import matrix_transpose as matrix_transpose
from ._shapes import moveaxis

if TYPE_CHECKING:
    from ._array import ndarray

tensordot = _products.tensordot


def __getattr__(name: str) -> Any:
    refuse_name(__name__, name)


def _matrices(function: str, a: ArrayLike, *, square: bool = False) -> ndarray:
    a = as_floats(a)
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        raise LinAlgError(
            f"{function}: shape {a.shape} is not that of {'square ' * square}matrices"
        )
    return operand(a)


def _waited(found: st.Tensor) -> ndarray:
    if not _core._is_tracing():
        found.device.synchronize()
    return wrap(found)


def _lower(function: str, a: ArrayLike, half: str) -> ndarray:
    allow(function, "UPLO", half.upper(), "L", "U")
    a = _matrices(function, a, square=True)
    return operand(a) if half.upper() == "L" else a.mT.conj()


def solve(a: ArrayLike, b: ArrayLike) -> ndarray:
    a, b = promoted(*map(as_floats, operands(a, b)))
    return _waited(st.linalg.solve(_matrices("solve", a, square=True), b))


def inv(a: ArrayLike) -> ndarray:
    return _waited(st.linalg.inv(_matrices("inv", a, square=True)))


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> ndarray:
    return _waited(st.linalg.cholesky(_matrices("cholesky", a, square=True), upper=upper))


def det(a: ArrayLike) -> ndarray:
    return result(st.linalg.det(_matrices("det", a, square=True)))


def slogdet(a: ArrayLike) -> st.linalg.Slogdet:
    return st.linalg.Slogdet(*map(result, st.linalg.slogdet(_matrices("slogdet", a, square=True))))


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    allow("linalg.qr", "mode", mode, "reduced", "complete", "r")
    q, r = st.linalg.qr(_matrices("qr", a), mode="complete" if mode == "complete" else "reduced")
    return wrap(r) if mode == "r" else st.linalg.QR(wrap(q), wrap(r))


def eigh(a: ArrayLike, UPLO: str = "L") -> st.linalg.Eig:
    return st.linalg.Eig(*map(wrap, st.linalg.eigh(_lower("linalg.eigh", a, UPLO))))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> ndarray:
    return wrap(st.linalg.eigvalsh(_lower("linalg.eigvalsh", a, UPLO)))


def eig(a: ArrayLike) -> st.linalg.Eig:
    """Both are complex, whatever their values."""
    return st.linalg.Eig(*map(wrap, st.linalg.eig(_matrices("eig", a, square=True))))


def eigvals(a: ArrayLike) -> ndarray:
    """They are complex, whatever their values."""
    return wrap(st.linalg.eigvals(_matrices("eigvals", a, square=True)))


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    a = _whole(_matrices("svd", a), hermitian)
    if not compute_uv:
        return svdvals(a)
    return st.linalg.SVD(*map(wrap, st.linalg.svd(a, full_matrices=bool(full_matrices))))


def _whole(a: ndarray, is_hermitian: bool) -> ndarray:
    """A Hermitian matrix is read from its lower half."""
    return wrap(st.tril(a) + st.conj(st.tril(a, -1).mT)) if is_hermitian else a


def svdvals(x: ArrayLike, /) -> ndarray:
    return wrap(st.linalg.svdvals(_matrices("svdvals", x)))


def pinv(
    a: ArrayLike, rcond: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = 1e-15
) -> ndarray:
    a = _whole(_matrices("pinv", a), hermitian)
    return wrap(st.linalg.pinv(a, rtol=rtol if rcond is None else rcond))


def matrix_rank(
    A: ArrayLike, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None
) -> ndarray:
    a = as_floats(A)
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: give only one of tol and rtol")
    if a.ndim < 2:
        return a.any().astype(int)
    if tol is None:
        return result(st.linalg.matrix_rank(_whole(a, hermitian), rtol=rtol))
    return (svdvals(_whole(a, hermitian)) > operands(a, tol)[1][..., None]).sum(-1)


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[ndarray, ...]:
    """Whether there are residuals depends on the rank. In a trace a tall matrix always has them."""
    a, b = promoted(*map(as_floats, operands(a, b)))
    rtol = st.finfo(a).eps if rcond is not None and rcond < 0 else rcond
    solution, residuals, rank, values = st.linalg.lstsq(_matrices("lstsq", a), b, rtol=rtol)
    rows, columns = a.shape[-2:]
    has_residuals = rows > columns and (_core._is_tracing() or bool(st.all(rank == columns)))
    residuals = st.reshape(residuals, -1)[: None if has_residuals else 0]
    return wrap(solution), wrap(residuals), result(st.astype(rank, st.int32)), wrap(values)


def matrix_power(a: ArrayLike, n: int) -> ndarray:
    _matrices("matrix_power", a, square=True)
    return wrap(st.linalg.matrix_power(operand(a) if n >= 0 else inv(a), abs(n)))


def vector_norm(
    x: ArrayLike, /, *, axis: AxesLike = None, keepdims: bool = False, ord: float = 2
) -> ndarray:
    return result(st.linalg.vector_norm(as_floats(x), axis=axis, keepdims=bool(keepdims), ord=ord))


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> ndarray:
    return result(st.linalg.matrix_norm(as_floats(x), keepdims=bool(keepdims), ord=ord))


def norm(x: ArrayLike, ord: Any = None, axis: AxesLike = None, keepdims: bool = False) -> ndarray:
    x = operand(x)
    axes = axes_of("norm", axis, x.ndim)
    if ord is None and (axis is None or len(axes) <= 2):
        return vector_norm(x, axis=axes, keepdims=keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"norm: the order {ord!r} is not defined over {len(axes)} axes")
    found = matrix_norm(moveaxis(x, axes, (-2, -1)), ord=ord)
    return wrap(st.expand_dims(found, axes)) if keepdims else found


def cond(x: ArrayLike, p: Any = None) -> ndarray:
    if p in (None, 2, -2):
        values = svdvals(x)
        return values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    x = _matrices("cond", x, square=True)
    try:
        return matrix_norm(x, ord=p) * matrix_norm(inv(x), ord=p)
    except LinAlgError:
        if x.ndim > 2:
            raise
        return matrix_norm(x, ord=p) * 0 + math.inf


def multi_dot(arrays: Sequence[ArrayLike], *, out: Any = None) -> ndarray:
    """In the order with the fewest multiplications."""
    factors = operands(*arrays)
    if len(factors) < 2:
        raise ValueError("multi_dot: it needs at least two arrays")
    sides = [factors[0].shape[0] if factors[0].ndim == 2 else 1, *(a.shape[0] for a in factors[1:])]
    sides.append(factors[-1].shape[1] if factors[-1].ndim == 2 else 1)

    @functools.cache
    def best_cut(first: int, end: int) -> tuple[int, int]:
        """The least work for these factors, and where their last product parts them."""
        cuts = range(first + 1, end)
        work = [
            best_cut(first, k)[0] + best_cut(k, end)[0] + sides[first] * sides[k] * sides[end]
            for k in cuts
        ]
        return min(zip(work, cuts, strict=True), default=(0, 0))

    def product(first: int, end: int) -> ndarray:
        cut = best_cut(first, end)[1]
        return factors[first] if cut == 0 else _products.dot(product(first, cut), product(cut, end))

    return deliver("multi_dot", product(0, len(factors)), out)


def tensorinv(a: ArrayLike, ind: int = 2) -> ndarray:
    a = operand(a)
    if ind < 1:
        raise ValueError(f"tensorinv: ind, {ind}, is not positive")
    return inv(a.reshape(math.prod(a.shape[:ind]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> ndarray:
    a, b = operands(a, b)
    a = a if axes is None else moveaxis(a, axes, range(-len(axes), 0))
    return solve(a.reshape(b.size, -1), b.ravel()).reshape(a.shape[b.ndim :])


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> ndarray:
    return _products.cross(x1, x2, axis=axis)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    return wrap(st.linalg.outer(*promoted(*operands(x1, x2))))


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> ndarray:
    return operand(x).diagonal(offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike = None) -> ndarray:
    return _products.trace(x, offset, -2, -1, dtype)
