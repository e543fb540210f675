"""Files that hold more than plain tensors."""

import json
import random
import struct
import warnings
import zipfile

import numpy as np
import pytest

import strida as st

PARTICLE = [
    (("A title", "mass"), ">f4"),
    ("name", "U3"),
    ("position", "<f8", (2, 3)),
    ("state", [("alive", "?"), ("\xe2ge", "<i2")]),
    ("born", "M8[s]"),
]


def particles(align=False, order="C"):
    values = np.zeros((2, 3), np.dtype(PARTICLE, align=align), order=order)
    values["mass"] = [[1, 2, 3], [4, 5, 6]]
    values["position"] = np.arange(36).reshape(2, 3, 2, 3)
    values["state"]["alive"] = values["mass"] > 2
    values["state"]["\xe2ge"] = -values["mass"]
    return values


def write_shards(folder):
    st.save_archive(folder / "1.safetensors", {"a": st.asarray([1, 2]), "c": st.asarray(3)})
    st.save_archive(folder / "2.safetensors", {"b": st.asarray([4.5])})
    names = {"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 32}, "weight_map": names}, indent=2))
    return index


def test_what_is_not_numbers_is_left_out_and_named(tmp_path):
    path = tmp_path / "run.npz"
    np.savez(
        path, x=np.arange(3), words=np.array(["a"]), config=np.array({"a": 1}), rows=particles()
    )
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in [("README", "Notes"), (".DS_Store", ""), ("model.pkl", "\x80\x04.")]:
            archive.writestr(name, content)
    with pytest.warns(UserWarning, match="left out member") as caught:
        assert {name: x.tolist() for name, x in st.load_archive(path).items()} == {"x": [0, 1, 2]}
    named = {str(warning.message).split("'")[1] for warning in caught}
    assert named == {"words", "config", "rows", "README", ".DS_Store", "model.pkl"}
    with pytest.raises(OSError, match="DS_Store"):
        st.load_archive(path, strict=True)
    with pytest.raises(OSError, match="pickled"):
        st.load(path, "config")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("cut.npy", b"\x93NUMPY\1\0\x76")
    with pytest.raises(OSError, match="cut short"):
        st.load_archive(path)


@pytest.mark.parametrize(("align", "order"), [(False, "C"), (True, "F")])
def test_records_give_their_fields(device, tmp_path, align, order):
    path, values = tmp_path / "particles.npy", particles(align, order)
    np.save(path, values)
    with pytest.warns(UserWarning, match="'(name|born)'"):
        fields = st.load_archive(path)
    expected = {name: values[name] for name in ("mass", "position")}
    expected |= {f"state.{name}": values["state"][name] for name in ("alive", "\xe2ge")}
    assert {k: v.tolist() for k, v in fields.items()} == {
        k: v.tolist() for k, v in expected.items()
    }
    assert (st.load(path, "mass").dtype, fields["mass"].device) == (st.float32, device)
    with pytest.raises(OSError, match="fields are read by name"):
        st.load(path)


def test_a_field_may_cross_the_buffers_end(tmp_path):
    values = np.zeros(150_001, [("flag", "u1"), ("x", "<f8"), ("none", "<f4", (0,))])
    values["x"] = np.arange(len(values))
    np.save(tmp_path / "long.npy", values)
    np.testing.assert_array_equal(st.load(tmp_path / "long.npy", "x", map=True), values["x"])
    assert st.load(tmp_path / "long.npy", "none").shape == (len(values), 0)


@pytest.mark.parametrize(
    ("code", "name"), [("F8_E4M3", "float8_e4m3fn"), ("F8_E5M2", "float8_e5m2")]
)
def test_float8_is_widened_as_torch_widens_it(device, tmp_path, code, name):
    torch = pytest.importorskip("torch")
    header = json.dumps(
        {"w": {"dtype": code, "shape": [16, 16], "data_offsets": [0, 256]}}
    ).encode()
    (path := tmp_path / "w.safetensors").write_bytes(
        struct.pack("<Q", len(header)) + header + bytes(range(256))
    )
    expected = torch.arange(256).byte().view(getattr(torch, name)).double().reshape(16, 16)
    loaded = st.load(path, "w")
    assert loaded.dtype == st.bfloat16
    assert repr(loaded.tolist()) == repr(expected.tolist())


def test_a_checkpoint_loads_from_its_index(tmp_path):
    index = write_shards(tmp_path)
    loaded = {name: x.tolist() for name, x in st.load_archive(index, map=True).items()}
    assert loaded == {"a": [1, 2], "b": [4.5], "c": 3}
    assert st.load_metadata(index) == {"total_size": "32"}
    (tmp_path / "2.safetensors").unlink()
    assert (st.load(index, "c").item(), st.list_archive(index)) == (3, ["a", "b", "c"])
    with pytest.raises(FileNotFoundError, match=r"member 'b': shard '2\.safetensors'"):
        st.load_archive(index)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"weight_map": {"a": "../1.safetensors"}}', "not the name of a file beside it"),
        ('{"weight_map": {"z": "1.safetensors"}}', "does not have that tensor"),
        ('{"weight_map": {"a": "1.safe', "cut short"),
        ('{"model_type": "llama"}', "no 'weight_map'"),
    ],
)
def test_a_bad_index_is_named(tmp_path, text, words):
    (index := write_shards(tmp_path)).write_text(text)
    with pytest.raises(OSError, match=words):
        st.load_archive(index)


def test_a_damaged_file_loads_or_raises(tmp_path):
    np.save(tmp_path / "particles.npy", particles(True))
    wholes = [(tmp_path / "particles.npy").read_bytes(), write_shards(tmp_path).read_bytes()]
    pieces = [
        b"",
        b"(",
        b")",
        b"[",
        b"]",
        b"'",
        b"\\",
        b",",
        b"0",
        b"9" * 9,
        b"9" * 19,
        b"\xff",
        b"\0",
    ]
    chance, path, refused = random.Random(0), tmp_path / "damaged", 0
    for _ in range(rounds := 3000):
        data = bytearray(chance.choice(wholes))
        for _ in range(chance.randint(1, 3)):
            at, piece = chance.randrange(min(len(data), 320)), chance.choice(pieces)
            data[at : at + chance.choice([1, len(piece)])] = piece
        path.write_bytes(data)
        with warnings.catch_warnings(record=True):
            warnings.simplefilter("always")
            try:
                assert all(x.size < len(data) for x in st.load_archive(path).values())
            except OSError:
                refused += 1
    assert 0 < refused < rounds
