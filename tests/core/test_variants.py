"""The choice among the kernels' builds."""

import os
import subprocess
import sys

from snn_fast import _core

# The fastest is loaded first, as on a real import.
SWITCHING = """
from snn_fast import _core
kernels = set()
for name in reversed(_core.available_variants()):
    _core.use_variant(name)
    kernels |= {_core.Search, _core.Vectors, _core.LloydPass}
print(len(kernels))
"""


def test_each_variant_has_kernels_of_its_own():
    environment = {**os.environ, "SNN_FAST_CPU": ""}
    printed = subprocess.check_output([sys.executable, "-c", SWITCHING], env=environment)
    assert int(printed) == 3 * len(_core.available_variants())
