"""`fuse` gives what eager calls give, in fewer kernels."""

import gc
import random
import threading
import weakref

import numpy as np
import pytest
from support import assert_same, launches, placed, sample, to_numpy

import strida as st


@st.fuse
def softmax(x):
    e = st.exp(x - st.max(x, axis=-1, keepdims=True))
    return e / st.sum(e, axis=-1, keepdims=True)


def test_a_function_is_one_kernel_and_stores_only_its_result(device):
    x = placed(sample((8, 64), "float32"))
    before = st.stats().bytes_allocated
    count, y = launches(st.fuse(lambda: softmax(x.T.T * 2) + 1))
    assert (count, st.stats().bytes_allocated - before) == (1, 8 * 64 * 4)
    assert_same(y, to_numpy(softmax.__wrapped__(x * 2) + 1), ulps=2)


def test_several_results_share_a_kernel_wherever_they_are_kept():
    x, kept = st.arange(4.0), []

    @st.fuse
    def both():
        y = x + 1
        y *= y
        kept.append(y - 1)
        return {"root": st.sqrt(y)}

    count, result = launches(both)
    assert count == 1
    assert launches(lambda: (np.asarray(kept[0]), np.asarray(result["root"])))[0] == 0
    assert (kept[0].tolist(), result["root"].tolist()) == ([0, 3, 8, 15], [1, 2, 3, 4])


def test_a_write_into_a_tensor_fuses_with_its_value():
    x, out = st.arange(4.0), st.zeros(4)

    @st.fuse
    def write():
        out[1:] = x[1:] * x[:-1] + 1

    assert launches(write)[0] == 1
    assert out.tolist() == [0, 1, 3, 7]


