import os
import signal
from pathlib import Path

import pytest

from snn_fast import _core

# A process that is started in the background inherits "ignore", and Ctrl-C could not be tested.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=_core.available_variants())
def variant(request):
    """Runs the test once for each kernel build that this machine has."""
    before = _core.variant
    _core.use_variant(request.param)
    yield request.param
    _core.use_variant(before)


@pytest.fixture(scope="session")
def data_dir():
    if "SNN_FAST_DATA" not in os.environ:
        pytest.skip("SNN_FAST_DATA does not name a folder of public data")
    return Path(os.environ["SNN_FAST_DATA"])
