"""What the rest is built on: converting arguments, and giving results their class."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy

import strida as st
from strida import _core, _info

if TYPE_CHECKING:
    from ._array import ndarray

ArrayLike: TypeAlias = Any
DTypeLike: TypeAlias = Any
DeviceLike: TypeAlias = "st.Device | str | None"
ShapeLike: TypeAlias = "int | Sequence[int]"
AxesLike: TypeAlias = "int | Sequence[int] | None"

#: The same elements as an `ndarray`; and the same, but as a scalar if there is no axis.
wrap: Callable[[st.Tensor], ndarray] = _core._as_ndarray
result: Callable[[st.Tensor], ndarray] = _core._as_numpy_result

#: NumPy has no bfloat16, so that stays Strida's own.
NUMPY_DTYPES: dict[st.DType, Any] = {
    own: own if own is st.bfloat16 else numpy.dtype(own.name) for own in st.DType
}
_NARROW = (st.float16, st.bfloat16, st.float32, st.complex64)


def own_dtype(dtype: DTypeLike) -> st.DType:
    """Strida's dtype for anything that names one to NumPy."""
    if isinstance(dtype, st.DType):
        return dtype
    name = dtype if isinstance(dtype, str) and dtype == "bfloat16" else numpy.dtype(dtype).name
    if name not in st.DType.__members__:
        raise TypeError(f"strida.numpy does not support the dtype {name}")
    return st.DType[name]


def maybe_dtype(dtype: DTypeLike) -> st.DType | None:
    return None if dtype is None else own_dtype(dtype)


def kind_of(a: ndarray) -> str:
    return getattr(a.dtype, "kind", "f")


def allow(function: str, name: str, value: object, *supported: object) -> None:
    """Refuses a value of an argument by name."""
    if not any(value is each or (isinstance(value, str) and value == each) for each in supported):
        raise ValueError(f"strida.numpy.{function} does not support {name}={value!r}")


def refuse_name(module: str, name: str) -> NoReturn:
    """For a module's `__getattr__`."""
    theirs = getattr(numpy, module.removeprefix("strida.numpy."), numpy)
    if not name.startswith("_") and name in dir(theirs):
        raise AttributeError(f"{module} does not support NumPy's '{name}'")
    raise AttributeError(f"module '{module}' has no attribute '{name}'")


def axis_of(function: str, axis: int, ndim: int) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise st.AxisError(f"{function}: axis {axis} is out of range for {ndim} dimensions")
    return operator.index(axis) % ndim


def integers(values: Any) -> tuple[int, ...]:
    """One integer or several, as a tuple."""
    is_several = isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0
    return tuple(map(operator.index, values if is_several else [values]))


def axes_of(function: str, axis: AxesLike, ndim: int) -> tuple[int, ...]:
    return tuple(
        axis_of(function, each, ndim) for each in integers(range(ndim) if axis is None else axis)
    )


def along(axis: int, index: object) -> tuple[Any, ...]:
    """The key that indexes one axis, which is not negative."""
    return (slice(None),) * axis + (index,)


def _dtypes_within(items: Any) -> set[Any]:
    if isinstance(items, list | tuple):
        return set().union(*map(_dtypes_within, items))
    return {getattr(items, "dtype", type(items))}


def asarray(
    a: ArrayLike,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> ndarray:
    """It shares the argument's memory if it can. Host data goes to the default device."""
    if order is not None:
        return _in_order(asarray(a, dtype, device=device, copy=copy), order, copy)
    if isinstance(a, numpy.generic):  # As a number it needs no transfer, which a trace refuses.
        return asarray(asarray(a.item(), a.dtype, device=device), dtype)
    if isinstance(a, st.Tensor):
        if type(a).__name__ == "generic":
            copy = True
        elif dtype is None and device is None and not copy:
            return a if type(a) is not st.Tensor else wrap(a)  # type: ignore[return-value]
    elif device is None and not isinstance(a, list | tuple):
        is_on_host = not hasattr(a, "__dlpack_device__") or a.__dlpack_device__()[0] == 1
        device = st.default_device() if is_on_host else None
    wanted = maybe_dtype(dtype)
    is_real = wanted not in (None, st.bool, st.complex64, st.complex128)
    if is_real and getattr(getattr(a, "dtype", None), "kind", "") == "c":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, numpy.exceptions.ComplexWarning, stacklevel=2)
        a, copy = a.real, True
    made = st.asarray(a, wanted, device=device, copy=copy)
    if wanted is None and isinstance(a, list | tuple) and made.dtype in _NARROW:
        # Beside a wide integer, NumPy widens these.
        return asarray(a, result_type(*_dtypes_within(a)), device=device)
    return made if made is a and type(a) is not st.Tensor else wrap(made)


def is_row_major(a: ndarray) -> bool:
    steps = [math.prod(a.shape[axis + 1 :]) * a.itemsize for axis in range(a.ndim)]
    return a.size == 0 or all(
        n == 1 or s == t for n, s, t in zip(a.shape, a.strides, steps, strict=True)
    )


