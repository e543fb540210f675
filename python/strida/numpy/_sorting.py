"""Sorting, searching and sets. Every sort is stable, and a partition is a whole sort."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import strida as st

from ._base import (
    ArrayLike,
    ShapeLike,
    allow,
    asarray,
    axis_of,
    beside,
    integers,
    operand,
    operands,
    promoted,
    result,
    wrap,
)
from ._elementwise import isnan
from ._indexing import flatnonzero, take_along_axis
from ._shapes import concatenate, moveaxis, ravel

if TYPE_CHECKING:
    from ._array import ndarray

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    allow("sort", "kind", kind, *_KINDS)
    return wrap(st.sort(ravel(a) if axis is None else operand(a), axis or 0, descending=descending))


def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    allow("argsort", "kind", kind, *_KINDS)
    return wrap(
        st.argsort(ravel(a) if axis is None else operand(a), axis or 0, descending=descending)
    )


def sort_complex(a: ArrayLike) -> ndarray:
    a = operand(a)
    is_small = a.dtype in (st.int8, st.int16, st.uint8, st.uint16, st.complex64)
    return asarray(sort(a), st.complex64 if is_small else st.complex128)


def _partitioned(found: ndarray, kth: ShapeLike, axis: int | None) -> ndarray:
    length = found.shape[axis or 0]
    if not all(-length <= k < length for k in integers(kth)):
        raise ValueError(f"partition: kth, {kth}, is outside an axis of length {length}")
    return found


def partition(a: ArrayLike, kth: ShapeLike, axis: int | None = -1) -> ndarray:
    return _partitioned(sort(a, axis), kth, axis)


def argpartition(a: ArrayLike, kth: ShapeLike, axis: int | None = -1) -> ndarray:
    return _partitioned(argsort(a, axis), kth, axis)


@st.fuse
def lexsort(keys: Sequence[ArrayLike], axis: int = -1) -> ndarray:
    first, *rest = operands(*keys)
    order = argsort(first, axis)
    for key in rest:
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order


@st.fuse
def searchsorted(
    a: ArrayLike, v: ArrayLike, side: str = "left", sorter: ArrayLike = None
) -> ndarray:
    a, v = promoted(*operands(a, v))
    return result(
        st.searchsorted(a, v, side=side, sorter=None if sorter is None else beside(a, sorter))
    )


@st.fuse
def isin(
    element: ArrayLike, test_elements: ArrayLike, assume_unique: bool = False, invert: bool = False
) -> ndarray:
    return wrap(st.isin(*promoted(*operands(element, test_elements)), invert=bool(invert)))


@st.fuse
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The values are always in order."""
    a = operand(ar)
    items = ravel(a) if axis is None else moveaxis(a, axis_of("unique", axis, a.ndim), 0)
    count = len(items)
    rows = items.reshape(count, items.size // max(count, 1) if count else 1)
    needs_order = return_index or return_inverse or items.ndim > 1
    order = lexsort(list(rows.T[::-1])) if needs_order else None
    ordered = rows[order] if order is not None else sort(rows, 0)
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and items.ndim == 1:
        differs &= ~isnan(ordered[:-1])
    is_new = wrap(st.pad(differs.any(1), (min(count, 1), 0), value=True))
    starts = flatnonzero(is_new)
    found = [moveaxis(ordered[starts].reshape(len(starts), *items.shape[1:]), 0, axis or 0)]
    if order is not None and return_index:
        found.append(order[starts])
    if order is not None and return_inverse:
        inverse = wrap(st.empty_like(order))
        inverse[order] = is_new.cumsum() - 1
        found.append(inverse.reshape(a.shape) if axis is None else inverse)
    if return_counts:
        found.append(wrap(st.diff(starts, append=count)))
    return tuple(found) if len(found) > 1 else found[0]


def unique_values(x: ArrayLike, /) -> ndarray:
    return wrap(st.unique_values(operand(x)))


def unique_counts(x: ArrayLike, /) -> st.UniqueCounts:
    return st.UniqueCounts(*map(wrap, st.unique_counts(operand(x))))


def unique_inverse(x: ArrayLike, /) -> st.UniqueInverse:
    return st.UniqueInverse(*map(wrap, st.unique_inverse(operand(x))))


def unique_all(x: ArrayLike, /) -> st.UniqueAll:
    return st.UniqueAll(*map(wrap, st.unique_all(operand(x))))


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> ndarray:
    return operand(unique(concatenate([ar1, ar2], None)))


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    (first, places), (second, others) = (unique(a, True) for a in promoted(*operands(ar1, ar2)))
    is_shared = isin(first, second)
    common = first[is_shared]
    return (common, places[is_shared], others[isin(second, first)]) if return_indices else common


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> ndarray:
    first, second = operands(ar1, ar2)
    first = ravel(first) if assume_unique else unique(first)
    return first[isin(first, second, invert=True)]


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> ndarray:
    first, second = operands(ar1, ar2)
    return sort(concatenate([setdiff1d(first, second), setdiff1d(second, first)]))
