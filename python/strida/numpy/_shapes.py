"""Views, and joining and splitting."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

import strida as st
from strida import _core

from ._base import (
    ArrayLike,
    AxesLike,
    DTypeLike,
    ShapeLike,
    allow,
    along,
    asarray,
    axes_of,
    axis_of,
    beside,
    deliver,
    integers,
    is_by_columns,
    is_row_major,
    operand,
    operands,
    promoted,
    result,
    wrap,
)

if TYPE_CHECKING:
    from ._array import ndarray


def shape(a: ArrayLike) -> tuple[int, ...]:
    return () if isinstance(a, int | float | complex) else operand(a).shape


def ndim(a: ArrayLike) -> int:
    return len(shape(a))


def size(a: ArrayLike, axis: AxesLike = None) -> int:
    return math.prod(shape(a)[each] for each in axes_of("size", axis, ndim(a)))


def reshape(
    a: ArrayLike, /, shape: ShapeLike, order: str = "C", *, copy: bool | None = None
) -> ndarray:
    a = operand(a)
    if order != "C" and is_by_columns("reshape", a, order):
        return reshape(a.T, integers(shape)[::-1], copy=copy).T
    return wrap(st.reshape(a, shape, copy=copy))


def ravel(a: ArrayLike, order: str = "C") -> ndarray:
    a = operand(a)
    if order == "K":
        a = transpose(a, sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis])))
    elif is_by_columns("ravel", a, order):
        a = a.T
    return wrap(st.reshape(a, -1, copy=None if is_row_major(a) else True))


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> ndarray:
    a = operand(a)
    return a.T if axes is None else wrap(st.permute_dims(a, axes))


permute_dims = transpose


def matrix_transpose(x: ArrayLike, /) -> ndarray:
    return wrap(st.matrix_transpose(operand(x)))


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> ndarray:
    a = operand(a)
    order = list(range(a.ndim))
    first, second = axes_of("swapaxes", (axis1, axis2), a.ndim)
    order[first], order[second] = second, first
    return transpose(a, order)


def moveaxis(a: ArrayLike, source: ShapeLike, destination: ShapeLike) -> ndarray:
    return wrap(st.moveaxis(operand(a), source, destination))


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> ndarray:
    a = operand(a)
    axis, start = axis_of("rollaxis", axis, a.ndim), start + a.ndim if start < 0 else start
    return moveaxis(a, axis, start - 1 if axis < start else start)


def expand_dims(a: ArrayLike, axis: ShapeLike) -> ndarray:
    return wrap(st.expand_dims(operand(a), axis))


def squeeze(a: ArrayLike, axis: AxesLike = None) -> ndarray:
    return wrap(st.squeeze(operand(a), axis))


def flip(m: ArrayLike, axis: AxesLike = None) -> ndarray:
    return wrap(st.flip(operand(m), axis))


def fliplr(m: ArrayLike) -> ndarray:
    return flip(m, 1)


def flipud(m: ArrayLike) -> ndarray:
    return flip(m, 0)


def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> ndarray:
    m = operand(m)
    first, second = axes_of("rot90", axes, m.ndim)
    if first == second:
        raise ValueError(f"rot90: the axes {tuple(axes)} are the same")
    turned = flip(m, [(), (second,), (first, second), (first,)][k % 4])
    return swapaxes(turned, first, second) if k % 2 else turned


def roll(a: ArrayLike, shift: ShapeLike, axis: AxesLike = None) -> ndarray:
    shifts = integers(shift)
    if axis is None or len(integers(axis)) == 1:
        shifts = (sum(shifts),)
    return wrap(st.roll(operand(a), shifts, axis))


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    return wrap(_core._read_only(st.diagonal(operand(a), offset, axis1, axis2)))


def broadcast_to(array: ArrayLike, shape: ShapeLike) -> ndarray:
    return wrap(_core._read_only(st.broadcast_to(operand(array), shape)))


def broadcast_arrays(*args: ArrayLike) -> tuple[ndarray, ...]:
    arrays = operands(*args)
    common = st.broadcast_shapes(*(a.shape for a in arrays))
    return tuple(a if a.shape == common else broadcast_to(a, common) for a in arrays)


def _at_least(keys: Sequence[Any], arrays: Sequence[ArrayLike]) -> Any:
    made = tuple(a[keys[a.ndim]] if a.ndim < len(keys) else a for a in operands(*arrays))
    return made[0] if len(made) == 1 else made


def atleast_1d(*arys: ArrayLike) -> Any:
    return _at_least([None], arys)


def atleast_2d(*arys: ArrayLike) -> Any:
    return _at_least([(None, None), None], arys)


def atleast_3d(*arys: ArrayLike) -> Any:
    return _at_least([(None, None, None), (None, ..., None), (..., None)], arys)


def _alike(function: str, arrays: Iterable[ArrayLike], dtype: DTypeLike) -> list[ndarray]:
    parts = operands(*arrays)
    if not parts:
        raise ValueError(f"{function}: there is nothing to join")
    if dtype is not None:
        return [part.astype(dtype, casting="same_kind", copy=False) for part in parts]
    return parts if all(part.dtype is parts[0].dtype for part in parts) else promoted(*parts)


def concatenate(
    arrays: Iterable[ArrayLike],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: DTypeLike = None,
) -> ndarray:
    return deliver("concatenate", st.concat(_alike("concatenate", arrays, dtype), axis), out)


concat = concatenate


def stack(
    arrays: Iterable[ArrayLike], axis: int = 0, out: Any = None, *, dtype: DTypeLike = None
) -> ndarray:
    return deliver("stack", st.stack(_alike("stack", arrays, dtype), axis), out)


def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike = None) -> ndarray:
    parts = [atleast_1d(part) for part in operands(*tup)]
    return concatenate(parts, 0 if parts and parts[0].ndim == 1 else 1, dtype=dtype)


def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike = None) -> ndarray:
    return concatenate(map(atleast_2d, operands(*tup)), dtype=dtype)


def dstack(tup: Iterable[ArrayLike]) -> ndarray:
    return concatenate(map(atleast_3d, operands(*tup)), 2)


def column_stack(tup: Iterable[ArrayLike]) -> ndarray:
    return concatenate([a if a.ndim > 1 else a.reshape(-1, 1) for a in operands(*tup)], 1)


@st.fuse
def block(arrays: Any) -> ndarray:
    def leaves(item: Any, depth: int) -> list[tuple[Any, int]]:
        if isinstance(item, tuple) or (isinstance(item, list) and not item):
            raise ValueError("block: the blocks are arranged by lists, none of them empty")
        return (
            [leaf for each in item for leaf in leaves(each, depth + 1)]
            if isinstance(item, list)
            else [(item, depth)]
        )

    given, depths = zip(*leaves(arrays, 0), strict=True)
    if len(set(depths)) > 1:
        raise ValueError("block: the lists differ in depth")
    parts = operands(*given)
    rank = max(depths[0], *(part.ndim for part in parts))
    supply = iter(parts)

    def join(item: Any, axis: int) -> ndarray:
        if axis < 0:
            return concatenate([join(each, axis + 1) for each in item], axis)
        part = next(supply)
        return part[(*[None] * (rank - part.ndim), ...)]

    return asarray(join(arrays, -depths[0]), copy=True)


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> ndarray:
    return concatenate([arr, values], axis)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    return tuple(moveaxis(x, axis, 0))


def split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[ndarray]:
    cuts = integers(indices_or_sections)
    return list(
        map(wrap, st.split(operand(ary), cuts if ndim(indices_or_sections) else cuts[0], axis))
    )


def array_split(ary: ArrayLike, indices_or_sections: ArrayLike, axis: int = 0) -> list[ndarray]:
    ary = operand(ary)
    if ndim(indices_or_sections) > 0 or (count := operator.index(indices_or_sections)) < 1:
        return split(ary, indices_or_sections, axis)
    each, longer = divmod(ary.shape[axis_of("array_split", axis, ary.ndim)], count)
    return split(ary, [i * each + min(i, longer) for i in range(1, count)], axis)


def hsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[ndarray]:
    return split(ary, indices_or_sections, 1 if ndim(ary) > 1 else 0)


def vsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[ndarray]:
    axis_of("vsplit", 1, ndim(ary))
    return split(ary, indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: ArrayLike) -> list[ndarray]:
    return split(ary, indices_or_sections, 2)


def tile(A: ArrayLike, reps: ShapeLike) -> ndarray:
    return wrap(st.tile(operand(A), reps))


def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> ndarray:
    a = operand(a)
    return wrap(
        st.repeat(
            a, repeats if isinstance(repeats, int | numpy.integer) else beside(a, repeats), axis
        )
    )


@st.fuse
def resize(a: ArrayLike, new_shape: ShapeLike) -> ndarray:
    flat, wanted = ravel(a), math.prod(integers(new_shape))
    mode = "wrap" if flat.size else "constant"
    return reshape(st.pad(flat, (0, max(wanted - flat.size, 0)), mode)[:wanted], new_shape)


def _pairs(name: str, values: Any, count: int) -> list[tuple[Any, Any]]:
    """`(before, after)` for each axis. An array's elements stay on its device."""
    if not isinstance(values, list | tuple) and ndim(values) == 0:
        return [(values, values)] * count
    rows = [list(row) if ndim(row) > 0 else None for row in values]
    pairs = [list(values)] if None in rows else [row for row in rows if row is not None]
    if len(pairs) not in (1, count) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError(f"pad: {name} does not have a pair for each of {count} axes")
    return [(pair[0], pair[-1]) for pair in pairs] * (count if len(pairs) == 1 else 1)


