"""Prints the compiled modules that this processor can import."""

from pathlib import Path

from snn_fast import _core

for stub in sorted(Path(_core.__file__).parent.glob("*.pyi")):
    if stub.stem.partition("_")[2] in ("", *_core.available_variants()):
        print(f"snn_fast._core.{stub.stem}")
