"""Memory shared with NumPy and Python: the buffer protocol, DLPack and pickles."""

import array
import copy
import ctypes
import gc
import hashlib
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from support import assert_same, placed, sample

import strida as st

DTYPES = [d.name for d in st.DType if d is not st.bfloat16]
WAYS = {"buffer": (st.asarray, np.asarray), "dlpack": (st.from_dlpack, np.from_dlpack)}
each_way = pytest.mark.parametrize(("inward", "outward"), WAYS.values(), ids=WAYS)


@each_way
@pytest.mark.parametrize("dtype", DTYPES)
def test_any_view_goes_there_and_back_with_no_copy(inward, outward, dtype):
    a = sample((3, 4, 5), dtype)
    for view in (a, a.T, a[::-1, 1, ::-2], a[1, 2, 3, ...]):
        x = inward(view)
        assert_same(x, view)
        back = outward(x)
        assert (back.ctypes.data, back.strides) == (view.ctypes.data, view.strides)
        assert back.flags.writeable
    assert outward(inward(a[:, :0])).shape == (3, 0, 5)


@each_way
def test_read_only_memory_stays_so(inward, outward):
    a = np.arange(3)
    a.flags.writeable = False
    x = inward(a)
    assert not x.is_writable
    with pytest.raises(ValueError, match="read-only"):
        x += 1
    with pytest.raises(ValueError, match="read-only"):
        x[:] = x
    assert not outward(x).flags.writeable
    assert not outward(st.broadcast_to(st.ones(1), (3,))).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        x.__dlpack__()


@each_way
def test_memory_lives_as_long_as_its_last_user(inward, outward):
    a = np.arange(3)
    alive = weakref.ref(a)
    back = outward(inward(a)[1:])
    unused = inward(a).__dlpack__(max_version=(1, 0))
    del a
    gc.collect()
    assert back.tolist() == [1, 2]
    del back
    assert alive() is not None
    del unused
    assert alive() is None


def test_exit_is_safe_with_memory_still_shared():
    program = """
import numpy as np, strida as st
kept = [st.asarray(np.ones(3)), np.from_dlpack(st.from_dlpack(np.ones(3))), st.ones(2).__dlpack__()]
kept.append(kept)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_exit_is_safe_with_daemon_threads_at_work():
    program = """
import threading, time, strida as st
def work(x):
    while True:
        (x + 1).tolist()
for target in (work, st.fuse(work)):
    threading.Thread(target=target, args=[st.ones(10000)], daemon=True).start()
time.sleep(0.1)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")


def test_copy_is_honoured():
    a = np.zeros(2)
    for make in (st.asarray, st.from_dlpack):
        make(a, copy=True)[0] = 1
        make(a, copy=False)[1] = 2
    np.from_dlpack(st.asarray(a), copy=True)[0] = 1
    assert a.tolist() == [0, 2]
    x = st.asarray(a)
    assert st.asarray(x) is x
    assert st.astype(x, st.float64, copy=False) is x
    for arguments in ({"obj": a, "dtype": st.float32}, {"obj": [1]}):
        with pytest.raises(ValueError, match="copy is False"):
            st.asarray(**arguments, copy=False)


def test_odd_buffers_are_copied_and_right():
    records = np.array([(1, 2.5), (3, 4.5)], dtype="u1,f8")
    for odd in (records["f1"], np.asarray([1 + 2j, 3], ">c8"), np.arange(6, dtype=">i4")[::-2]):
        assert_same(st.asarray(odd), odd.astype(odd.dtype.newbyteorder("=")))
        with pytest.raises(ValueError, match="copy is False"):
            st.asarray(odd, copy=False)
    for wrong in (records, np.asarray(["a"]), np.zeros(1, np.longdouble), np.asarray([None])):
        with pytest.raises(TypeError, match="no dtype"):
            st.asarray(wrong)


def test_pythons_own_buffers():
    assert st.asarray(array.array("h", [1, -2])).tolist() == [1, -2]
    assert st.asarray((ctypes.c_float * 2)(1, 2)).tolist() == [1, 2]
    assert st.asarray(b"ab").dtype == st.uint8
    x = st.asarray([[1, 2], [3, 4]], dtype=st.uint8)
    assert hashlib.sha1(x).digest() == hashlib.sha1(b"\1\2\3\4").digest()
    assert memoryview(x.T).tolist() == [[1, 3], [2, 4]]
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha1(x.T)
    with pytest.raises(BufferError, match="bfloat16"):
        np.asarray(st.ones(2, dtype=st.bfloat16))


def test_producers_old_and_broken():
    class Old:
        def __init__(self, capsule):
            self.capsule = capsule

        def __dlpack__(self, stream=None):
            return self.capsule

        def __dlpack_device__(self):
            return 1, 0

    producer = Old(st.ones(2, dtype=st.bfloat16).__dlpack__())
    assert st.asarray(producer).dtype == st.bfloat16
    with pytest.raises(BufferError, match="no unused DLPack capsule"):
        st.from_dlpack(producer)
    with pytest.raises(BufferError, match="dl_device"):
        st.ones(1).__dlpack__(dl_device=(8, 0))


def test_a_device_keeps_its_memory_unless_asked(device):
    x = st.arange(3.0)
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2]
    assert st.from_dlpack(np.ones(2), device=device).device == device
    if device == "cpu":
        return
    with pytest.raises(BufferError, match="to_device"):
        np.asarray(x)
    with pytest.raises(BufferError, match="copy is False"):
        st.from_dlpack(x, device="cpu", copy=False)
    with pytest.raises(st.DeviceError, match="operands are on"):
        x + np.ones(3)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles(device, protocol):
    a = sample((3, 4), "complex64")
    for view in (lambda x: x, lambda x: x.T, lambda x: x[::-2, 1], lambda x: x[:0]):
        back = pickle.loads(pickle.dumps(view(placed(a)), protocol))
        assert_same(back, view(a))
        assert back.device == device
    others = [device, st.bfloat16, st.random.Key(1), st.sum]
    assert pickle.loads(pickle.dumps(others, protocol)) == others


