"""Times FFTs beside SciPy's or PyTorch's, and linear algebra beside LAPACK's or PyTorch's."""

from __future__ import annotations

import argparse
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
import scipy.linalg
import torch

import strida as st

Call = Callable[[], object]
RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    name: str
    ours: Call
    theirs: Call
    floor: Call | None = None


def noise(shape: tuple[int, ...], dtype: str) -> Any:
    values = RANDOM.standard_normal(shape, dtype=np.float32)
    return (values + 1j * values[::-1] if dtype.startswith("complex") else values).astype(dtype)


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


def best_times(calls: list[Call], device: str, rounds: int) -> list[float]:
    """In milliseconds. The calls take turns, with a pause in which the last one's threads stop."""
    best = [float("inf")] * len(calls)
    for _, (i, call) in itertools.product(range(rounds), enumerate(calls)):
        time.sleep(0.15 if device == "cpu" else 0)
        call()  # The first touch of new memory can cost more than all the rest.
        started = time.perf_counter()
        while (start := time.perf_counter()) - started < 0.1:
            call()
            if device != "cpu":
                torch.cuda.synchronize()
            best[i] = min(best[i], 1e3 * (time.perf_counter() - start))
    return best


def main() -> None:
    groups = {"fft": transforms, "large": large_matrices, "small": small_matrices}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--group", choices=groups, action="append")
    parser.add_argument("--only", default="", help="run the cases whose names have this in them")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(st.threads())
    print(f"{'':40}{'Strida ms':>10}{'peer ms':>10}{'speed':>8}{'of floor':>10}")
    for group in options.group or groups:
        for case in groups[group](options.device):
            if options.only not in case.name:
                continue
            calls = [call for call in case[1:] if call is not None]
            ours, theirs, *floor = best_times(calls, options.device, options.rounds)
            share = f"{floor[0] / ours:10.0%}" if floor else ""
            print(
                f"{case.name:40}{ours:10.2f}{theirs:10.2f}{theirs / ours:7.2f}x{share}", flush=True
            )


if __name__ == "__main__":
    main()