def is_by_columns(function: str, a: ndarray | None, order: str | None) -> bool:
    """Whether an order means column-major, for an array that 'A' and 'K' may refer to."""
    allow(function, "order", order, None, "C", "F", *("AK" if a is not None else ""))
    if a is None or order in ("C", "F", None):
        return order == "F"
    return a.ndim > 1 and not is_row_major(a) and is_row_major(a.T)


def _in_order(a: ndarray, order: str, copy: bool | None) -> ndarray:
    allow("asarray", "order", order, *"CFAK")
    rows = a.T if order == "F" else a
    if order in "AK" or is_row_major(rows):
        return a
    if copy is False:
        raise ValueError(f"asarray: order {order!r} needs a copy, but copy is False")
    rows = wrap(st.asarray(rows, copy=True))
    return rows.T if order == "F" else rows


def operand(a: ArrayLike) -> ndarray:
    """As `asarray`, for what is only read: a scalar is not copied."""
    return a if isinstance(a, st.Tensor) and type(a) is not st.Tensor else asarray(a)  # type: ignore[return-value]


def beside(other: st.Tensor, a: ArrayLike, dtype: DTypeLike = None) -> ndarray:
    """As `operand`, with host data on the device of another array."""
    if isinstance(a, st.Tensor):
        return operand(a) if dtype is None else asarray(a, dtype)
    return asarray(a, dtype, device=other.device)


def operands(*values: ArrayLike) -> list[ndarray]:
    """Arrays, with host data on the device of the first that is one already."""
    first = next((each for each in values if isinstance(each, st.Tensor)), None)
    return [asarray(each) if first is None else beside(first, each) for each in values]


def is_weak(value: object) -> bool:
    return type(value) in (bool, int, float, complex, st.Scalar)


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The dtype that NumPy promotes these arrays, dtypes and numbers to."""

    def for_numpy(each: Any) -> Any:
        if isinstance(each, st.Scalar):
            return NUMPY_DTYPES[_core._dtype_of(each)].type(0).item()
        if isinstance(each, st.Tensor | st.DType):
            return NUMPY_DTYPES[own_dtype(each if isinstance(each, st.DType) else each.dtype)]
        return each

    given = [for_numpy(each) for each in arrays_and_dtypes]
    if not any(each is st.bfloat16 for each in given):
        return numpy.result_type(*given)
    others = [each for each in given if each is not st.bfloat16]
    found = numpy.result_type(numpy.float16, *others)
    if found != numpy.float16:
        return found
    is_mixed = any(not is_weak(each) and numpy.result_type(each) == found for each in others)
    return numpy.dtype("float32") if is_mixed else st.bfloat16


def promoted(*values: ArrayLike, at_least: object = False) -> list[ndarray]:
    """Operands in their common dtype. `at_least=1.0` makes that floating."""
    first = next((each for each in values if isinstance(each, st.Tensor)), None)
    device = None if first is None else first.device
    held = [
        each if is_weak(each) else operand(each) if first is None else beside(first, each)
        for each in values
    ]
    dtype = result_type(*held, at_least)
    return [
        asarray(each, dtype, device=device)
        if is_weak(each)
        else each
        if each.dtype == dtype
        else asarray(each, dtype)
        for each in held
    ]


def as_floats(a: ArrayLike) -> ndarray:
    """Bools and integers become float64."""
    a = operand(a)
    return a if kind_of(a) in "fc" else asarray(a, st.float64)


def deliver(function: str, value: st.Tensor, out: Any) -> ndarray:
    """The result, or `out` once that has it."""
    if out is None:
        return result(value)
    if not isinstance(out, st.Tensor):
        raise TypeError(f"{function}: 'out' must be Strida's array, not '{type(out).__name__}'")
    if out.shape != value.shape:
        raise ValueError(f"{function}: 'out' has shape {out.shape}, and the result {value.shape}")
    st.assign([(out, value)])
    return out  # type: ignore[return-value]


def check(is_wrong: Callable[[], Any], message: str, error: type[Exception] = ValueError) -> None:
    """Raises for a fault that only the elements show. A trace cannot wait to see them."""
    if not _core._is_tracing() and is_wrong():
        raise error(message)


def to_host(a: ArrayLike) -> Any:
    """A NumPy array of the same elements, for printing and for files. Anything else is itself."""
    if not isinstance(a, st.Tensor):
        return a
    return numpy.asarray(a.to("cpu", dtype=st.float32 if a.dtype is st.bfloat16 else None))


class Info(_info.Info):
    """What the Array API's `__array_namespace_info__` tells, with NumPy's dtypes."""

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, Any]:
        return {
            kind: NUMPY_DTYPES[own] for kind, own in super().default_dtypes(device=device).items()
        }

    def dtypes(
        self, *, device: DeviceLike = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, Any]:
        return {
            name: NUMPY_DTYPES[own]
            for name, own in super().dtypes(device=device, kind=kind).items()
        }
