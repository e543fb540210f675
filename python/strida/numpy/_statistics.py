"""Quantiles, covariances and histograms. Nothing takes up the leave of `overwrite_input`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

import strida as st

from ._base import (
    ArrayLike,
    AxesLike,
    DTypeLike,
    allow,
    as_floats,
    asarray,
    beside,
    check,
    deliver,
    is_weak,
    kind_of,
    operand,
    operands,
    promoted,
    result,
    result_type,
    wrap,
)
from ._shapes import concatenate, ndim

if TYPE_CHECKING:
    from ._array import ndarray

_ELEMENT_METHODS = ("lower", "higher", "nearest", "inverted_cdf", "closest_observation")


def _quantiles(
    find: Callable[..., st.Tensor],
    a: ArrayLike,
    q: ArrayLike,
    whole: int,
    axis: AxesLike,
    method: str,
    keepdims: bool,
) -> st.Tensor:
    a = operand(a)
    fractions = q / whole if is_weak(q) else beside(a, q) / whole
    if not is_weak(q):
        check(lambda: ~((fractions >= 0) & (fractions <= 1)).all(), f"q must be from 0 to {whole}")
    if method not in _ELEMENT_METHODS:
        a = asarray(a, result_type(as_floats(a), fractions))
    return find(a, fractions, axis, keepdims=bool(keepdims), method=method)


@st.fuse
def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    return deliver("quantile", _quantiles(st.quantile, a, q, 1, axis, method, keepdims), out)


@st.fuse
def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    return deliver("nanquantile", _quantiles(st.nanquantile, a, q, 1, axis, method, keepdims), out)


@st.fuse
def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    return deliver("percentile", _quantiles(st.quantile, a, q, 100, axis, method, keepdims), out)


@st.fuse
def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> ndarray:
    return deliver(
        "nanpercentile", _quantiles(st.nanquantile, a, q, 100, axis, method, keepdims), out
    )


@st.fuse
def median(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> ndarray:
    return deliver("median", st.median(as_floats(a), axis, keepdims=bool(keepdims)), out)


@st.fuse
def nanmedian(
    a: ArrayLike,
    axis: AxesLike = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> ndarray:
    return deliver("nanmedian", st.nanmedian(as_floats(a), axis, keepdims=bool(keepdims)), out)


@st.fuse
def average(
    a: ArrayLike,
    axis: AxesLike = None,
    weights: ArrayLike = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    if weights is None:
        a = operand(a)
        found = a.mean(axis, keepdims=keepdims)
        return (
            (found, result(st.full_like(found, a.size / max(found.size, 1)))) if returned else found
        )
    a, weights = operands(a, weights)
    a, weights = promoted(as_floats(a), weights)
    if axis is None and a.shape != weights.shape:
        raise TypeError("average: where the shapes of a and weights differ, give the axis")
    found = result(st.average(a, weights, axis, keepdims=bool(keepdims)))
    total = weights.sum(axis, keepdims=keepdims) if a.shape == weights.shape else weights.sum()
    check(lambda: (total == 0).any(), "average: the weights sum to zero", ZeroDivisionError)
    return (found, total * st.ones_like(found)) if returned else found


def _variables(
    function: str, m: ArrayLike, y: ArrayLike, rowvar: bool, dtype: DTypeLike
) -> ndarray:
    given = operands(m) if y is None else operands(m, y)
    if any(part.ndim > 2 for part in given):
        raise ValueError(f"{function}: it takes at most two axes")
    dtype = result_type(*given, numpy.float64) if dtype is None else dtype
    return concatenate(
        [asarray(a.reshape(1, -1) if a.ndim < 2 else a if rowvar else a.T, dtype) for a in given]
    )


@st.fuse
def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    *,
    dtype: DTypeLike = None,
) -> ndarray:
    rows = _variables("cov", m, y, rowvar, dtype)
    correction = int(not bias) if ddof is None else ddof
    return wrap(
        st.cov(rows, correction=correction, frequencies=fweights, weights=aweights)
    ).squeeze()


@st.fuse
def corrcoef(
    x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike = None
) -> ndarray:
    return result(st.squeeze(st.corrcoef(_variables("corrcoef", x, y, rowvar, dtype))))


def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: int = 0) -> ndarray:
    x = operand(x)
    shares = None if weights is None else beside(x, weights, float)
    try:
        return wrap(st.bincount(x if x.size else x.astype(int), shares, minlength))
    except IndexError as negative:
        raise ValueError(str(negative)) from None


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> ndarray:
    x, edges = promoted(*operands(x, bins))
    found = result(st.digitize(x, edges, bool(right)))
    check(
        lambda: (edges[1:] > edges[:-1]).any() & (edges[1:] < edges[:-1]).any(),
        "digitize: the bins neither ascend nor descend",
    )
    return found


#: For each rule, the width of a bin, from the elements and their range.
_WIDTHS: dict[str, Callable[[ndarray, float], Any]] = {
    "sqrt": lambda x, span: span / x.size**0.5,
    "sturges": lambda x, span: span / (numpy.log2(x.size) + 1),
    "rice": lambda x, span: span / (2 * x.size ** (1 / 3)),
    "scott": lambda x, span: (24 * numpy.pi**0.5 / x.size) ** (1 / 3) * float(st.std(x)),
    "fd": lambda x, span: 2 * float(st.diff(percentile(x, [25, 75]))) * x.size ** (-1 / 3),
    "auto": lambda x, span: min(
        max(_WIDTHS["fd"](x, span), _WIDTHS["sqrt"](x, span) / 2), _WIDTHS["sturges"](x, span)
    ),
}


def _count_by_rule(rule: str, a: ndarray, limits: Sequence[float] | None) -> int:
    allow("histogram", "bins", rule, *_WIDTHS)
    x = a.ravel() if limits is None else a[(a >= limits[0]) & (a <= limits[1])]
    span = float(x.max()) - float(x.min()) if x.size else 0.0
    width = _WIDTHS[rule](x, span) if span > 0 else 0
    width = max(width, 1) if width and kind_of(a) in "iu" else width
    return (
        int(numpy.ceil((span if limits is None else limits[1] - limits[0]) / width)) if width else 1
    )


def _histogram(
    points: list[ndarray],
    bins: Sequence[Any],
    ranges: Sequence[Any],
    weights: ArrayLike,
    density: bool | None,
) -> tuple[ndarray, list[ndarray]]:
    each = [beside(points[0], own) if ndim(own) > 0 else operator.index(own) for own in bins]
    given = [
        None if isinstance(own, st.Tensor) or ends is None else tuple(ends)
        for own, ends in zip(each, ranges, strict=True)
    ]
    shares = None if weights is None else beside(points[0], weights)
    found = st.histogramdd(
        [as_floats(x) for x in points], each, given, weights=shares, density=bool(density)
    )
    edges = [wrap(own) for own in found.edges]
    counts = asarray(found.counts, float if density else None if shares is None else shares.dtype)
    check(
        lambda: any((~(own[1:] >= own[:-1])).any() for own in edges),
        "histogram: the edges do not ascend, or the range is not finite",
    )
    return counts, edges


@st.fuse
def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Sequence[Any] | None = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[ndarray, ndarray]:
    a = operand(a)
    bins = _count_by_rule(bins, a, range) if isinstance(bins, str) else bins
    counts, (edges,) = _histogram([a], [bins], [range], weights, density)
    return counts, edges


@st.fuse
def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Sequence[Any] | None = None, weights: ArrayLike = None
) -> ndarray:
    return histogram(a, bins, range, weights=weights)[1]


@st.fuse
def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Sequence[Any] | None = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[ndarray, list[ndarray]]:
    is_matrix = len(getattr(sample, "shape", ())) == 2
    points = (
        list(operand(sample).T)
        if is_matrix
        else operands(*sample)
        if ndim(sample[0])
        else [operand(sample)]
    )
    each = bins if isinstance(bins, list | tuple) or ndim(bins) else [bins] * len(points)
    ranges = [None] * len(points) if range is None else range
    counts, edges = _histogram(points, each, ranges, weights, density)
    return asarray(counts, float), edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Sequence[Any] | None = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[ndarray, ndarray, ndarray]:
    is_pair = (isinstance(bins, list | tuple) or ndim(bins) > 0) and len(bins) == 2
    counts, (first, second) = histogramdd(
        [x, y], bins if is_pair else [bins, bins], range, density, weights
    )
    return counts, first, second
