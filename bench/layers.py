"""Times the layers of networks, and operations on indices, beside PyTorch's own functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from duel import Case, main
from torch.nn import functional

import strida as st


def noise(device: str, *shape: int, is_half: bool = False) -> Any:
    """The CPU always has float32."""
    dtype = torch.bfloat16 if is_half and device != "cpu" else torch.float32
    return torch.randn(shape, dtype=dtype, device=device)


def batch(device: str, size: int) -> int:
    return size // 8 if device == "cpu" else size


def pair(name: str, ours: Callable[..., Any], theirs: Callable[..., Any], *operands: Any) -> Case:
    """Both read the same memory, and must agree before they are timed."""
    own = [st.from_dlpack(x) for x in operands]
    got, wanted = torch.from_dlpack(ours(*own)), theirs(*operands)
    wanted = wanted if wanted.is_complex() else wanted.double()
    tolerance = 2e-2 if operands[0].dtype == torch.bfloat16 else 1e-4
    if not (got - wanted).abs().max() <= tolerance * wanted.abs().max():
        raise AssertionError(f"{name}: the results differ")
    return Case(name, partial(ours, *own), partial(theirs, *operands))


def attentions(device: str) -> Iterator[Case]:
    for queries, keys in [(4096, 4096), (1, 8192)]:
        q, k, v = (
            noise(device, batch(device, 8), 32, rows, 128, is_half=True)
            for rows in [queries, keys, keys]
        )
        yield pair(
            f"attention {queries} x {keys}",
            partial(st.attention, causal=True),
            partial(functional.scaled_dot_product_attention, is_causal=queries > 1),
            q,
            k,
            v,
        )


def convolutions(device: str) -> Iterator[Case]:
    def convolution(name: str, x: Any, filters: Any, **options: Any) -> Case:
        return pair(
            name, partial(st.conv, **options), partial(functional.conv2d, **options), x, filters
        )

    images = batch(device, 32)
    for is_half in [False] if device == "cpu" else [False, True]:
        for side, layout in [("first", torch.contiguous_format), ("last", torch.channels_last)]:
            x, filters = (
                noise(device, *shape, is_half=is_half).contiguous(memory_format=layout)
                for shape in [(images, 64, 56, 56), (64, 64, 3, 3)]
            )
            yield convolution(
                f"conv 3x3 {str(x.dtype)[6:]}, channels {side}", x, filters, padding=1
            )
    x, filters = noise(device, images, 3, 224, 224), noise(device, 64, 3, 11, 11)
    yield convolution("conv 11x11, stride 4", x, filters, stride=4, padding=2)
    x, filters = noise(device, images, 96, 56, 56), noise(device, 96, 1, 5, 5)
    yield convolution("conv 5x5, depthwise", x, filters, groups=96, padding=2)


@st.fuse
def dense(x: Any, weights: Any, bias: Any) -> Any:
    return st.maximum(x @ weights.mT + bias, 0)


@st.fuse
def batch_norm(x: Any) -> Any:
    axes = (0, 2, 3)
    centred = x - st.mean(x, axis=axes, keepdims=True)
    return centred / st.sqrt(st.var(x, axis=axes, keepdims=True) + 1e-5)


def others(device: str) -> Iterator[Case]:
    shapes = [(batch(device, 8192), 4096), (4096, 4096), (4096,)]
    yield pair(
        "product, bias and relu",
        dense,
        lambda *operands: functional.linear(*operands).relu_(),
        *(noise(device, *shape, is_half=True) for shape in shapes),
    )
    yield pair(
        "batch norm",
        batch_norm,
        lambda x: functional.batch_norm(x, None, None, training=True),
        noise(device, batch(device, 64), 256, 56, 56),
    )
    rows = noise(device, batch(device, 256), 1 << 19)
    yield pair("softmax of long rows", st.softmax, partial(torch.softmax, dim=-1), rows)


def indices(device: str) -> Iterator[Case]:
    x = noise(device, batch(device, 1 << 25))
    table = noise(device, 1 << 16).sort().values
    yield pair("searchsorted", st.searchsorted, torch.searchsorted, table, x)
    yield pair("mask", lambda x, kept: x[kept], lambda x, kept: x[kept], x, x > 0)
    yield pair("nonzero", lambda x: st.nonzero(x)[0], lambda x: torch.nonzero(x)[:, 0], x > 0)
    yield pair("bincount", st.bincount, torch.bincount, torch.randint(1024, x.shape, device=device))

    def scatter(into: Any, places: Any, values: Any) -> Any:
        into[places] = values
        return into

    yield pair("scatter", scatter, scatter, x.clone(), torch.randperm(len(x), device=device), x)
    key = st.random.Key(0)
    yield Case(
        "normal",
        partial(st.random.normal, key, x.shape, dtype="float32", device=device),
        partial(torch.randn, x.shape, device=device),
    )


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    main(
        __doc__,
        {"attention": attentions, "conv": convolutions, "others": others, "indices": indices},
    )
