"""Opening pickle and joblib files, and the migration of those that version 0.1.0 wrote.

That version pickled its private classes. Each is read here as a bare record, and the state of a
public class is then put in the form that format version 1 has.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap as decompressed

from ..clustering import pipeline
from ..clustering.label_map import Clustering, Labels
from ..data.files import open_source
from ..data.reader import Reader
from ..data.sources import Source
from ..graph.parts import Field, Graph, Part
from ..metrics import Metric
from ..neighbors.lists import ListSpec
from ..neighbors.neighborhood import Neighborhood
from ..neighbors.routes.precomputed import open_precomputed
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.scratch import PathLike
from ..runtime.threads import Workers
from .mvp_tree import MVPTree
from .neighbor_table import NeighborTable
from .saving import PACKAGE, Saveable, State
from .saving.states import model_state, restore_metric
from .snn import NO_ITEMS, SNN

PUBLIC_NAMES = (
    *("SNN", "SampledSNN", "StreamingKMeans", "StreamingKMedians", "MVPTree", "NeighborTable"),
    *("ClusteringWarning", "neighbor_table", "open_file"),
)
METRIC_NAMES = {"Hamming": "hamming", "Gower": "gower", "Levenshtein": "levenshtein"}
GIVEN = Field("given")


class Record:
    """An instance of a private class, or the result of a private function."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


class Unpickler(NumpyUnpickler):
    dispatch: ClassVar[dict[int, Callable[..., None]]] = NumpyUnpickler.dispatch.copy()

    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith(f"{PACKAGE}.") or module.endswith((".datasets", ".plot")):
            return super().find_class(module, name)
        if name in PUBLIC_NAMES:
            return super().find_class(PACKAGE, name)
        return type(name, (Record,), {})

    def load_build(self) -> None:
        instance, state = self.stack[-2:]
        if isinstance(instance, Saveable) and "format" not in state:
            self.stack[-1] = {"format": instance._format(), "version": 1} | migrate(instance, state)
        super().load_build()

    dispatch[pickle.BUILD[0]] = load_build


def unpickle(path: PathLike) -> Any:
    with open(path, "rb") as raw:
        try:
            with decompressed(raw, str(path)) as (file, _):
                return Unpickler(str(path), file, ensure_native_byte_order=True).load()
        except Exception as error:  # a pickle can raise anything
            raise ValueError(f"cannot load {path} as a pickle: {error!r}") from error


def migrate(instance: Saveable, old: State) -> State:
    if isinstance(instance, NeighborTable):
        return {name.lstrip("_"): value for name, value in old.items()}
    old = dict(old)
    metric = _metric_state(old.pop("_metric")) if "_metric" in old else None
    if isinstance(instance, MVPTree):
        assert metric is not None
        renamed = {"algorithm": old.pop("_route"), "point_of_row": old.pop("_point_of_row")}
        return old | renamed | {"metric": metric}
    fitted, centers = old.pop("_fitted", None), old.pop("_centers_", None)
    state: State = {"attributes": old, "metric": metric}
    if centers is not None:
        state["centers"] = (centers.values, centers.offsets)
    if isinstance(instance, SNN) and fitted is not None:
        is_automatic = old["min_shared"] == "auto" and not (old["min_overlap"] or old["min_links"])
        old["method_"] = "peaks" if is_automatic else "threshold"  # that version's automatic rule
        state |= _stand_alone(fitted, old, metric)
    return state


def _metric_state(old: Record) -> State:
    fields = dict(vars(old))
    name = fields.get("name") or METRIC_NAMES.get(type(old).__name__, "callable")
    if type(old).__name__ == "Jaccard":
        fields["digests_text"] = True
    return {"name": name, "fields": fields}


def _source(old: Any) -> Source:
    kind = type(old).__name__
    if kind == "Lost":
        raise ValueError("they could not be pickled")
    if kind == "reopen_npy":
        path, stamp = old.arguments
        if ((status := Path(path).stat()).st_size, status.st_mtime_ns) != stamp:
            raise ValueError(f"{path} has changed since it was fitted")
    return open_source(old.restart if kind == "Streamed" else old.arguments[0])


def _fingerprint(reader: Reader) -> int:
    if reader.head is None or not reader.metric.scatters_alike:
        return reader.count_rows()
    hashes = reader.metric.scatter(reader.head, None, Workers())
    return hash((reader.count_rows(), *hashes.tolist()))


@dataclass(frozen=True)
class KnownLabels:
    """A rule that gives the labels that were found before."""

    labels: Array
    n_clusters: int
    needs_distances = keeps_links = False

    def automatic_k(self, n_points: int) -> int:
        raise NotImplementedError("the old fit's k is known")

    def linker(self, spec: ListSpec, symmetric: bool) -> None:
        return None

    def begin(self, part: Part, *_: Any) -> None:
        part.put(GIVEN, self.labels[part.first_rows()])

    def cluster(self, graph: Graph) -> Clustering:
        numbers = np.arange(self.n_clusters, dtype=np.int32)
        labels = Labels(self.labels, self.n_clusters, 0, 0)
        return Clustering(labels, GIVEN, None, numbers, numbers)


def _stand_alone(fitted: Any, attributes: State, state: State | None) -> State:
    """Do now the searches that the old model put off until `predict` or its representatives."""
    spec = ListSpec(fitted.rule.k, fitted.rule.max_distance, fitted.rule.keep_ties)
    rule = KnownLabels(np.asarray(attributes["labels_"]), attributes["n_clusters_"])
    if fitted.representatives is not None:
        attributes["representative_indices_"] = fitted.representatives
    with Workers(attributes["n_jobs"], attributes["progress"]) as workers:
        context = Context(workers, attributes["memory_limit"])

        def search(given: Reader | Neighborhood, spec: ListSpec) -> pipeline.Fit:
            return pipeline.fit(
                given, pipeline.Job(lambda _: spec, rule, fitted.algorithm, context)
            )

        try:
            given = _data(fitted, None if state is None else restore_metric(state), spec, workers)
        except (OSError, ValueError) as error:
            return {"no_model": f"the fitted data are no longer available ({error}); fit again"}
        fit = search(given, spec)
        attributes["representative_indices_"] = fit.representatives
        if fit.model is not None and not spec.keep_ties:  # `predict` went by distinct points
            fit = search(given, ListSpec(spec.k, spec.max_distance, keep_ties=True))
    return {"no_model": NO_ITEMS} if fit.model is None else model_state(fit.model)


def _data(
    fitted: Any, metric: Metric | None, spec: ListSpec, workers: Workers
) -> Reader | Neighborhood:
    if isinstance(fitted.data, NeighborTable):
        return fitted.data._neighborhood(spec.k, spec.max_distance, workers)
    if metric is None:
        distances = open_precomputed(_source(fitted.data), spec.max_distance)
        distances.depth = np.inf  # the old fit took lists of any length
        return distances.neighborhood(spec, workers)
    if fitted.algorithm != "scan":
        metric.trust()
    reader = Reader(_source(fitted.data), metric, fitting=False)
    if _fingerprint(reader) != fitted.fingerprint:
        raise ValueError("they changed after the fit")
    return reader
