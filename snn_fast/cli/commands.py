"""What each command does, through the public API."""

import inspect
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import SNN, SampledSNN, StreamingKMeans, StreamingKMedians, neighbor_table, open_file, plot
from ..data.files.columns import find_column
from ..data.sources import Sliced, Source
from ..datasets import make_cure
from ..runtime.extras import need
from . import outputs, say, summaries
from .inference import infer_metric, warn_if_one_column_decides

SWEPT_K = 20


def given(options: Namespace, function: Callable[..., Any]) -> dict[str, Any]:
    """The options that were given and that the function takes."""
    takes = inspect.signature(function).parameters
    return {
        name: value for name, value in vars(options).items() if name in takes and value is not None
    }


def open_input(options: Namespace) -> Source:
    """Check the outputs' paths, open the file, settle the metric, and say what was chosen."""
    outputs.check_paths(options.file, options.output, options.plot)
    has_metric = hasattr(options, "metric")
    places = has_metric and options.metric in (None, "great_circle", "haversine")
    options.prefer_places, options.drop_empty = places, not getattr(options, "metric", None)
    source = open_file(options.file, **given(options, open_file))
    head = next(source.chunks(), None)
    if head is None:
        raise ValueError(f"{options.file} has no records")
    names = list(getattr(head, "columns", ()))
    if has_metric:
        options.metric_params = {}
        if options.weights:
            options.metric_params["weights"] = {
                find_column(n, names): w for n, w in options.weights.items()
            }
        if options.categorical:
            options.metric_params["categorical"] = [
                find_column(n, names) for n in options.categorical
            ]
        if options.metric is None:
            options.metric = "gower" if options.metric_params else infer_metric(source, head)
            if options.metric == "euclidean":
                warn_if_one_column_decides(head, "pass --metric gower")
    elif isinstance(source, Sliced) or infer_metric(source, head) in ("euclidean", "great_circle"):
        warn_if_one_column_decides(head, "use kmedians with --metric gower")
    else:
        raise ValueError(
            "kmeans needs numbers with none missing; choose such --columns, or use kmedians"
        )
    say(f"metric: {options.metric if has_metric else 'euclidean'}")
    if names:
        say(f"columns: {summaries.printable(', '.join(names))}")
    return source


@contextmanager
def dask_client(options: Namespace) -> Iterator[Any]:
    if options.scheduler is None:
        yield None
        return
    distributed = need("distributed", "dask")
    with distributed.Client(options.scheduler, timeout=10, set_as_default=False) as client:
        try:
            yield client
        except distributed.KilledWorker:
            raise OSError(
                "workers kept dying on one task, as when they run out of memory; give a lower"
                " --memory-limit"
            ) from None


def run(options: Namespace, estimator: type, **fit_options: Any) -> None:
    options.random_state = options.random_state or 0
    source = open_input(options)
    with dask_client(options) as client:
        model = estimator(**given(options, estimator)).fit(source, client=client, **fit_options)
    outputs.write_labels(options.output, model.labels_, source, options.scratch_dir)
    say(summaries.describe(model, source))
    if options.plot:
        with outputs.figure(options.plot) as (ax,):
            plot.clusters(source, model.labels_, ax=ax, **given(options, plot.clusters))


def cluster(options: Namespace) -> None:
    own, other = (SampledSNN, SNN) if options.sampled else (SNN, SampledSNN)
    stray = given(options, other).keys() - given(options, own).keys() - {"random_state"}
    if stray:
        flag = "--" + min(stray).replace("_", "-")
        raise ValueError(f"{flag} {'does not go with' if options.sampled else 'needs'} --sampled")
    run(options, own, **({} if options.sampled else {"with_representatives": True}))


def kmeans(options: Namespace) -> None:
    run(options, StreamingKMeans)


def kmedians(options: Namespace) -> None:
    run(options, StreamingKMedians)


def sweep(options: Namespace) -> None:
    source = open_input(options)
    if options.n_neighbors in (None, "auto"):
        options.n_neighbors = SWEPT_K
    if options.min_cluster_size == "auto":
        options.min_cluster_size = None
    table = neighbor_table(source, **given(options, neighbor_table))
    say(f"{len(table.point_of_row):,} rows, {len(table):,} distinct, k={table.n_neighbors}")
    result = table.sweep(**given(options, table.sweep))
    columns = {name: result[name].round(6) for name in result.dtype.names or ()}
    outputs.write(options.output, result, [columns], options.scratch_dir)
    if options.plot:
        with outputs.figure(options.plot, 2) as (left, right):
            plot.sweep(result, ax=left)
            plot.neighbor_distances(table, ax=right)


def demo(options: Namespace) -> None:
    outputs.check_paths(None, None, options.plot)
    X, _ = make_cure()
    began = time.perf_counter()
    model = SNN(10, 3, max_distance=0.1, min_cluster_size=20).fit(X)
    took = time.perf_counter() - began
    print("A look-alike of the CURE data set: three discs, two chained ellipses, and outliers.")
    print(f"{model!r} took {1000 * took:.0f} ms.")
    print(summaries.describe(model, Sliced(X)))
    if options.plot:
        with outputs.figure(options.plot) as (ax,):
            plot.clusters(X, model.labels_, ax=ax)
