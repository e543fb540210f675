"""New arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

import strida as st

from ._base import (
    ArrayLike,
    DeviceLike,
    DTypeLike,
    ShapeLike,
    allow,
    as_floats,
    asarray,
    integers,
    is_by_columns,
    maybe_dtype,
    operand,
    operands,
    own_dtype,
    promoted,
    result,
    result_type,
    wrap,
)
from ._elementwise import cos, floor, log10, sign, sqrt

if TYPE_CHECKING:
    from ._array import ndarray

asanyarray = asarray


def array(
    object: ArrayLike,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    ndmin: int = 0,
    device: DeviceLike = None,
) -> ndarray:
    """As `asarray`, but by default a copy."""
    made = asarray(object, dtype, None if order == "K" else order, device=device, copy=copy)
    return made[(None,) * (ndmin - made.ndim)] if ndmin > 0 and ndmin > made.ndim else made


def ascontiguousarray(a: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    return array(a, dtype, copy=None, order="F", ndmin=1)


def copy(a: ArrayLike, order: str = "K") -> ndarray:
    a = operand(a)
    if order != "C" and is_by_columns("copy", a, order):
        return asarray(a.T, copy=True).T
    return asarray(a, copy=True)


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> ndarray:
    return (
        operand(x).astype(dtype, copy=copy).to_device(device)
        if device
        else operand(x).astype(dtype, copy=copy)
    )


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> ndarray:
    return wrap(st.from_dlpack(x, device=device, copy=copy))


def frombuffer(buffer: Any, dtype: DTypeLike = float, count: int = -1, offset: int = 0) -> ndarray:
    return asarray(numpy.frombuffer(buffer, dtype, count, offset))


def fromiter(iter: Iterable[Any], dtype: DTypeLike, count: int = -1) -> ndarray:
    return asarray(numpy.fromiter(iter, dtype, count))


def fromfunction(
    function: Callable[..., Any], shape: Sequence[int], *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    return function(*indices(shape, dtype), **kwargs)


def _new(
    make: Callable[..., st.Tensor],
    shape: ShapeLike,
    dtype: DTypeLike,
    order: str | None,
    device: DeviceLike,
) -> ndarray:
    if order != "C" and is_by_columns(make.__name__, None, order):
        return _new(make, integers(shape)[::-1], dtype, "C", device).T
    return wrap(make(shape, dtype=maybe_dtype(dtype), device=device))


def _like(
    make: Callable[..., st.Tensor],
    a: ArrayLike,
    dtype: DTypeLike,
    order: str,
    shape: ShapeLike | None,
    device: DeviceLike,
) -> ndarray:
    a = operand(a)
    order = "F" if is_by_columns(f"{make.__name__}_like", a, order) else "C"
    dtype = a.dtype if dtype is None else dtype
    return _new(make, a.shape if shape is None else shape, dtype, order, device or a.device)


def empty(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", *, device: DeviceLike = None
) -> ndarray:
    return _new(st.empty, shape, dtype, order, device)


def empty_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike = None,
) -> ndarray:
    return _like(st.empty, a, dtype, order, shape, device)


def zeros(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", *, device: DeviceLike = None
) -> ndarray:
    return _new(st.zeros, shape, dtype, order, device)


def zeros_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike = None,
) -> ndarray:
    return _like(st.zeros, a, dtype, order, shape, device)


def ones(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", *, device: DeviceLike = None
) -> ndarray:
    return _new(st.ones, shape, dtype, order, device)


def ones_like(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike = None,
) -> ndarray:
    return _like(st.ones, a, dtype, order, shape, device)


def full(
    shape: ShapeLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> ndarray:
    if isinstance(fill_value, st.Tensor | list | tuple):
        fill_value = asarray(fill_value, device=device)
        device = fill_value.device
    made = empty(shape, result_type(fill_value) if dtype is None else dtype, order, device=device)
    made[...] = fill_value
    return made


def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike = None,
    order: str = "K",
    *,
    shape: ShapeLike | None = None,
    device: DeviceLike = None,
) -> ndarray:
    made = empty_like(a, dtype, order, shape=shape, device=device)
    made[...] = fill_value
    return made


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
) -> ndarray:
    bounds = (start, stop, 1 if step is None else step)
    if dtype is not None and st.isdtype(own_dtype(dtype), "integral"):
        # NumPy counts the elements by the bounds as they are, and then rounds the first two.
        first, last = (0, start) if stop is None else (start, stop)
        if any(isinstance(each, float) for each in bounds):
            count = max(math.ceil((last - first) / bounds[2]), 0)
            steps = wrap(st.arange(count, device=device)) * (int(first + bounds[2]) - int(first))
            return (steps + int(first)).astype(dtype)
    return wrap(st.arange(*bounds, dtype=maybe_dtype(dtype), device=device))


@st.fuse
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> Any:
    if operator.index(num) < 0:
        raise ValueError(f"linspace: the number of samples, {num}, is negative")
    first, last = promoted(start, stop, at_least=1.0)
    if device is not None:
        first, last = first.to_device(device), last.to_device(device)
    span = last - first
    gaps = num - 1 if endpoint else num
    step = span / gaps if gaps > 0 else span * math.nan
    counts = arange(num, device=span.device)[(..., *[None] * span.ndim)]
    values = counts.astype(span.real.dtype) * (step if gaps > 0 else span) + first
    if endpoint and num > 1:
        values = wrap(st.where(counts == gaps, last, values))
    if dtype is not None and st.isdtype(own_dtype(dtype), "integral"):
        values = floor(values)
    values = asarray(st.moveaxis(values, 0, axis), dtype)
    return (values, step) if retstep else values


@st.fuse
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> ndarray:
    if numpy.ndim(base) > 0:
        start, stop, base = st.broadcast_arrays(*operands(start, stop, base))
    powers = base ** linspace(start, stop, num, endpoint)
    return asarray(st.moveaxis(powers, 0, axis), dtype)


@st.fuse
def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> ndarray:
    if any(isinstance(end, int | float) and end == 0 for end in (start, stop)):
        raise ValueError("geomspace: a geometric sequence cannot include zero")
    first, last = promoted(
        start, stop, at_least=numpy.float64(1) if dtype is None else result_type(dtype, 1.0)
    )
    turn = sign(first)
    values = logspace(log10(first / turn), log10(last / turn), num, endpoint) * turn
    counts = arange(num, device=values.device)[(..., *[None] * (values.ndim - 1))]
    exact = st.where(counts == 0, first, st.where((counts == num - 1) & endpoint, last, values))
    return asarray(st.moveaxis(exact, 0, axis), dtype)


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = float,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> ndarray:
    return asarray(st.eye(N, M, k=k, dtype=maybe_dtype(dtype), device=device), order=order)


def identity(n: int, dtype: DTypeLike = None) -> ndarray:
    return eye(n, dtype=dtype)


@st.fuse
def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> ndarray:
    return asarray(arange(N)[:, None] + k >= arange(N if M is None else M), dtype)


def tril(m: ArrayLike, k: int = 0) -> ndarray:
    m = operand(m)
    return wrap(st.tril(st.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m, k))


def triu(m: ArrayLike, k: int = 0) -> ndarray:
    m = operand(m)
    return wrap(st.triu(st.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m, k))


@st.fuse
def diag(v: ArrayLike, k: int = 0) -> ndarray:
    v = operand(v)
    if v.ndim == 2:
        return v.diagonal(k)
    if v.ndim != 1:
        raise ValueError(f"diag: shape {v.shape} is neither a vector nor a matrix")
    side = len(v) + abs(k)
    columns = st.pad(v, (max(k, 0), max(-k, 0)))
    is_on = st.eye(side, k=k, dtype=st.bool, device=v.device)
    return wrap(st.where(is_on, columns, st.zeros((), dtype=v.dtype, device=v.device)))


def diagflat(v: ArrayLike, k: int = 0) -> ndarray:
    return diag(operand(v).ravel(), k)


@st.fuse
def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> ndarray:
    x = operand(x)
    if x.ndim != 1:
        raise ValueError(f"vander: shape {x.shape} is not a vector")
    x = asarray(x, result_type(x, numpy.int64))
    powers = arange(len(x) if N is None else N, device=x.device)
    factors = st.where(powers == 0, ones_like(x)[:, None], x[:, None])
    return asarray(st.cumulative_prod(factors, 1)[:, :: 1 if increasing else -1], copy=True)


def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[ndarray, ...]:
    allow("meshgrid", "indexing", indexing, "xy", "ij")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids: Sequence[st.Tensor] = [
        line.reshape([-1 if axis == own else 1 for axis in range(len(xi))])
        for line, own in zip(operands(*xi), axes, strict=True)
    ]
    return tuple(
        asarray(grid, copy=copy or None)
        for grid in (grids if sparse else st.broadcast_arrays(*grids))
    )


@st.fuse
def indices(dimensions: Sequence[int], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    grids = meshgrid(*(arange(n, dtype=dtype) for n in dimensions), sparse=sparse, indexing="ij")
    return grids if sparse else wrap(st.stack(grids)) if grids else empty(0, dtype)


def _across(M: int) -> ndarray:
    """From -1 to 1 over a window. One of a single point has 0."""
    return arange(1 - M, M, 2, dtype=float) / max(M - 1, 1)


@st.fuse
def bartlett(M: int) -> ndarray:
    return 1 - abs(_across(M))


@st.fuse
def hanning(M: int) -> ndarray:
    return result(0.5 + 0.5 * cos(math.pi * _across(M)))


@st.fuse
def hamming(M: int) -> ndarray:
    return result(0.54 + 0.46 * cos(math.pi * _across(M)))


@st.fuse
def blackman(M: int) -> ndarray:
    return result(0.42 + 0.5 * cos(math.pi * _across(M)) + 0.08 * cos(2 * math.pi * _across(M)))


@st.fuse
def kaiser(M: int, beta: float) -> ndarray:
    return result(st.special.i0(beta * sqrt(1 - _across(M) ** 2))) / st.special.i0(as_floats(beta))
