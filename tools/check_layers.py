"""Checks that each folder includes only those that docs/architecture.md allows it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Each may include itself and those before it.
ROAD = [
    "core",
    "ir",
    "runtime",
    "graph",
    "ops",
    "plan",
    "exec",
    "program",
    "api",
    "transforms",
    "io",
]
BELOW_BACKENDS = ["core", "ir", "runtime"]

# For each folder, how the paths that it may include from src/ begin.
ALLOWED = {
    **{f"src/{name}": ROAD[: i + 1] for i, name in enumerate(ROAD)},
    "src/backends/cpu": [*BELOW_BACKENDS, "backends/cpu"],
    "src/backends/codegen": [*BELOW_BACKENDS, "backends/codegen"],
    "src/backends/cuda": [*BELOW_BACKENDS, "backends/codegen", "backends/cuda"],
    "src/backends/sycl": [*BELOW_BACKENDS, "backends/codegen", "backends/sycl"],
    "python/src": ["api/binding.hpp"],
    "include": [],
    "mpi": ["core/atomic_file.hpp", "runtime/tracing.hpp"],
    "examples": [],
}


def faults_in(path: Path) -> Iterator[str]:
    name = path.relative_to(ROOT)
    folder = next((folder for folder in ALLOWED if name.is_relative_to(folder)), None)
    if folder is None:
        yield f"{name}: its folder has no place in tools/check_layers.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        found = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
        if found is None or not (ROOT / "src" / found[1]).is_file():
            continue
        if not any(Path(found[1]).is_relative_to(start) for start in ALLOWED[folder]):
            yield f"{name}:{number}: {folder} may not include {found[1]}"


def main() -> int:
    faults = [
        fault
        for top in ["src", "include", "python/src", "mpi", "examples"]
        for path in sorted((ROOT / top).rglob("*"))
        if path.suffix in {".cpp", ".hpp", ".cu"}
        for fault in faults_in(path)
    ]
    print(*faults, sep="\n", end="\n" if faults else "")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
