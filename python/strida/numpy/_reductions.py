"""Reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import strida as st

from ._base import (
    ArrayLike,
    AxesLike,
    DTypeLike,
    as_floats,
    asarray,
    beside,
    check,
    deliver,
    kind_of,
    maybe_dtype,
    operand,
    result,
    wrap,
)
from ._elementwise import (
    add,
    fmax,
    fmin,
    isnan,
    logical_and,
    logical_or,
    maximum,
    minimum,
    multiply,
)

if TYPE_CHECKING:
    from ._array import ndarray


def _nan_as(value: int, a: ArrayLike) -> ndarray:
    a = operand(a)
    return wrap(st.where(isnan(a), value, a)) if kind_of(a) in "fc" else a


def sum(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    if initial is not None or where is not True or out is not None:
        return add.reduce(a, axis, dtype, out, keepdims, initial, where)
    return result(st.sum(operand(a), axis, dtype=maybe_dtype(dtype), keepdims=bool(keepdims)))


@st.fuse
def nansum(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    return sum(_nan_as(0, a), axis, dtype, out, keepdims, initial, where)


def prod(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    if initial is not None or where is not True or out is not None:
        return multiply.reduce(a, axis, dtype, out, keepdims, initial, where)
    return result(st.prod(operand(a), axis, dtype=maybe_dtype(dtype), keepdims=bool(keepdims)))


@st.fuse
def nanprod(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    return prod(_nan_as(1, a), axis, dtype, out, keepdims, initial, where)


def max(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    if initial is not None or where is not True:
        return maximum.reduce(a, axis, None, out, keepdims, initial, where)
    return deliver("max", st.max(operand(a), axis, keepdims=bool(keepdims)), out)


def min(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    if initial is not None or where is not True:
        return minimum.reduce(a, axis, None, out, keepdims, initial, where)
    return deliver("min", st.min(operand(a), axis, keepdims=bool(keepdims)), out)


def nanmax(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    if initial is not None or where is not True:
        return fmax.reduce(a, axis, None, out, keepdims, initial, where)
    return deliver("nanmax", st.nanmax(operand(a), axis, keepdims=bool(keepdims)), out)


def nanmin(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> ndarray:
    if initial is not None or where is not True:
        return fmin.reduce(a, axis, None, out, keepdims, initial, where)
    return deliver("nanmin", st.nanmin(operand(a), axis, keepdims=bool(keepdims)), out)


amax = max
amin = min


def all(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> ndarray:
    if where is not True:
        return logical_and.reduce(a, axis, bool, out, keepdims, None, where)
    return deliver("all", st.all(operand(a), axis, keepdims=bool(keepdims)), out)


def any(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> ndarray:
    if where is not True:
        return logical_or.reduce(a, axis, bool, out, keepdims, None, where)
    return deliver("any", st.any(operand(a), axis, keepdims=bool(keepdims)), out)


def argmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> ndarray:
    return deliver("argmax", st.argmax(operand(a), axis, keepdims=bool(keepdims)), out)


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> ndarray:
    found = st.nanargmax(operand(a), axis, keepdims=bool(keepdims))
    check(lambda: st.any(found < 0), "nanargmax: a slice has only NaN")
    return deliver("nanargmax", found, out)


def argmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> ndarray:
    return deliver("argmin", st.argmin(operand(a), axis, keepdims=bool(keepdims)), out)


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> ndarray:
    found = st.nanargmin(operand(a), axis, keepdims=bool(keepdims))
    check(lambda: st.any(found < 0), "nanargmin: a slice has only NaN")
    return deliver("nanargmin", found, out)


def count_nonzero(a: ArrayLike, axis: AxesLike = None, *, keepdims: bool = False) -> ndarray:
    return result(st.count_nonzero(operand(a), axis, keepdims=bool(keepdims)))


@st.fuse
def ptp(a: ArrayLike, axis: AxesLike = None, out: Any = None, keepdims: bool = False) -> ndarray:
    a = operand(a)
    return deliver("ptp", max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims), out)


def _moment(
    fold: Callable[..., st.Tensor],
    a: ArrayLike,
    axis: AxesLike,
    dtype: DTypeLike,
    out: Any,
    where: ArrayLike,
    **options: Any,
) -> ndarray:
    """A mean or a spread. What `where` leaves out goes as NaN, so that of the rest is put back."""
    a = operand(a)
    is_kept = dtype is None or (kind_of(a) == "c" and fold not in (st.mean, st.nanmean))
    values = as_floats(a if is_kept else asarray(a, dtype))
    options["keepdims"] = bool(options["keepdims"])
    if where is True:
        found = fold(values, axis, **options)
    else:
        mask = beside(a, where)
        skipping = getattr(st, "nan" + fold.__name__.removeprefix("nan"))
        found = skipping(st.where(mask, values, math.nan), axis, **options)
        if fold is not skipping:
            found = st.where(
                st.any(mask & isnan(values), axis, keepdims=options["keepdims"]), math.nan, found
            )
    return deliver(fold.__name__, asarray(found, dtype), out)


def _correction(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction mean the same, so give only one")
    return ddof if correction is None else correction


@st.fuse
def mean(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> ndarray:
    return _moment(st.mean, a, axis, dtype, out, where, keepdims=keepdims)


@st.fuse
def nanmean(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> ndarray:
    return _moment(st.nanmean, a, axis, dtype, out, where, keepdims=keepdims)


@st.fuse
def var(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    correction: float | None = None,
) -> ndarray:
    less = _correction(ddof, correction)
    return _moment(st.var, a, axis, dtype, out, where, keepdims=keepdims, correction=less)


@st.fuse
def std(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    correction: float | None = None,
) -> ndarray:
    less = _correction(ddof, correction)
    return _moment(st.std, a, axis, dtype, out, where, keepdims=keepdims, correction=less)


@st.fuse
def nanvar(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    correction: float | None = None,
) -> ndarray:
    less = _correction(ddof, correction)
    return _moment(st.nanvar, a, axis, dtype, out, where, keepdims=keepdims, correction=less)


@st.fuse
def nanstd(
    a: ArrayLike,
    axis: AxesLike = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    correction: float | None = None,
) -> ndarray:
    less = _correction(ddof, correction)
    return _moment(st.nanstd, a, axis, dtype, out, where, keepdims=keepdims, correction=less)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> ndarray:
    x = operand(x)
    found = st.cumulative_sum(
        x if x.ndim else x[None], axis, dtype=maybe_dtype(dtype), include_initial=include_initial
    )
    return deliver("cumulative_sum", found, out)


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> ndarray:
    return cumulative_sum(
        operand(a).reshape(-1) if axis is None else a, axis=axis, dtype=dtype, out=out
    )


@st.fuse
def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> ndarray:
    return cumsum(_nan_as(0, a), axis, dtype, out)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    include_initial: bool = False,
) -> ndarray:
    x = operand(x)
    found = st.cumulative_prod(
        x if x.ndim else x[None], axis, dtype=maybe_dtype(dtype), include_initial=include_initial
    )
    return deliver("cumulative_prod", found, out)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> ndarray:
    return cumulative_prod(
        operand(a).reshape(-1) if axis is None else a, axis=axis, dtype=dtype, out=out
    )


@st.fuse
def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None, out: Any = None
) -> ndarray:
    return cumprod(_nan_as(1, a), axis, dtype, out)
