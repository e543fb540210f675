"""Times gradients and training steps beside JAX and torch.compile, once they agree."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from duel import RANDOM, Case, main
from torch.nn import functional

import strida as st

sys.path.append(str(Path(__file__).parents[1] / "examples"))
import train

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
SIDE, STRETCHES, STRETCH = 512, 25, 40


def jax_on(device: str) -> Any:
    import jax

    jax.config.update("jax_default_device", jax.devices(device)[0])
    jax.config.update("jax_default_matmul_precision", "highest")
    return jax


def on_host(x: st.Tensor) -> Any:
    return np.asarray(st.asarray(x, dtype=st.float32, device="cpu"))


def advanced(before: Any, u: Any, speed: Any) -> Any:
    """The next field, but for its edges."""
    middle = u[1:-1, 1:-1]
    curvature = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle
    return 2 * middle - before[1:-1, 1:-1] + speed[1:-1, 1:-1] ** 2 * curvature


def misfit(m: Any, step: Callable[..., Any], checkpoints: bool, speed: Any, start: Any) -> Any:
    """For Strida or JAX."""
    loop = st.fori_loop if m is st else m.lax.fori_loop

    def run(count: int, fields: Any) -> Any:
        return loop(0, count, lambda _, now: (now[1], step(*now, speed)), fields)

    if checkpoints:
        stretch = m.checkpoint(partial(run, STRETCH))
        last = loop(0, STRETCHES, lambda _, now: stretch(now), (start, start))[1]
    else:
        last = run(STRETCHES * STRETCH, (start, start))[1]
    return (st if m is st else m.numpy).sum((last - start) ** 2)


def waves(device: str) -> Iterator[Case]:
    jax = jax_on(device)
    y, x = np.ogrid[:SIDE, :SIDE]
    arrays = (
        0.5 + 0.05 * np.sin(x / 40) * np.cos(y / 30),
        np.exp(-((x - 200) ** 2 + (y - 250) ** 2) / 200),
    )
    ours = [st.asarray(a, dtype=st.float32, device=device) for a in arrays]
    theirs = [jax.numpy.asarray(a, dtype="float32") for a in arrays]

    def our_step(*state: Any) -> Any:
        after = st.zeros_like(state[0])
        after[1:-1, 1:-1] = advanced(*state)
        return after

    def their_step(*state: Any) -> Any:
        return jax.numpy.pad(advanced(*state), 1)

    def case(name: str, f: Any, g: Any) -> Case:
        f, g = st.compile(f), jax.jit(g)
        expected = np.asarray(g(*theirs))
        np.testing.assert_allclose(on_host(f(*ours)), expected, atol=2e-3 * abs(expected).max())
        return Case(name, partial(f, *ours), lambda: g(*theirs).block_until_ready())

    for checkpoints in False, True:
        f = partial(misfit, st, our_step, checkpoints)
        g = partial(misfit, jax, their_step, checkpoints)
        if not checkpoints:
            yield case("waves: forward alone, by JAX", f, g)
        yield case(
            f"waves: gradient{', checkpoints' * checkpoints}, by JAX", st.grad(f), jax.grad(g)
        )


def torch_adam(loss: Callable[..., Any], weights: list[Any], compiled: bool) -> Callable[..., Any]:
    optimizer = torch.optim.Adam([w.requires_grad_() for w in weights], fused=compiled)
    loss = torch.compile(loss) if compiled else loss

    def step(*data: Any) -> Any:
        optimizer.zero_grad()
        value = loss(weights, *data)
        value.backward()
        optimizer.step()
        return value.detach()

    return step


def torch_network(weights: list[Any], x: Any, labels: Any) -> Any:
    for i in range(0, len(weights), 2):
        x = (x.relu() if i else x) @ weights[i] + weights[i + 1]
    return functional.cross_entropy(x, labels)


def jax_network(jax: Any, start: list[Any], x: Any, labels: Any) -> Callable[[], Any]:
    def loss(weights: list[Any], x: Any, labels: Any) -> Any:
        for i in range(0, len(weights), 2):
            x = (jax.nn.relu(x) if i else x) @ weights[i] + weights[i + 1]
        return -jax.numpy.take_along_axis(jax.nn.log_softmax(x), labels[:, None], 1).mean()

    def update(count: Any, g: Any, w: Any, mean: Any, square: Any) -> Any:
        mean, square = mean + 0.1 * (g - mean), square + 0.001 * (g * g - square)
        spread = (square / (1 - 0.999**count)) ** 0.5 + 1e-8
        return w - 1e-3 / (1 - 0.9**count) * mean / spread, mean, square

    def step(layers: Any, count: Any, *data: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)([w for w, _, _ in layers], *data)
        both = zip(gradients, layers, strict=True)
        return [update(count, g, *layer) for g, layer in both], count + 1, value

    put = jax.numpy.array
    state = [[(put(w), put(0 * w), put(0 * w)) for w in start], put(1.0, "float32")]
    compiled, data = jax.jit(step, donate_argnums=(0, 1)), (put(x), put(labels))

    def run() -> Any:
        *state[:], value = compiled(*state, *data)
        return value.block_until_ready()

    return run


def network(device: str) -> Iterator[Case]:
    st.set_default_device(device)
    weights = train.random_weights(st.random.Key(0))
    x, labels = train.batch(st.random.Key(1), 0)
    start, data = [on_host(w).copy() for w in weights], (on_host(x), np.array(labels.tolist()))
    ours = partial(train.adam(train.loss_of, weights), x, labels)
    step = torch_adam(torch_network, [torch.tensor(w, device=device) for w in start], True)
    peers: dict[str, Callable[[], Any]] = {
        "JAX": jax_network(jax_on(device), start, *data),
        "torch.compile": partial(step, *(torch.tensor(a, device=device) for a in data)),
    }
    losses = [ours().item() for _ in range(3)]
    for name, theirs in peers.items():
        np.testing.assert_allclose(losses, [theirs().item() for _ in range(3)], rtol=1e-2)
        yield Case(f"network: Adam step, by {name}", ours, theirs)


def our_transformer(weights: list[Any], tokens: Any, wanted: Any) -> Any:
    def norm(x: Any) -> Any:
        x = st.astype(x, st.float32)
        centred = x - st.mean(x, axis=-1, keepdims=True)
        scale = st.rsqrt(st.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)
        return st.astype(centred * scale, st.bfloat16)

    table, head, *layers = (st.astype(w, st.bfloat16) for w in weights)
    x = table[tokens]
    for qkv, out, up, down in zip(*[iter(layers)] * 4, strict=True):
        heads = st.reshape(norm(x) @ qkv, (*tokens.shape, 3, -1, 64))
        y = st.attention(*st.unstack(st.permute_dims(heads, (2, 0, 3, 1, 4))), causal=True)
        x = x + st.reshape(st.permute_dims(y, (0, 2, 1, 3)), x.shape) @ out
        y = norm(x) @ up
        x = x + st.astype(0.5 * y * (1 + st.erf(y * 0.5**0.5)), st.bfloat16) @ down
    scores = st.astype(norm(x) @ head, st.float32)
    chosen = st.take_along_axis(scores, wanted[..., None])[..., 0]
    return st.mean(st.logsumexp(scores, axis=-1) - chosen)


def torch_transformer(weights: list[Any], tokens: Any, wanted: Any) -> Any:
    table, head, *layers = (w.bfloat16() for w in weights)
    norm = partial(functional.layer_norm, normalized_shape=table.shape[1:])
    x = functional.embedding(tokens, table)
    for i in range(0, len(layers), 4):
        qkv, out, up, down = layers[i : i + 4]
        q, k, v = (norm(x) @ qkv).view(*tokens.shape, 3, -1, 64).permute(2, 0, 3, 1, 4)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + y.transpose(1, 2).reshape(x.shape) @ out
        x = x + functional.gelu(norm(x) @ up) @ down
    return functional.cross_entropy((norm(x) @ head).float().flatten(0, 1), wanted.flatten())


def transformer(device: str) -> Iterator[Case]:
    st.set_default_device(device)
    width, words = 512, 8192
    layer = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    shapes = [(words, width), (width, words), *layer * 6]
    start = [RANDOM.standard_normal(shape, dtype=np.float32) * 0.02 for shape in shapes]
    data = RANDOM.integers(words, size=(2, 16 if device == "cuda" else 1, 512))
    step = train.adam(our_transformer, [st.asarray(w, device=device, copy=True) for w in start])
    ours = partial(step, *(st.asarray(a, device=device) for a in data))
    step = torch_adam(torch_transformer, [torch.tensor(w, device=device) for w in start], True)
    theirs = partial(step, *torch.tensor(data, device=device))
    losses = [ours().item() for _ in range(3)]
    np.testing.assert_allclose(losses, [theirs().item() for _ in range(3)], rtol=1e-2)
    yield Case("transformer: step, by torch.compile", ours, theirs)


if __name__ == "__main__":
    main(__doc__, {"waves": waves, "network": network, "transformer": transformer})
