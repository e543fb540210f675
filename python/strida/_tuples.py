"""The functions that give several results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, overload

from . import _core
from ._core import Tensor

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._aliases import TensorLike

__all__ = [
    "Histogram",
    "JointHistogram",
    "TopK",
    "UniqueAll",
    "UniqueCounts",
    "UniqueInverse",
    "histogram",
    "histogramdd",
    "lfilter",
    "top_k",
    "unique_all",
    "unique_counts",
    "unique_inverse",
]


class Histogram(NamedTuple):
    """What `histogram` gives."""

    counts: Tensor
    edges: Tensor


class JointHistogram(NamedTuple):
    """What `histogramdd` gives."""

    counts: Tensor
    edges: tuple[Tensor, ...]


class TopK(NamedTuple):
    """What `top_k` gives."""

    values: Tensor
    indices: Tensor


class UniqueAll(NamedTuple):
    """What `unique_all` gives."""

    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    """What `unique_counts` gives."""

    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    """What `unique_inverse` gives."""

    values: Tensor
    inverse_indices: Tensor


def histogram(
    x: TensorLike,
    bins: TensorLike = 10,
    range: tuple[TensorLike, TensorLike] | None = None,
    *,
    weights: TensorLike | None = None,
    density: bool = False,
) -> Histogram:
    """Counts the elements in so many bins of one width, or between these ascending edges."""
    return Histogram(*_core._histogram([x], [bins], [range], weights, density))


def histogramdd(
    coordinates: Sequence[TensorLike],
    bins: int | Sequence[TensorLike] = 10,
    range: Sequence[tuple[TensorLike, TensorLike] | None] | None = None,
    *,
    weights: TensorLike | None = None,
    density: bool = False,
) -> JointHistogram:
    """`histogram` of points, given one operand for each coordinate."""
    each = [bins] * len(coordinates) if isinstance(bins, int) else bins
    ranges = [None] * len(coordinates) if range is None else range
    counts, *edges = _core._histogram(coordinates, each, ranges, weights, density)
    return JointHistogram(counts, tuple(edges))


@overload
def lfilter(b: TensorLike, a: TensorLike, x: TensorLike, axis: int = -1) -> Tensor: ...
@overload
def lfilter(
    b: TensorLike, a: TensorLike, x: TensorLike, axis: int = -1, *, state: TensorLike
) -> tuple[Tensor, Tensor]: ...
def lfilter(
    b: TensorLike, a: TensorLike, x: TensorLike, axis: int = -1, *, state: TensorLike | None = None
) -> Any:
    """A recursive filter along an axis, as SciPy's. Given a state, it also gives the next."""
    found = _core._lfilter(b, a, x, axis, state)
    return found[0] if state is None else found


def top_k(x: TensorLike, k: int, axis: int = -1, *, largest: bool = True) -> TopK:
    """The `k` largest or smallest elements along an axis, best first, and their indices."""
    return TopK(*_core._top_k(x, k, axis, largest))


def unique_all(x: TensorLike) -> UniqueAll:
    """`unique_values`, where each first occurs, which each element is, and how often."""
    return UniqueAll(*_core._unique_all(x))


def unique_counts(x: TensorLike) -> UniqueCounts:
    """`unique_values`, and how often each occurs."""
    return UniqueCounts(*_core._unique_counts(x))


def unique_inverse(x: TensorLike) -> UniqueInverse:
    """`unique_values`, and for each element of `x` the position of its value."""
    return UniqueInverse(*_core._unique_inverse(x))


for _type in (Histogram, JointHistogram, TopK, UniqueAll, UniqueCounts, UniqueInverse):
    _type.__module__ = "strida"  # For pickles.
