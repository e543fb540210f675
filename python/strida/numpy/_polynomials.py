"""Polynomials, whose coefficients go from the highest power down."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import strida as st

from . import linalg
from ._base import (
    ArrayLike,
    as_floats,
    asarray,
    beside,
    integers,
    kind_of,
    operand,
    operands,
    promoted,
    result,
    wrap,
)
from ._creation import arange, eye, ones, vander
from ._dtypes import finfo
from ._indexing import flatnonzero
from ._math import allclose, array_equal
from ._products import convolve, outer
from ._shapes import atleast_1d, concatenate, trim_zeros
from ._sorting import sort

if TYPE_CHECKING:
    from ._array import ndarray


def polyval(p: ArrayLike, x: ArrayLike) -> ndarray:
    return result(st.polyval(*promoted(*operands(p, x))))


def _aligned(a1: ArrayLike, a2: ArrayLike) -> list[ndarray]:
    both = [atleast_1d(a) for a in operands(a1, a2)]
    return [wrap(st.pad(a, (max(map(len, both)) - len(a), 0))) for a in both]


def polyadd(a1: ArrayLike, a2: ArrayLike) -> ndarray:
    first, second = _aligned(a1, a2)
    return first + second


def polysub(a1: ArrayLike, a2: ArrayLike) -> ndarray:
    first, second = _aligned(a1, a2)
    return first - second


def _without_leading_zeros(p: ndarray) -> ndarray:
    trimmed = trim_zeros(atleast_1d(p), "f")
    return trimmed if trimmed.size else atleast_1d(p)[-1:]


def polymul(a1: ArrayLike, a2: ArrayLike) -> ndarray:
    first, second = map(_without_leading_zeros, operands(a1, a2))
    return convolve(first, second)


def polydiv(u: ArrayLike, v: ArrayLike) -> tuple[ndarray, ndarray]:
    u, v = map(atleast_1d, promoted(*operands(u, v), at_least=1.0))
    count = len(u) - len(v) + 1
    if count < 1:
        return wrap(st.zeros(1, dtype=u.dtype, device=u.device)), u.copy()
    # Long division is a filter whose feedback is the divisor.
    quotient = asarray(st.lfilter(st.ones_like(v[:1]), v, u[:count]), u.dtype)
    rest = (u - convolve(quotient, v))[min(count, len(u) - 1) :]
    while len(rest) > 1 and allclose(rest[0], 0, rtol=1e-14):
        rest = rest[1:]
    return quotient, rest


def _times(function: str, m: int) -> range:
    if m < 0:
        raise ValueError(f"{function}: the order {m} is negative")
    return range(m)


def polyder(p: ArrayLike, m: int = 1) -> ndarray:
    p = operand(p)
    for _ in _times("polyder", m):
        p = p[:-1] * arange(len(p) - 1, 0, -1, device=p.device)
    return operand(p)


def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> ndarray:
    p = operand(p)
    constants = atleast_1d(beside(p, 0.0 if k is None else k))
    for i in _times("polyint", m):
        constant = constants[i if len(constants) > 1 else 0]
        p = concatenate([p / arange(len(p), 0, -1, device=p.device), constant[None]])
    return operand(p)


def poly(seq_of_zeros: ArrayLike) -> Any:
    zeros = atleast_1d(seq_of_zeros)
    zeros = linalg.eigvals(zeros) if zeros.ndim == 2 else as_floats(zeros)
    if zeros.size == 0:
        return 1.0
    found = ones(1, zeros.dtype, device=zeros.device)
    for zero in zeros:
        found = wrap(st.pad(found, (0, 1))) - zero * st.pad(found, (1, 0))
    is_real = kind_of(zeros) == "c" and array_equal(sort(zeros), sort(zeros.conj()))
    return found.real.copy() if is_real else found


def roots(p: ArrayLike) -> ndarray:
    p = as_floats(atleast_1d(p))
    places = integers(flatnonzero(p))
    if not places:
        return p[:0].real
    inner = p[places[0] : places[-1] + 1]
    companion = eye(len(inner) - 1, k=-1, dtype=p.dtype, device=p.device)
    companion[:1] = -inner[1:] / inner[0]
    found = wrap(st.pad(linalg.eigvals(companion), (0, len(p) - places[-1] - 1)))
    return found.real if kind_of(p) == "f" and not found.imag.any() else found


def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike = None,
    cov: bool | str = False,
) -> Any:
    x, y = map(as_floats, operands(x, y))
    rcond = len(x) * finfo(x).eps if rcond is None else rcond
    left, right = vander(x, _times("polyfit", deg).stop + 1), y
    if w is not None:
        weights = beside(x, w)
        left, right = left * weights[:, None], (right.T * weights).T
    scale = linalg.norm(left, axis=0)
    left = left / scale
    solution, residuals, rank, values = linalg.lstsq(left, right, rcond)
    coefficients = (solution.T / scale).T
    if full:
        return coefficients, residuals, rank, values, rcond
    if not cov:
        return coefficients
    base = linalg.inv(left.T @ left) / outer(scale, scale)
    factor = 1 if cov == "unscaled" else residuals / (len(x) - deg - 1)
    return coefficients, (base if y.ndim == 1 else base[..., None]) * factor
