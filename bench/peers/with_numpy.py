"""The workloads in NumPy, into arrays that are allocated once and worked on in place."""

from collections.abc import Callable
from typing import Any

import numpy as np
from geometry import INFLATIONS, PERMUTATIONS, SCANS, SUMS, inflated, neighbours

Run = Callable[[], Any]


def gelu(x: Any, w: Any, b: Any) -> Run:
    # NumPy's float16 arithmetic is many times slower than converting.
    y, t = np.empty((2, *x.shape), np.float32)
    w, b = w.astype(np.float32), b.astype(np.float32)
    out = np.empty_like(x)

    def run() -> Any:
        np.add(np.multiply(x, w, out=y), b, out=y)
        np.multiply(np.multiply(y, y, out=t), 0.044715 * 0.7978845608, out=t)
        np.tanh(np.multiply(np.add(t, 0.7978845608, out=t), y, out=t), out=t)
        return np.multiply(np.multiply(np.add(t, 1, out=t), y, out=t), 0.5, out=out)

    return run


def copy(source: Any, out: Any, place: Any = None) -> Run:
    def run() -> Any:
        if place is not None:
            out.fill(0)
        out[... if place is None else place] = source
        return out

    return run


def stencil(u: Any) -> Run:
    north, south, west, east, centre = neighbours(u)
    out = np.empty_like(centre)

    def run() -> Any:
        np.add(np.add(np.add(north, south, out=out), west, out=out), east, out=out)
        return np.subtract(np.multiply(out, 0.25, out=out), centre, out=out)

    return run


def softmax(x: Any, out: Any) -> Any:
    np.exp(np.subtract(x, x.max(-1, keepdims=True), out=out), out=out)
    return np.multiply(out, 1 / out.sum(-1, keepdims=True), out=out)


def layer_norm(x: Any, scale: Any, bias: Any, out: Any) -> Any:
    np.subtract(x, x.mean(-1, keepdims=True), out=out)
    out *= (1 / np.sqrt(np.vecdot(out, out) / x.shape[-1] + 1e-5))[:, None]
    return np.add(np.multiply(out, scale, out=out), bias, out=out)


def forms(workload: str, x: list[Any]) -> list[Run]:
    a = x[0]
    if workload in PERMUTATIONS:
        turned = a.transpose(PERMUTATIONS[workload])
        return [copy(turned, np.empty(turned.shape, a.dtype))]
    if workload in INFLATIONS:
        shape, place = inflated(a.shape, workload)
        return [copy(a, np.empty(shape, a.dtype), place)]
    if workload in SUMS:
        kept = "".join(label for axis, label in enumerate("ij") if axis not in SUMS[workload])
        plain: Run = lambda: a.sum(SUMS[workload])  # noqa: E731
        return [plain, lambda: np.einsum(f"ij->{kept}", a)] if kept else [plain]
    if workload.startswith("gelu"):
        return [gelu(*x)]
    if workload == "stencil":
        return [stencil(a)]
    out = np.empty_like(a[..., 3:-5] if workload == "strided-i32" else a)
    table: dict[str, Run] = {
        "mul": lambda: np.multiply(a, x[1], out=out),
        "broadcast-f16": lambda: np.add(a, x[1], out=out),
        "strided-i32": lambda: np.add(a[..., 3:-5], x[1], out=out),
        "transpose-add": lambda: np.add(a, x[1].T, out=out),
        "sq-distance": lambda: np.vecdot(np.subtract(a, x[1], out=out), out),
        "softmax": lambda: softmax(a, out),
        "layer-norm": lambda: layer_norm(a, x[1], x[2], out),
        "argmax-last": lambda: a.argmax(1),
    }
    if workload in SCANS:
        return [lambda: np.cumsum(a, SCANS[workload], out=out)]
    return [table[workload]]


def variants(workload: str, inputs: list[Any]) -> list[tuple[str, Run]]:
    return [("NumPy", run) for run in forms(workload, inputs)]
