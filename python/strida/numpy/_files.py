"""Files and printing. NumPy reads and writes the text, so the elements pass through the host."""

from __future__ import annotations

import os
from typing import Any

import numpy

import strida as st

from ._base import ArrayLike, allow, asarray, operand, to_host


def load(file: Any, *, allow_pickle: bool = False) -> Any:
    """An array, or for a `.npz` file a dict of them. Nothing is ever unpickled."""
    allow("load", "allow_pickle", allow_pickle, False)
    found = numpy.load(file)
    if isinstance(found, numpy.ndarray):
        return asarray(found)
    with found:
        return _Archive({name: asarray(found[name]) for name in found.files})


class _Archive(dict[str, Any]):
    @property
    def files(self) -> list[str]:
        return list(self)

    def close(self) -> None:
        """The file is closed already."""

    def __enter__(self) -> _Archive:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _with_suffix(file: str | os.PathLike[str], suffix: str) -> str:
    return os.fspath(file).removesuffix(suffix) + suffix


def save(file: Any, arr: ArrayLike) -> None:
    if hasattr(file, "write"):
        return numpy.save(file, to_host(operand(arr)))
    st.save(_with_suffix(file, ".npy"), operand(arr))


def _members(args: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    numbered = {f"arr_{i}": a for i, a in enumerate(args)}
    return {name: to_host(operand(a)) for name, a in dict(**numbered, **named).items()}


def savez(file: Any, *args: ArrayLike, **kwds: ArrayLike) -> None:
    numpy.savez(file, **_members(args, kwds))


def savez_compressed(file: Any, *args: ArrayLike, **kwds: ArrayLike) -> None:
    numpy.savez_compressed(file, **_members(args, kwds))


def savetxt(fname: Any, X: ArrayLike, *args: Any, **options: Any) -> None:
    numpy.savetxt(fname, to_host(operand(X)), *args, **options)


def loadtxt(*args: Any, **options: Any) -> Any:
    return asarray(numpy.loadtxt(*args, **options))


def genfromtxt(*args: Any, **options: Any) -> Any:
    return asarray(numpy.genfromtxt(*args, **options))


def fromfile(*args: Any, **options: Any) -> Any:
    return asarray(numpy.fromfile(*args, **options))


def fromstring(*args: Any, **options: Any) -> Any:
    return asarray(numpy.fromstring(*args, **options))


def array2string(a: ArrayLike, *args: Any, **options: Any) -> str:
    return numpy.array2string(to_host(a), *args, **options)


def array_repr(arr: ArrayLike, *args: Any, **options: Any) -> str:
    return numpy.array_repr(to_host(arr), *args, **options)


def array_str(a: ArrayLike, *args: Any, **options: Any) -> str:
    return numpy.array_str(to_host(a), *args, **options)
