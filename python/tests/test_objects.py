"""Making and reading tensors, errors, devices, and the package as a whole."""

import inspect
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from support import assert_same

import strida as st


@pytest.mark.parametrize(
    "data",
    [
        True,
        2**63,
        [],
        [[], []],
        [True, 2],
        [[1, 2.5], (3, 4)],
        [1, 2j],
        [-1, 2**63],
        range(3),
        [np.float32(1), np.float32(2)],
        [np.arange(2), [3, 4]],
    ],
    ids=repr,
)
def test_asarray_infers_as_numpy(device, data):
    x = st.asarray(data)
    assert_same(x, np.asarray(data))
    assert x.device == device
    assert x.tolist() == np.asarray(data).tolist()


def test_asarray_converts_exactly(device):
    assert st.asarray([2**53 + 1, -(2**63)]).tolist() == [2**53 + 1, -(2**63)]
    assert st.asarray([2**64 - 1, True], dtype=st.uint64).tolist() == [2**64 - 1, 1]
    assert st.asarray([1.9, -1.9], dtype=int).tolist() == [1, -1]
    assert st.asarray([10**30], dtype=np.float64).tolist() == [1e30]
    assert st.asarray([st.ones(()), 2]).tolist() == [1, 2]


def endless():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: st.asarray([[1], [2, 3]]), ValueError, "ragged"),
        (lambda: st.asarray([1, [2]]), ValueError, "ragged"),
        (lambda: st.asarray([[], 1]), ValueError, "ragged"),
        (lambda: st.asarray(endless()), ValueError, "deeper than 32"),
        (lambda: st.asarray(["a"]), TypeError, "'str' is not a number"),
        (lambda: st.asarray(None), TypeError, "'NoneType' is not a number"),
        (lambda: st.asarray(np.datetime64(1, "D")), TypeError, "no dtype for 'numpy.datetime64'"),
        (
            lambda: st.ones(8) + np.timedelta64(1, "s"),
            TypeError,
            "no dtype for 'numpy.timedelta64'",
        ),
        (lambda: st.asarray([300], dtype=st.int8), OverflowError, "int8 cannot hold .* 300"),
        (lambda: st.asarray(2**64), OverflowError, "more than 64 bits"),
        (lambda: st.asarray([1j], dtype=st.float32), TypeError, "imaginary"),
        (lambda: st.ones((2, 3)) + st.ones(4), ValueError, r"add: shapes \(2, 3\) and \(4,\)"),
        (lambda: st.ones(2) & 1, TypeError, "bitwise_and"),
        (lambda: st.ones(2) + "a", TypeError, "unsupported operand"),
        (lambda: st.sum(st.ones(2), axis=1), st.AxisError, "axis 1 is out of range"),
        (lambda: st.ones(-1), ValueError, "negative"),
        (lambda: st.ones(2.0), TypeError, "ones: 'shape' must be an integer or a sequence of"),
        (lambda: st.sum(st.ones(2), dim=0), TypeError, "sum: got an unexpected keyword.* 'dim'"),
        (lambda: st.ones(2).max(keepdims="no"), TypeError, "max: 'keepdims' must be a bool"),
        (lambda: st.add(st.ones(2)), TypeError, "add: missing a required argument: 'x2'"),
        (
            lambda: st.concat([st.ones(2), None]),
            TypeError,
            "'arrays' must be a sequence of tensors",
        ),
        (lambda: st.fft.fft(st.ones(2), 2.5), TypeError, "fft: 'n' must be an integer or None"),
        (lambda: st.linalg.solve(st.eye(2), "b"), TypeError, "solve: 'x2' must be a tensor"),
        (lambda: st.ones(1, dtype="float7"), TypeError, "'float7' is not one of"),
        (lambda: st.ones(1, device="tpu"), st.DeviceError, "'tpu' is not a device"),
        (lambda: st.empty(2**54), MemoryError, "allocate"),
        (lambda: st.pad(st.ones(1), 1, "mirror"), ValueError, "'mirror' is not one of 'constant'"),
        (lambda: st.load("no/such.npy"), FileNotFoundError, "no/such.npy"),
        (lambda: st.load(os.fsdecode(b"\xff")), FileNotFoundError, "xff"),
        (lambda: st.save("no/such.npy", 1), FileNotFoundError, "cannot write"),
        (lambda: st.load(__file__), OSError, "not a .npy file"),
        (lambda: bool(st.ones(2)), ValueError, "not exactly one"),
        (lambda: float(st.asarray(1j)), TypeError, "complex128"),
        (lambda: int(st.asarray(st.nan)), ValueError, "NaN"),
        (lambda: [0, 1][st.ones(())], TypeError, "0-d integer"),
        (lambda: iter(st.ones(())), TypeError, "0-d"),
        (lambda: hash(st.ones(1)), TypeError, "unhashable"),
        (lambda: st.Tensor(), TypeError, "no constructor"),
    ],
)
def test_an_error_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_reading(device):
    x = st.asarray([[1.5, 2], [3, 4]], dtype=st.float32)
    assert (x.ndim, x.size, len(x), x.strides) == (2, 4, 2, (2, 1))
    assert (float(x[0, 0]), int(x[0, 0]), complex(x[1, 0]), x[1, 1].item()) == (1.5, 1, 3, 4)
    assert [row.tolist() for row in x] == [[1.5, 2], [3, 4]]
    assert (round(x[0, 0]), round(x[0, 0] / 7, 2), round(st.asarray(15), -1)) == (2, 0.21, 20)
    assert "ab"[st.asarray(1)] == "b"
    assert f"{x[0, 0]:.2f} {x[0]}" == "1.50 [1.5 2. ]"
    place = "" if device == "cpu" else f", device='{device}'"
    assert repr(x) == f"Tensor([[1.5 2. ]\n        [3.  4. ]], dtype=float32{place})"


