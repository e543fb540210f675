"""Times FFTs beside SciPy's or PyTorch's, and linear algebra beside LAPACK's or PyTorch's."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.fft
import scipy.linalg
import torch
from duel import Call, Case, main, noise

import strida as st


def transforms(device: str) -> Iterator[Case]:
    """The peer is `scipy.fft` with as many workers, or on a GPU PyTorch's call of cuFFT."""
    shapes = [(1 << 20,), (4096, 4096), (256, 256, 256), (1 << 14, 1000), (1 << 14, 1009)]
    for shape, dtype in itertools.product(
        shapes, ["float32", "float64", "complex64", "complex128"]
    ):
        x = noise(shape, dtype)
        name = ("fft" if dtype.startswith("complex") else "rfft") + (
            "n" if shape[0] == shape[-1] else ""
        )
        theirs = (
            functools.partial(getattr(scipy.fft, name), x, workers=st.threads())
            if device == "cpu"
            else functools.partial(getattr(torch.fft, name), torch.asarray(x, device=device))
        )
        ours = functools.partial(getattr(st.fft, name), st.asarray(x, device=device))
        yield Case(f"{name} {dtype} {shape}", ours, theirs)


def lapack_call(name: str, a: Any, b: Any) -> Call:
    """SciPy's thinnest wrappers, on memory that is column-major already."""
    a = np.asfortranarray(a)
    calls: dict[str, Call] = {
        "cholesky": lambda: scipy.linalg.get_lapack_funcs("potrf", (a,))(a, lower=1),
        "solve": lambda: scipy.linalg.get_lapack_funcs("gesv", (a,))(a, b),
        "qr": lambda: scipy.linalg.qr(a, check_finite=False),
        "eigh": lambda: scipy.linalg.eigh(a, driver="evd", check_finite=False),
        "svd": lambda: scipy.linalg.svd(a, check_finite=False),
    }
    return calls[name]


def large_matrices(device: str) -> Iterator[Case]:
    for dtype, name in itertools.product(
        ["float32", "float64"], ["cholesky", "solve", "qr", "eigh", "svd"]
    ):
        a, b = noise((2048, 2048), dtype), noise((2048, 1), dtype)
        if name in {"cholesky", "eigh"}:
            a = a @ a.T + np.eye(2048, dtype=dtype)
        operands = [a, b] if name == "solve" else [a]
        theirs = (
            lapack_call(name, a, b)
            if device == "cpu"
            else functools.partial(
                getattr(torch.linalg, name),
                *(torch.asarray(x, device=device) for x in operands),
                **({"driver": "gesvd"} if name == "svd" else {}),
            )
        )
        ours = functools.partial(
            getattr(st.linalg, name), *(st.asarray(x, device=device) for x in operands)
        )
        yield Case(f"{name} {dtype} 2048", ours, theirs)


def eigh_in_parts(a: Any) -> list[Any]:
    """For all of them at once, PyTorch asks a GPU for hundreds of gigabytes."""
    return [torch.linalg.eigh(part) for part in a.split(1 << 14 if a.is_cuda else len(a))]


def small_matrices(device: str) -> Iterator[Case]:
    """The floor is a copy that moves as many bytes."""
    count = 1 << 20
    for n in [3, 6, 12]:
        a, b = noise((count, n, n), "float32"), noise((count, n, 1), "float32")
        positive = a @ a.mT + np.eye(n, dtype="float32")
        for name, operands, moved in [
            ("matmul", [a, positive], 3 * n * n),
            ("solve", [positive, b], n * n + 2 * n),
            ("inv", [positive], 2 * n * n),
            ("det", [positive], n * n + 1),
            ("cholesky", [positive], 2 * n * n),
            ("eigh", [positive], 2 * n * n + n),
        ]:
            yield Case(
                f"{name} float32 {n}x{n}",
                functools.partial(
                    getattr(st.linalg, name), *(st.asarray(x, device=device) for x in operands)
                ),
                functools.partial(
                    eigh_in_parts if name == "eigh" else getattr(torch.linalg, name),
                    *(torch.asarray(x, device=device) for x in operands),
                ),
                functools.partial(
                    st.negative, st.ones(count * moved // 2, dtype="float32", device=device)
                ),
            )


if __name__ == "__main__":
    main(__doc__, {"fft": transforms, "large": large_matrices, "small": small_matrices})
