"""Sums of products."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import strida as st

from ._base import ArrayLike, DTypeLike, asarray, deliver, operand, operands, promoted, result, wrap
from ._shapes import atleast_1d, moveaxis

if TYPE_CHECKING:
    from ._array import ndarray


def _factors(*values: ArrayLike, dtype: DTypeLike = None) -> list[ndarray]:
    arrays = operands(*values)
    if dtype is not None:
        return [a.astype(dtype, casting="same_kind", copy=False) for a in arrays]
    return arrays if all(a.dtype is arrays[0].dtype for a in arrays) else promoted(*arrays)


def matmul(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, *, dtype: DTypeLike = None) -> ndarray:
    return deliver("matmul", st.matmul(*_factors(x1, x2, dtype=dtype)), out)


def dot(a: ArrayLike, b: ArrayLike, out: Any = None) -> ndarray:
    a, b = _factors(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return deliver("dot", a * b, out)
    return deliver("dot", st.matmul(a, b) if b.ndim <= 2 else st.tensordot(a, b, (-1, -2)), out)


def inner(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    a, b = _factors(a, b)
    return result(st.tensordot(a, b, (-1, -1))) if a.ndim and b.ndim else a * b


def outer(a: ArrayLike, b: ArrayLike, out: Any = None) -> ndarray:
    a, b = operands(a, b)
    return deliver("outer", a.reshape(-1, 1) * b.reshape(1, -1), out)


@st.fuse
def vecdot(x1: ArrayLike, x2: ArrayLike, /, out: Any = None, *, axis: int = -1) -> ndarray:
    a, b = (moveaxis(x, axis, -1) for x in _factors(x1, x2))
    return deliver("vecdot", asarray(st.vecdot(a, b), a.dtype), out)


def vdot(a: ArrayLike, b: ArrayLike, /) -> ndarray:
    return vecdot(*(x.reshape(-1) for x in operands(a, b)))


def matvec(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    a, b = _factors(x1, x2)
    return matmul(st.matrix_transpose(a).mT, b[..., None])[..., 0]


@st.fuse
def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> ndarray:
    a, b = _factors(x1, x2)
    return matvec(st.matrix_transpose(b), st.conj(a))


def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> ndarray:
    a, b = _factors(a, b)
    return wrap(st.tensordot(a, b, axes))


def kron(a: ArrayLike, b: ArrayLike) -> ndarray:
    return result(st.kron(*_factors(a, b)))


def _labels(numbers: Sequence[Any]) -> str:
    letters = string.ascii_uppercase + string.ascii_lowercase
    return "".join("..." if number is Ellipsis else letters[number] for number in numbers)


def einsum(
    *args: Any, out: Any = None, dtype: DTypeLike = None, optimize: bool | str = False
) -> ndarray:
    """It always takes the order with the fewest multiplications, and gives a new array."""
    if not isinstance(optimize, bool | str):
        raise ValueError("strida.numpy.einsum does not support a path as 'optimize'")
    if isinstance(args[0], str):
        subscripts, arrays = args[0], args[1:]
    else:
        subscripts, arrays = ",".join(map(_labels, args[1::2])), args[:-1:2]
        subscripts += "->" + _labels(args[-1]) if len(args) % 2 else ""
    return deliver("einsum", st.einsum(subscripts, *_factors(*arrays, dtype=dtype)), out)


@st.fuse
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> ndarray:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    a, b = _factors(a, b)
    return moveaxis(st.linalg.cross(moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)), -1, axisc)


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: Any = None,
) -> ndarray:
    return operand(a).diagonal(offset, axis1, axis2).sum(-1, dtype, out)


def _signals(function: str, a: ArrayLike, v: ArrayLike) -> list[ndarray]:
    signals = [atleast_1d(x) for x in _factors(a, v)]
    if any(x.ndim != 1 for x in signals):
        raise ValueError(f"{function}: it takes 1-D operands; for images use strida.{function}")
    return signals


def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> ndarray:
    a, v = sorted(_signals("convolve", a, v), key=len, reverse=True)
    return wrap(st.convolve(a, v, mode, method="direct"))


@st.fuse
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> ndarray:
    a, v = _signals("correlate", a, v)
    if len(a) < len(v):
        return wrap(st.conj(correlate(v, a, mode)[::-1]))
    return wrap(st.correlate(a, v, mode, method="direct"))
