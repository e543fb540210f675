"""Finds the argument at fault, where nanobind says only that some is."""

from __future__ import annotations

import ast
import inspect
import operator
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

from ._core import Device, Scalar, Stream, Tensor


def _is_integer(value: Any) -> bool:
    try:
        return not isinstance(value, bool) and -(2**63) <= operator.index(value) < 2**63
    except TypeError:
        return False


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | complex) or getattr(value, "ndim", None) == 0


def _is_tensor_like(value: object) -> bool:
    own = (Tensor, Scalar, list, tuple, range, bytearray, memoryview)
    protocols = ("__array__", "__array_interface__", "typecode")
    return _is_number(value) or isinstance(value, own) or any(hasattr(value, p) for p in protocols)


#: For each name in a signature: what a message calls it, and whether a value is one.
_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "None": ("None", lambda value: value is None),
    "bool": ("a bool", lambda value: isinstance(value, bool)),
    "int": ("an integer", _is_integer),
    "float": ("a real number", lambda value: _is_number(value) and not isinstance(value, complex)),
    "complex": ("a number", _is_number),
    "str": ("a string", lambda value: isinstance(value, str)),
    "Device": ("a Device", lambda value: isinstance(value, Device)),
    "Scalar": ("a Scalar", lambda value: isinstance(value, Scalar)),
    "Stream": ("a Stream", lambda value: isinstance(value, Stream)),
    "Tensor": ("a Tensor", lambda value: isinstance(value, Tensor)),
    "TensorLike": ("a tensor, a number or a list", _is_tensor_like),
    "DTypeLike": ("a dtype", lambda value: value is not None),
}
_PLURALS = {_TYPES["int"][0]: "integers", _TYPES["TensorLike"][0]: "tensors"}


def _read(annotation: ast.expr | None) -> tuple[str, Callable[[Any], bool]]:
    """A type that is not known takes anything."""
    if isinstance(annotation, ast.BinOp):
        (left, is_left), (right, is_right) = _read(annotation.left), _read(annotation.right)
        return f"{left} or {right}", lambda value: is_left(value) or is_right(value)
    if not isinstance(annotation, ast.Subscript):
        name = ast.unparse(annotation).rpartition(".")[2] if annotation else "object"
        return _TYPES.get(name, (name, lambda value: True))
    is_pair = isinstance(annotation.slice, ast.Tuple)
    item, is_item = _read(getattr(annotation.slice, "elts", [annotation.slice])[0])

    def fits(value: Any) -> bool:
        if isinstance(value, str) or not isinstance(value, Sequence):
            return False
        return len(value) == 2 and is_item(value[0]) if is_pair else all(map(is_item, value))

    items = _PLURALS.get(item, f"which each is {item}")
    return f"a {'pair' if is_pair else 'sequence'} of {items}", fits


def _parameters(arguments: ast.arguments) -> Iterator[inspect.Parameter]:
    kinds = inspect.Parameter
    leading = [(each, kinds.POSITIONAL_ONLY) for each in arguments.posonlyargs]
    leading += [(each, kinds.POSITIONAL_OR_KEYWORD) for each in arguments.args]  # type: ignore[misc]
    required = len(leading) - len(arguments.defaults)
    for position, (each, kind) in enumerate(leading):
        default = kinds.empty if position < required else None
        yield kinds(each.arg, kind, default=default, annotation=each.annotation)
    if arguments.vararg:
        yield kinds(arguments.vararg.arg, kinds.VAR_POSITIONAL, annotation=None)
    for each in arguments.kwonlyargs:
        yield kinds(each.arg, kinds.KEYWORD_ONLY, default=None, annotation=each.annotation)


def _as_called(
    caller: FrameType | None, function: str, name: str, value: object
) -> tuple[str, str]:
    """The names that the user wrote, if one of the package's own functions passed the value on."""
    while caller and caller.f_globals.get("__name__", "").startswith("strida."):
        code = caller.f_code
        own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        found = [each for each in own if each in caller.f_locals and caller.f_locals[each] is value]
        if found and not code.co_name.startswith("_") and code.co_name != "fused":
            function, name = code.co_name, name if name in found else found[0]
        caller = caller.f_back
    return function, name


def reword(error: TypeError, function: Any, values: list[object], names: tuple[str, ...]) -> None:
    """Changes the error's message. The last values were given under the names."""
    title = function.__name__
    if not str(error).startswith(f"{title}(): incompatible function arguments"):
        return
    source = re.sub(r"\\=?\d+", "...", function.__nb_signature__[-1][0])
    definition = ast.parse(f"{source}: ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    signature = inspect.Signature(list(_parameters(definition.args)))
    positional = len(values) - len(names)
    try:
        by_name = dict(zip(names, values[positional:], strict=True))
        bound = signature.bind(*values[:positional], **by_name)
    except TypeError as mismatch:
        error.args = (f"{title}: {mismatch}; it takes ({', '.join(signature.parameters)})",)
        return
    for name, value in bound.arguments.items():
        wanted, fits = _read(signature.parameters[name].annotation)
        if not fits(value):
            title, name = _as_called(sys._getframe(1), title.lstrip("_"), name, value)
            shown = repr(value) if not isinstance(value, Tensor) else "a tensor"
            shown = shown if len(shown) <= 40 else f"a '{type(value).__name__}'"
            error.args = (f"{title}: '{name}' must be {wanted}, not {shown}",)
            return
