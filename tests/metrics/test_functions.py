"""Functions as metrics: compiled ones, and those that round as float32 does."""

import ctypes
import math
import os
import pickle
import signal
import threading
import time

import numba
import numpy as np
import pandas as pd
import pytest
from cases import all_distances, blobs, lists_of
from numba import types
from scipy import LowLevelCallable
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from snn_fast import SNN, MVPTree, SampledSNN, StreamingKMedians, _core, neighbor_table
from snn_fast.metrics import make_metric
from snn_fast.metrics.compiled import parse_signature
from snn_fast.runtime.threads import Workers

DOUBLES, FLOATS = types.CPointer(types.float64), types.CPointer(types.float32)
C_DOUBLES = ctypes.POINTER(ctypes.c_double)


@numba.njit
def sum_gaps(a, b, size):
    total = 0.0
    for i in range(size):
        total += abs(a[i] - b[i])
    return total


@numba.cfunc(types.float64(DOUBLES, DOUBLES, types.intp))
def manhattan(a, b, size):
    return sum_gaps(a, b, size)


@numba.cfunc(types.float64(DOUBLES, DOUBLES, types.intp, types.voidptr))
def counted(a, b, size, calls):
    numba.carray(calls, 1, np.int64)[0] += 1
    return sum_gaps(a, b, size)


def through_ctypes(function):
    return ctypes.CFUNCTYPE(ctypes.c_double, C_DOUBLES, C_DOUBLES)(function)


def frames(n=300):
    """In eighths, so that sums are exact in any order and precision."""
    return (8 * blobs(np.random.default_rng(0), n, 6)).round().reshape(n, 3, 2) / 8


FORMS = {
    "cfunc": lambda: manhattan,
    "ctypes": lambda: manhattan.ctypes,
    "low level": lambda: LowLevelCallable(manhattan.ctypes),
    "no size": lambda: numba.cfunc(types.float64(DOUBLES, DOUBLES))(lambda a, b: sum_gaps(a, b, 6)),
    "float32": lambda: numba.cfunc(types.float32(FLOATS, FLOATS, types.intc))(
        lambda a, b, size: sum_gaps(a, b, size)
    ),
    "shape": lambda: numba.cfunc(
        types.float64(FLOATS, FLOATS, types.CPointer(types.intp), types.intp, types.voidptr)
    )(lambda a, b, shape, ndim, _: sum_gaps(a, b, shape[0] * ndim) * (shape[1] - 1)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_lists_of_the_built_in_metric(form):
    X, function = frames(), FORMS[form]()
    expected = neighbor_table(X.reshape(-1, 6), 7, metric="manhattan", ties="first")
    for algorithm in ("auto", "tree"):
        table = neighbor_table(X, 7, metric=function, algorithm=algorithm, ties="first", n_jobs=2)
        assert lists_of(table) == lists_of(expected)
        assert table.distances.tolist() == expected.distances.tolist()


def test_signatures_as_c_and_cython_write_them():
    assert parse_signature("double (const float*, float const *, Py_ssize_t, void *)") == (
        False, np.float32, ("size", "user_data"),
    )  # fmt: skip
    assert parse_signature("float (double *, double *, npy_intp *, int)") == (
        True, np.float64, ("shape", "ndim"),
    )  # fmt: skip


@pytest.mark.parametrize(
    "signature",
    [
        "double (double, double)",
        "int (double *, double *)",
        "double (double *, float *)",
        "double (void *, void *)",
        "double (double *, double *, double)",
        "double (double *, double *, short)",
        "double (double *, double *, int *, int)",
        "double (double *, long, double *, long)",
    ],
)
def test_a_wrong_signature_is_refused_with_the_right_ones(signature):
    function = LowLevelCallable(manhattan.ctypes, signature=signature)
    with pytest.raises(ValueError, match=r"double \(double \*a, double \*b, intptr_t size\)"):
        SNN(5, metric=function).fit(frames())


@pytest.mark.parametrize(
    "form", [list, np.ndarray.tolist, np.asfortranarray, lambda X: pd.Series(list(X))]
)
def test_items_may_come_in_any_container(form):
    X = frames()
    expected = SNN(10, 3, metric="manhattan").fit_predict(X.reshape(-1, 6))
    assert SNN(10, 3, metric=manhattan).fit_predict(form(X)).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([np.zeros(3), np.zeros(4)] * 9, "all of one shape"),
        (["a", "b"] * 9, "real numbers"),
        (csr_array(np.eye(18)), "dense"),
        (np.insert(frames(), 5, np.nan, axis=0), "row 5 has a value that is missing"),
        (np.ma.masked_equal(np.arange(36).reshape(18, 2), 4), "row 2 has a value that is missing"),
    ],
)
def test_bad_items_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        SNN(5, metric=manhattan).fit(X)


def test_queries_must_have_the_items_shape():
    with pytest.raises(ValueError, match=r"shape \(2, 3\)"):
        MVPTree(frames(), metric=manhattan).query(np.zeros((4, 2, 3)), 1)


def test_metric_params_are_refused():
    with pytest.raises(ValueError, match="user_data"):
        SNN(5, metric=manhattan, metric_params={"p": 1}).fit(frames())


@pytest.mark.parametrize("value", [-1.0, math.nan, math.inf])
def test_a_bad_distance_is_an_error(value):
    with pytest.raises(ValueError, match=f"the metric returned {value}"):
        SNN(5, metric=through_ctypes(lambda a, b: value), n_jobs=2).fit(frames())


