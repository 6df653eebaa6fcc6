"""From the file to rows that can be fitted: the metric that they call for, and their scale."""

import inspect
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from .. import open_file
from ..data import scaling
from ..data.columns import PLACE_METRICS, TABLE_METRICS, Column, find_column, listed, place_pairs
from ..data.files.records import Records
from ..data.files.report import counted, printable
from ..data.filling import choose_donors
from ..data.sources import Source
from ..runtime import memory
from ..runtime.arrays import Array
from ..runtime.threads import count_threads
from . import say
from .arguments import TEXT_FLAGS, TEXT_SIZES, Options

DOMINANT = 0.999  # of the variance
PLAIN_TEXT = (".csv", ".tsv", ".tab", ".txt")  # whose size tells that of the rows
HELD_COPIES = 16  # times the file, which must be free for it to be parsed and held in memory


class Input(NamedTuple):
    raw: Source  # as the file has it
    rows: Source  # as it is fitted


@dataclass
class Plan:
    """The steps of a `Scaled` source, and what to say of them."""

    steps: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    def fill(self, raw: Source, survey: scaling.Survey, names: list[Any]) -> bool:
        """Returns whether no blank is left."""
        fillable = survey.fillable(names)
        n_filled = sum(survey.n_blanks[name] for name in fillable)
        if n_filled and len(names) > 1:
            self.steps |= {"fillable": fillable, "donors": choose_donors(raw, names, fillable)}
            self.remarks.append(f"with {counted(n_filled, 'blank')} filled from similar rows")
        return len(fillable) == len(names) > 1

    def scale(self, survey: scaling.Survey, names: list[Any], options: Options) -> None:
        """A given distance is in the file's own units, so then nothing is scaled unasked."""
        scales = options.scale
        if scales is None:
            differ = scaling.have_different_units(survey, names)
            scales = differ and options.given("max_distance") is None
            if differ and not scales:
                warn_if_one_column_decides(survey, names)
        extremes = survey.extremes
        wild = [name for name in names if extremes[name].tame() != extremes[name].whole()]
        # A wild cell would win a centre of its own. Among neighbours it is merely noise.
        tames = (
            bool(wild) and options.command in ("kmeans", "kmedians") and options.scale is not False
        )
        if scales:
            self.remarks.append("on columns scaled by their ranges (see --no-scale)")
        if tames:
            self.remarks.append(f"with wild cells pulled in, in {listed(wild)}")
        if scales or tames:
            self.steps |= scaling.bounds(survey, names, scales, tames)


def given(options: Options, function: Callable[..., Any]) -> dict[str, Any]:
    """The options that were given and that the function takes."""
    takes = inspect.signature(function).parameters
    return {
        name: value for name, value in vars(options).items() if name in takes and value is not None
    }


def open_records(options: Options) -> Source:
    source = open_file(options.file, **given(options, open_file))
    if not isinstance(source, Records):
        if options.given("keep"):
            raise ValueError(f"{options.file} has no columns for --keep")
        return source
    source.keep = options.given("keep") or ()
    source.reading.skips_molecules = bool(options.skip_invalid)
    source.reading.skips_blanks_in = ["place"]
    is_plain = os.path.isfile(options.file) and options.file.lower().endswith(PLAIN_TEXT)
    is_free = is_plain and options.given("memory_limit") is None
    if is_free and memory.fits(HELD_COPIES * os.path.getsize(options.file)):
        source.hold_in_memory(count_threads(options.n_jobs or -1))
    return source


def read_through(source: Source, options: Options) -> None:
    """Any fault in the file shows before the work starts."""
    if isinstance(source, Records):
        say(source)
        if n_left_out := source.n_records - (source.n_rows or 0):
            what = "molecule that cannot be read" if source.kind == "fingerprints" else "blank"
            say(f"labelled -1, for a {what}: {counted(n_left_out, 'record')}")
    if not source.n_rows:
        raise ValueError(f"{options.file} has no records")


def open_input(options: Options) -> Input:
    """Open the file, settle the metric and the scale, and say what was chosen."""
    is_kmeans = options.command == "kmeans"
    named = options.given("metric")
    options.prefer_places = not is_kmeans and (named is None or named in PLACE_METRICS)
    options.drop_empty = named is None
    if named is None and not is_kmeans and (options.weights or options.categorical):
        options.prefer_places, named = False, "gower"
    if named is None and options.given("tanimoto_counts"):
        named = "tanimoto"
    text = text_params(options)
    if named is None and text:
        options.prefer_places = False
        named = "jaccard" if text.keys() & TEXT_SIZES else "levenshtein"
    raw = open_records(options)
    if isinstance(raw, Records):
        # Under any metric, the options for strings say that the records are strings.
        raw.reading.choice.metric = "euclidean" if is_kmeans else "levenshtein" if text else named
        raw.reading.choice.weighted = list(options.given("weights") or ())
        raw.read_through()
    if not raw.n_rows:
        read_through(raw, options)
    head = next(raw.chunks())
    metric, plan = named, Plan()
    if named is None or options.scale:
        metric, plan = settle(raw, head, named, options)
    read_through(raw, options)
    if is_kmeans and metric not in ("euclidean", "jaccard", "great_circle"):
        raise ValueError(
            "kmeans needs numbers with few missing; choose such --columns, or use kmedians"
        )
    say(printable(", ".join([f"metric: {'euclidean' if is_kmeans else metric}", *plan.remarks])))
    columns = used_columns(raw)
    if columns:
        say(f"columns: {printable(listed([column.name for column in columns]))}")
    if not is_kmeans:
        options.metric, options.metric_params = metric, metric_params(options, metric, columns)
    return Input(raw, scaling.Scaled(raw, plan.steps) if plan.steps else raw)


