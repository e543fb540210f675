"""The class of the element-wise functions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy

import strida as st
from strida import _core

from ._base import (
    NUMPY_DTYPES,
    ArrayLike,
    AxesLike,
    DTypeLike,
    along,
    asarray,
    axes_of,
    axis_of,
    beside,
    deliver,
    integers,
    is_weak,
    operand,
    operands,
    own_dtype,
    promoted,
    result,
    result_type,
    wrap,
)

if TYPE_CHECKING:
    from ._array import ndarray

#: What the binding calls an operand's type is its position here.
_OPERAND_TYPES = (*NUMPY_DTYPES.values(), int, float, complex)
_PLAIN = (int, float, complex, numpy.generic)

#: The functions that have a reduction or a scan of their own.
_FOLDS: dict[str, Callable[..., st.Tensor]] = {
    "add": st.sum,
    "multiply": st.prod,
    "maximum": st.max,
    "minimum": st.min,
    "fmax": st.nanmax,
    "fmin": st.nanmin,
    "logical_and": st.all,
    "logical_or": st.any,
    "logaddexp": st.logsumexp,
}
_SCANS = {"add": st.cumulative_sum, "multiply": st.cumulative_prod}
#: Those whose operands may be taken in any order.
_ASSOCIATIVE = {*_FOLDS, "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"}
_ASSOCIATIVE |= {"gcd", "lcm", "hypot", "logaddexp2"}

#: By the name that NumPy's own has.
UFUNCS: dict[str, ufunc] = {}


class ufunc:
    """An element-wise function with NumPy's dtypes.

    Of plain numbers alone it is NumPy's own, and gives a number, which belongs to no device.
    """

    def __init__(self, name: str, work: str | Callable[..., Any]) -> None:
        """The work is one of Strida's functions, or a formula of converted operands."""
        self.__name__ = name
        self._host = getattr(numpy, name)
        self.nin: int = self._host.nin
        self.nout: int = self._host.nout
        self.nargs = self.nin + self.nout
        self.identity: Any = self._host.identity
        self.__doc__ = f"NumPy's `{name}`, with `out`, `where` and `dtype`."
        UFUNCS[name] = self
        self._run: Callable[..., Any]
        if isinstance(work, str):
            self._native = _core._Ufunc(work, self._resolve_numbered)
            self._run = self._native.unary if self.nin == 1 else self._native.binary
        else:
            self._run = st.fuse(functools.partial(self._by_formula, work))

    def __repr__(self) -> str:
        return f"<ufunc '{self.__name__}'>"

    def __reduce__(self) -> str:
        return self.__name__

    def __call__(
        self, *args: ArrayLike, out: Any = None, where: ArrayLike = True, dtype: DTypeLike = None
    ) -> Any:
        if len(args) != self.nin or out is not None or where is not True or dtype is not None:
            return self._call_with(args, out, where, dtype)
        if isinstance(args[0], _PLAIN) and isinstance(args[-1], _PLAIN):
            return self._host(*args)
        found = self._run(*args)
        return found if found is not NotImplemented else self._run(*operands(*args))

    @st.fuse
    def _call_with(self, args: tuple[Any, ...], out: Any, where: Any, dtype: DTypeLike) -> Any:
        if len(args) != self.nin:
            if len(args) != self.nin + self.nout or out is not None:
                raise TypeError(f"{self.__name__} takes {self.nin} operands, not {len(args)}")
            args, out = args[: self.nin], args[self.nin :]
        found = self(*(args if dtype is None else self._converted(args, dtype)))
        values = list(found) if self.nout > 1 else [found]
        targets = out if isinstance(out, tuple) else (out,) * (self.nout if out is None else 1)
        for i, (value, target) in enumerate(zip(values, targets, strict=True)):
            if target is None:
                values[i] = value if where is True else result(_kept(where, operand(value), False))
            elif isinstance(target, st.Tensor):
                value = st.broadcast_to(beside(target, value), target.shape)
                if where is not True:
                    value = _kept(where, wrap(value), target)
                values[i] = deliver(self.__name__, value, target)
            else:
                deliver(self.__name__, value, target)
        return tuple(values) if self.nout > 1 else values[0]

    def _resolve(self, types: list[Any], wanted: DTypeLike = None) -> list[st.DType]:
        """The dtype that NumPy converts each operand to. For bfloat16 it is asked about float16."""
        is_brain = any(each is st.bfloat16 for each in [*types, wanted])
        half = numpy.dtype("float16")
        for_half = st.float32 if any(each is half for each in types) else st.bfloat16
        known = [half if each is st.bfloat16 else each for each in [*types, wanted]]
        signature = (None,) * self.nin + (known.pop(),) * self.nout
        loop = self._host.resolve_dtypes((*known, *[None] * self.nout), signature=signature)
        return [
            for_half if is_brain and each == half else own_dtype(each) for each in loop[: self.nin]
        ]

    def _resolve_numbered(self, *numbers: int) -> list[st.DType]:
        return self._resolve([_OPERAND_TYPES[number] for number in numbers])

    def _converted(self, args: tuple[Any, ...], dtype: DTypeLike = None) -> list[ndarray]:
        first = next((each for each in args if isinstance(each, st.Tensor)), None)
        device = st.default_device() if first is None else first.device
        held = [
            each
            if is_weak(each)
            else asarray(each, device=None if isinstance(each, st.Tensor) else device)
            for each in args
        ]
        types = [_type_of(each) for each in held]
        loop = self._resolve(types, None if dtype is None else NUMPY_DTYPES[own_dtype(dtype)])
        return [
            asarray(each, own, device=device if is_weak(each) else None)
            for each, own in zip(held, loop, strict=True)
        ]

    def _by_formula(self, formula: Callable[..., Any], *args: Any) -> Any:
        found = formula(*self._converted(args))
        return tuple(map(result, found)) if self.nout > 1 else result(found)

    def _require_binary(self, method: str) -> None:
        if self.nin != 2 or self.nout != 1:
            raise ValueError(f"{self.__name__}.{method} needs a function of two operands")

    def _widened(self, array: ArrayLike, dtype: DTypeLike) -> ndarray:
        """The operand of a reduction or a scan, in the dtype of its result."""
        a = operand(array)
        if dtype is None and a.dtype is not st.bfloat16:
            dtype = self._host.resolve_dtypes(
                (None, a.dtype, None), reduction=True, casting="unsafe"
            )[0]
        return asarray(a, dtype)

    def outer(self, a: ArrayLike, b: ArrayLike, /, **options: Any) -> Any:
        """The function of each element of `a` with each of `b`."""
        a, b = operands(a, b)
        return self(a[(..., *[None] * b.ndim)], b, **options)

    @st.fuse
    def reduce(
        self,
        array: ArrayLike,
        axis: AxesLike = 0,
        dtype: DTypeLike = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: ArrayLike = True,
    ) -> ndarray:
        """Folds axes with the function."""
        self._require_binary("reduce")
        name = f"{self.__name__}.reduce"
        a = self._widened(array, out.dtype if dtype is None and out is not None else dtype)
        axes = () if a.ndim == 0 and axis in (0, -1) else axes_of(name, axis, a.ndim)
        neutral = initial if self.identity is None else self.identity
        is_empty = any(a.shape[each] == 0 for each in axes)
        if (where is not True or is_empty) and neutral is None:
            raise ValueError(f"{name} has no identity, so with no elements it needs 'initial'")
        if where is not True:
            a = wrap(_kept(where, a, _filled(a, (), neutral)))
        if is_empty:
            a = _filled(a, tuple(1 if i in axes else n for i, n in enumerate(a.shape)), neutral)
        if self.__name__ in _FOLDS:
            a = asarray(_FOLDS[self.__name__](a, axes, keepdims=True), a.dtype)
        elif self.__name__ in _ASSOCIATIVE:
            a = functools.reduce(self._fold_by_halves, axes, a)
        elif len(axes) == 1:
            slices = st.split(a, a.shape[axes[0]], axes[0])
            first = [] if initial is None else [beside(a, initial, a.dtype)]
            a, initial = wrap(functools.reduce(self, [*first, *slices])), None
        elif axes:
            raise ValueError(f"{name} depends on the order, so it takes only one axis")
        if initial is not None:
            a = self(beside(a, initial, a.dtype), a)
        return deliver(name, st.asarray(a if keepdims else st.squeeze(a, axes), copy=True), out)

    def _fold_by_halves(self, a: ndarray, axis: int) -> ndarray:
        while (count := a.shape[axis]) > 1:
            first, second, rest = st.split(a, [count // 2, count - count % 2], axis)
            a = wrap(st.concat([self(first, second), rest], axis))
        return a

    @st.fuse
    def accumulate(
        self, array: ArrayLike, axis: int = 0, dtype: DTypeLike = None, out: Any = None
    ) -> ndarray:
        """The running folds along an axis."""
        self._require_binary("accumulate")
        name = f"{self.__name__}.accumulate"
        a = self._widened(array, dtype)
        axis = axis_of(name, axis, a.ndim)
        if self.__name__ in _SCANS:
            a = asarray(_SCANS[self.__name__](a, axis), a.dtype)
        elif self.__name__ in _ASSOCIATIVE:
            for power in range(max(a.shape[axis] - 1, 0).bit_length()):
                head, tail = st.split(a, [1 << power], axis)
                joined = self(a[along(axis, slice(-(1 << power)))], tail)
                a = wrap(st.eval(st.concat([head, joined], axis)))
        elif a.size > 0:
            a = wrap(st.stack(list(itertools.accumulate(st.unstack(a, axis=axis), self)), axis))
        return deliver(name, st.asarray(a, copy=True), out)

    @st.fuse
    def reduceat(
        self,
        array: ArrayLike,
        indices: ArrayLike,
        axis: int = 0,
        dtype: DTypeLike = None,
        out: Any = None,
    ) -> ndarray:
        """Folds the runs that start at these indices, which are read on the host."""
        a = operand(array)
        axis = axis_of(f"{self.__name__}.reduceat", axis, a.ndim)
        starts = integers(indices)
        if not all(0 <= start < a.shape[axis] for start in starts):
            raise IndexError(f"reduceat: {starts} are not all within an axis of {a.shape[axis]}")
        ends = [*starts[1:], a.shape[axis]]
        runs = [a[along(axis, slice(i, max(j, i + 1)))] for i, j in zip(starts, ends, strict=True)]
        return deliver(
            "reduceat", st.stack([self.reduce(run, axis, dtype) for run in runs], axis), out
        )

    @st.fuse
    def at(self, a: st.Tensor, indices: Any, b: ArrayLike = None, /) -> None:
        """`a[indices] = f(a[indices], b)`, once for each time that an element is named."""
        if self.__name__ in ("subtract", "divide"):
            is_sum = self.__name__ == "subtract"
            inverse = UFUNCS["add" if is_sum else "multiply"]
            return inverse.at(a, indices, -beside(a, b, a.dtype) if is_sum else 1 / beside(a, b))
        if self.__name__ not in _ASSOCIATIVE:
            raise TypeError(f"strida.numpy does not support {self.__name__}.at")
        if not isinstance(a, st.Tensor):
            raise TypeError(f"{self.__name__}.at: 'a' must be Strida's array")
        named = wrap(st.reshape(st.arange(a.size, device=a.device), a.shape))[indices]
        places = named.ravel()
        values = wrap(
            st.broadcast_to(
                beside(a, b, result_type(a, b if is_weak(b) else beside(a, b))), named.shape
            )
        ).ravel()
        flat = wrap(a).reshape(-1)
        if self.__name__ == "add" and a.dtype != st.bool:
            st.scatter_add(flat, places, asarray(values, a.dtype))
        else:
            # In order of place, the last of each run gets the run's fold, and the last write stays.
            order = st.argsort(places)
            places, values = places[order], values[order]
            for step in (1 << power for power in range(max(places.size - 1, 0).bit_length())):
                joined = self(values[:-step], values[step:])
                tail = st.where(places[:-step] == places[step:], joined, values[step:])
                values = wrap(st.eval(st.concat([values[:step], tail])))
            flat[places] = self(flat[places], values)
        a[...] = flat.reshape(a.shape)


def _type_of(value: Any) -> Any:
    """An operand's dtype, or for one of Python's numbers its class."""
    if not is_weak(value):
        return value.dtype
    return {"b": numpy.dtype(bool), "f": float, "c": complex}.get(result_type(value).kind, int)


def _kept(where: ArrayLike, value: ndarray, otherwise: Any) -> st.Tensor:
    mask = beside(value, where)
    if mask.dtype != bool:
        raise TypeError(f"'where' must be of bools, not {mask.dtype}")
    return st.where(mask, *promoted(value, otherwise))


def _filled(like: ndarray, shape: tuple[int, ...], value: Any) -> ndarray:
    return wrap(st.broadcast_to(asarray(beside(like, value), like.dtype), shape))
