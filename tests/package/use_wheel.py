"""Uses an installed wheel as a simulation would, and checks whose libraries did the work.

usage: python use_wheel.py DEVICE
"""

import sys
from pathlib import Path

import strida as st

st.set_default_device(sys.argv[1])
side = 256
x = st.linspace(0, 2 * st.pi, side, endpoint=False)


def diffuse(rate):
    u = st.sin(x)[:, None] * st.ones(side)
    for _ in range(50):
        u += rate * (st.roll(u, 1, axis=0) - 2 * u + st.roll(u, -1, axis=0))
    return u


# Each step multiplies that wave by `1 - rate * bend`.
bend = 2 - 2 * st.cos(x[1]).item()
wave = st.compile(diffuse)(st.asarray(0.2))
height = 2 * st.abs(st.fft.rfft(wave[:, 0]))[1].item() / side
assert abs(height - (1 - 0.2 * bend) ** 50) < 1e-12
slope = st.compile(st.grad(lambda rate: diffuse(rate)[side // 4, 0]))(st.asarray(0.2))
assert abs(slope.item() + 50 * bend * (1 - 0.2 * bend) ** 49) < 1e-12

matrix = wave @ wave.T + st.eye(side)
assert st.allclose(matrix @ st.linalg.solve(matrix, x), x, atol=1e-8)
own = ["libstrida.so", "libhwy", "libsleef", "libzip"]
nvidias = []
if sys.argv[1] == "cpu":
    # Strida has no kernel of its own for this.
    assert st.allclose(st.abs(st.linalg.eigvals(st.asarray([[0.0, -2], [2, 0]]))), 2)
    own += ["openblas"]
else:
    nvidias = ["libnvrtc.so", "libcublas.so", "libcufft.so", "libcusolver.so"]

loaded = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
for name in own + nvidias:
    paths = [path for path in loaded if name in path]
    assert paths, name
    assert name in nvidias or all("/site-packages/" in path for path in paths), paths
    print(*paths)
