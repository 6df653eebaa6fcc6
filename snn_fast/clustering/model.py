"""What a fit leaves for `predict`: its own copy of the points, with their reaches and labels."""

import threading
from collections.abc import Iterable

import numpy as np

from ..graph.parts import RANKS, Graph, Part, PointsInMemory
from ..metrics import Metric
from ..metrics.items import Items
from ..neighbors.lists import WITHIN, ListSpec
from ..neighbors.queries import Finder
from ..runtime.arrays import Array
from ..runtime.context import Context
from ..runtime.threads import Workers
from .label_map import NOISE, REACH_ALLOWANCE, Clustering
from .nearest import Nearest, NearestInMemory, Segment, Segments, SpooledSegments, index_segments

WORKING_BYTES = 200  # for each item that is being labelled
HELD_COPIES = 4  # of the segments, in the index that is built from them


class Model:
    """The points are in segments, which stay in memory if they fit, and else in a nameless file."""

    def __init__(self, metric: Metric, spec: ListSpec, algorithm: str, segments: Segments) -> None:
        self.metric = metric
        self.spec = spec
        self.algorithm = algorithm
        self.segments = segments
        self._nearest: Nearest | None = None
        self._lock = threading.Lock()

    @staticmethod
    def of(
        metric: Metric, graph: Graph, clustering: Clustering, algorithm: str, context: Context
    ) -> "Model":
        def segment_of(part: Part) -> Segment:
            index = part.index()
            assert index is not None
            ranks, reaches = part.get(RANKS, mapped=True), part.get(clustering.reaches, mapped=True)
            return Segment(index.points.items, ranks, reaches, clustering.of_points(part))

        if not isinstance(graph, PointsInMemory):
            spool = SpooledSegments(context.scratch_dir)

            def keep(part: Part) -> None:
                spool.append(segment_of(part))
                graph.spill.release()

            context.workers.map(
                keep, graph.parts, "keeping the model", 1 if context.is_remote else context.n_tasks
            )
            return Model(metric, graph.spec, algorithm, spool)

        index = graph.index()
        assert index is not None
        index = index.detached(metric)
        segment = segment_of(graph)._replace(items=index.points.items)
        model = Model(metric, graph.spec, algorithm, [segment])
        finder = Finder(metric, index, segment.ranks, graph.route)
        model._nearest = NearestInMemory(finder, segment.reaches, segment.labels)
        return model

    @staticmethod
    def from_segments(
        metric: Metric, spec: ListSpec, algorithm: str, given: Iterable[Segment], context: Context
    ) -> "Model":
        segments: Segments = []
        n_bytes = 0
        for segment in given:
            n_bytes += segment.bytes_under(metric)
            if isinstance(segments, list) and not context.fits(HELD_COPIES * n_bytes):
                held, segments = segments, SpooledSegments(context.scratch_dir)
                while held:
                    segments.append(held.pop(0))
            segments.append(segment)
        if not len(segments):
            raise ValueError("the model has no points")
        return Model(metric, spec, algorithm, segments)

    def label(self, items: Items, workers: Workers, context: Context) -> Array:
        """The nearest point's label, unless the item is too far from it."""
        with self._lock:
            if self._nearest is None:
                self._nearest = index_segments(
                    self.segments, self.metric, self.spec, self.algorithm, context
                )
        found, distances, reaches, theirs = self._nearest.find(
            items, self.spec.max_distance, workers
        )
        labels = np.full(len(items), NOISE, np.int32)
        labels[found] = np.where(distances <= REACH_ALLOWANCE * WITHIN * reaches, theirs, NOISE)
        return labels
