"""Trains a small network with Adam to tell noisy patterns apart. The whole step is compiled.

python train.py [--device cuda] [--steps 200]
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Callable

import strida as st
from strida import Tensor, random

SIZES = 784, 256, 256, 10


def normal(key: random.Key, *shape: int) -> Tensor:
    return random.normal(key, shape, dtype=st.float32)


def random_weights(key: random.Key) -> list[Tensor]:
    """A matrix and a bias for each layer."""
    weights = []
    for own, (m, n) in zip(key.split(len(SIZES) - 1), itertools.pairwise(SIZES), strict=True):
        weights += [normal(own, m, n) * (2 / m) ** 0.5, st.zeros(n, dtype=st.float32)]
    return weights


def batch(key: random.Key, step: int, size: int = 128) -> tuple[Tensor, Tensor]:
    """Each class is one pattern, under much more noise."""
    patterns = normal(key, SIZES[-1], SIZES[0])
    choice, noise = key.child(step).split(2)
    labels = random.integers(choice, size, 0, SIZES[-1])
    return patterns[labels] * 0.1 + normal(noise, size, SIZES[0]), labels


def loss_of(weights: list[Tensor], x: Tensor, labels: Tensor) -> Tensor:
    for i in range(0, len(weights), 2):
        x = (st.maximum(x, 0) if i else x) @ weights[i] + weights[i + 1]
    return st.mean(st.logsumexp(x, axis=1) - st.take_along_axis(x, labels[:, None], axis=1)[:, 0])


def adam(
    loss: Callable[..., Tensor], weights: list[Tensor], rate: float = 1e-3
) -> Callable[..., Tensor]:
    """Gives a function that improves the weights in place on one batch, and gives its loss."""
    means = [st.zeros_like(w) for w in weights]
    squares = [st.zeros_like(w) for w in weights]
    count = st.zeros((), dtype=st.float32)

    @st.compile
    def step(*data: Tensor) -> Tensor:
        value: Tensor
        value, gradients = st.value_and_grad(loss)(weights, *data)
        count[...] += 1
        first, second = rate / (1 - 0.9**count), 1 / (1 - 0.999**count)
        for w, g, mean, square in zip(weights, gradients, means, squares, strict=True):
            mean += 0.1 * (g - mean)
            square += 0.001 * (g * g - square)
            w -= first * mean / (st.sqrt(second * square) + 1e-8)
        return value

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    st.set_default_device(options.device)
    start, data = random.Key(0).split(2)
    step = adam(loss_of, random_weights(start))
    for i in range(options.steps):
        loss = step(*batch(data, i))
        if i % 20 == 0 or i == options.steps - 1:
            print(f"step {i}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main()
