"""The Cython kernels, and the choice among their builds for different processors.

Reach the vectorised kernels as ``_core.X`` at the time of use, and keep none of their
objects in a result: a pickle must not name a variant.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if find_spec(f"{__name__}.cpu") is None:
    raise ImportError(
        "snn_fast's compiled core is not built. Run `pip install .` and import it from outside"
        " the source folder, or run `pip install -e .` to build it in place."
    )

from .cpu import supported_variants

if TYPE_CHECKING:
    from .lloyd_baseline import *  # noqa: F403
    from .search_baseline import *  # noqa: F403

variant: str


def available_variants() -> list[str]:
    """The variants that were built and that this processor runs, the fastest last."""
    return [name for name in supported_variants() if find_spec(f"{__name__}.search_{name}")]


def use_variant(name: str) -> None:
    if name not in available_variants():
        raise ImportError(
            f"SNN_FAST_CPU={name} is not available here; choose from {available_variants()}"
        )
    for family in ("search", "lloyd"):
        kernels = vars(import_module(f"{__name__}.{family}_{name}"))
        globals().update({key: value for key, value in kernels.items() if key[0] != "_"})
    globals().update(variant=name)


use_variant(os.environ.get("SNN_FAST_CPU") or available_variants()[-1])
