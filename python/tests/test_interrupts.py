import contextlib
import signal

import pytest
from support import launches

import strida as st


@contextlib.contextmanager
def alarm(seconds, handler=signal.default_int_handler):
    """Calls the handler of a signal after a while. The default is that of Ctrl-C."""
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


# Each would take hours, so a test that returns was stopped.
ENDLESS = {
    "one row": lambda: st.sum(st.broadcast_to(st.arange(1000.0), (10**12, 1000))),
    "many rows": lambda: st.sum(st.sin(st.arange(300.0)[:, None] + st.arange(1e11)), axis=1),
    "scatter": lambda: st.scatter_add(st.zeros(2), st.broadcast_to(st.asarray(0), (10**14,)), 1.0),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("work", ENDLESS)
def test_ctrl_c_stops_a_long_kernel(work, threads):
    st.set_threads(threads)
    try:
        with pytest.raises(KeyboardInterrupt), alarm(0.05):
            st.fuse(ENDLESS[work])()
    finally:
        st.set_threads(0)
    assert st.fuse(st.sum)(st.ones(10**6)).item() == 10**6


def test_a_handler_that_returns_may_call_strida_and_the_work_goes_on():
    sums = []

    def handler(*_):
        sums.append(st.sum(st.sin(st.zeros(10**5)) + 1).item())
        if len(sums) == 3:
            raise TimeoutError
        signal.setitimer(signal.ITIMER_REAL, 0.01)

    with pytest.raises(TimeoutError), alarm(0.05, handler):
        ENDLESS["one row"]()
    assert sums == [10**5] * 3


def test_values_that_an_interrupt_left_are_computed_when_they_are_needed():
    x = st.ones(3)
    kept = []

    @st.fuse
    def work():
        kept.extend([x + 1, x + 2])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        work()
    x += 10
    assert [value.tolist() for value in kept] == [[2.0] * 3, [3.0] * 3]


def test_an_interrupt_never_leaves_a_thread_inside_fuse():
    x = st.ones(3)
    fused = st.fuse(lambda: None)
    for attempt in range(1000):
        with contextlib.suppress(KeyboardInterrupt), alarm(2e-4 + attempt * 1e-7):
            while True:
                fused()
        assert launches(lambda: x + 1)[0] == 1
