import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from . import _core

P = ParamSpec("P")
R = TypeVar("R")


def fuse(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function record its calls of Strida, and run them as fused kernels when it returns.

    The function runs as plain Python on every call, so it may branch, loop and write in place. A
    recorded value is computed sooner only if it is read, or if what it reads is about to be written
    or handed to another library. One that is dropped is never stored.
    """

    @functools.wraps(function)
    def fused(*args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, _core._call_fused(function, args, kwargs))

    return fused
