"""Times examples/llama.py beside the same model in PyTorch, once they choose the same tokens."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from duel import Case, main
from torch.nn import functional

import strida as st

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from llama import HEAD, Llama, random_weights


def torch_decode(weights: dict[str, Any], prompt: bytes, count: int) -> tuple[bytes, Any]:
    """Gives the last scores too."""
    keys = [w for name, w in weights.items() if "k_proj" in name]
    length, device = len(prompt) + count - 1, keys[0].device
    caches = [w.new_zeros(2, 1, len(w) // HEAD, length, HEAD) for w in keys]
    rates = 1e4 ** (torch.arange(0, HEAD, 2, device=device) / -HEAD)
    angles = torch.outer(torch.arange(length, device=device), rates).repeat(1, 2)
    cos, sin = angles.cos(), angles.sin()

    def linear(x: Any, name: str) -> Any:
        return functional.linear(x, weights[f"{name}.weight"])

    def norm(x: Any, name: str) -> Any:
        return functional.rms_norm(x, x.shape, weights[f"{name}.weight"], 1e-5)

    def rotated(x: Any, position: int) -> Any:
        low, high = x.chunk(2, -1)
        return x * cos[position] + torch.cat([-high, low], -1) * sin[position]

    tokens = list(torch.tensor(list(prompt), device=device))
    for at in range(length):
        x = functional.embedding(tokens[at], weights["model.embed_tokens.weight"])
        for i, cache in enumerate(caches):
            name = f"model.layers.{i}"
            y = norm(x, f"{name}.input_layernorm")
            q, k, v = (linear(y, f"{name}.self_attn.{p}_proj").view(1, -1, 1, HEAD) for p in "qkv")
            cache[0, :, :, at : at + 1], cache[1, :, :, at : at + 1] = rotated(k, at), v
            k, v = cache[:, :, :, : at + 1]
            y = functional.scaled_dot_product_attention(rotated(q, at), k, v, enable_gqa=True)
            x = x + linear(y.flatten(), f"{name}.self_attn.o_proj")
            y = norm(x, f"{name}.post_attention_layernorm")
            gate, up = (linear(y, f"{name}.mlp.{p}_proj") for p in ["gate", "up"])
            x = x + linear(functional.silu(gate) * up, f"{name}.mlp.down_proj")
        scores = linear(norm(x, "model.norm"), "lm_head")
        if at + 1 == len(tokens):
            tokens.append(scores.argmax())
    return bytes(torch.stack(tokens[len(prompt) :]).tolist()), scores


def decodings(device: str) -> Iterator[Case]:
    prompt, count = b"Once upon a time", 48
    for layers, width in [(4, 256), (8, 1024)]:
        weights = {
            n: st.asarray(w, device=device) for n, w in random_weights(layers, width).items()
        }
        ours = partial(Llama(weights, len(prompt) + count).decode, prompt, count)
        theirs = partial(
            torch_decode, {n: torch.from_dlpack(w) for n, w in weights.items()}, prompt, count
        )
        if ours() != theirs()[0]:
            raise AssertionError("the models chose different tokens")
        yield Case(f"63 steps, {layers} layers of {width}", ours, theirs)


if __name__ == "__main__":
    main(__doc__, {"decode": decodings})
