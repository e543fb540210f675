"""`ndarray`, and the scalars that its elements are."""

# They differ from `Tensor`'s on purpose.
# mypy: disable-error-code="override, assignment"

from __future__ import annotations

import numbers
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeAlias

import numpy

import strida as st
from strida import _core

from . import _creation, _indexing, _math, _products, _reductions, _shapes, _sorting
from . import _elementwise as _each
from ._base import (
    NUMPY_DTYPES,
    ArrayLike,
    DTypeLike,
    ShapeLike,
    asarray,
    is_row_major,
    own_dtype,
    result,
    to_host,
    wrap,
)
from ._ufunc import UFUNCS, ufunc

_TENSOR: Any = st.Tensor
_OPERANDS = (st.Tensor, list, tuple, numpy.ndarray)


_Operator: TypeAlias = "Callable[[ndarray, Any], ndarray]"


def _arithmetic(function: ufunc) -> tuple[_Operator, _Operator, _Operator]:
    """An operator, its reflected form, and that in place."""
    run, update = function._native.binary, function._native.in_place
    return (lambda a, b: run(a, b)), (lambda a, b: run(b, a)), (lambda a, b: update(a, b))


def _equality(function: ufunc) -> _Operator:
    """No element equals None."""
    run, of_none = function._native.binary, function is _each.not_equal
    return lambda a, b: _creation.full_like(a, of_none, bool) if b is None else run(a, b)


def _prefix(function: ufunc) -> Callable[[ndarray], ndarray]:
    run = function._native.unary
    return lambda self: run(self)


def _part(name: str) -> Any:
    own = getattr(_TENSOR, name)

    def read(self: ndarray) -> ndarray:
        found = own.__get__(self)
        return result(found) if isinstance(self, generic) else wrap(found)

    def write(self: ndarray, value: ArrayLike) -> None:
        if name == "imag" and not _math.iscomplexobj(self):
            raise TypeError(f"imag: an array of {self.dtype} has no imaginary parts to set")
        read(self)[...] = value

    return property(read, write, doc=own.__doc__)


