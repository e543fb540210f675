"""Times one NPBench program, for compare.py: measure.py SETTINGS_AS_JSON PROGRAM

It prints a line when it is ready, waits for one, and then prints its figures after each round.
"""

import importlib
import importlib.util
import json
import multiprocessing
import os
import sys
import time
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import strida as st
import strida.numpy

#: A contestant that has had this long gets no further round.
PATIENCE_S = 1.5
#: Long enough for the last contestant's idle threads to stop spinning.
PAUSE_S = 0.02


class Program:
    def __init__(self, root: Path, name: str, preset: str) -> None:
        self.facts = json.loads((root / "bench_info" / f"{name}.json").read_text())["benchmark"]
        folder = self.facts["relative_path"].replace("/", ".")
        self.module = f"npbench.benchmarks.{folder}.{self.facts['module_name']}"
        values = dict(self.facts["parameters"][preset])
        if init := self.facts.get("init"):
            initialize = getattr(importlib.import_module(self.module), init["func_name"])
            made = initialize(*(values[name] for name in init["input_args"]))
            outputs = init["output_args"]
            values.update(zip(outputs, made if len(outputs) > 1 else [made], strict=True))
        self.arguments = {name: values[name] for name in self.facts["input_args"]}

    def version(self, suffix: str) -> Any:
        """The program's function in one of NPBench's versions; None if there is none."""
        if importlib.util.find_spec(f"{self.module}_{suffix}") is None:
            return None
        module = importlib.import_module(f"{self.module}_{suffix}")
        return getattr(module, self.facts["func_name"], None)

    def for_strida(self) -> Any:
        """The NumPy version, with its import changed."""
        original = sys.modules[self.version("numpy").__module__]
        module = types.ModuleType(original.__name__)
        source = Path(str(original.__file__)).read_text()
        exec(source.replace("import numpy as np", "import strida.numpy as np"), vars(module))
        return getattr(module, self.facts["func_name"])

    def all_agree(self, expected: list[Any], found: list[Any]) -> bool:
        return all(self.agree(*pair) for pair in zip(expected, found, strict=True))

    def agree(self, expected: Any, found: Any) -> bool:
        """NPBench's own test, with each program's tolerances."""
        facts = self.facts
        if np.shape(expected) != np.shape(found):
            return False
        if np.allclose(expected, found, facts.get("rtol", 1e-5), facts.get("atol", 1e-8)):
            return True
        error = np.linalg.norm(expected - found) / np.linalg.norm(expected)
        return bool(error < facts.get("norm_error", 1e-5))


@dataclass
class Contestant:
    name: str
    function: Callable[..., Any]
    upload: Callable[[Any], Any] = np.copy
    wait: Callable[[Any], object] = lambda values: None
    times: list[float] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)

    def call(self, program: Program) -> list[Any]:
        """Times one call on fresh data, and gives what it returned and wrote."""
        written = program.facts["output_args"]
        for name, value in program.arguments.items():
            self.arguments.pop(name, None)  # So that the new array may take its place.
            self.arguments[name] = self.upload(value) if isinstance(value, np.ndarray) else value
        self.wait(self.arguments)
        time.sleep(PAUSE_S)
        start = time.perf_counter()
        returned = self.function(*self.arguments.values())
        self.wait(returned)
        self.times.append(time.perf_counter() - start)
        results = (
            returned if isinstance(returned, tuple) else () if returned is None else [returned]
        )
        return [*results, *(self.arguments[name] for name in written)]


def peers_for(program: Program, names: list[str]) -> list[Contestant]:
    peers = [Contestant("NumPy", program.version("numpy"))] if "NumPy" in names else []
    if "JAX" in names:
        jax = importlib.import_module("jax")
        jax.config.update("jax_enable_x64", True)
        versions = filter(None, map(program.version, ["jax", "jax_lib"]))
        peers += [Contestant("JAX", f, jax.numpy.array, jax.block_until_ready) for f in versions]
    if "Numba" in names:
        versions = filter(None, map(program.version, ["numba_n", "numba_np", "numba_npr"]))
        peers += [Contestant("Numba", f) for f in versions]
    return peers


def survives(peer: Contestant, program: Program) -> bool:
    try:
        peer.call(program)
    except Exception as error:
        print(f"{peer.name} fails: {str(error).splitlines()[0]}", file=sys.stderr)
        return False
    return True


def first_call(own: Contestant, program: Program, figures: dict[str, Any]) -> list[Any]:
    """A program whose shapes or branches depend on its data is run under `fuse`."""
    try:
        return own.call(program)
    except st.TraceError:
        figures["way"] = "fuse"
        own.function = st.fuse(program.for_strida())
        return own.call(program)


def report(figures: dict[str, Any], contestants: list[Contestant]) -> None:
    for each in sorted(contestants, key=lambda each: -min(each.times[1:], default=np.inf)):
        figures["first_ms"][each.name] = 1e3 * each.times[0]
        if len(each.times) > 1:
            figures["ms"][each.name] = 1e3 * min(each.times[1:])
    print(json.dumps(figures), flush=True)


def run_numpy(settings: dict[str, Any], name: str) -> list[Any]:
    program = Program(Path(settings["npbench"]), name, settings["preset"])
    return Contestant("", program.version("numpy")).call(program)


def run_scalar_numpy(settings: dict[str, Any], name: str) -> list[Any]:
    """NumPy's vector loops round a complex product once less, which a chaotic program magnifies."""
    features = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    os.environ["NPY_DISABLE_CPU_FEATURES"] = " ".join(features)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(run_numpy, (settings, name))


def main(settings: dict[str, Any], name: str) -> None:
    sys.path.insert(0, settings["npbench"])
    program = Program(Path(settings["npbench"]), name, settings["preset"])
    device = st.Device(settings["device"])
    st.set_default_device(device)
    own = Contestant(
        "Strida",
        st.compile(program.for_strida()),
        lambda array: strida.numpy.array(array),
        lambda values: device.synchronize(),
    )
    expected = Contestant("", program.version("numpy")).call(program) if settings["check"] else None
    # Numba's first call is not compared, so it compiles while other programs are set up.
    peers = peers_for(program, settings["peers"])
    peers = [peer for peer in peers if peer.name != "Numba" or survives(peer, program)]
    print(flush=True)
    input()

    figures: dict[str, Any] = {"name": name, "way": "compile", "ms": {}, "first_ms": {}}
    first_call(own, program, figures)
    launched = st.stats().kernels_launched
    found = own.call(program)
    figures["kernels"] = st.stats().kernels_launched - launched
    if expected is not None:
        on_host = [np.asarray(x.to_device("cpu")) if isinstance(x, st.Tensor) else x for x in found]
        if not program.all_agree(expected, on_host) and not program.all_agree(
            run_scalar_numpy(settings, name), on_host
        ):
            raise ValueError("its results are not NumPy's")
    del found
    report(figures, [own])
    contestants = [own, *(peer for peer in peers if peer.times or survives(peer, program))]
    for _ in range(settings["rounds"]):
        for each in contestants:
            if sum(each.times[1:]) < PATIENCE_S:
                each.call(program)
        report(figures, contestants)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2])
