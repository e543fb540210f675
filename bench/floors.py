"""Times wide stencils, long rows, scans and products with a vector, beside a copy of as many bytes
as they must move, and beside PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import product
from operator import add
from typing import Any

import torch
from duel import Case, main
from layers import batch, noise, pair
from torch.nn import functional

import strida as st

Tap = tuple[int, ...]


def floored(
    name: str,
    ours: Callable[..., Any],
    theirs: Callable[..., Any],
    *operands: Any,
    reads: int = 1,
    written: int = 0,
) -> Case:
    """The floor reads each operand so many times, but the last few that are only written, and
    writes the result once. Ours is compiled, so that Python's time for a stencil's slices is no
    part of its kernel's."""
    case = pair(name, st.compile(ours), theirs, *operands)
    moved = (
        reads * sum(x.nbytes for x in operands[: len(operands) - written])
        + theirs(*operands).nbytes
    )
    source = st.ones(moved // 8, dtype=st.float32, device=operands[0].device.type)
    return case._replace(floor=source.copy)


def shifted(x: Any, tap: Tap, side: int) -> Any:
    return x[tuple(slice(i, n - side + 1 + i) for i, n in zip(tap, x.shape, strict=True))]


def box(x: Any, side: int, weight: Callable[[Tap], float] = lambda tap: 1 + sum(tap)) -> Any:
    taps = product(range(side), repeat=x.ndim)
    return reduce(add, (shifted(x, tap, side) * weight(tap) for tap in taps))


def star(x: Any, reach: int) -> Any:
    """A Laplacian of order `2 * reach`, but for its weights."""

    def along(axis: int, shift: int) -> Any:
        return shifted(x, tuple(reach + shift * (i == axis) for i in range(x.ndim)), 2 * reach + 1)

    rings = (
        reduce(add, (along(axis, sign * k) for axis in range(x.ndim) for sign in (-1, 1))) * 0.5**k
        for k in range(1, reach + 1)
    )
    return reduce(add, rings, along(0, 0) * -6)


def star_within(x: Any, y: Any) -> Any:
    y[4:-4, 4:-4, 4:-4] = star(x, 4)
    return y


def wrapped(roll: Callable[..., Any], x: Any) -> Any:
    taps = product(range(-2, 3), repeat=2)
    return reduce(add, (roll(x, tap) * (5 + sum(tap)) for tap in taps))


def stencils(device: str) -> Iterator[Case]:
    grid = noise(device, batch(device, 16384), 8192)
    for side in 3, 5, 7:
        stencil = partial(box, side=side)
        yield floored(f"stencil of {side * side} points", stencil, stencil, grid)
    weights: dict[str, Callable[[Tap], float]] = {
        "Gaussian": lambda tap: 0.9 ** sum((i - 3) ** 2 for i in tap),
        "no two weights alike": lambda tap: 1.5 + 7 * tap[0] + tap[1],
    }
    for name, weight in weights.items():
        stencil = partial(box, side=7, weight=weight)
        yield floored(f"49 points, {name}", stencil, stencil, grid)
    yield floored(
        "filter of 49 points",
        st.conv,
        functional.conv2d,
        grid[None, None],
        noise(device, 1, 1, 7, 7),
    )
    stencil = partial(box, side=5)
    yield floored("25 points, odd rows", stencil, stencil, grid[:, 1:].contiguous())
    yield floored("25 points, float64", stencil, stencil, grid[::2].double())
    yield floored(
        "25 points, padded",
        lambda x: box(st.pad(x, 2), 5),
        lambda x: box(functional.pad(x, (2,) * 4), 5),
        grid,
    )
    yield floored(
        "25 points, rolled",
        partial(wrapped, partial(st.roll, axis=(0, 1))),
        partial(wrapped, partial(torch.roll, dims=(0, 1))),
        grid,
    )
    volume = grid.view(-1, 512, 512)
    yield floored("box of 27 points", partial(box, side=3), partial(box, side=3), volume)
    for name, reach, x in [
        ("25 points", 4, volume),
        ("25 points, float64", 4, volume[::2].double()),
        ("49 points", 8, volume),
    ]:
        stencil = partial(star, reach=reach)
        yield floored(f"star of {name}", stencil, stencil, x)
    yield floored(
        "star of 25, into an interior", star_within, star_within, volume, volume.clone(), written=1
    )
    images = noise(device, batch(device, 64), 128, 112, 112)
    for stride in 1, 2:
        yield floored(
            f"3x3 max pooling, stride {stride}",
            partial(lambda x, s: st.max(st.windows(x, (3, 3), (s, s)), axis=(-2, -1)), s=stride),
            partial(functional.max_pool2d, kernel_size=3, stride=stride),
            images,
        )


def rows(device: str) -> Iterator[Case]:
    line = noise(device, batch(device, 1 << 28))
    yield floored("var of one row", st.var, partial(torch.var, correction=0), line)
    yield floored("one long scan", st.cumulative_sum, lambda x: x.double().cumsum(0).float(), line)
    for name, axis, x in [("long rows", 1, line.view(32, -1)), ("columns", 0, line.view(-1, 8192))]:
        yield floored(
            f"softmax of {name}, in two reads",
            partial(st.softmax, axis=axis),
            partial(torch.softmax, dim=axis),
            x,
            reads=2,
        )
    yield floored("sum of bytes", st.sum, torch.sum, line.view(torch.int8))
    odd = noise(device, batch(device, 16384), 8193)
    yield floored(
        "scan down columns of odd pitch",
        partial(st.cumulative_sum, axis=0),
        partial(torch.cumsum, dim=0),
        odd,
    )


def rotate(m: Any, x: Any, cos: Any, sin: Any) -> Any:
    left, right = x[..., :64], x[..., 64:]
    return m.concat([left * cos - right * sin, right * cos + left * sin], axis=-1)


def moves(device: str) -> Iterator[Case]:
    shapes = [(batch(device, 512), 4096, 128), (4096, 64), (4096, 64)]
    yield floored(
        "two halves, mixed and joined",
        partial(rotate, st),
        partial(rotate, torch),
        *(noise(device, *shape, is_half=True) for shape in shapes),
    )
    order = (3, 0, 5, 1, 4, 2)
    yield floored(
        "permutation of six odd axes",
        lambda x: st.permute_dims(x, order) + 0,
        lambda x: x.permute(order).contiguous(),
        noise(device, batch(device, 33), 17, 17, 33, 17, 25),
    )
    x, y = noise(device, 2, batch(device, 1 << 26))
    yield floored(
        "stack on the last axis",
        lambda *both: st.stack(both, axis=-1),
        lambda *both: torch.stack(both, -1),
        x,
        y,
    )
    yield floored("erf", st.erf, torch.erf, x)
    yield floored("remainder", st.remainder, torch.remainder, x, y.abs() + 0.1)
    z = torch.complex(x, y)
    yield floored("complex product", st.multiply, torch.mul, z, z.flip(0))


def unpacked(m: Any, packed: Any, scales: Any, x: Any) -> Any:
    """Two weights are in each byte, and 64 share a scale."""
    nibbles = m.reshape(m.stack([packed & 15, packed >> 4], axis=-1), (*scales.shape, 64))
    return m.reshape((nibbles - 8.0) * scales[..., None], (packed.shape[0], -1)) @ x


def layer(x: Any, weights: Any, bias: Any, residual: Any) -> Any:
    return x @ weights.mT * 0.125 + bias + residual


def vectors(device: str) -> Iterator[Case]:
    shape = batch(device, 32768), 8192
    for dtype in torch.float32, torch.bfloat16:
        matrix = noise(device, *shape).to(dtype)
        name = str(dtype)[6:]
        x, y = (noise(device, length).to(dtype) for length in shape)
        yield floored(f"matrix times vector, {name}", st.matmul, torch.matmul, matrix, y)
        yield floored(f"vector times matrix, {name}", st.matmul, torch.matmul, x, matrix)
    yield floored(
        "64 rows times a matrix, bfloat16",
        lambda x, weights: x @ weights.mT,
        functional.linear,
        noise(device, 64, shape[1]).to(matrix.dtype),
        matrix,
    )
    shapes = [(shape[0], 64), (4096, 64), (4096,), (shape[0], 4096)]
    yield floored(
        "64 terms, scale, bias and residual",
        layer,
        layer,
        *(noise(device, *own, is_half=True) for own in shapes),
    )
    # Each has 256 MiB. With less, it would be timed against a copy within the CPU's cache.
    shape = 32768, shape[1]
    yield floored(
        "matrix times vector, 8 bits",
        lambda weights, x: st.astype(weights, x.dtype) @ x,
        lambda weights, x: weights.to(x.dtype) @ x,
        torch.randint(-128, 128, shape, dtype=torch.int8, device=device),
        noise(device, shape[1]),
    )
    yield floored(
        "matrix times vector, 4 bits",
        partial(unpacked, st),
        partial(unpacked, torch),
        torch.randint(256, (2 * shape[0], shape[1] // 2), dtype=torch.uint8, device=device),
        noise(device, 2 * shape[0], shape[1] // 64),
        noise(device, shape[1]),
    )


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    main(__doc__, {"stencils": stencils, "rows": rows, "moves": moves, "vectors": vectors})
