"""Element-wise functions that are no ufuncs, and calculus on samples."""

from __future__ import annotations

import math
from collections.abc import Callable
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
    axes_of,
    axis_of,
    beside,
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
from ._elementwise import (
    absolute,
    arctan2,
    isinf,
    isnan,
    maximum,
    minimum,
    rint,
    signbit,
    sin,
    trunc,
)
from ._indexing import where
from ._shapes import broadcast_arrays, concatenate, moveaxis, ndim, ravel

if TYPE_CHECKING:
    from ._array import ndarray

_PLAIN = (int, float, complex, numpy.generic)


def real(val: ArrayLike) -> Any:
    return val.real if isinstance(val, _PLAIN) else operand(val).real


def imag(val: ArrayLike) -> Any:
    return val.imag if isinstance(val, _PLAIN) else operand(val).imag


@st.fuse
def angle(z: ArrayLike, deg: bool = False) -> Any:
    radians = arctan2(imag(z), real(z))
    return radians * (180 / math.pi) if deg else radians


def iscomplexobj(x: ArrayLike) -> bool:
    return kind_of(operand(x)) == "c"


def isrealobj(x: ArrayLike) -> bool:
    return not iscomplexobj(x)


def iscomplex(x: ArrayLike) -> ndarray:
    return operand(x).imag != 0


def isreal(x: ArrayLike) -> ndarray:
    return operand(x).imag == 0


def real_if_close(a: ArrayLike, tol: float = 100) -> ndarray:
    a = operand(a)
    if kind_of(a) != "c":
        return a
    return a.real if (abs(a.imag) < (st.finfo(a).eps * tol if tol > 1 else tol)).all() else a


def isscalar(element: object) -> bool:
    return numpy.isscalar(element)


@st.fuse
def isposinf(x: ArrayLike, out: Any = None) -> ndarray:
    return deliver("isposinf", operand(isinf(x) & ~signbit(x)), out)


@st.fuse
def isneginf(x: ArrayLike, out: Any = None) -> ndarray:
    return deliver("isneginf", operand(isinf(x) & signbit(x)), out)


def fix(x: ArrayLike, out: Any = None) -> Any:
    return trunc(x, out=out)


def _by_parts(work: Callable[[ndarray], ndarray], z: ndarray) -> ndarray:
    made = wrap(st.empty_like(z))
    made.real, made.imag = work(z.real), work(z.imag)
    return made


@st.fuse
def round(a: ArrayLike, decimals: int = 0, out: Any = None) -> Any:
    if isinstance(a, _PLAIN) and out is None:
        return numpy.round(a, decimals)
    a = operand(a)
    scale = 10.0 ** abs(decimals)
    if kind_of(a) == "c":
        return deliver("round", _by_parts(lambda part: round(part, decimals), a), out)
    if kind_of(a) in "iu":
        return deliver(
            "round", (a if decimals >= 0 else rint(a / scale) * scale).astype(a.dtype), out
        )
    found = (
        rint(a)
        if decimals == 0
        else rint(a * scale) / scale
        if decimals > 0
        else rint(a / scale) * scale
    )
    return deliver("round", found, out)


around = round


@st.fuse
def clip(
    a: ArrayLike,
    a_min: ArrayLike = None,
    a_max: ArrayLike = None,
    out: Any = None,
    *,
    min: ArrayLike = None,
    max: ArrayLike = None,
) -> Any:
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip: a bound is given twice")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if out is None and all(each is None or isinstance(each, _PLAIN) for each in (a, low, high)):
        return numpy.clip(a, low, high)
    a = operands(a, *(each for each in (low, high) if isinstance(each, st.Tensor)))[0]
    if all(each is None or is_weak(each) for each in (low, high)):
        dtype = result_type(a, *(each for each in (low, high) if each is not None))
        return deliver("clip", st.clip(asarray(a, dtype), low, high), out)
    raised = a if low is None else maximum(a, low)
    return deliver("clip", raised if high is None else minimum(raised, high), out)


@st.fuse
def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> ndarray:
    def finite(part: ndarray) -> ndarray:
        limits = st.finfo(part)
        part = where(part == math.inf, limits.max if posinf is None else posinf, part)
        part = where(part == -math.inf, limits.min if neginf is None else neginf, part)
        return asarray(where(isnan(part), nan, part), limits.dtype)

    a = operand(x)
    found = (
        _by_parts(finite, a) if kind_of(a) == "c" else finite(a) if kind_of(a) == "f" else a.copy()
    )
    return deliver("nan_to_num", found, None if copy else a)


@st.fuse
def sinc(x: ArrayLike) -> ndarray:
    turned = math.pi * operand(x)
    return result(where(turned == 0, 1, sin(turned) / turned))


def i0(x: ArrayLike) -> ndarray:
    return wrap(st.special.i0(as_floats(x)))


@st.fuse
def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> ndarray:
    a, b = promoted(a, b, at_least=1.0)
    found = (absolute(a - b) <= atol + rtol * absolute(b)) & ~isinf(b) | (a == b)
    return result(found | isnan(a) & isnan(b) if equal_nan else found)


@st.fuse
def allclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@st.fuse
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    a, b = operands(a1, a2)
    return a.shape == b.shape and bool(
        ((a == b) | isnan(a) & isnan(b) if equal_nan else a == b).all()
    )


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    a, b = operands(a1, a2)
    pairs = zip(a.shape[::-1], b.shape[::-1], strict=False)
    return all(i == j or 1 in (i, j) for i, j in pairs) and bool((a == b).all())


