"""What each command does."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import SNN, SampledSNN, StreamingKMeans, StreamingKMedians, load, neighbor_table, plot
from ..data.columns import USED
from ..data.files.records import Records
from ..data.files.report import counted
from ..data.sources import Sliced, Source
from ..datasets import make_cure
from ..plot.scatter import check as check_plot
from ..runtime.arrays import Array
from ..runtime.extras import need
from . import checks, outputs, say, summaries
from .answers import OWN_COLUMNS, answers, batches_of, in_place
from .arguments import Options
from .inputs import given, open_input, open_records, read_through

SWEPT_K = 20
SCORES = {"probability": "probabilities_", "outlier_score": "outlier_scores_"}
NOT_SAMPLED = ("save", "plot_hierarchy", "with_probability", "with_outlier_score")
# Each of these chooses a rule other than the hierarchy, unless --method is given.
OTHER_RULES = ("min_shared", "min_overlap", "min_links", "resolution")


@contextmanager
def dask_client(options: Options) -> Iterator[Any]:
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


def write_answers(options: Options, source: Source, labels: Array, chunks: Any) -> None:
    types = {}
    if isinstance(source, Records):
        numbers = [c.name for c in source.reading.used if c.type == "number" and c.form != ","]
        types = dict.fromkeys(numbers, "DOUBLE")
        types |= {name: kind for name, kind in source.kept_types.items() if kind != "VARCHAR"}
        types = {f"input_{n}" if n.lower() in OWN_COLUMNS else n: kind for n, kind in types.items()}
        if source.n_records > len(labels):
            runs = batches_of(source)
            labels = np.concatenate([in_place(labels[run], batch, -1) for batch, run in runs])
    outputs.write(options.output, chunks, labels, options.scratch_dir, types)


def run(options: Options, estimator: type[Any]) -> None:
    """The labels are written first, so that nothing after them can lose the fit."""
    options.random_state = options.random_state or 0
    if options.count and "sample_weight" not in inspect.signature(estimator.fit).parameters:
        raise ValueError(f"--count does not go with {estimator.__name__}")
    checks.check_paths(options)
    raw, rows = open_input(options)
    checks.check_output_room(options, raw)
    drawn = given(options, plot.clusters)
    if options.plot:
        check_plot(rows, **drawn)
    counts = getattr(raw, "counts", None)
    weights = {} if counts is None else {"sample_weight": counts}
    with dask_client(options) as client:
        model = estimator(**given(options, estimator)).fit(rows, client=client, **weights)
    needs_all = options.summary or options.with_representative
    description = model._described(raw if needs_all else None, counts)
    labels = model.labels_
    of_rows = {
        column: getattr(model, attribute)
        for column, attribute in SCORES.items()
        if options.given(f"with_{column}")
    }
    chunks = answers(options, raw, labels, of_rows, description.representatives, counts)
    write_answers(options, raw, labels, chunks)
    if options.save:
        model.save(options.save)
        say(f"wrote {options.save}")
    say(summaries.in_brief(model, description, raw))
    if options.summary:
        summaries.write(options.summary, description.records(), raw)
    if options.plot:
        with outputs.figure(options.plot) as (ax,):
            plot.clusters(rows, labels, ax=ax, **drawn)
    if options.given("plot_hierarchy"):
        with outputs.figure(options.plot_hierarchy) as (ax,):
            plot.hierarchy(model, ax)


def cluster(options: Options) -> None:
    own, other = (SampledSNN, SNN) if options.sampled else (SNN, SampledSNN)
    stray = given(options, other).keys() - given(options, own).keys() - {"random_state"}
    stray |= set(filter(options.given, NOT_SAMPLED if options.sampled else ()))
    if stray:
        flag = "--" + min(stray).replace("_", "-")
        raise ValueError(f"{flag} {'does not go with' if options.sampled else 'needs'} --sampled")
    if options.plot_hierarchy and not runs_hierarchy(options):
        raise ValueError("these options give no hierarchy for --plot-hierarchy; see --method")
    run(options, own)


def runs_hierarchy(options: Options) -> bool:
    if options.method not in (None, "auto"):
        return options.method == "hierarchy"
    is_by_radius = options.max_distance is not None and options.n_clusters is None
    return not is_by_radius and all(options.given(name) in (None, "auto") for name in OTHER_RULES)


def kmeans(options: Options) -> None:
    run(options, StreamingKMeans)


def kmedians(options: Options) -> None:
    run(options, StreamingKMedians)


def predict(options: Options) -> None:
    checks.check_paths(options)
    model = load(options.model)
    if not hasattr(model, "predict"):
        raise ValueError(f"{options.model} holds a {type(model).__name__}, which cannot predict")
    model.set_params(scratch_dir=options.scratch_dir, n_jobs=options.n_jobs or -1)
    model.set_params(progress="auto" if options.progress is None else options.progress)
    raw = open_records(options)
    metric = model._metric
    fills = metric is None or "donors" in (metric.recipe or {}).get("scaling", {})
    if isinstance(raw, Records) and not fills and not metric.takes_missing:
        raw.reading.skips_blanks_in = USED
    rows = raw if metric is None else model._read_new(raw).source
    read_through(raw, options)
    checks.check_output_room(options, raw)
    labels = model.predict(rows)
    write_answers(options, raw, labels, answers(options, raw, labels, {}))
    n_noise = int(np.count_nonzero(labels < 0))
    say(f"{counted(len(labels), 'row')}, {n_noise:,} in no cluster ({n_noise / len(labels):.1%})")


def sweep(options: Options) -> None:
    if options.count:
        raise ValueError("--count does not go with sweep")
    checks.check_paths(options)
    source = open_input(options).rows
    if options.n_neighbors in (None, "auto"):
        options.n_neighbors = SWEPT_K
    if options.min_cluster_size == "auto":
        options.min_cluster_size = None
    table = neighbor_table(source, **given(options, neighbor_table))
    say(f"{len(table.point_of_row):,} rows, {len(table):,} distinct, k={table.n_neighbors}")
    result = table.sweep(**given(options, table.sweep))
    columns = {name: result[name].round(6) for name in result.dtype.names or ()}
    outputs.write(options.output, [columns], result, options.scratch_dir)
    if options.plot:
        with outputs.figure(options.plot, 2) as (left, right):
            plot.sweep(result, ax=left)
            plot.neighbor_distances(table, ax=right)


def demo(options: Options) -> None:
    checks.check_paths(options)
    X, _ = make_cure()
    began = time.perf_counter()
    model = SNN(10, 3, max_distance=0.1, min_cluster_size=20).fit(X)
    took = time.perf_counter() - began
    print("A look-alike of the CURE data set: three discs, two chained ellipses, and outliers.")
    print(f"{model!r} took {1000 * took:.0f} ms.")
    print(summaries.in_brief(model, model._described(), Sliced(X)))
    if options.plot:
        with outputs.figure(options.plot) as (ax,):
            plot.clusters(X, model.labels_, ax=ax)
