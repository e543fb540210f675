"""The functions that give named tuples."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from . import _core
from ._core import Tensor

if TYPE_CHECKING:
    from ._aliases import TensorLike

__all__ = [
    "TopK",
    "UniqueAll",
    "UniqueCounts",
    "UniqueInverse",
    "top_k",
    "unique_all",
    "unique_counts",
    "unique_inverse",
]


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


for _type in (TopK, UniqueAll, UniqueCounts, UniqueInverse):
    _type.__module__ = "strida"  # For pickles.