def used_columns(source: Source) -> list[Column]:
    return source.reading.used if isinstance(source, Records) else []


def text_params(options: Options) -> dict[str, Any]:
    found = {name: options.given(name) for name in (*TEXT_FLAGS, *TEXT_SIZES)}
    return {name: value for name, value in found.items() if value is not None}


def metric_params(options: Options, metric: str | None, columns: list[Column]) -> dict[str, Any]:
    names = [column.name for column in columns]
    params = text_params(options)
    if options.tanimoto_counts:
        params["counts"] = True
    if options.weights:
        params["weights"] = {_found(name, names): w for name, w in options.weights.items()}
    codes = [column.name for column in columns if column.type == "category" and column.form]
    if not columns:
        codes = [_found(name, names) for name in options.categorical or ()]
    if codes and metric == "gower":
        params["categorical"] = codes
    return params


def _found(name: str, names: list[Any]) -> Any:
    """An array's columns have only positions."""
    return int(name) if not names and name.isdecimal() else find_column(name, names)


def settle(raw: Source, head: Any, named: str | None, options: Options) -> tuple[str, Plan]:
    """The metric, and what to do to the rows first."""
    columns = used_columns(raw)
    if not hasattr(head, "columns"):
        metric = named or metric_of_items(raw, head)
        return metric, plan_for_array(raw, head, metric, options)
    if columns[0].role == "place":
        return named or "great_circle", Plan()
    check_one_place(columns, options)
    survey = scaling.Survey(raw.chunks(), [c.name for c in columns if c.type == "number"])
    plan = Plan()
    # To drop a column or fill a blank would change what a given distance means.
    is_free = named is None and options.given("max_distance") is None
    if is_free and 0 < len(idle := survey.idle()) < len(columns):
        for column in columns:
            column.role = "unused" if column.name in idle else column.role
        columns = used_columns(raw)
        plan.steps["columns"] = []
    names, types = [column.name for column in columns], {column.type for column in columns}
    is_whole = not any(survey.n_blanks[name] for name in names)
    if is_free and not is_whole and types != {"text"}:
        is_whole = plan.fill(raw, survey, names)
    if types == {"number"} and is_whole and named not in TABLE_METRICS:
        plan.scale(survey, names, options)
        metric = "euclidean"
    elif options.scale and named not in (None, *TABLE_METRICS):
        raise ValueError("--scale needs columns that are all numbers, with none missing")
    elif types == {"text"} and len(columns) == 1:
        metric = "levenshtein"
    else:
        metric = "hamming" if types <= {"category", "boolean"} else "gower"
    if plan.steps:
        plan.steps["columns"] = names
    return named or metric, plan


def check_one_place(columns: list[Column], options: Options) -> None:
    """Or the distance would be taken for degrees, over all of them."""
    pairs = place_pairs([column.name for column in columns])
    is_open = options.given("metric") is None and not options.columns
    if len(pairs) > 1 and is_open and options.given("max_distance") is not None:
        raise ValueError(
            f"there are {len(pairs)} places in each record; choose one, as with --place"
            f" {pairs[0][0]},{pairs[0][1]}"
        )


def plan_for_array(raw: Source, head: Any, metric: str, options: Options) -> Plan:
    """An array may be very long, so its first rows decide whether it is surveyed at all."""
    plan = Plan()
    is_plain = isinstance(head, np.ndarray) and head.ndim == 2 and head.dtype.kind in "iuf"
    if not is_plain or raw.kind == "fingerprints" or not (metric == "euclidean" or options.scale):
        return plan
    names = list(range(head.shape[1]))
    if not options.scale:
        if raw.kind == "coordinates" or len(names) > scaling.MOST_NUMBERED:
            return plan
        first = scaling.Survey(islice(raw.chunks(), 2), names)
        if not first.n_blanks.total() and not scaling.have_different_units(first, names):
            return plan
    survey = scaling.Survey(raw.chunks(), names)
    if survey.n_blanks.total():
        plan.fill(raw, survey, names)
    plan.scale(survey, names, options)
    if plan.steps:
        plan.steps["columns"] = names
    return plan


def metric_of_items(source: Source, head: Any) -> str:
    if source.kind in ("strings", "fingerprints"):
        return "levenshtein" if source.kind == "strings" else "tanimoto"
    if issparse(head):
        return "jaccard" if (head.data == 1).all() else "cosine"
    if isinstance(head, list):
        return "jaccard" if isinstance(head[0], set) else "euclidean"
    array = np.asarray(head)
    if array.dtype.kind in "US":
        return "levenshtein" if array.ndim == 1 else "hamming"
    is_bytes = array.dtype == np.uint8 and array.ndim == 2
    if is_bytes and all(chunk.max() <= 1 for chunk in source.chunks()):
        return "jaccard"
    if is_packed_bits(array):
        return "tanimoto"
    return {"b": "jaccard", "V": "gower"}.get(array.dtype.kind, "euclidean")


def is_packed_bits(array: Array) -> bool:
    """Bytes that hold few bits each, at every place alike, are neither counts nor pixels."""
    if array.dtype != np.uint8 or array.ndim != 2 or array.shape[1] < 16 or not array.any():
        return False
    used = array[array > 0]
    places = np.unpackbits(used[:, None], axis=1).sum(axis=0)
    return bool(np.bitwise_count(used).mean() < 2 and places.max() < 4 * places.min())


def warn_if_one_column_decides(survey: scaling.Survey, names: list[Any]) -> None:
    squares = survey.spans(names) ** 2
    if squares.max() > DOMINANT * squares.sum():
        warnings.warn(
            f"column {names[squares.argmax()]!r} varies so much more than the others that it alone"
            " decides the distances; if the units differ, pass --scale, under which --max-distance"
            " is a share of each column's range",
            stacklevel=2,
        )
