"""Runs the peers that live in Python for strida_bench: one line of JSON in, and one out."""

import ctypes
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Array = Any  # NumPy's or PyTorch's; either library may be missing.


def noise(arange: Array, dtype: str, seed: int) -> Array:
    """The benchmark's inputs, from int64 positions: the same hash as in trial.cpp."""
    bits = (arange + seed * 0x9E3779B9) & 0xFFFFFFFF
    for factor in (0x7FEB352D, 0x846CA68B):
        bits = ((bits ^ (bits >> 16)) * factor) & 0xFFFFFFFF
    return (bits >> 8) * 2.0**-23 - 1 if dtype.startswith("float") else bits >> 24


class Server:
    def __init__(self) -> None:
        self.device = "cpu"
        self.has_numpy = False
        self.has_torch = False
        self.variants: list[tuple[str, Callable[[], Array]]] = []
        self.native_loop: Callable[[int], object] | None = None

    def open(self, device: str, threads: int) -> dict[str, str]:
        self.device = device
        versions = {}
        if device == "cpu" and importlib.util.find_spec("numpy"):
            import numpy

            self.has_numpy = True
            versions["NumPy"] = numpy.__version__
        if importlib.util.find_spec("torch"):
            import torch

            torch.set_num_threads(threads)
            torch.set_grad_enabled(False)
            self.has_torch = device == "cpu" or torch.cuda.is_available()
            names = ["PyTorch"] if device == "cpu" else ["PyTorch", "torch.compile"]
            if self.has_torch:
                versions |= dict.fromkeys(names, str(torch.__version__))
        if not versions:
            raise LookupError(f"{sys.executable} has no NumPy or PyTorch for {device}")
        return versions

    def prepare(
        self, workload: str, dtype: str, shapes: list[list[int]], is_operation: bool
    ) -> list[str]:
        self.variants = []
        self.native_loop = None
        if self.has_numpy and not is_operation:
            import numpy
            import with_numpy

            arrays = [
                noise(numpy.arange(numpy.prod(shape)), dtype, seed).astype(dtype).reshape(shape)
                for seed, shape in enumerate(shapes, 1)
            ]
            self.variants += with_numpy.variants(workload, arrays)
        if self.has_torch:
            import operations
            import torch
            import with_torch

            tensors = [
                noise(torch.arange(torch.Size(shape).numel(), device=self.device), dtype, seed)
                .to(getattr(torch, dtype))
                .reshape(shape)
                for seed, shape in enumerate(shapes, 1)
            ]
            module = operations if is_operation else with_torch
            self.variants += module.variants(workload, tensors)
        return [name for name, _ in self.variants]

    def prepare_small_call(self) -> list[str]:
        """Builds a loop over libtorch's own call, since Python's would cost more than the call."""
        if not self.has_torch:
            return []
        import torch
        from torch.utils import cpp_extension

        roots = [*cpp_extension.include_paths(), str(Path(sys.prefix) / "include")]
        folders = [*cpp_extension.library_paths(), str(Path(sys.prefix) / "lib")]
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder) / "small_call.so"
            command = ["c++", "-std=c++20", "-O2", "-w", "-shared", "-fPIC", "-o", str(built)]
            command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
            command += [str(Path(__file__).with_name("small_call.cpp"))]
            command += [f"-idirafter{root}" for root in roots] + [f"-L{path}" for path in folders]
            if subprocess.run([*command, "-ltorch_cpu", "-lc10"], check=False).returncode != 0:
                print("libtorch is left out: a program does not build with it", file=sys.stderr)
                return []
            self.native_loop = ctypes.CDLL(str(built)).multiply_many_times
        return ["libtorch"]

    def wait(self) -> None:
        if self.device != "cpu":
            sys.modules["torch"].cuda.synchronize(self.device)

    def time(self, variant: int, batch: int) -> float:
        if self.native_loop:
            start = time.perf_counter()
            self.native_loop(batch)
            return (time.perf_counter() - start) / batch
        run = self.variants[variant][1]
        self.wait()
        start = time.perf_counter()
        for _ in range(batch):
            run()
        self.wait()
        return (time.perf_counter() - start) / batch

    def sample(self, variant: int, positions: list[int]) -> list[float]:
        return [float(x) for x in self.variants[variant][1]().reshape(-1)[positions].tolist()]


def main() -> None:
    # Whatever a library prints must not be taken for a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    server = Server()
    for line in sys.stdin:
        request = json.loads(line)
        try:
            reply = getattr(server, request.pop("do"))(**request)
        except Exception as error:  # It is passed on.
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
