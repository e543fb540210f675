import os

import pytest

import strida as st

pytest.register_assert_rewrite("support")
os.environ["STRIDA_VERIFY"] = "1"


@pytest.fixture(params=["cpu", "cuda", "sycl"])
def device(request):
    """Runs a test on each device, as the default one. STRIDA_REQUIRE turns a skip to a failure."""
    try:
        chosen = st.Device(request.param)
    except st.DeviceError as error:
        if request.param in os.environ.get("STRIDA_REQUIRE", ""):
            raise
        pytest.skip(str(error))
    st.set_default_device(chosen)
    yield chosen
    st.set_default_device("cpu")