def count_calls(X, **options):
    calls = np.zeros(1, np.int64)
    function = LowLevelCallable(counted.ctypes, ctypes.c_void_p(calls.ctypes.data))
    neighbor_table(X, 10, metric=function, n_jobs=1, **options)
    return calls[0]


def test_the_tree_saves_calls():
    X = blobs(np.random.default_rng(0), 5000, 2)
    assert len(X) < count_calls(X, algorithm="tree") < 80 * len(X)


def test_repeats_are_measured_once():
    X = frames(50)
    assert count_calls(np.tile(X, (20, 1, 1))) == count_calls(X)


def test_calls_are_shared_among_threads():
    threads = set()

    def noted(a, b):
        threads.add(threading.get_ident())
        return abs(a[0] - b[0])

    neighbor_table(np.arange(400.0)[:, None], 3, metric=through_ctypes(noted), n_jobs=2)
    assert len(threads) > 1


@pytest.mark.filterwarnings("ignore:the search will take")
def test_ctrl_c_stops_slow_calls():
    @numba.cfunc(types.float64(DOUBLES, DOUBLES))
    def slow(a, b):
        total = a[0]
        for _ in range(200_000):
            total = math.cos(total)
        return abs(total)

    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    began = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            neighbor_table(frames(), 3, metric=slow, n_jobs=2)  # minutes of work
    finally:
        timer.cancel()
    assert time.monotonic() - began < 10


def test_the_other_estimators_take_frames():
    X = frames()
    flat, queries = X.reshape(-1, 6), X[:40] + 1 / 16
    distances = MVPTree(X, metric=manhattan).query(queries, 3)[0]
    expected = np.sort(cdist(queries.reshape(-1, 6), flat, "cityblock"))[:, :3]
    assert distances.tolist() == expected.tolist()
    for make in (
        lambda metric: SNN(10, 3, metric=metric),
        lambda metric: StreamingKMedians(4, metric=metric, random_state=0),
    ):
        ours, built_in = make(manhattan).fit(X), make("manhattan").fit(flat)
        assert ours.predict(queries).tolist() == built_in.predict(queries.reshape(-1, 6)).tolist()
    labels = SampledSNN(10, 3, metric=manhattan, random_state=0).fit_predict(X)
    assert np.array_equal(
        labels, SampledSNN(10, 3, metric="manhattan", random_state=0).fit_predict(flat)
    )


def test_frames_beyond_the_memory_limit(tmp_path):
    X = blobs(np.random.default_rng(0), 30_000, 2).reshape(-1, 2, 1)
    np.save(tmp_path / "frames.npy", X)
    expected = SNN(10, 4, metric="manhattan").fit_predict(X[..., 0])
    model = SNN(10, 4, metric=manhattan, algorithm="tree", memory_limit="8MB", scratch_dir=tmp_path)
    assert np.array_equal(model.fit_predict(np.load(tmp_path / "frames.npy", "r")), expected)


@pytest.mark.parametrize("form", ["cfunc", "ctypes", "low level"])
def test_an_address_is_never_pickled(form):
    with pytest.raises(TypeError, match="address in this process"):
        pickle.dumps(make_metric(FORMS[form](), None))


def rounded_rmsd(a, b):
    """As MDTraj's: float32 sums of squares, less the overlap, which nearly cancel."""
    u, singular, vt = np.linalg.svd(a.T @ b)
    singular[2] *= np.sign(np.linalg.det(u @ vt))
    return np.sqrt(max((a * a).sum() - 2 * singular.sum() + (b * b).sum(), 0) / len(a))


def drifting_frames(n):
    """Along a line, where detours are no longer, and in steps down to the size of the rounding."""
    rng = np.random.default_rng(0)
    start, direction = rng.normal(size=(2, 20, 3))
    X = start + np.cumsum(10 ** rng.uniform(-5, -1.5, n))[:, None, None] * direction
    return (X - X.mean(axis=1, keepdims=True)).astype(np.float32)


def test_float32_rounding_keeps_the_tree_and_the_lists():
    X, calls = drifting_frames(200), []
    D = all_distances(X, rounded_rmsd)
    assert D.diagonal().any()
    assert (D != D.T).any()
    table = neighbor_table(
        X, 3, metric=lambda a, b: calls.append(1) or rounded_rmsd(a, b), algorithm="tree",
        ties="first",
    )  # fmt: skip
    np.fill_diagonal(D, np.inf)
    assert lists_of(table) == np.argsort(D, kind="stable")[:, :3].tolist()
    assert len(calls) < 40 * len(X)


def margin_found(function, X):
    metric = make_metric(function, None)
    items = metric.encode(X, 0)
    space = metric.space(items)
    space.spot_check(space.prepare(items, Workers()))
    return metric.margin


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: math.dist(a, b) ** 2,
        lambda a, b: math.dist(a, b) ** 1.1,
        lambda a, b: math.dist(a, b) * (1.05 if a[0] < b[0] else 1),
        lambda a, b: math.dist(a, b) + max(a[0] - b[0], 0),
        lambda a, b: min(abs(a - b)),
    ],
)
def test_what_is_not_a_metric_is_not_taken_for_rounding(function):
    with pytest.raises(_core.NotAMetric):
        margin_found(function, blobs(np.random.default_rng(0), 100, 2))


def test_a_function_that_rounds_only_its_result_gets_no_margin():
    X = blobs(np.random.default_rng(0), 100, 2)
    assert margin_found(lambda a, b: np.float32(math.dist(a, b)), X) == 0
