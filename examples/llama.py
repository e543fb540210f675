"""Decodes text with a small Llama-style model, one compiled step for each byte.

    python examples/llama.py MODEL.safetensors "Once upon a time" [--device cuda]

The tensors have Hugging Face's names, and a token is a byte. If the file does not exist, random
weights are written to it, and the text is noise.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import strida as st

HEAD = 64  # The length of one head's queries, keys and values.
Weights = dict[str, st.Tensor]


def random_weights(layers: int = 4, width: int = 256) -> Weights:
    shapes: dict[str, tuple[int, ...]] = {
        "model.embed_tokens": (256, width),
        "model.norm": (width,),
        "lm_head": (256, width),
    }
    for i in range(layers):
        for name, shape in {
            "input_layernorm": (width,),
            "self_attn.q_proj": (width, width),
            "self_attn.k_proj": (width // 2, width),
            "self_attn.v_proj": (width // 2, width),
            "self_attn.o_proj": (width, width),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (3 * width, width),
            "mlp.up_proj": (3 * width, width),
            "mlp.down_proj": (width, 3 * width),
        }.items():
            shapes[f"model.layers.{i}.{name}"] = shape
    weights = {}
    for i, (name, shape) in enumerate(shapes.items()):
        noise = st.random.normal(st.random.Key(i), shape, dtype="float32") / shape[-1] ** 0.5
        weights[f"{name}.weight"] = noise + 1 if name.endswith("norm") else noise
    return weights


def rotated(x: st.Tensor, position: st.Tensor) -> st.Tensor:
    """Turns the pairs of each head's two halves, by angles that grow with the position."""
    steps = st.arange(HEAD // 2, dtype="float32", device=x.device)
    angles = st.astype(position, "float32") * 10000.0 ** (steps * (-2 / HEAD))
    cos, sin = st.cos(angles), st.sin(angles)
    low, high = x[..., : HEAD // 2], x[..., HEAD // 2 :]
    return st.astype(st.concat([low * cos - high * sin, high * cos + low * sin], axis=-1), x.dtype)


class Llama:
    def __init__(self, weights: Weights, length: int) -> None:
        self.weights = weights
        keys = [w for name, w in weights.items() if "k_proj" in name]
        self.device = keys[0].device
        shape = (2, keys[0].shape[0] // HEAD, length, HEAD)
        self.caches = [st.zeros(shape, dtype=w.dtype, device=w.device) for w in keys]
        self.position = st.zeros((), dtype="int64", device=self.device)
        self.step = st.compile(self.forward)

    def linear(self, x: st.Tensor, name: str) -> st.Tensor:
        return self.weights[f"{name}.weight"] @ x

    def norm(self, x: st.Tensor, name: str) -> st.Tensor:
        return x * st.rsqrt(st.mean(x * x) + 1e-5) * self.weights[f"{name}.weight"]

    def attend(self, x: st.Tensor, name: str, cache: st.Tensor) -> st.Tensor:
        q, k, v = (st.reshape(self.linear(x, f"{name}.{p}_proj"), (-1, 1, HEAD)) for p in "qkv")
        st.put(cache, self.position[None], st.stack([rotated(k, self.position), v]), axis=2)
        filled = st.arange(cache.shape[2], device=self.device) <= self.position
        heads = st.attention(rotated(q, self.position), cache[0], cache[1], mask=filled)
        return self.linear(st.reshape(heads, (-1,)), f"{name}.o_proj")

    def forward(self, token: st.Tensor) -> st.Tensor:
        """The scores of each next token. The position stays on the device, so no step waits."""
        x = self.weights["model.embed_tokens.weight"][token]
        for i, cache in enumerate(self.caches):
            name = f"model.layers.{i}"
            x = x + self.attend(self.norm(x, f"{name}.input_layernorm"), f"{name}.self_attn", cache)
            y = self.norm(x, f"{name}.post_attention_layernorm")
            gate, up = (self.linear(y, f"{name}.mlp.{p}_proj") for p in ["gate", "up"])
            x = x + self.linear(gate * st.sigmoid(gate) * up, f"{name}.mlp.down_proj")
        self.position += 1
        return self.linear(self.norm(x, "model.norm"), "lm_head")

    def decode(self, prompt: bytes, count: int) -> bytes:
        """The likeliest bytes to follow, each in turn."""
        self.position[...] = 0
        for byte in prompt:
            scores = self.step(st.asarray(byte, device=self.device))
        tokens = [st.argmax(scores)]
        while len(tokens) < count:
            tokens.append(st.argmax(self.step(tokens[-1])))
        return bytes(int(token) for token in tokens[:count])


def main() -> None:
    parser = argparse.ArgumentParser(description="Decodes text with a Llama-style model.")
    parser.add_argument("model", type=Path)
    parser.add_argument("prompt", type=str.encode)
    parser.add_argument("--count", type=int, default=64, help="bytes to add")
    parser.add_argument("--device", default=str(st.Device.best()))
    options = parser.parse_args()
    if not options.prompt or options.count < 0:
        parser.error("the prompt must not be empty, nor the count negative")
    if not options.model.exists():
        st.save_archive(options.model, random_weights())
    weights = st.load_archive(options.model, device=options.device)
    model = Llama(weights, len(options.prompt) + options.count)
    print(options.prompt + model.decode(options.prompt, options.count))


if __name__ == "__main__":
    main()
