"""Times cases of Strida beside a peer's, turn about, and prints a row for each."""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

import strida as st

Call = Callable[[], object]
RANDOM = np.random.default_rng(0)


class Case(NamedTuple):
    name: str
    ours: Call
    theirs: Call
    floor: Call | None = None


def noise(shape: tuple[int, ...], dtype: str) -> Any:
    values = RANDOM.standard_normal(shape, dtype=np.float32)
    return (values + 1j * values[::-1] if dtype.startswith("complex") else values).astype(dtype)


def best_times(calls: list[Call], device: str, rounds: int) -> list[float]:
    """In milliseconds. The calls take turns, with a pause in which the last one's threads stop."""
    best = [float("inf")] * len(calls)
    for _, (i, call) in itertools.product(range(rounds), enumerate(calls)):
        time.sleep(0.15 if device == "cpu" else 0)
        call()  # The first touch of new memory can cost more than all the rest.
        started = time.perf_counter()
        while (start := time.perf_counter()) - started < 0.1:
            call()
            if device != "cpu":
                torch.cuda.synchronize()
            best[i] = min(best[i], 1e3 * (time.perf_counter() - start))
    return best


def main(description: str, groups: dict[str, Callable[[str], Iterator[Case]]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--group", choices=groups, action="append")
    parser.add_argument("--only", default="", help="run the cases whose names have this in them")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(st.threads())
    print(f"{'':40}{'Strida ms':>10}{'peer ms':>10}{'speed':>8}{'of floor':>10}")
    for group in options.group or groups:
        for case in groups[group](options.device):
            if options.only not in case.name:
                continue
            calls = [call for call in case[1:] if call is not None]
            ours, theirs, *floor = best_times(calls, options.device, options.rounds)
            share = f"{floor[0] / ours:10.0%}" if floor else ""
            print(
                f"{case.name:40}{ours:10.2f}{theirs:10.2f}{theirs / ours:7.2f}x{share}", flush=True
            )
