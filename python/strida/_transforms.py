"""Derivatives of a function, and the function for many arguments at once.

The function is traced at each call, so `compile` what you call often. It may write in place to
tensors that it makes, and use masks and loops, but may not write to its arguments or to what it
captures. A tree is tensors and numbers, alone or in tuples, lists and dicts.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from . import _core
from ._core import Tensor

__all__ = [
    "checkpoint",
    "custom_vjp",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
]

P = ParamSpec("P")
R = TypeVar("R")


def _like(name: str, function: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    if not callable(function):
        raise TypeError(f"{name}: '{type(function).__name__}' is not a function")
    return lambda wrapper: functools.wraps(function, updated=())(wrapper)


def _split(
    name: str,
    function: Callable[..., Any],
    positions: Sequence[int],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> tuple[Callable[[Any], Any], tuple[Any, ...]]:
    """The function of a tuple of the arguments at some positions, and that tuple."""
    for position in positions:
        if not -len(args) <= position < len(args):
            raise TypeError(
                f"{name}: there is no argument {position} among {len(args)} by position"
            )
    if len({position % len(args) for position in positions}) != len(positions):
        raise ValueError(f"{name}: argnums {tuple(positions)} names an argument twice")

    def of_chosen(chosen: Any) -> Any:
        given = list(args)
        for position, value in zip(positions, chosen, strict=True):
            given[position] = value
        return function(*given, **kwargs)

    return of_chosen, tuple(args[position] for position in positions)


def stop_gradient(x: R, /) -> R:
    """The same tree, with a derivative of zero."""
    stopped: R = _core._stop_gradient(x)
    return stopped


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Makes a function that gives what `function` gives, and its gradient.

    That is by argument `argnums`, which is a tree; or for several, a tuple of gradients. `function`
    gives a real 0-d tensor, or with `has_aux`, a pair of that and any tree.

    Ties in `max` share the gradient, and `abs` and the norms have 0 at 0. A branch that `where`
    does not take adds nothing, even where its slope is NaN. For a complex `x`,
    `x - rate * gradient` descends. An operation that has no derivative raises `TraceError`.
    """
    positions = tuple(argnums) if isinstance(argnums, Sequence) else (operator.index(argnums),)

    @_like("grad", function)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        of_chosen, chosen = _split("grad", function, positions, args, kwargs)

        def checked(given: Any) -> Any:
            result = of_chosen(given)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError("grad: with has_aux, the function must give a pair")
            loss = result[0] if has_aux else result
            if loss is None or isinstance(loss, tuple | list | dict):
                raise TypeError(
                    f"grad: the function must give one number, not a '{type(loss).__name__}': "
                    "for more beside it, use has_aux"
                )
            return result

        value, gradients = _core._value_and_grad(checked, chosen)
        return value, gradients if isinstance(argnums, Sequence) else gradients[0]

    return both


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, for the gradient alone, or with `has_aux`, for `(gradient, aux)`."""
    both = value_and_grad(function, argnums, has_aux)

    @_like("grad", function)
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of


def jvp(function: Callable[..., R], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[R, R]:
    """`function(*primals)`, and its derivative along `tangents`, which are like them.

    It is the one derivative that goes through `while_loop`.
    """
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise TypeError("jvp: primals and tangents are tuples, with an item for each argument")
    return _core._jvp(lambda given: function(*given), tuple(primals), tuple(tangents))


def vjp(function: Callable[..., R], *primals: Any) -> tuple[R, Callable[[Any], tuple[Any, ...]]]:
    """`function(*primals)`, and a function that multiplies a cotangent by its Jacobian.

    That takes a tree like the result, gives a tuple like `primals`, and may be called many times.
    """
    return _core._vjp(lambda given: function(*given), primals)


def jacobian(function: Callable[..., Any], argnums: int = 0) -> Callable[..., Tensor]:
    """Makes a function that gives the derivative of each result element by each of an argument.

    Both are real tensors. It has the axes of the one and then of the other.
    """
    position = operator.index(argnums)

    @_like("jacobian", function)
    def matrix(*args: Any, **kwargs: Any) -> Tensor:
        return _core._jacobian(*_split("jacobian", function, (position,), args, kwargs))

    return matrix


def hessian(function: Callable[..., Any], argnums: int = 0) -> Callable[..., Tensor]:
    """The `jacobian` of the `jacobian`."""
    return jacobian(jacobian(function, argnums), argnums)


def vmap(
    function: Callable[..., R], in_axes: int | Sequence[int | None] = 0, out_axis: int = 0
) -> Callable[..., R]:
    """Makes a function that gives `function` of each slice of its arguments, stacked.

    `in_axes` is the axis to map over: one for all the arguments by position, or one for each, with
    None for one that is the same throughout. Arguments by name are never mapped. Each operation
    runs once, for all slices: one that cannot raises `TraceError`, and nothing becomes a loop.
    """

    @_like("vmap", function)
    def mapped(*args: Any, **kwargs: Any) -> R:
        axes = tuple(in_axes) if isinstance(in_axes, Sequence) else (in_axes,) * len(args)
        if len(axes) != len(args):
            raise ValueError(f"vmap: in_axes has {len(axes)} items for {len(args)} arguments")
        own = {i: operator.index(axis) for i, axis in enumerate(axes) if axis is not None}
        of_chosen, chosen = _split("vmap", function, list(own), args, kwargs)
        result: R = _core._vmap(of_chosen, chosen, tuple(own.values()), out_axis)
        return result

    return mapped


def checkpoint(function: Callable[P, R]) -> Callable[P, R]:
    """Makes the same function, of which a gradient keeps only what it reads, and runs it again."""

    @_like("checkpoint", function)
    def recomputed(*args: P.args, **kwargs: P.kwargs) -> R:
        result: R = _core._checkpoint(lambda _: function(*args, **kwargs))
        return result

    return recomputed


def custom_vjp(
    forward: Callable[..., tuple[R, Any]], backward: Callable[[Any, R], Any]
) -> Callable[..., R]:
    """Makes a function with a gradient of your own.

    `forward(*args)` gives a pair: the result, and anything to keep. `backward(kept, cotangent)`
    gives a gradient for each floating tensor among the arguments by position, in order. An argument
    that is a plain number, and any by name, is passed on as it is. `jvp` does not go through it.
    """

    @_like("custom_vjp", forward)
    def with_rule(*args: Any, **kwargs: Any) -> R:
        trees = [i for i, arg in enumerate(args) if isinstance(arg, Tensor | tuple | list | dict)]
        of_chosen, chosen = _split("custom_vjp", forward, trees, args, kwargs)
        kept = []

        def first(given: Any) -> Any:
            both = of_chosen(given)
            if not isinstance(both, tuple) or len(both) != 2:
                raise TypeError(
                    "custom_vjp: forward must give a pair: the result, and what to keep"
                )
            kept.append(both[1])
            return both[0]

        result: R = _core._custom_vjp(first, lambda cotangent: backward(kept[0], cotangent), chosen)
        return result

    return with_rule
