"""Random numbers with no hidden state: an element depends on the key and its position alone."""

from __future__ import annotations

import dataclasses
import numbers
import operator
from typing import TYPE_CHECKING, cast

from . import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._aliases import DTypeLike, TensorLike
    from ._core import Device, Tensor

__all__ = ["Key", "choice", "integers", "normal", "permutation", "uniform"]


def _word(what: str, number: int) -> int:
    if isinstance(number, _core.Scalar):  # Under `compile` it has no value yet.
        return number
    if not 0 <= operator.index(number) < 2**64:
        raise ValueError(f"Key: the {what} {number} is not from 0 to 2**64 - 1")
    return operator.index(number)


def _bits(key: Key) -> int:
    if not isinstance(key, Key):
        raise TypeError(f"random: '{type(key).__name__}' is not a Key: say Key(seed)")
    return key.bits


@dataclasses.dataclass(frozen=True)
class Key:
    """Names one stream of Philox4x32-10. The same key gives the same numbers, so use each once."""

    bits: int

    def __post_init__(self) -> None:
        _word("seed", self.bits)

    def child(self, number: int | _core.Scalar) -> Key:
        """A new key for each number, such as a step's."""
        return Key(_core._child_key(self.bits, _word("number", cast(int, number))))

    def split(self, count: int = 2) -> list[Key]:
        """The first `count` children."""
        return [self.child(number) for number in range(_word("count", count))]


def uniform(
    key: Key,
    shape: int | Sequence[int],
    low: float = 0.0,
    high: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
) -> Tensor:
    """Floats in [low, high), by default float64. The bits are the same on every device."""
    return _core._uniform(_bits(key), shape, low, high, dtype=dtype, device=device)


def normal(
    key: Key,
    shape: int | Sequence[int],
    mean: float = 0.0,
    deviation: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
) -> Tensor:
    """Gaussian floats, by default float64."""
    return _core._normal(_bits(key), shape, mean, deviation, dtype=dtype, device=device)


def integers(
    key: Key,
    shape: int | Sequence[int],
    low: int,
    high: int,
    *,
    dtype: DTypeLike | None = None,
    device: Device | str | None = None,
) -> Tensor:
    """Integers in [low, high), by default int64, the same on every device."""
    return _core._integers(_bits(key), shape, low, high, dtype=dtype, device=device)


def permutation(
    key: Key, x: int | TensorLike, axis: int = 0, *, device: Device | str | None = None
) -> Tensor:
    """The numbers below `x` in a random order; or for a tensor, its slices along an axis."""
    if isinstance(x, numbers.Integral):
        return _core._permutation(_bits(key), int(x), device)
    x = _core.asarray(x, device=device)
    return _core.take(x, permutation(key, _length(x, axis), device=x.device), axis)


def choice(
    key: Key,
    x: int | TensorLike,
    shape: int | Sequence[int] = (),
    *,
    replace: bool = True,
    weights: TensorLike | None = None,
    axis: int = 0,
    device: Device | str | None = None,
) -> Tensor:
    """Draws numbers below `x`; or for a tensor, its slices along an axis, as `take` gives them.

    No weight is negative, and without `replace` enough are positive.
    """
    if isinstance(x, numbers.Integral):
        shares = None if weights is None else _core.asarray(weights, device=device)
        return _core._choice(_bits(key), int(x), shape, replace, shares, device)
    x = _core.asarray(x, device=device)
    drawn = choice(key, _length(x, axis), shape, replace=replace, weights=weights, device=x.device)
    return _core.take(x, drawn, axis)


def _length(x: Tensor, axis: int) -> int:
    return len(_core.moveaxis(x, axis, 0))
