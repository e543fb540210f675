"""The exchange with PyTorch, CuPy and JAX, each where it is installed."""

import importlib
from pathlib import Path

import pytest

import strida as st


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


only_cuda = pytest.mark.parametrize("device", ["cuda"], indirect=True)


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float32", "complex128"])
def test_torch_shares_memory_both_ways(torch, device, dtype):
    theirs = torch.zeros(3, 4, dtype=getattr(torch, dtype), device=device.id).T[1:]
    for mine in (st.from_dlpack(theirs), st.asarray(theirs)):
        assert (mine.device, mine.dtype.name, mine.strides) == (device, dtype, theirs.stride())
        assert torch.from_dlpack(mine).data_ptr() == theirs.data_ptr()
    mine[0] = True
    assert theirs.sum().item() == 3


def keep_busy(x):
    """Queues tens of milliseconds of work that ends in a write of zeros."""
    square = st.ones((8192, 8192), dtype=st.float32)
    x[...] = (square @ square @ square)[0, 0] * 0


@only_cuda
@pytest.mark.parametrize("trial", range(2))  # The first compiles, which hides a race.
def test_torchs_stream_waits_for_strida(torch, device, trial):
    x = st.full(1000, -1, dtype=st.float32)
    with st.Stream(device):
        keep_busy(x)
        x += 5
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.from_dlpack(x).sum().item() == 5000


@only_cuda
@pytest.mark.parametrize("trial", range(2))
def test_stridas_stream_waits_for_torch(torch, device, trial):
    with torch.cuda.stream(torch.cuda.Stream()), st.Stream(device):
        theirs = torch.zeros(1000, device="cuda")
        torch.cuda._sleep(10**8)
        theirs += 5
        assert float(st.sum(st.from_dlpack(theirs))) == 5000


@only_cuda
@pytest.mark.parametrize("trial", range(2))
def test_both_work_on_one_stream(torch, device, trial):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream), st.adopt_cuda_stream(stream.cuda_stream):
        assert st.cuda_stream(st.Stream.current(device)) == stream.cuda_stream
        theirs = torch.ones(1000, device="cuda")
        mine = st.from_dlpack(theirs)
        keep_busy(mine)
        theirs += 5
        assert float(st.sum(mine)) == 5000


@only_cuda
def test_cupy_shares_negative_strides(device):
    cupy = pytest.importorskip("cupy")
    x = st.arange(6.0)
    theirs = cupy.from_dlpack(x[::-2])
    theirs += 10
    assert x.tolist() == [0, 11, 2, 13, 4, 15]
    whole = cupy.arange(6)
    st.from_dlpack(whole[1::2])[...] = 0
    assert whole.tolist() == [0, 0, 2, 0, 4, 0]


@only_cuda
def test_jax_shares_memory(device):
    jax = pytest.importorskip("jax")
    theirs = jax.numpy.arange(6.0)
    mine = st.asarray(theirs)
    assert (mine.device, mine.tolist()) == (device, [0, 1, 2, 3, 4, 5])
    assert jax.numpy.from_dlpack(mine).unsafe_buffer_pointer() == theirs.unsafe_buffer_pointer()
    assert jax.numpy.from_dlpack(mine * 2).sum() == 30


def test_the_llama_example_decodes_as_torch_does(torch, device, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    decoding = importlib.import_module("decoding")
    path = tmp_path / "model.safetensors"
    st.save_archive(path, decoding.random_weights(layers=1))
    theirs = {name: torch.tensor(w.tolist()) for name, w in st.load_archive(path).items()}
    text, scores = decoding.torch_decode(theirs, b"Once", 9)
    model = decoding.Llama(st.load_archive(path, device=device), 16)
    assert model.decode(b"Once", 8) == text[:8]
    torch.testing.assert_close(torch.tensor(model.step(st.asarray(text[7])).tolist()), scores)


def test_the_training_example_loses_as_torch_does(torch, device, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    bench = importlib.import_module("gradients")
    weights = bench.train.random_weights(st.random.Key(0))
    theirs = bench.torch_adam(
        bench.torch_network, [torch.tensor(w.tolist()) for w in weights], False
    )
    ours = bench.train.adam(bench.train.loss_of, weights)
    for step in range(20):
        data = bench.train.batch(st.random.Key(1), step)
        expected = theirs(*(torch.tensor(x.tolist()) for x in data)).item()
        assert ours(*data).item() == pytest.approx(expected, rel=1e-3)
