"""The workloads in PyTorch: eager, with its dedicated kernels and `out=`, and compiled on a GPU."""

from collections.abc import Callable
from typing import Any

import torch
from geometry import INFLATIONS, PERMUTATIONS, SCANS, SUMS, inflated, neighbours
from torch.nn import functional

Run = Callable[[], Any]


def stencil(u: Any) -> Any:
    north, south, west, east, centre = neighbours(u)
    return 0.25 * (north + south + west + east) - centre


def stencil_in_place(u: Any, out: Any) -> Any:
    north, south, west, east, centre = neighbours(u)
    torch.add(north, south, out=out).add_(west).add_(east)
    return out.sub_(centre, alpha=4).mul_(0.25)


def inflate(x: Any, workload: str, out: Any = None) -> Any:
    shape, place = inflated(x.shape, workload)
    out = x.new_zeros(shape) if out is None else out.zero_()
    out[place] = x
    return out


def plain(workload: str) -> Callable[..., Any]:
    """As one would write it for the compiler."""
    if workload in PERMUTATIONS:
        return lambda a: a.permute(PERMUTATIONS[workload]).contiguous()
    if workload in INFLATIONS:
        return lambda a: inflate(a, workload)
    if workload in SUMS:
        return lambda a: a.sum(SUMS[workload])
    if workload in SCANS:
        return lambda a: a.cumsum(SCANS[workload])
    table: dict[str, Callable[..., Any]] = {
        "mul": lambda a, b: a * b,
        "gelu": lambda x, w, b: functional.gelu(torch.addcmul(b, x, w), approximate="tanh"),
        "broadcast-f16": lambda x, b: x + b,
        "strided-i32": lambda a, b: a[..., 3:-5] + b,
        "transpose-add": lambda a, b: a + b.T,
        "stencil": stencil,
        "sq-distance": lambda a, b: (a - b).square().sum(1),
        "softmax": lambda a: torch.softmax(a, -1),
        "layer-norm": lambda a, w, b: functional.layer_norm(a, w.shape, w, b),
        "argmax-last": lambda a: a.argmax(1),
    }
    return table[workload.replace("gelu-f16", "gelu")]


def tuned(workload: str, x: list[Any], out: Any) -> Run | None:
    """With no allocation and fewer passes, where eager code can have that."""
    a = x[0]
    if workload in PERMUTATIONS:
        return lambda: out.copy_(a.permute(PERMUTATIONS[workload]))
    if workload in INFLATIONS:
        return lambda: inflate(a, workload, out)
    if workload in SCANS:
        return lambda: torch.cumsum(a, SCANS[workload], out=out)
    if workload == "sq-distance":
        gap = torch.empty_like(a)
        return lambda: torch.linalg.vector_norm(torch.sub(a, x[1], out=gap), dim=1).square_()
    table: dict[str, Run] = {
        "mul": lambda: torch.mul(a, x[1], out=out),
        "gelu": lambda: torch.ops.aten.gelu_(
            torch.addcmul(x[2], a, x[1], out=out), approximate="tanh"
        ),
        "broadcast-f16": lambda: torch.add(a, x[1], out=out),
        "strided-i32": lambda: torch.add(a[..., 3:-5], x[1], out=out),
        "transpose-add": lambda: torch.add(a, x[1].T, out=out),
        "stencil": lambda: stencil_in_place(a, out),
        "softmax": lambda: torch.softmax(a, -1, out=out),
        "argmax-last": lambda: a.max(1).indices,
    }
    return table.get(workload.replace("gelu-f16", "gelu"))


def variants(workload: str, inputs: list[Any]) -> list[tuple[str, Run]]:
    function = plain(workload)
    found: list[tuple[str, Run]] = [("PyTorch", lambda: function(*inputs))]
    if run := tuned(workload, inputs, function(*inputs)):
        found.append(("PyTorch", run))
    if inputs[0].is_cuda:
        torch.compiler.reset()
        compiled = torch.compile(function, dynamic=False)
        found.append(("torch.compile", lambda: compiled(*inputs)))
    return found
