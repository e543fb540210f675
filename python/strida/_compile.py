"""Tracing a function once, and replaying it at the device's own pace."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast, overload

from . import _core
from ._core import Scalar, Tensor

__all__ = ["Compiled", "compile", "fori_loop", "scan", "while_loop"]

P = ParamSpec("P")
R = TypeVar("R")
Carry = TypeVar("Carry")


class Compiled(Generic[P, R]):
    """What `compile` gives. Any thread may call it."""

    def __init__(self, function: Callable[P, R], *, check: bool = False) -> None:
        if not callable(function):
            raise TypeError(f"compile: '{type(function).__name__}' is not a function")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._traces = _core._Traces(check)
        self._static_numbers: dict[object, int] = {}

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = self._traces.call(self._function, args, kwargs, self._static_numbers, self)
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> str:
        """The trace for these arguments, and the kernels of each statement. It writes nothing."""
        return self._traces.explain(self._function, args, kwargs, self._static_numbers)

    def _name_of(self, position: int, args: tuple[object, ...], kwargs: dict[str, object]) -> str:
        if position >= len(args):
            return repr(list(kwargs)[position - len(args)])
        try:
            names = inspect.getfullargspec(inspect.unwrap(self._function)).args
        except TypeError:
            names = []
        names = names[1:] if inspect.ismethod(self._function) else names
        return repr(names[position]) if position < len(names) else str(position)


@overload
def compile(function: Callable[P, R], *, check: bool = False) -> Compiled[P, R]: ...
@overload
def compile(*, check: bool = False) -> Callable[[Callable[P, R]], Compiled[P, R]]: ...
def compile(function: Callable[P, R] | None = None, *, check: bool = False) -> Any:
    """Makes a function that gives what `function` gives, in-place writes and masks included.

    It is traced once for each signature of its arguments, and later calls replay that: on CUDA as
    one graph. Tensors, `Scalar`s and `Key`s, also in tuples, lists and dicts, may differ at each
    call. Any other argument is static: a new value is a new trace. What cannot be replayed, such as
    reading an element, raises `TraceError` before anything is written.

    With `check` it is traced at every call, and raises if the trace differs from the first. That
    finds a captured number that has changed, or a captured variable that was rebound.
    """
    if function is None:
        return functools.partial(Compiled, check=check)
    return Compiled(function, check=check)


_Bound = int | Scalar | Tensor
_NO_CARRY: Any = object()


@overload
def fori_loop(begin: _Bound, end: _Bound, body: Callable[[Tensor], object]) -> None: ...
@overload
def fori_loop(
    begin: _Bound, end: _Bound, body: Callable[[Tensor, Carry], Carry | None], carry: Carry
) -> Carry: ...
def fori_loop(begin: _Bound, end: _Bound, body: Any, carry: Any = _NO_CARRY) -> Any:
    """`for i in range(begin, end): carry = body(i, carry)`, or with no carry, `body(i)`.

    The body is traced once, and `i` is a 0-d int64 tensor. A carry is tensors and numbers, alone or
    in tuples, lists and dicts; each keeps its shape and dtype. The body may also write in place.
    """
    return _core._fori_loop(begin, end, body, () if carry is _NO_CARRY else (carry,))


def while_loop(
    test: Callable[[Carry], Tensor], body: Callable[[Carry], Carry | None], carry: Carry
) -> Carry:
    """`while test(carry): carry = body(carry)`, where the test gives one element.

    The two are traced once, as in `fori_loop`. On CUDA the host does not wait for the test.
    """
    return cast(Carry, _core._while_loop(test, body, carry))


def scan(
    body: Callable[[Carry, Any], tuple[Carry, Any]], carry: Carry, xs: Any
) -> tuple[Carry, Any]:
    """`carry, y = body(carry, x)` for each `x` along the first axis of `xs`.

    It gives the last carry, and every `y` along a new first axis. The body is traced once, as in
    `fori_loop`, and `xs` and `y` may be several tensors, as a carry may.
    """
    return cast(tuple[Carry, Any], _core._scan(body, carry, xs))