def test_a_dtype_equals_whatever_names_it():
    for name in (st.float64, "float64", float, np.float64, np.dtype("f8")):
        assert st.float64 == name == st.float64
        assert st.float32 != name != st.float32
    for other in (None, "double trouble", st.float64.value, [], np.datetime64):
        assert st.float64 != other
    assert {st.int8: 1}[st.ones(1, dtype="int8").dtype] == 1


def test_devices_and_streams(device):
    assert st.Device(device.id) == device == device.id
    assert device in st.devices()
    x = st.ones(4, device="cpu").to(device, dtype=st.float32, memory="pinned")
    stream = st.Stream(device)
    with stream:
        assert st.Stream.current(device) == stream
        x += 1
    assert st.Stream.current(device) == st.Stream.default_of(device)
    done = stream.record()
    done.synchronize()
    assert done.is_done()
    assert x.to_device("cpu", stream=stream).tolist() == [2, 2, 2, 2]
    assert st.ones((2, 3)).to(order="F").strides == (1, 2)


def test_other_threads_run_during_work():
    x = st.random.uniform(st.random.Key(0), 10**6)
    started, ticks = threading.Event(), []
    other = threading.Thread(target=lambda: (started.wait(), ticks.append(1)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only a call that lets go of the GIL lets the other run.
    try:
        other.start()
        started.set()
        for _ in range(1000):
            if st.sort(x).size and ticks:
                break
        assert ticks
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_every_public_function_has_a_signature_and_a_docstring():
    for name, member in vars(st).items():
        if callable(member) and not name.startswith("_"):
            assert member.__doc__, name
            assert member.__module__.startswith("strida"), name
            assert inspect.isclass(member) or "kwargs" not in inspect.signature(member).parameters
    assert str(inspect.signature(st.sum)) == "(x, axis=None, *, dtype=None, keepdims=False)"


def test_it_needs_no_numpy():
    program = "import sys, strida; strida.ones(2) + 1; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_the_stubs_check_a_users_program(tmp_path):
    (tmp_path / "user.py").write_text("""
import numpy as np
import strida as st

@st.fuse
def f(x: st.Tensor) -> st.Tensor:
    return st.sum(x[0, ..., ::2] * 2 + x.T, axis=(0, 1), dtype=st.float32)

y: st.Tensor = f(st.asarray([[1.0]], device="cpu")) == st.asarray(np.ones(1), dtype=np.int8)
shape: tuple[int, ...] = st.unique_counts(y).counts.shape
np.asarray(y)
f("wrong")
st.sum(y, axes=0)
""")
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", "user.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    lines = [line.split(":")[1] for line in said.stdout.splitlines() if ": error" in line]
    assert lines == ["12", "13"], said.stdout + said.stderr


def test_the_pool_can_be_capped_and_emptied(device):
    st.release_memory()
    st.ones(1 << 20)
    assert st.pooled_bytes(device) == 8 << 20
    st.set_pool_limit(device, 1 << 20)
    st.ones(1 << 20)
    assert st.pooled_bytes(device) == 0
    st.set_pool_limit(device, None)
    st.ones(1 << 20)
    assert st.pooled_bytes(device) == 8 << 20
    st.release_memory(device)
    assert st.pooled_bytes(device) == 0
