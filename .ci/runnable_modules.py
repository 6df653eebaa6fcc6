"""Prints the compiled modules that have stubs, in the baseline build that every processor runs."""

from pathlib import Path

from snn_fast import _core

core = Path(_core.__file__).parent
for stub in sorted(core.rglob("*.pyi")):
    print(".".join([_core.__name__, *stub.relative_to(core).with_suffix("").parts]))
