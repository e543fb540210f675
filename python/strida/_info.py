from . import _core
from ._core import Device, DType

# The standard has no 16-bit floats, and its lists may name nothing else.
_STANDARD = [dtype for dtype in DType if dtype not in (DType.float16, DType.bfloat16)]


class Info:
    """What the standard's `__array_namespace_info__` tells of Strida."""

    def capabilities(self) -> dict[str, bool | int]:
        """The optional parts of the standard that Strida has."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Device:
        """Where new tensors go when no device is given."""
        return _core.default_device()

    def devices(self) -> tuple[Device, ...]:
        """Every usable device, the CPU first."""
        return tuple(_core.devices())

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """The dtypes of new tensors, which are the same on every device."""
        Device(device or "cpu")
        return {
            "real floating": DType.float64,
            "complex floating": DType.complex128,
            "integral": DType.int64,
            "indexing": DType.int64,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes by name: all of them, or those of some kinds."""
        Device(device or "cpu")
        return {d.name: d for d in _STANDARD if kind is None or _core.isdtype(d, kind)}


def __array_namespace_info__() -> Info:
    """The standard's way to ask for devices, dtypes and capabilities."""
    return Info()
