"""Times products with a bias and an activation, beside PyTorch's `linear` and its own functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from duel import Case, main
from layers import batch, noise, pair
from torch.nn import functional

import strida as st

Activation = Callable[[Any], Any]

ACTIVATIONS: dict[str, tuple[Activation, Activation]] = {
    "ReLU": (lambda x: st.maximum(x, 0), functional.relu),
    "GELU": (lambda x: 0.5 * x * (1 + st.erf(x * 0.5**0.5)), functional.gelu),
    "SiLU": (lambda x: x * st.sigmoid(x), functional.silu),
}


def ours(activation: Activation, x: Any, weights: Any, bias: Any) -> Any:
    return activation(x @ weights.mT + bias)


def theirs(activation: Activation, *operands: Any) -> Any:
    return activation(functional.linear(*operands))


def products(depths: tuple[int, ...], is_half: bool, device: str) -> Iterator[Case]:
    for depth in depths:
        shapes = [(batch(device, 8192), depth), (4096, depth), (4096,)]
        operands = [noise(device, *shape, is_half=is_half) for shape in shapes]
        operands[1] /= depth**0.5
        for name, (own, peer) in ACTIVATIONS.items():
            yield pair(
                f"{depth} terms, {str(operands[0].dtype)[6:]}, {name}",
                st.fuse(partial(ours, own)),
                partial(theirs, peer),
                *operands,
            )


if __name__ == "__main__":
    main(
        __doc__,
        {
            "half": partial(products, (4096, 1024, 256), True),
            "single": partial(products, (32,), False),
        },
    )