_STATISTICS: dict[str, Callable[..., st.Tensor]] = {
    "maximum": st.max,
    "minimum": st.min,
    "mean": st.mean,
    "median": st.median,
}
_PAD_OPTIONS = {"constant": "constant_values", "linear_ramp": "end_values"}
_PAD_OPTIONS |= dict.fromkeys(_STATISTICS, "stat_length")


def _margin(a: ndarray, axis: int, width: int, mode: str, option: Any) -> ndarray:
    """What goes before the start of an axis, from the far end."""
    if mode == "constant":
        values = beside(a, option)
    elif mode == "linear_ramp":
        steps = st.arange(float(width), device=a.device)[(..., *[None] * (a.ndim - axis - 1))]
        values = (
            a[along(axis, slice(1))].astype(st.result_type(a, st.float64)) - option
        ) / width * steps + option
        values = values // 1 if st.isdtype(a.dtype, "integral") else values
    else:
        values = wrap(_STATISTICS[mode](a[along(axis, slice(option))], axis, keepdims=True))
        values = wrap(st.round(values)) if st.isdtype(a.dtype, "integral") else values
    return broadcast_to(asarray(values, a.dtype), (*a.shape[:axis], width, *a.shape[axis + 1 :]))


@st.fuse
def pad(array: ArrayLike, pad_width: Any, mode: str = "constant", **kwargs: Any) -> ndarray:
    """Reflections are even."""
    a = operand(array)
    allow("pad", "mode", mode, "edge", "reflect", "symmetric", "wrap", "empty", *_PAD_OPTIONS)
    if isinstance(pad_width, dict):
        by_axis = {
            axis_of("pad", axis, a.ndim): _pairs("pad_width", own, 1)[0]
            for axis, own in pad_width.items()
        }
        pad_width = [by_axis.get(axis, (0, 0)) for axis in range(a.ndim)]
    widths = [
        (operator.index(i), operator.index(j)) for i, j in _pairs("pad_width", pad_width, a.ndim)
    ]
    option = kwargs.pop(_PAD_OPTIONS.get(mode, ""), None if mode in _STATISTICS else 0)
    for name, value in kwargs.items():
        allow("pad", name, value, *["even"] * (name == "reflect_type"))
    if mode not in _PAD_OPTIONS or (mode == "constant" and isinstance(option, int | float)):
        return wrap(st.pad(a, widths, "constant" if mode == "empty" else mode, option))
    options = (
        _pairs(_PAD_OPTIONS[mode], option, a.ndim)
        if option is not None
        else [(None, None)] * a.ndim
    )
    for axis, ((before, after), (first, last)) in enumerate(zip(widths, options, strict=True)):
        tail = flip(_margin(flip(a, axis), axis, after, mode, last), axis)
        a = concatenate([_margin(a, axis, before, mode, first), a, tail], axis)
    return a


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: AxesLike = None) -> ndarray:
    a = operand(filt)
    allow("trim_zeros", "trim", trim.lower(), "f", "b", "fb", "bf")
    key = [slice(None)] * a.ndim
    places = st.nonzero(a) if a.ndim else ()
    for each in axes_of("trim_zeros", axis, a.ndim):
        own = places[each]
        first, end = (int(own.min()), int(own.max()) + 1) if own.size else (a.shape[each], 0)
        key[each] = slice(
            first if "f" in trim.lower() else None, end if "b" in trim.lower() else None
        )
    return a[(*key, ...)]


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> ndarray:
    """It calls the function once for each line."""
    arr = operand(arr)
    axis = axis_of("apply_along_axis", axis, arr.ndim)
    lines = moveaxis(arr, axis, -1)
    keys = itertools.product(*map(range, lines.shape[:-1]))
    found = stack([beside(arr, func1d(lines[key], *args, **kwargs)) for key in keys])
    found = found.reshape(lines.shape[:-1] + found.shape[1:])
    own = range(arr.ndim - 1, found.ndim)
    return moveaxis(found, own, range(axis, axis + len(own)))


def apply_over_axes(func: Callable[..., Any], a: ArrayLike, axes: ShapeLike) -> ndarray:
    a = operand(a)
    for axis in axes_of("apply_over_axes", axes, a.ndim):
        found = operand(func(a, axis))
        a = found if found.ndim == a.ndim else expand_dims(found, axis)
    return result(a)


def shares_memory(a: ArrayLike, b: ArrayLike, /) -> bool:
    return _core._shares_memory(operand(a), operand(b))


may_share_memory = shares_memory
