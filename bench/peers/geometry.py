"""The workloads' axes and steps, which the forms in NumPy and in PyTorch share."""

from typing import Any

PERMUTATIONS = {
    "nchw-nhwc": (0, 2, 3, 1),
    "hwc-chw-u8": (0, 3, 1, 2),
    "permute-6d": (5, 3, 0, 4, 1, 2),
}
INFLATIONS = {"inflate-2x": (1, 1, 2, 2), "inflate-4d": (2, 4, 2, 3)}
SUMS = {"sum-all": (0, 1), "sum-first": (0,), "sum-short": (1,)}
SCANS = {"cumsum-last": 1, "cumsum-first": 0}


def inflated(shape: tuple[int, ...], workload: str) -> tuple[list[int], tuple[slice, ...]]:
    """The result's shape, and the index of the inputs in it."""
    steps = INFLATIONS[workload]
    lengths = [(length - 1) * step + 1 for length, step in zip(shape, steps, strict=True)]
    return lengths, tuple(slice(None, None, step) for step in steps)


def neighbours(u: Any) -> tuple[Any, ...]:
    """A grid's four shifted interiors, and then its own."""
    return u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:], u[1:-1, 1:-1]
