import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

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
        _core._enter_fused()
        try:
            result = function(*args, **kwargs)
        except BaseException:
            _core._leave_fused(has_raised=True)
            raise
        _core._leave_fused(has_raised=False)
        return result

    return fused
