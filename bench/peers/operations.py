"""The operations in PyTorch, in full float32 as Strida computes them."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

Run = Callable[[], Any]


def ways(workload: str, a: Any, b: Any = None) -> list[Run]:
    """Each call that does the job, with `out=` where there is one."""
    if workload.startswith("matmul"):
        out = a @ b
        return [lambda: torch.matmul(a, b, out=out)]
    if workload.startswith("take"):
        indices = ((b.double() + 1) * (len(a) / 2)).long()
        out = a[indices]
        return [lambda: torch.index_select(a, 0, indices, out=out), lambda: a[indices]]
    if workload.startswith("conv"):
        return [lambda: functional.conv2d(a, b, padding=1, groups=len(b) // b.shape[1])]
    if workload == "top-k":
        return [lambda: torch.topk(a, 16).values]
    pair = torch.sort(a)
    if workload == "argsort":
        return [lambda: torch.sort(a, stable=True, out=pair)[1]]
    return [lambda: torch.sort(a, out=pair)[0]]


def variants(workload: str, inputs: list[Any]) -> list[tuple[str, Run]]:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return [("PyTorch", run) for run in ways(workload, *inputs)]