def test_a_stored_pickle_goes_on_loading():
    stored = (
        b"ccopyreg\n__newobj__\n(cstrida\nTensor\ntR(I1\nVint16\n(I2\nI2\ntVcpu\nI01\n"
        b"C\x08\x01\x00\x02\x00\x03\x00\x04\x00tb."
    )
    assert_same(pickle.loads(stored), np.asarray([[1, 3], [2, 4]], "int16"))
    with pytest.raises(ValueError, match="8 bytes are not int32"):
        pickle.loads(stored.replace(b"int16", b"int32"))
    with pytest.raises(ValueError, match="later version"):
        pickle.loads(stored.replace(b"(I1\n", b"(I2\n"))


def test_copies_have_their_own_memory():
    x = st.zeros((2, 3)).T
    for made in (x.copy(), copy.copy(x), copy.deepcopy(x)):
        made += 1
        assert made.strides == x.strides
    assert not st.any(x)


def test_files_are_numpys(device, tmp_path):
    a = sample((3, 4), "float16")
    st.save(tmp_path / "a.npy", placed(a).T)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), a.T)
    assert st.load(str(tmp_path / "a.npy")).device == device
    assert not st.load(tmp_path / "a.npy", map=True).is_writable
    np.savez_compressed(tmp_path / "b.npz", a=a, b=a[0])
    assert st.list_archive(tmp_path / "b.npz") == ["a", "b"]
    path = tmp_path / "c.safetensors"
    st.save_archive(path, st.load_archive(tmp_path / "b.npz"), metadata={"é": "1"})
    assert_same(st.load(path, "b"), a[0])
    assert st.load_metadata(path) == {"é": "1"}
    st.save_archive(tmp_path / "d", {"a": st.load(path, "a")}, format="npz", compress=True)
    np.testing.assert_array_equal(np.load(tmp_path / "d")["a"], a)


def test_numpy_updates_its_own_array_in_place():
    a = view = np.zeros(2)
    a += st.ones(2)
    assert view.tolist() == [1, 1]


class Frame:
    """As a DataFrame: a sequence of its labels, and an array of its values."""

    def __init__(self, values):
        self.values = values

    def __len__(self):
        return len(self.values)

    def __getitem__(self, label):
        return range(self.values.shape[-1])[label]

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __radd__(self, other):
        return "its own sum"


class Image:
    def __init__(self, pixels):
        self.pixels = pixels
        self.__array_interface__ = pixels.__array_interface__


@pytest.mark.parametrize("kind", [Frame, Image])
def test_numpys_protocols_are_honoured(kind):
    values = np.array([[10.0, 20, 30], [40, 50, 60]])
    assert_same(st.asarray(kind(values)), values)
    assert_same(st.asarray([kind(values), kind(values)]), [values, values])
    assert_same(st.sum(kind(values), axis=0), [50.0, 70, 90])
    x = st.zeros((3, 3))
    x[kind(np.array([2, 0]))] = kind(values)
    assert_same(x[:, 0], [40.0, 0, 10])
    st.asarray(kind(values), copy=False)[0, 0] = 1
    st.asarray(kind(values), copy=True)[0, 0] = 2
    assert values[0, 0] == 1
    with pytest.raises(TypeError, match="no dtype for a buffer"):
        st.asarray(kind(np.array(["a"])))


def test_an_operator_leaves_a_frame_to_its_own():
    assert st.ones(2) + Frame(np.ones(2)) == "its own sum"


def test_bools_are_true_for_any_byte_but_zero(device):
    bytes_ = np.array([255, 0, 255, 255, 0], np.uint8)
    m = placed(bytes_.view(bool))
    assert (st.sum(m).item(), (~m).tolist()) == (3, [False, True, False, False, True])
    assert st.nonzero(st.tile(m, (1000,)))[0].shape == (3000,)


@pytest.mark.parametrize(
    "there, back", [(np.asarray, st.asarray), (np.from_dlpack, st.from_dlpack)]
)
def test_a_long_chain_of_imports_is_freed(there, back):
    first = np.ones(3)
    gone = weakref.ref(first)
    x = back(first)
    del first
    for _ in range(60_000):
        x = back(there(x))
    del x
    assert gone() is None


def test_from_dlpack_copies_what_it_cannot_share():
    misaligned = np.frombuffer(bytearray(25), np.float64, offset=1)
    field = np.zeros(3, [("flag", "u1"), ("value", "f8")])["value"]
    for source in (misaligned, field):
        source[:] = [1, 2, 3]
        for copies in (True, None):
            assert_same(st.from_dlpack(source, copy=copies), [1.0, 2, 3])
        with pytest.raises(BufferError):
            st.from_dlpack(source, copy=False)


def test_from_dlpack_passes_copy_on_and_copies_for_a_producer_that_will_not():
    asked = []

    class Producer:
        values = np.ones(2)

        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, *, max_version=None, copy=None):
            asked.append(copy)
            if copy:
                raise BufferError("it makes no copies")
            return self.values.__dlpack__(max_version=max_version)

    st.from_dlpack(Producer(), copy=False)[0] = 2
    st.from_dlpack(Producer(), copy=True)[1] = 3
    assert (asked, Producer.values.tolist()) == ([False, True, None], [2, 1])
