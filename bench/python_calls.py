"""The cost of small eager calls from Python, beside PyTorch's and NumPy's, and what `fuse` saves;
and the cost of a compiled call.

usage: python_calls.py [DEVICE]
"""

import itertools
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import strida

SMALL_CALLS: dict[str, Callable[[Any, Any, Any], object]] = {
    "a * b": lambda m, a, b: a * b,
    "a * 2.0": lambda m, a, b: a * 2.0,
    "exp(a)": lambda m, a, b: m.exp(a),
    "sum(a)": lambda m, a, b: m.sum(a),
    "a += b": lambda m, a, b: a.__iadd__(b),
    "a[1:]": lambda m, a, b: a[1:],
    "a @ b": lambda m, a, b: a @ b,
    "concat": lambda m, a, b: m.concat([a, b]),
}
ROUNDS = 15


def gelu(m: Any, x: Any) -> Any:
    return 0.5 * x * (1 + m.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def race(
    calls: dict[str, Callable[[], object]],
    count: int,
    wait: Callable[[], None],
    rest: Callable[[], None] = lambda: None,
) -> str:
    """Each call's median time in microseconds, over interleaved rounds."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(1 + ROUNDS):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(count):
                call()
            wait()
            times[name].append((time.perf_counter() - start) / count * 1e6)
            rest()
    return "".join(f"{name:>10} {np.median(each[1:]):9.2f}" for name, each in times.items())


def twenty_kernels(a: Any, b: Any) -> None:
    for _ in range(10):
        b[...] = a + 1
        a[...] = b + 1


def race_compiled(device: strida.Device) -> str:
    """The host's time alone, so each round is short and the wait for the device is not timed."""
    compiled = strida.compile(twenty_kernels)
    sets = [[strida.zeros(32, device=device) for _ in range(2)] for _ in range(2)]
    turns = itertools.cycle(sets)
    calls: dict[str, Callable[[], object]] = {
        "one set": lambda: compiled(*sets[0]),
        "two sets": lambda: compiled(*next(turns)),
    }
    return race(calls, 32, lambda: None, device.synchronize)


def main() -> None:
    device = strida.Device(sys.argv[1] if len(sys.argv) > 1 else "cpu")
    libraries: dict[str, tuple[Any, str]] = {"Strida": (strida, device.id)}
    if device.kind != "sycl":
        libraries["PyTorch"] = (torch, device.id)
    if device.kind == "cpu":
        libraries["NumPy"] = (np, "cpu")

    def calls_of(work: Any, *shapes: tuple[int, ...]) -> dict[str, Callable[[], object]]:
        def bind(m: Any, place: str) -> Callable[[], object]:
            operands = [m.ones(shape, dtype=m.float32, device=place) for shape in shapes]
            return lambda: work(m, *operands)

        return {name: bind(m, place) for name, (m, place) in libraries.items()}

    print(f"{device.id}: {device.name}. Microseconds a call, on 4 x 4 float32:")
    for name, work in SMALL_CALLS.items():
        print(f"{name:10}", race(calls_of(work, (4, 4), (4, 4)), 5000, device.synchronize))
    print("A compiled call of 20 kernels, on the host:")
    print(f"{'':10}", race_compiled(device))
    print("GELU as nine calls, on 2^24 float32:")
    calls = {"fused": calls_of(strida.fuse(gelu), (2**24,))["Strida"], **calls_of(gelu, (2**24,))}
    print(f"{'':10}", race(calls, 10 if device.is_gpu else 1, device.synchronize))


if __name__ == "__main__":
    main()