class ndarray(st.Tensor):
    """A `strida.Tensor` that behaves as NumPy's array does."""

    __slots__ = ()
    __module__ = "strida.numpy"

    def __new__(cls, shape: ShapeLike, dtype: DTypeLike = float, *, order: str = "C") -> ndarray:
        return _creation.empty(shape, dtype, order)

    def __init__(self, *args: object, **kwargs: object) -> None:
        """`__new__` has made it."""

    def __class_getitem__(cls, item: object) -> type[ndarray]:
        return cls

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_") and hasattr(numpy.ndarray, name):
            raise AttributeError(f"strida.numpy does not support NumPy's 'ndarray.{name}'")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    @property
    def dtype(self) -> Any:
        """NumPy's own, but for `strida.bfloat16`."""
        return NUMPY_DTYPES[_TENSOR.dtype.__get__(self)]

    @property
    def shape(self) -> tuple[int, ...]:
        found: tuple[int, ...] = _TENSOR.shape.__get__(self)
        return found

    @shape.setter
    def shape(self, lengths: ShapeLike) -> None:
        _core._rebind(self, st.reshape(self, lengths, copy=False))

    @property
    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return tuple(step * self.itemsize for step in _TENSOR.strides.__get__(self))

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def flags(self) -> _Flags:
        return _Flags(self)

    @property
    def flat(self) -> _Flat:
        return _Flat(self)

    @flat.setter
    def flat(self, values: ArrayLike) -> None:
        self.flat[...] = values

    T: ndarray = _part("T")
    mT: ndarray = _part("mT")
    real: ndarray = _part("real")
    imag: ndarray = _part("imag")

    def __getitem__(self, key: Any) -> ndarray:
        found: ndarray = _core._get_as_numpy(self, key)
        return found

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        _core._set_as_numpy(self, key, value)

    def __iter__(self) -> Iterator[ndarray]:
        return map(self.__getitem__, range(len(self)))

    __add__, __radd__, __iadd__ = _arithmetic(_each.add)
    __sub__, __rsub__, __isub__ = _arithmetic(_each.subtract)
    __mul__, __rmul__, __imul__ = _arithmetic(_each.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(_each.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(_each.floor_divide)
    __mod__, __rmod__, __imod__ = _arithmetic(_each.remainder)
    __pow__, __rpow__, __ipow__ = _arithmetic(_each.power)
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(_each.left_shift)
    __rshift__, __rrshift__, __irshift__ = _arithmetic(_each.right_shift)
    __xor__, __rxor__, __ixor__ = _arithmetic(_each.bitwise_xor)
    __and__, __rand__, __iand__ = _arithmetic(_each.bitwise_and)
    __or__, __ror__, __ior__ = _arithmetic(_each.bitwise_or)
    __eq__ = _equality(_each.equal)
    __ne__ = _equality(_each.not_equal)
    __lt__ = _arithmetic(_each.less)[0]
    __le__ = _arithmetic(_each.less_equal)[0]
    __gt__ = _arithmetic(_each.greater)[0]
    __ge__ = _arithmetic(_each.greater_equal)[0]
    __neg__ = _prefix(_each.negative)
    __pos__ = _prefix(_each.positive)
    __abs__ = _prefix(_each.absolute)
    __invert__ = _prefix(_each.invert)
    __hash__ = None

    def __divmod__(self, other: ArrayLike) -> tuple[ndarray, ndarray]:
        return self // other, self % other

    def __rdivmod__(self, other: ArrayLike) -> tuple[ndarray, ndarray]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __matmul__(self, other: ArrayLike) -> ndarray:
        return _products.matmul(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def __rmatmul__(self, other: ArrayLike) -> ndarray:
        return _products.matmul(other, self) if isinstance(other, _OPERANDS) else NotImplemented

    def __imatmul__(self, other: ArrayLike) -> ndarray:
        return _products.matmul(self, other, self)

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy's own ufuncs, and so the operators of its arrays, are done by Strida's.

        One that Strida lacks, or that writes to NumPy's array, reads the CPU's memory in place.
        """
        name = function.__name__
        own = _products.matmul if name == "matmul" else UFUNCS.get(name)
        targets = inputs[:1] if method == "at" else options.get("out", ())
        if (
            own
            and function is getattr(numpy, name)
            and all(isinstance(a, st.Tensor) for a in targets)
        ):
            return getattr(own, method)(*inputs, **options)

        def shared(a: Any) -> Any:
            return numpy.asarray(a) if isinstance(a, st.Tensor) else a

        options = {
            key: tuple(map(shared, a)) if key == "out" else shared(a) for key, a in options.items()
        }
        return getattr(function, method)(*map(shared, inputs), **options)

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        super().__array_namespace__(api_version=api_version)
        return sys.modules["strida.numpy"]

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (_core._as_tensor(self),)

    def __copy__(self) -> ndarray:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> ndarray:
        return self.copy("K")

    def __str__(self) -> str:
        return str(to_host(self))

    def __repr__(self) -> str:
        text = repr(to_host(self))
        text = text.replace("float32", "bfloat16") if self.dtype is st.bfloat16 else text
        return text if self.device == "cpu" else f"{text[:-1]}, device='{self.device}')"

    def __format__(self, format_spec: str) -> str:
        return format(to_host(self), format_spec)

    all = _reductions.all
    any = _reductions.any
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    cumprod = _reductions.cumprod
    cumsum = _reductions.cumsum
    max = _reductions.max
    mean = _reductions.mean
    min = _reductions.min
    prod = _reductions.prod
    std = _reductions.std
    sum = _reductions.sum
    var = _reductions.var
    argpartition = _sorting.argpartition
    argsort = _sorting.argsort
    searchsorted = _sorting.searchsorted
    choose = _indexing.choose
    nonzero = _indexing.nonzero
    put = _indexing.put
    take = _indexing.take
    clip = _math.clip
    round = _math.round
    diagonal = _shapes.diagonal
    ravel = _shapes.ravel
    repeat = _shapes.repeat
    squeeze = _shapes.squeeze
    swapaxes = _shapes.swapaxes
    dot = _products.dot
    trace = _products.trace

    def astype(
        self, dtype: DTypeLike, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> ndarray:
        if casting != "unsafe":
            own, wanted = (
                numpy.float16 if d is st.bfloat16 else d
                for d in (self.dtype, NUMPY_DTYPES[own_dtype(dtype)])
            )
            if not numpy.can_cast(own, wanted, casting):
                raise TypeError(
                    f"astype: {self.dtype} does not go to {wanted} by the rule {casting!r}"
                )
        made = asarray(self, own_dtype(dtype), None if order == "K" else order, copy=copy or None)
        return result(made) if isinstance(self, generic) else made

    def view(self, dtype: DTypeLike = None) -> ndarray:
        if dtype is None or dtype is ndarray:
            return wrap(self)
        found = st.bitcast(self, own_dtype(dtype))
        if self.size > 0 and not _core._shares_memory(self, found):
            raise ValueError(f"view: strides {self.strides} cannot be read as {found.dtype}")
        return result(found) if isinstance(self, generic) else wrap(found)

    def copy(self, order: str = "C") -> ndarray:
        return self if isinstance(self, generic) else _creation.copy(self, order)

    def to_device(self, device: st.Device | str, /, *, stream: st.Stream | None = None) -> ndarray:
        moved = super().to_device(device, stream=stream)
        return result(moved) if isinstance(self, generic) else wrap(moved)

    def compress(self, condition: ArrayLike, axis: int | None = None, out: Any = None) -> ndarray:
        return _indexing.compress(condition, self, axis, out)

    def conjugate(self) -> ndarray:
        return result(st.conj(self)) if st.isdtype(self.dtype, "complex floating") else self

    conj = conjugate

    def fill(self, value: ArrayLike) -> None:
        self[...] = value

    def flatten(self, order: str = "C") -> ndarray:
        if order == "C":
            return _shapes.reshape(self, -1, copy=True)
        return self.ravel(order).copy()

    def item(self, *index: Any) -> Any:
        key = index[0] if len(index) == 1 else index
        return _TENSOR.item(
            self if not index else self[key] if isinstance(key, tuple) else self.flat[key]
        )

    def reshape(self, *shape: Any, order: str = "C", copy: bool | None = None) -> ndarray:
        return _shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order, copy=copy)

    def transpose(self, *axes: Any) -> ndarray:
        return _shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def sort(self, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> None:
        self[...] = _sorting.sort(self, operator.index(axis), kind)

    def partition(self, kth: ShapeLike, axis: int = -1) -> None:
        self[...] = _sorting.partition(self, kth, operator.index(axis))

    def setflags(self, write: bool) -> None:
        if not write:
            _core._rebind(self, _core._read_only(self))
        elif not self.is_writable:
            raise ValueError("strida.numpy cannot make a read-only array writeable again")

    def tobytes(self, order: str = "C") -> bytes:
        return bytes(to_host(self.ravel(order).view(st.uint8)))

    def tofile(self, *args: Any, **options: Any) -> None:
        to_host(self).tofile(*args, **options)


class generic(ndarray):
    """One element, as a value that stays on its device. It hashes and converts as a number does."""

    __slots__ = ()
    __module__ = "strida.numpy"

    def __hash__(self) -> int:
        return hash(self.item())

    def __setitem__(self, key: Any, value: ArrayLike) -> NoReturn:
        raise TypeError("a scalar cannot be written to: write to the array that it came from")

    def __getitem__(self, key: Any) -> ndarray:
        return asarray(self)[key]

    __iadd__ = ndarray.__add__
    __isub__ = ndarray.__sub__
    __itruediv__ = ndarray.__truediv__
    __ifloordiv__ = ndarray.__floordiv__
    __imod__ = ndarray.__mod__
    __ipow__ = ndarray.__pow__
    __ilshift__ = ndarray.__lshift__
    __irshift__ = ndarray.__rshift__
    __iand__ = ndarray.__and__
    __ior__ = ndarray.__or__
    __ixor__ = ndarray.__xor__

    def __mul__(self, other: ArrayLike) -> ndarray:
        """An integer repeats a list."""
        return NotImplemented if isinstance(other, list | tuple) else super().__mul__(other)

    __rmul__ = __imul__ = __mul__

    def __round__(self, ndigits: int | None = None) -> Any:
        return super().__round__() if ndigits is None else self.round(ndigits)

    def __trunc__(self) -> int:
        return int(self)

    def is_integer(self) -> bool:
        return bool(self % 1 == 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (wrap(self), ())

    def __repr__(self) -> str:
        return repr(to_host(self)[()])


class _Gathered(ndarray):
    """`x[i]` in a trace, for a scalar `i`. That has no value yet, so this is a copy."""

    __slots__ = ()

    def __setitem__(self, key: Any, value: ArrayLike) -> NoReturn:
        raise st.TraceError(
            "compile: x[i][j] = ... would write to a copy of x[i]: say x[i, j] = ..."
        )


class _Flat:
    """An array's elements in row-major order."""

    def __init__(self, array: ndarray) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.size

    def __iter__(self) -> Iterator[ndarray]:
        return iter(self._array.reshape(-1))

    def __getitem__(self, key: Any) -> ndarray:
        return self._array.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self._array.put(_creation.arange(len(self), device=self._array.device)[key], values)


class _Flags:
    def __init__(self, array: ndarray) -> None:
        self._array = array
        self.c_contiguous = self.contiguous = is_row_major(array)
        self.f_contiguous = is_row_major(array.T)

    @property
    def writeable(self) -> bool:
        return self._array.is_writable

    @writeable.setter
    def writeable(self, write: bool) -> None:
        self._array.setflags(write)

    def __getitem__(self, name: str) -> bool:
        return bool(getattr(self, name.lower()))


numbers.Number.register(generic)
_core._set_numpy_classes(ndarray, generic, _Gathered)
