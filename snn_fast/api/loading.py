"""Opening what was saved."""

from typing import Any

from ..runtime.scratch import PathLike
from .kmeans import StreamingKMeans
from .kmedians import StreamingKMedians
from .mvp_tree import MVPTree
from .neighbor_table import NeighborTable
from .sampled_snn import SampledSNN
from .saving import Saveable, archive
from .snn import SNN

CLASSES: tuple[type[Saveable], ...] = (
    SNN,
    SampledSNN,
    StreamingKMeans,
    StreamingKMedians,
    MVPTree,
    NeighborTable,
)


def load(path: PathLike, *, allow_pickle: bool = False) -> Any:
    """Open an estimator, an :class:`MVPTree` or a :class:`NeighborTable` that ``save`` wrote.

    The file is checked, and no code in it is run. A damaged file, or one from a newer release, is
    a ValueError.

    Parameters
    ----------
    path : path
    allow_pickle : bool, default=False
        Also open a file that pickle or joblib wrote, with this release or any before it. Such a
        file can run any code, so allow it only for one that you trust.
    """
    with open(path, "rb") as file:
        is_archive = file.read(len(archive.MAGIC)) == archive.MAGIC
    if is_archive:
        with archive.reading(path) as state:
            known = {cls._format(): cls for cls in CLASSES}
            if state["format"] not in known:
                raise ValueError(f"this release has no {state['format']!r}; upgrade snn_fast")
            found = object.__new__(known[state["format"]])
            found.__setstate__(state)
            return found
    if not allow_pickle:
        raise ValueError(
            f"cannot load {path}: save did not write it. If pickle or joblib did, and you trust"
            " the file, pass allow_pickle=True"
        )
    from .old_pickles import unpickle

    return unpickle(path)
