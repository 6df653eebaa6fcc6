"""The states of what several public classes hold: a fitted metric, items, a model, and vectors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...clustering.model import Model
from ...clustering.nearest import Segment
from ...metrics import METRICS, Metric, make_metric
from ...metrics.base import Properties
from ...metrics.items import Items
from ...neighbors.lists import ListSpec
from ...neighbors.planner import heed_algorithm
from ...runtime.arrays import Array
from ...runtime.context import Context
from ...runtime.threads import Workers, ranges
from . import State

LAST_CODE_POINT = 0x10FFFF
SAVED_SEGMENT_BYTES = 1 << 23  # so that loading holds little at a time


def metric_state(metric: Metric) -> State:
    """A metric's attributes are plain data, and their names are part of the format."""
    fields = dict(vars(metric))
    if "properties" in fields:
        fields["properties"] = tuple(fields["properties"])
    return {"name": metric.name, "fields": fields}


def restore_metric(state: State, blank: Metric | None = None) -> Metric:
    fields = dict(state["fields"])
    if "properties" in fields:
        fields["properties"] = Properties(*fields["properties"])
    metric = blank or make_metric(
        state["name"] if state["name"] in METRICS else fields["function"], None
    )
    for name, value in fields.items():
        has_nan = (
            isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isnan(value).any()
        )
        if has_nan or callable(getattr(type(metric), name, None)):
            raise ValueError(f"the metric's {name} is damaged")
        setattr(metric, name, value)
    return metric


def items_state(items: Items) -> tuple[Array, Array | None]:
    return items.values, items.offsets


def restore_items(state: Any, metric: Metric) -> Items:
    """They must not lead a kernel out of bounds, and the metric must take them."""
    items = Items.checked(*state)
    if items.values.dtype == np.uint32 and items.largest > LAST_CODE_POINT:
        raise ValueError("the stored strings are damaged")
    space = metric.space(first := items.run(0, 1))
    space.measure_to(space.prepare(first, Workers()))
    return items


def model_state(model: Model) -> State:
    def segments() -> Iterator[State]:
        for segment in model.segments:
            n = len(segment.items)
            size = max(n * SAVED_SEGMENT_BYTES // segment.bytes_under(model.metric), 1)
            for start, stop in ranges(n, size):
                yield {
                    "items": items_state(segment.items.run(start, stop)),
                    "ranks": segment.ranks[start:stop],
                    "reaches": segment.reaches[start:stop],
                    "labels": segment.labels[start:stop],
                }

    spec = model.spec
    settings = [spec.k, spec.max_distance, "keep" if spec.keep_ties else "first", model.algorithm]
    return {"model": settings, "segments": segments()}


def restore_model(state: State, metric: Metric, n_clusters: int, context: Context) -> Model:
    forms = set()

    def restore_segment(stored: State) -> Segment:
        items = restore_items(stored["items"], metric)
        forms.add((items.values.shape[1:], items.offsets is None))
        if len(forms) > 1:
            raise ValueError("the stored items are not all of one form")
        return Segment(
            items,
            vector(stored["ranks"], "ranks", np.uint64, len(items)),
            vector(stored["reaches"], "reaches", np.float64, len(items), low=0),
            vector(
                stored["labels"], "the points' labels", np.int32, len(items), -1, n_clusters - 1
            ),
        )

    *lists, algorithm = state["model"]
    spec, segments = ListSpec.checked(*lists), map(restore_segment, state["segments"])
    return Model.from_segments(metric, spec, heed_algorithm(algorithm, None), segments, context)


def vector(
    values: Any,
    name: str,
    dtype: type,
    length: int | None = None,
    low: Any = None,
    high: Any = None,
) -> Array:
    """The values as the kernels take them, if they have this length and lie within these bounds."""
    array = np.asarray(values)
    if array.ndim != 1 or not np.can_cast(array.dtype, dtype, "equiv"):
        raise ValueError(f"{name} is not a vector of {dtype.__name__}")
    if length not in (None, len(array)):
        raise ValueError(f"{name} has {len(array):,} values, and should have {length:,}")
    too_low = low is not None and not array.min(initial=low) >= low
    too_high = high is not None and not array.max(initial=high) <= high
    if too_low or too_high:
        raise ValueError(f"{name} has values that are out of range")
    return np.require(array, dtype, ["C", "A"])
