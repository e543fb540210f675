"""Writes docs/numpy-coverage.md: which of NumPy's names `strida.numpy` has.

usage: numpy_coverage.py [--check]

It needs the built package on PYTHONPATH, and to write the page JAX too. The check leaves out the
lists of what is missing, which change with NumPy's version.
"""

import importlib
import sys
import textwrap
from pathlib import Path
from typing import Any

import numpy

import strida.numpy

PAGE = Path(__file__).resolve().parent.parent / "docs/numpy-coverage.md"
PARTS = ["", "ndarray", "ufunc", "linalg", "fft", "random", "random.Generator"]


def names_in(module: Any, part: str) -> set[str]:
    for step in filter(None, part.split(".")):
        module = getattr(module, step, None)
    return {name for name in getattr(module, "__all__", dir(module)) if name[0] != "_"}


def own_names(part: str) -> set[str]:
    # A ufunc has some of its attributes only as an instance.
    return names_in(strida.numpy, "add" if part == "ufunc" else part) & names_in(numpy, part)


def listed(title: str, names: set[str]) -> str:
    words = ", ".join(f"`{name}`" for name in sorted(names, key=lambda name: (name.lower(), name)))
    return textwrap.fill(f"**{title}:** {words}.", 100)


def page() -> str:
    jax = importlib.import_module("jax")
    rows = ["| | Of NumPy's names | Of those that `jax.numpy` has too |", "|---|---|---|"]
    sections = []
    for part in PARTS:
        title = f"`np.{part}`" if part else "`np`"
        own, theirs = own_names(part), names_in(numpy, part)
        shared = theirs & names_in(jax, "Array" if part == "ndarray" else f"numpy.{part}")
        of_jax = f"{len(own & shared)} of {len(shared)}" if shared else ""
        rows.append(f"| {title} | {len(own)} of {len(theirs)} | {of_jax} |")
        sections += [f"## {title}", listed("It has", own)]
        sections += [listed("It lacks these, which JAX has", shared - own)] * bool(shared - own)
        sections += [listed("It lacks", theirs - own - shared)] * bool(theirs - own - shared)
    introduction = (
        f"`tools/numpy_coverage.py` writes this page, against NumPy {numpy.__version__} and "
        f"JAX {jax.__version__}. A name that [`strida.numpy`](numpy.md) lacks raises an "
        "`AttributeError` that says so."
    )
    head = ["# What `strida.numpy` covers", textwrap.fill(introduction, 100), "\n".join(rows)]
    return "\n\n".join(head + sections) + "\n"


def main() -> int:
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif not all(listed("It has", own_names(part)) in PAGE.read_text() for part in PARTS):
        print("docs/numpy-coverage.md is out of date: run tools/numpy_coverage.py")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
