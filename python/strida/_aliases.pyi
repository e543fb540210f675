from collections.abc import Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias

from typing_extensions import Buffer

from ._core import DType, Tensor

class _SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...

class _NumPyDType(Protocol):
    @property
    def name(self) -> str: ...

TensorLike: TypeAlias = Tensor | complex | Buffer | list[Any] | tuple[Any, ...] | range
Nested: TypeAlias = TensorLike | _SupportsDLPack | Sequence[Nested]
DTypeLike: TypeAlias = DType | str | type | _NumPyDType
_Entry: TypeAlias = SupportsIndex | slice | EllipsisType | Tensor | Buffer | Sequence[Any] | None
Key: TypeAlias = _Entry | tuple[_Entry, ...]
