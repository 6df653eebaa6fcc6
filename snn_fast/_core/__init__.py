"""The Cython kernels, and the choice among their builds for different processors.

Reach the vectorised kernels as ``_core.X`` at the time of use, and keep none of their
objects in a result: a pickle must not name a variant.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

if find_spec(f"{__name__}.cpu") is None:
    raise ImportError(
        "snn_fast's compiled core is not built. Run `pip install .` and import it from outside"
        " the source folder, or run `pip install -e .` to build it in place."
    )

from .cpu import supported_variants
from .modules import PLAIN, VECTORISED

if TYPE_CHECKING:
    from .centers.hamerly import *  # noqa: F403
    from .centers.lloyd import *  # noqa: F403
    from .centers.medians import *  # noqa: F403
    from .measures.elements import *  # noqa: F403
    from .measures.functions import *  # noqa: F403
    from .measures.measure import *  # noqa: F403
    from .measures.rows import *  # noqa: F403
    from .measures.sets import *  # noqa: F403
    from .measures.signatures import *  # noqa: F403
    from .measures.strings import *  # noqa: F403
    from .measures.vectors import *  # noqa: F403
    from .search.mvp_tree import *  # noqa: F403
    from .search.nodes import *  # noqa: F403
    from .search.pairs import *  # noqa: F403
    from .search.postings import *  # noqa: F403
    from .search.repeats import *  # noqa: F403
    from .search.routing import *  # noqa: F403
    from .search.search import *  # noqa: F403
    from .search.selection import *  # noqa: F403

variant: str


def _built_name(module: str, variant: str) -> str:
    return f"{__name__}.{module}" + ("" if variant == "baseline" else f"_{variant}")


def _load(module: str, variant: str) -> ModuleType:
    loaded = import_module(_built_name(module, variant))
    # Every build of a module also enters itself under the baseline's name, if that is free.
    baseline = _built_name(module, "baseline")
    if variant != "baseline" and sys.modules.get(baseline) is loaded:
        del sys.modules[baseline]
    return loaded


def available_variants() -> list[str]:
    """The variants that were built and that this processor runs, the fastest last."""
    return [name for name in supported_variants() if find_spec(_built_name(VECTORISED[0], name))]


def use_variant(name: str) -> None:
    if name not in available_variants():
        raise ImportError(
            f"SNN_FAST_CPU={name} is not available here; choose from {available_variants()}"
        )
    for module in PLAIN + VECTORISED:
        kernels = vars(_load(module, name if module in VECTORISED else "baseline"))
        globals().update({key: value for key, value in kernels.items() if key[0] != "_"})
    globals().update(variant=name)


use_variant(os.environ.get("SNN_FAST_CPU") or available_variants()[-1])
