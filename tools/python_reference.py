"""Writes docs/python-reference.md from the package's signatures and docstrings.

usage: python_reference.py [--check]

It needs the built package on PYTHONPATH.
"""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import strida as st

PAGE = Path(__file__).resolve().parent.parent / "docs/python-reference.md"
INTRODUCTION = """# Python reference

Every public function and class, as `help` describes it. The package's stubs have their types, and
[`strida.numpy`](numpy.md) has [its own list](numpy-coverage.md).
`tools/python_reference.py` writes this page."""


def parameters_of(function: Any) -> str:
    """With no annotations. A function with several forms has none to show."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return "(...)"
    bare = [
        each.replace(annotation=each.empty, default=... if is_opaque(each) else each.default)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def is_opaque(parameter: inspect.Parameter) -> bool:
    return type(parameter.default) is object


def entry(name: str, member: Any) -> str:
    is_function = callable(member) and not inspect.isclass(member)
    heading = f"`{name}{parameters_of(member) if is_function else ''}`"
    # The binding starts some docstrings with their signatures.
    own = name.rpartition(".")[2]
    lines = inspect.cleandoc(member.__doc__ or "").splitlines()
    words = " ".join(
        line.strip() for line in lines if line and not line.startswith((f"{own}(", "(self"))
    )
    return f"- {heading}: {words}" if words else f"- {heading}"


def entries(module: Any) -> Iterator[str]:
    for name, member in sorted(vars(module).items()):
        if name[0] == "_" or not callable(member) or not member.__module__.startswith("strida"):
            continue
        yield entry(name, member)
        if inspect.isclass(member) and not issubclass(member, tuple):
            for part, value in sorted(vars(member).items()):
                if part[0] != "_" and (callable(value) or isinstance(value, property)):
                    yield "  " + entry(f"{name}.{part}", value)


def main() -> int:
    parts = [INTRODUCTION]
    for module in st, st.linalg, st.fft, st.special, st.random:
        parts += [f"## {module.__name__}", "\n".join(entries(module))]
    page = "\n\n".join(parts) + "\n"
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page)
    elif PAGE.read_text() != page:
        print("docs/python-reference.md is out of date: run tools/python_reference.py")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