@st.fuse
def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None
) -> ndarray:
    a = operand(a)
    if n != 0 and (prepend is not None or append is not None):
        axis = axis_of("diff", axis, a.ndim)
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [beside(a, part) for part in (prepend, a, append) if part is not None]
        a = concatenate(
            [part if part.ndim else st.broadcast_to(part, edge) for part in parts], axis
        )
    return wrap(st.diff(a, axis=axis, n=n))


@st.fuse
def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> ndarray:
    flat = ravel(ary)
    parts = [beside(flat, part) for part in (to_begin, diff(flat), to_end) if part is not None]
    return concatenate(parts, None, dtype=flat.dtype)


@st.fuse
def gradient(f: ArrayLike, *varargs: ArrayLike, axis: AxesLike = None, edge_order: int = 1) -> Any:
    f = as_floats(f)
    axes = axes_of("gradient", axis, f.ndim)
    is_shared = not varargs or (len(varargs) == 1 and ndim(varargs[0]) == 0)
    spacings = (varargs or (1.0,)) * len(axes) if is_shared else varargs
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: {len(varargs)} spacings do not match {len(axes)} axes")
    slopes = tuple(
        asarray(
            st.gradient(
                f,
                step if is_weak(step) else as_floats(beside(f, step)),
                each,
                edge_order=edge_order,
            ),
            f.dtype,
        )
        for step, each in zip(spacings, axes, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


@st.fuse
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> ndarray:
    if x is None and ndim(dx) > 0:
        raise ValueError("strida.numpy.trapezoid does not support an array as dx: give x")
    y, spacing = promoted(y, dx if x is None else x, at_least=1.0)
    return result(st.trapezoid(y, spacing, axis))


@st.fuse
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: Any = None,
    right: Any = None,
    period: float | None = None,
) -> ndarray:
    x, xp, fp = (asarray(a, result_type(a, numpy.float64)) for a in operands(x, xp, fp))
    if period is not None:
        if period == 0:
            raise ValueError("interp: the period is 0")
        span = abs(period)
        order = (xp % span).argsort()
        x, xp, fp = x % span, (xp % span)[order], fp[order]
        xp, fp = (
            concatenate([xp[-1:] - span, xp, xp[:1] + span]),
            concatenate([fp[-1:], fp, fp[:1]]),
        )
    return result(st.interp(x, xp, fp, left, right))


@st.fuse
def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> ndarray:
    p = asarray(p, result_type(operand(p), period))
    steps = diff(p, axis=axis)
    is_whole = kind_of(p) in "iu"
    half = period // 2 if is_whole else period / 2
    folded = (steps + half) % period - half
    if not (is_whole and period % 2):
        folded = where((folded == -half) & (steps > 0), half, folded)
    jumps = where(abs(steps) < (period / 2 if discont is None else discont), 0, folded - steps)
    return p + st.cumulative_sum(jumps, axis, dtype=p.dtype, include_initial=True)


def _bit_places(function: str, bitorder: str, like: ndarray) -> ndarray:
    allow(function, "bitorder", bitorder, "big", "little")
    return beside(like, range(8), st.uint8)[:: -1 if bitorder == "big" else 1]


@st.fuse
def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> ndarray:
    rows = moveaxis(ravel(a) if axis is None else a, axis or 0, -1)
    if kind_of(rows) not in "biu":
        raise TypeError(f"packbits: it takes bools or integers, not {rows.dtype}")
    bits = wrap(st.pad(rows != 0, [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % 8)]))
    bits = bits.reshape(*bits.shape[:-1], bits.shape[-1] // 8, 8)
    return moveaxis(
        (bits << _bit_places("packbits", bitorder, bits)).sum(-1, st.uint8), -1, axis or 0
    )


@st.fuse
def unpackbits(
    a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> ndarray:
    rows = moveaxis(ravel(a) if axis is None else a, axis or 0, -1)
    if rows.dtype != st.uint8:
        raise TypeError(f"unpackbits: it takes uint8, not {rows.dtype}")
    length = 8 * rows.shape[-1]
    bits = (rows[..., None] >> _bit_places("unpackbits", bitorder, rows) & 1).reshape(
        *rows.shape[:-1], length
    )
    widths = [(0, 0)] * (rows.ndim - 1) + [(0, max((count or 0) - length, 0))]
    return moveaxis(st.pad(bits, widths)[..., :count], -1, axis or 0)


class vectorize:
    """Calls a function once for each element, with Python's numbers, and so at Python's pace."""

    def __init__(
        self,
        pyfunc: Callable[..., Any],
        otypes: DTypeLike = None,
        *,
        excluded: Any = (),
        signature: None = None,
    ) -> None:
        allow("vectorize", "signature", signature, None)
        self.pyfunc = pyfunc
        self._dtypes = otypes
        self._excluded = set(excluded or ())

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}
        names = [name for name in given if name not in self._excluded]
        arrays = broadcast_arrays(*(given[name] for name in names))
        found = []
        for row in zip(*(a.reshape(-1).tolist() for a in arrays), strict=True):
            given.update(zip(names, row, strict=True))
            found.append(
                self.pyfunc(
                    *(given[i] for i in range(len(args))), **{name: given[name] for name in kwargs}
                )
            )
        is_several = bool(found) and isinstance(found[0], tuple)
        columns = [list(column) for column in zip(*found, strict=True)] if is_several else [found]
        dtypes = self._dtypes or [result_type(column[0]) if column else float for column in columns]
        made = tuple(
            beside(arrays[0], column, dtype).reshape(arrays[0].shape)
            for column, dtype in zip(columns, dtypes, strict=True)
        )
        return made if is_several else made[0]