WRITES = {
    "operator": lambda x: x.__iadd__(1),
    "view": lambda x: x[::-1].__setitem__(0, 9),
    "mask": lambda x: x.__setitem__(x > 0, 9),
    "indices": lambda x: x.__setitem__([1], 9),
    "put": lambda x: st.put(x, 1, 9),
    "scatter_add": lambda x: st.scatter_add(x, st.asarray([1]), 9),
    "assign": lambda x: st.assign([(x, 9)]),
    "copy_from": lambda x: x.copy_from(st.full(3, 9)),
    "buffer": lambda x: np.asarray(x).fill(9),
    "dlpack": lambda x: np.from_dlpack(x).fill(9),
    "another_import": lambda x: st.asarray(memoryview(x)).assign(9),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_value_is_computed_before_what_it_reads_is_written(name):
    @st.fuse
    def function(x):
        y = x + 1
        WRITES[name](x)
        return y

    x = st.arange(3)
    assert function(x).tolist() == [1, 2, 3]
    assert x.tolist() != [0, 1, 2]


def test_a_value_outlives_many_writes_between_its_elements():
    @st.fuse
    def function(x):
        y = x[:, 0] * 2
        for column in range(1, 50):
            x[:, column] = column
        return y

    assert function(st.ones((2, 50))).tolist() == [2, 2]


def test_memory_that_others_may_write_is_read_at_once():
    @st.fuse
    def function(x, foreign):
        lent = np.asarray(x)
        y, z = x + 1, x * foreign
        copied = st.asarray(foreign, copy=True)
        lent += 5
        foreign += 5
        return y, z, copied

    results = function(st.arange(2), np.asarray([2, 3]))
    assert [r.tolist() for r in results] == [[1, 2], [0, 3], [2, 3]]


def test_views_of_a_recorded_value_share_its_memory(device):
    @st.fuse
    def function(x):
        y = x * 2
        before, row, part = y + 0, y.T[1], y.imag
        row += 1
        return y, before, part

    y, before, part = function(st.full((2, 2), 1j))
    part[0, 0] = 7
    assert y.tolist() == [[7j, 1 + 2j], [2j, 1 + 2j]]
    assert before.tolist() == [[2j, 2j], [2j, 2j]]


def test_branches_and_loops_see_the_data_and_repeat_no_work():
    @st.fuse
    def root(a, history):
        x, steps = a + 0, 0
        while st.max(abs(x * x - a)) > 1e-12:
            x = (x + a / x) / 2
            history[steps] = x
            steps += 1
            assert len(st.explain(x * 1)) < 2000
        return x, steps

    history = st.zeros((20, 2))
    count, (x, steps) = launches(lambda: root(st.asarray([4.0, 81.0]), history))
    assert x.tolist() == history[steps - 1].tolist() == [2, 9]
    assert count <= 4 * (steps + 1)


def test_a_loop_that_writes_each_step_does_not_start_over():
    @st.fuse
    def steps(x, out):
        for i in range(len(out)):
            x = x @ x
            out[i] = x

    count, _ = launches(lambda: steps(st.eye(16), st.zeros((50, 16, 16))))
    assert count <= 3 * 50


def test_a_long_loop_lets_go_of_its_operands():
    @st.fuse
    def total():
        first = np.ones(2)
        alive = weakref.ref(first)
        result = st.asarray(first) + 0
        del first
        for _ in range(3000):
            result = result + 1
        assert alive() is None
        return result

    assert total().tolist() == [3001, 3001]


def random_program(seed, m, make):
    """Arithmetic, views and writes at random, on integers so that every order gives one result."""
    draw = random.Random(seed)
    values = [make(sample((4, 4), "int64", seed + i)) for i in range(3)]
    views = [lambda x: x.T, lambda x: x[::-1], lambda x: m.reshape(m.reshape(x, (16,)), (4, 4))]
    for _ in range(25):
        a, b = draw.choice(values), draw.choice(values)
        step = draw.randrange(9)
        if step < 3:
            new = [a + b, a * b - 1, a - m.max(b, axis=0)][step]
            values.append(m.asarray(new, order="C") if m is np else new)
        elif step == 3:
            values.append(draw.choice(views)(a))
        elif step == 4:
            a += b
        elif step == 5:
            a[draw.randrange(4)] = b[:, 0] * 2
        elif step == 6:
            a[b % 2 == 0] = draw.randrange(9)
        elif step == 7 and a[0, 0] > b[1, 1]:
            a *= 3
        elif len(values) > 1:
            values.pop(draw.randrange(len(values)))
    return values


def test_random_programs_give_numpys_results(device):
    for seed in range(600 if device == "cpu" else 3):
        fused = st.fuse(random_program)(seed, st, placed)
        expected = random_program(seed, np, np.copy)
        for mine, theirs in zip(fused, expected, strict=True):
            assert_same(mine, theirs)
        # They must also share memory alike.
        fused[0] += 1
        expected[0] += 1
        assert_same(fused[-1], expected[-1])


def test_an_exception_ends_the_recording_and_loses_nothing():
    x, kept = st.arange(3), []

    @st.fuse
    def function():
        kept.append(x + 1)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        function()
    np.asarray(x)[:] = 0
    assert kept[0].tolist() == [1, 2, 3]
    assert launches(lambda: x + 1)[0] == 1


def test_a_bad_index_fails_only_its_own_value():
    x, kept = st.arange(3), []
    with pytest.raises(IndexError, match="index 7"):
        st.fuse(lambda: kept.extend([x[[7]], x + 1]))()
    assert kept[1].tolist() == [1, 2, 3]
    with pytest.raises(IndexError, match="index 7"):
        kept[0].tolist()
    assert softmax(st.zeros(2)).tolist() == [0.5, 0.5]


def test_an_update_is_checked_as_it_is_eagerly():
    @st.fuse
    def update(other):
        y = st.ones(2, dtype=st.int8) * 100
        y += other
        return y

    assert_same(update(st.asarray([100, 1])), np.asarray([-56, 101], "int8"))
    with pytest.raises(TypeError, match="would lose information"):
        update(0.5)
    with pytest.raises(ValueError, match="in place of shape"):
        update(st.ones((1, 2), dtype=st.int8))


def test_another_thread_is_eager_and_its_writes_are_seen():
    def write(x, seen):
        seen.append(launches(lambda: x * 2)[0])
        x += 1

    @st.fuse
    def function(x, seen):
        y = x + 1
        thread = threading.Thread(target=write, args=(x, seen))
        thread.start()
        thread.join()
        return y

    seen = []
    assert function(st.arange(2), seen).tolist() == [1, 2]
    assert seen == [1]


def test_threads_fuse_side_by_side():
    results = {}

    def work(seed):
        results[seed] = [st.fuse(random_program)(seed, st, placed) for _ in range(30)][-1]

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    gc.collect()
    for seed in range(4):
        assert_same(results[seed][-1], random_program(seed, np, np.copy)[-1])


def test_explain_takes_assignments_and_shows_the_source():
    x = st.arange(10.0)
    plan = st.explain([(x[1:], x[:-1])])
    assert plan.startswith("2 kernels")
    assert "its target overlaps" in plan
    assert x.tolist() == list(range(10))
    assert st.explain(st.zeros((3, 2))).startswith("1 kernel")
    assert len(st.explain(x, source=True)) > len(st.explain(x))
