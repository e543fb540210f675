"""`numpy.fft`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import strida as st

from ._base import ArrayLike, AxesLike, DeviceLike, as_floats, deliver, operand, refuse_name, wrap

if TYPE_CHECKING:
    from ._array import ndarray


def __getattr__(name: str) -> Any:
    refuse_name(__name__, name)


def fft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None
) -> ndarray:
    return deliver("fft", st.fft.fft(as_floats(a), n, axis, norm), out)


def ifft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None
) -> ndarray:
    return deliver("ifft", st.fft.ifft(as_floats(a), n, axis, norm), out)


def rfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None
) -> ndarray:
    return deliver("rfft", st.fft.rfft(as_floats(a), n, axis, norm), out)


def irfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None
) -> ndarray:
    return deliver("irfft", st.fft.irfft(as_floats(a), n, axis, norm), out)


def hfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None
) -> ndarray:
    return deliver("hfft", st.fft.hfft(as_floats(a), n, axis, norm), out)


def ihfft(
    a: ArrayLike, n: int | None = None, axis: int = -1, norm: Any = None, out: Any = None
) -> ndarray:
    return deliver("ihfft", st.fft.ihfft(as_floats(a), n, axis, norm), out)


def fftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return deliver("fftn", st.fft.fftn(as_floats(a), s, axes, norm), out)


def fft2(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return fftn(a, s, axes, norm, out)


def ifftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return deliver("ifftn", st.fft.ifftn(as_floats(a), s, axes, norm), out)


def ifft2(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return ifftn(a, s, axes, norm, out)


def rfftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return deliver("rfftn", st.fft.rfftn(as_floats(a), s, axes, norm), out)


def rfft2(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return rfftn(a, s, axes, norm, out)


def irfftn(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return deliver("irfftn", st.fft.irfftn(as_floats(a), s, axes, norm), out)


def irfft2(
    a: ArrayLike,
    s: Sequence[int] | None = None,
    axes: Sequence[int] = (-2, -1),
    norm: Any = None,
    out: Any = None,
) -> ndarray:
    return irfftn(a, s, axes, norm, out)


def fftfreq(n: int, d: float = 1.0, device: DeviceLike = None) -> ndarray:
    return wrap(st.fft.fftfreq(n, d, device=device))


def rfftfreq(n: int, d: float = 1.0, device: DeviceLike = None) -> ndarray:
    return wrap(st.fft.rfftfreq(n, d, device=device))


def fftshift(x: ArrayLike, axes: AxesLike = None) -> ndarray:
    return wrap(st.fft.fftshift(operand(x), axes))


def ifftshift(x: ArrayLike, axes: AxesLike = None) -> ndarray:
    return wrap(st.fft.ifftshift(operand(x), axes))
