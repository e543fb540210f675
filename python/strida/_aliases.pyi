from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias

from typing_extensions import Buffer

from ._core import DType, Scalar, Tensor

class _SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...

class _SupportsArray(Protocol):
    def __array__(self) -> Any: ...

class _SupportsArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...

class _NumPyDType(Protocol):
    @property
    def name(self) -> str: ...

_Foreign: TypeAlias = Buffer | _SupportsArray | _SupportsArrayInterface
TensorLike: TypeAlias = Tensor | Scalar | complex | _Foreign | list[Any] | tuple[Any, ...] | range
Nested: TypeAlias = TensorLike | _SupportsDLPack | Sequence[Nested]
DTypeLike: TypeAlias = DType | str | type | _NumPyDType
_Entry: TypeAlias = SupportsIndex | slice | EllipsisType | Tensor | Buffer | Sequence[Any] | None
Key: TypeAlias = _Entry | tuple[_Entry, ...]
