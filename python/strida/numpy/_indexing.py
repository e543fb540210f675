"""Reading and writing by index, and making indices."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

import strida as st

from ._base import (
    ArrayLike,
    ShapeLike,
    allow,
    along,
    asarray,
    axis_of,
    beside,
    check,
    deliver,
    integers,
    is_by_columns,
    is_weak,
    kind_of,
    operand,
    operands,
    promoted,
    result,
    result_type,
    wrap,
)
from ._creation import arange, array, linspace, meshgrid, ones, zeros_like
from ._shapes import broadcast_arrays, concatenate, moveaxis, ndim, ravel, resize, stack

if TYPE_CHECKING:
    from ._array import ndarray


def _within(function: str, indices: ndarray, length: int, mode: str) -> ndarray:
    allow(function, "mode", mode, "raise", "wrap", "clip")
    if kind_of(indices) == "b" or indices.size == 0:
        indices = asarray(indices, int)
    return (
        indices % length
        if mode == "wrap"
        else indices.clip(0, length - 1)
        if mode == "clip"
        else indices
    )


def _target(function: str, a: Any) -> ndarray:
    if not isinstance(a, st.Tensor):
        raise TypeError(f"{function}: it writes to Strida's array, not to a '{type(a).__name__}'")
    return operand(a)


def take(
    a: ArrayLike, indices: ArrayLike, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> ndarray:
    a, indices = operands(a, indices)
    length = a.size if axis is None else a.shape[axis_of("take", axis, a.ndim)]
    return deliver("take", st.take(a, _within("take", indices, length, mode), axis), out)


def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> ndarray:
    arr, indices = operands(arr, indices)
    return wrap(st.take_along_axis(ravel(arr) if axis is None else arr, indices, axis or 0))


def put(a: ndarray, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    a = _target("put", a)
    places = _within("put", beside(a, ind), a.size, mode).ravel()
    if (values := beside(a, v, a.dtype)).size > 0:
        st.put(a, places, resize(values, places.size))


def put_along_axis(arr: ndarray, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    arr = _target("put_along_axis", arr)
    if axis is None:
        return st.put(arr, beside(arr, indices), beside(arr, values, arr.dtype))
    st.scatter(arr, beside(arr, indices), beside(arr, values, arr.dtype), axis)


@st.fuse
def putmask(a: ndarray, /, mask: ArrayLike, values: ArrayLike) -> None:
    a = _target("putmask", a)
    a[...] = st.where(
        beside(a, mask).reshape(a.shape), resize(beside(a, values, a.dtype), a.shape), a
    )


@st.fuse
def place(arr: ndarray, mask: ArrayLike, vals: ArrayLike) -> None:
    arr = _target("place", arr)
    chosen, values = beside(arr, mask, bool).reshape(arr.shape), beside(arr, vals, arr.dtype)
    turn = (chosen.cumsum().reshape(arr.shape) - 1) % max(values.size, 1)
    arr[...] = st.where(chosen, st.take(values, turn), arr)


@st.fuse
def copyto(
    dst: ndarray, src: ArrayLike, casting: str = "same_kind", where: ArrayLike = True
) -> None:
    dst = _target("copyto", dst)
    values = beside(dst, src, result_type(dst, src) if is_weak(src) else None)
    values = values.astype(dst.dtype, casting=casting, copy=False)
    dst[...] = values if where is True else st.where(beside(dst, where), values, dst)


def fill_diagonal(a: ndarray, val: ArrayLike, wrap: bool = False) -> None:
    a = _target("fill_diagonal", a)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"fill_diagonal: shape {a.shape} is neither a matrix nor a cube")
    if wrap and a.ndim == 2:
        return put(a, arange(0, a.size, a.shape[1] + 1, device=a.device), val)
    line: st.Tensor = a
    while line.ndim > 1:
        line = st.diagonal(line)
    operand(line)[...] = val if ndim(val) == 0 else resize(beside(a, val), line.shape)


def nonzero(a: ArrayLike) -> tuple[ndarray, ...]:
    return tuple(map(wrap, st.nonzero(operand(a))))


def flatnonzero(a: ArrayLike) -> ndarray:
    return nonzero(ravel(a))[0]


def argwhere(a: ArrayLike) -> ndarray:
    a = operand(a)
    return stack(nonzero(a), 1) if a.ndim else argwhere(a[None])[:, :0]


def where(condition: ArrayLike, x: ArrayLike = None, y: ArrayLike = None, /) -> Any:
    if x is None or y is None:
        if x is not y:
            raise ValueError("where: give both x and y, or neither")
        return nonzero(condition)
    if not isinstance(condition, st.Tensor):
        condition = operands(condition, x, y)[0]
    choices = [each if is_weak(each) else beside(condition, each) for each in (x, y)]
    dtype = result_type(*choices)
    if all(map(is_weak, choices)) or any(
        not is_weak(each) and each.dtype != dtype for each in choices
    ):
        return _where_promoted(condition, choices, dtype)
    return wrap(st.where(condition, *choices))


@st.fuse
def _where_promoted(condition: st.Tensor, choices: list[Any], dtype: Any) -> ndarray:
    return wrap(st.where(condition, *(beside(condition, each, dtype) for each in choices)))


@st.fuse
def select(
    condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0
) -> ndarray:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError(
            f"select: {len(condlist)} conditions do not match {len(choicelist)} choices"
        )
    conditions = operands(*condlist, *[each for each in choicelist if isinstance(each, st.Tensor)])
    *choices, found = (
        beside(conditions[0], each) if not is_weak(each) else each
        for each in [*choicelist, default]
    )
    found = beside(conditions[0], found, result_type(*choices, found))
    for condition, choice in reversed(list(zip(conditions, choices, strict=False))):
        found = where(condition, choice, found)
    return operand(found)


@st.fuse
def choose(
    a: ArrayLike, choices: Sequence[ArrayLike], out: Any = None, mode: str = "raise"
) -> ndarray:
    a = operands(a, *choices)[0]
    options = promoted(*(each if is_weak(each) else beside(a, each) for each in choices))
    which, *options = broadcast_arrays(
        _within("choose", a, len(options), mode), *(each.to_device(a.device) for each in options)
    )
    check(lambda: ((which < 0) | (which >= len(options))).any(), "choose: an index is out of range")
    return deliver("choose", st.take_along_axis(stack(options), which[None], 0)[0], out)


def piecewise(
    x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any
) -> ndarray:
    x = operand(x)
    is_one = not isinstance(condlist, list | tuple) and ndim(condlist) == x.ndim
    conditions = [beside(x, each, bool) for each in ([condlist] if is_one else condlist)]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~functools.reduce(lambda a, b: a | b, conditions))
    found = zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        found[condition] = piece(x[condition], *args, **kw) if callable(piece) else piece
    return found


def compress(
    condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Any = None
) -> ndarray:
    a, condition = operands(a, condition)
    if condition.ndim != 1:
        raise ValueError(f"compress: a condition of shape {condition.shape} is not 1-D")
    return take(a, flatnonzero(condition), axis, out)


def extract(condition: ArrayLike, arr: ArrayLike) -> ndarray:
    arr, condition = operands(arr, condition)
    return compress(condition.ravel(), arr)


def _line_of(function: str, arr: ArrayLike, axis: int | None) -> tuple[ndarray, int]:
    arr = ravel(arr) if axis is None else operand(arr)
    return arr, axis_of(function, axis or 0, arr.ndim)


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> ndarray:
    arr, axis = _line_of("delete", arr, axis)
    if isinstance(obj, slice | int | numpy.integer):
        gone = range(arr.shape[axis])[obj]
        run = range(gone, gone + 1) if isinstance(gone, int) else gone
        if run.step == 1:
            head, _, tail = st.split(arr, [run.start, run.start + len(run)], axis)
            return concatenate([head, tail], axis)
    stays = ones(arr.shape[axis], bool, device=arr.device)
    stays[list(obj) if isinstance(obj, tuple) else obj] = False
    return arr[along(axis, stays)]


@st.fuse
def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> ndarray:
    """The positions are read on the host."""
    arr, axis = _line_of("insert", arr, axis)
    length = arr.shape[axis]
    if not isinstance(obj, slice | int) and kind_of(operand(obj)) == "b":
        obj = flatnonzero(obj)
    places = list(range(length)[obj] if isinstance(obj, slice) else integers(obj))
    if not all(-length <= each <= length for each in places):
        raise IndexError(f"insert: {places} are not all within an axis of length {length}")
    places = [each + length if each < 0 else each for each in places]
    values = array(beside(arr, values, arr.dtype), copy=None, ndmin=arr.ndim)
    if len(places) == 1:
        values = values if isinstance(obj, slice) or ndim(obj) else moveaxis(values, 0, axis)
        places *= values.shape[axis]
    added = st.broadcast_to(values, (*arr.shape[:axis], len(places), *arr.shape[axis + 1 :]))
    keys = concatenate([arange(length, device=arr.device) * 2 + 1, beside(arr, places, int) * 2])
    return take(concatenate([arr, added], axis), st.argsort(keys), axis)


@st.fuse
def unravel_index(indices: ArrayLike, shape: ShapeLike, order: str = "C") -> tuple[ndarray, ...]:
    flat, lengths = operand(indices), integers(shape)
    if is_by_columns("unravel_index", None, order):
        return unravel_index(flat, lengths[::-1])[::-1]
    flat = flat.astype(int, casting="same_kind")
    check(
        lambda: ((flat < 0) | (flat >= math.prod(lengths))).any(),
        f"unravel_index: an index is outside {lengths}",
    )
    return tuple(flat // math.prod(lengths[axis + 1 :]) % n for axis, n in enumerate(lengths))


@st.fuse
def ravel_multi_index(
    multi_index: Sequence[ArrayLike],
    dims: ShapeLike,
    mode: str | Sequence[str] = "raise",
    order: str = "C",
) -> ndarray:
    lengths = integers(dims)
    modes = [mode] * len(lengths) if isinstance(mode, str) else mode
    axes = list(zip(operands(*multi_index), lengths, modes, strict=True))
    flat, is_outside = result(st.zeros((), dtype=int, device=axes[0][0].device)), False
    for index, length, own in axes[:: -1 if is_by_columns("ravel_multi_index", None, order) else 1]:
        index = _within("ravel_multi_index", index.astype(int, casting="same_kind"), length, own)
        flat, is_outside = flat * length + index, (index < 0) | (index >= length) | is_outside  # type: ignore[assignment]
    check(lambda: st.any(is_outside), f"ravel_multi_index: an index is outside {lengths}")
    return flat


def diag_indices(n: int, ndim: int = 2) -> tuple[ndarray, ...]:
    return (arange(n),) * ndim


def diag_indices_from(arr: ArrayLike) -> tuple[ndarray, ...]:
    arr = operand(arr)
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"diag_indices_from: shape {arr.shape} is not that of a square or a cube")
    return (arange(len(arr), device=arr.device),) * arr.ndim


def _triangle(
    rows: int, columns: int, k: int, is_lower: bool, device: Any = None
) -> tuple[ndarray, ...]:
    """Its size follows from the shape, so unlike `nonzero` this does not wait."""
    edges = [min(max(row + k + is_lower, 0), columns) for row in range(rows)]
    counts = edges if is_lower else [columns - edge for edge in edges]
    lengths = asarray(counts, int, device=device)
    ends = lengths.cumsum()
    places = arange(sum(counts), device=device)
    row = wrap(st.searchsorted(ends, places, side="right"))
    return row, places - ends[row] + (lengths[row] if is_lower else columns)


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    return _triangle(n, n if m is None else m, k, True)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    return _triangle(n, n if m is None else m, k, False)


def tril_indices_from(arr: ndarray, k: int = 0) -> tuple[ndarray, ...]:
    rows, columns = arr.shape
    return _triangle(rows, columns, k, True, operand(arr).device)


def triu_indices_from(arr: ndarray, k: int = 0) -> tuple[ndarray, ...]:
    rows, columns = arr.shape
    return _triangle(rows, columns, k, False, operand(arr).device)


def mask_indices(n: int, mask_func: Callable[..., ArrayLike], k: int = 0) -> tuple[ndarray, ...]:
    return nonzero(mask_func(ones((n, n), int), k))


def ix_(*args: ArrayLike) -> tuple[ndarray, ...]:
    lines = [
        flatnonzero(a) if kind_of(a) == "b" else a if a.size else a.astype(int)
        for a in operands(*args)
    ]
    if any(line.ndim != 1 for line in lines):
        raise ValueError("ix_: each index must be 1-D")
    return meshgrid(*lines, copy=False, sparse=True, indexing="ij")


def _steps(key: slice) -> ndarray:
    """An imaginary step is a count of points, which include the end."""
    start = 0 if key.start is None else key.start
    if isinstance(key.step, complex | numpy.complexfloating):
        return asarray(linspace(start, key.stop, int(abs(complex(key.step)))))
    return arange(start, key.stop, key.step)


class _Grid:
    """`mgrid[0:3, 0:1:5j]` stacks whole grids, and `ogrid` gives lines that broadcast."""

    def __init__(self, *, sparse: bool) -> None:
        self._sparse = sparse

    @st.fuse
    def __getitem__(self, key: slice | Sequence[slice]) -> Any:
        if isinstance(key, slice):
            return _steps(key)
        grids = meshgrid(*promoted(*map(_steps, key)), sparse=self._sparse, indexing="ij")
        return grids if self._sparse else stack(grids)


class _Joiner:
    """`r_[a, 0, 1:4]` joins along the first axis, and `c_` joins columns."""

    def __init__(self, *directive: int) -> None:
        self._directive = directive

    @st.fuse
    def __getitem__(self, key: Any) -> ndarray:
        items = list(key) if isinstance(key, tuple) else [key]
        axis, rank, place = self._directive
        if isinstance(items[0], str):
            words = items.pop(0).split(",")
            if not all(word.strip().removeprefix("-").isdigit() for word in words):
                raise ValueError(f"strida.numpy does not support the directive {key[0]!r}")
            axis, rank, place = (*map(int, words), *self._directive[len(words) :])
        items = [_steps(item) if isinstance(item, slice) else item for item in items]
        parts = []
        for part in promoted(*items):
            added = max(rank - max(part.ndim, 1), 0)
            before = place if place >= 0 else place + added + 1
            own = part.shape or (1,)
            parts.append(
                part.reshape((1,) * before + own + (1,) * (added - before))
                if added
                else part.reshape(own)
            )
        return concatenate(parts, axis)


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)
r_ = _Joiner(0, 1, -1)
c_ = _Joiner(-1, 2, 0)
