"""Saving, loading and pickling, and the files that earlier releases wrote."""

import io
import itertools
import json
import os
import pickle
import shutil
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import CASES, case
from scipy.sparse import issparse

import snn_fast
from snn_fast import (
    SNN,
    MVPTree,
    NeighborTable,
    SampledSNN,
    StreamingKMeans,
    StreamingKMedians,
    load,
    neighbor_table,
)
from snn_fast.api.saving import values

RELEASED = Path(__file__).parent.parent / "released"


def assert_same(a, b):
    assert type(a) is type(b) or isinstance(a, np.ndarray | np.generic)
    if isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b)
    elif isinstance(a, pd.Series):
        pd.testing.assert_series_equal(a, b)
    elif isinstance(a, pl.DataFrame):
        assert a.equals(b)
        assert a.schema == b.schema
    elif issparse(a):
        assert (a != b).nnz == 0
    else:
        np.testing.assert_equal(a, b)


def results_of(model, queries):
    found = {name: value for name, value in vars(model).items() if not name.startswith("_")}
    if isinstance(model, MVPTree):
        found["query"] = model.query(queries, 3)
    for method in ("predict", "transform", "score"):
        if queries is not None and hasattr(model, method):
            found[method] = getattr(model, method)(queries)
    return found


def assert_alike(a, b, queries):
    assert type(a) is type(b)
    expected, found = results_of(a, queries), results_of(b, queries)
    assert expected.keys() == found.keys()
    for name, value in expected.items():
        assert_same(value, found[name])


def everything_fitted(name):
    X, metric, _ = case(name, 120)
    yield SNN(metric=metric).fit(X)
    yield SNN(4, 1, metric=metric, ties="first", memory_limit=10_000).fit(X)
    yield SampledSNN(4, 1, metric=metric, partition_size=50).fit(X)
    yield StreamingKMedians(3, metric=metric).fit(X)
    yield MVPTree(X, metric)
    yield neighbor_table(X, 4, metric=metric)
    if metric == "euclidean":
        yield StreamingKMeans(3).fit(X)


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("snn_fast.")
        assert module != "snn_fast" or name in snn_fast.__all__
        return super().find_class(module, name)


@pytest.mark.parametrize("name", CASES)
def test_what_is_saved_or_pickled_answers_as_before(name, tmp_path):
    queries = case(name, 40, seed=1)[0]
    for model in everything_fitted(name):
        assert_alike(model, PublicOnly(io.BytesIO(pickle.dumps(model))).load(), queries)
        if name == "objects" and not isinstance(model, NeighborTable):
            with pytest.raises(ValueError, match=r"a function; use pickle"):
                model.save(tmp_path / "refused")
        else:
            model.save(tmp_path / "model")
            assert_alike(model, load(tmp_path / "model"), queries)
    assert os.listdir(tmp_path) == ["model"]


def test_models_with_no_items(tmp_path):
    X, _, D = case("plane")
    for model in (
        SNN(7, max_distance=np.inf),
        SNN(metric="precomputed").fit(D),
        SNN().fit(neighbor_table(X, 20)),
    ):
        model.save(tmp_path / "model")
        assert_alike(model, loaded := load(tmp_path / "model"), None)
        with pytest.raises(ValueError, match=r"not fitted|fit on the items"):
            loaded.predict(X)


def test_a_pickle_needs_permission(tmp_path):
    X = case("plane")[0]
    model = SNN().fit(X)
    for dump in (joblib.dump, lambda value, path: path.write_bytes(pickle.dumps(value))):
        dump(model, tmp_path / "model")
        with pytest.raises(ValueError, match="allow_pickle=True"):
            load(tmp_path / "model")
        assert_alike(model, load(tmp_path / "model", allow_pickle=True), X)
    (tmp_path / "model").write_bytes(pickle.dumps(model)[:-9])
    with pytest.raises(ValueError, match="cannot load"):
        load(tmp_path / "model", allow_pickle=True)


FRAME = pd.DataFrame(
    {
        "when": pd.date_range("2020-03-01", periods=2, tz="Europe/Oslo"),
        "month": pd.period_range("2020-01", periods=2, freq="M"),
        "band": pd.cut([1, 5], [0, 2, 9]),
        "count": pd.array([1, None], "Int64"),
        "text": pd.array(["a", None], "string"),
        "any": pd.Series([date(2020, 1, 1), "x"]).to_numpy(),
        "words": pd.Series(["a", "b"], dtype=object).to_numpy(),
        7: np.float32([np.nan, 1]),
    },
    index=pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["p", None]),
)


@pytest.mark.parametrize(
    "value",
    [
        *(FRAME, FRAME["band"], FRAME.reset_index(drop=True).astype({"words": object})),
        pl.DataFrame(
            {"a": pl.Series([1, None], dtype=pl.Int8), "b": [[1.0], [2.0]], "c": ["x", "y"]}
        ),
        *({"$": 1}, {1: (2.5, -np.inf)}, [{b"x", frozenset([1])}], "\ud800", 2**70, range(3)),
        *(datetime(2020, 1, 2, 3), time(9, 5), timedelta(1, 2, 3), Decimal("0.1"), bytes),
        *(np.datetime64("2020-01-01"), np.array([[None, "a"]], object), np.ones((2, 3), ">f4")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_from_json(value):
    arrays = []
    text = json.dumps(
        values.encode(value, lambda a: arrays.append(a) or len(arrays) - 1), allow_nan=False
    )
    assert_same(value, values.decode(json.loads(text), arrays.__getitem__))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_random_generator_goes_on_where_it_was(make, tmp_path):
    model = StreamingKMeans(3, random_state=make(0)).fit(case("plane")[0])
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").random_state.random() == model.random_state.random()


def doctored(path, change):
    """With good checksums."""
    with np.load(path) as archive:
        members = dict(archive)
    header = json.loads(members["header"].tobytes())
    change(header, members)
    members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with open(path.with_name("doctored"), "wb") as file:
        np.savez(file, **members)
    return path.with_name("doctored")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=2), "version 2.*upgrade"),
        (lambda header, _: header.update(format="os.system"), "no 'os.system'"),
        (lambda header, _: header.pop("segments"), "'segments' is missing"),
        (lambda header, _: header["attributes"].update(n_clusters_=1), "out of range|should have"),
        (lambda header, _: header["attributes"].update(predict=1), "predict"),
        (lambda header, _: header["metric"].update(name="eval"), "cannot load"),
        (lambda header, _: header["metric"]["fields"].update(x={"$": "exec"}), "exec"),
        (lambda _, members: members.update({"arrays/0": np.array([print])}), "cannot load"),
    ],
)
def test_a_doctored_model_is_an_error(change, message, tmp_path):
    SNN(8, 4).fit(case("plane")[0]).save(tmp_path / "model")
    with pytest.raises(ValueError, match=message):
        load(doctored(tmp_path / "model", change))


def replace_member(name, change, header, members):
    members[name] = change(members[name])


@pytest.mark.parametrize("name", ["plane", "table", "words", "fingerprints"])
def test_a_model_with_any_array_changed_is_refused_or_harmless(name, tmp_path):
    queries, path, n_refused = case(name, 9)[0], tmp_path / "model", 0
    changes = [lambda a: a[:-1], lambda a: a[..., :-1], lambda a: a.astype("i1"), lambda a: a[::-1]]
    changes += [
        lambda a: np.full_like(a, np.iinfo(a.dtype).max if a.dtype.kind in "iu" else np.nan)
    ]
    for model in everything_fitted(name):
        model.save(path)
        with zipfile.ZipFile(path) as archive:
            members = [member[:-4] for member in archive.namelist() if member != "header.npy"]
        for member, change in itertools.product(members[:9], changes):
            try:
                with np.errstate(all="ignore"):
                    results_of(
                        load(doctored(path, partial(replace_member, member, change))), queries
                    )
            except (ValueError, IndexError, TypeError):
                n_refused += 1
    assert n_refused > 50


def test_a_damaged_model_is_an_error(tmp_path):
    model = SNN().fit(case("plane")[0])
    model.save(path := tmp_path / "model")
    whole = path.read_bytes()
    place = whole.index(model.labels_.tobytes()) + 100
    flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
    for damaged in (b"", whole[:2], whole[: len(whole) // 2], whole[:-1], flipped):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot load"):
            load(path)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The queries and the answers for each of the release's objects."""
    os.utime(shutil.copy(RELEASED / "points.npy", tmp_path), ns=(0, 0))
    monkeypatch.chdir(tmp_path)
    return pickle.loads((RELEASED / "answers.pickle").read_bytes())


@pytest.mark.parametrize("file", ["models.pickle", "models.joblib", "models.joblib.gz"])
def test_the_releases_pickles_open_whole(file, released):
    models = load(RELEASED / file, allow_pickle=True)
    assert models.keys() == released.keys()
    del released["lost stream"][1]["representative_indices_"]  # only the live model had its data
    for name, (queries, answers) in released.items():
        for model in (models[name], pickle.loads(pickle.dumps(models[name]))):
            found = results_of(model, queries)
            for key, value in answers.items():
                assert_same(value, found[key])
    assert (
        models["unfitted"].get_params()
        == SNN(7, metric="gower", metric_params={"weights": {"a": 2}}).get_params()
    )
    assert_alike(models["table"], load(RELEASED / "table.npz"), None)
    assert SNN(3, 1).fit(models["table"]).n_clusters_ > 1


def test_a_released_model_whose_data_are_gone_keeps_its_labels(released):
    np.save("points.npy", np.load("points.npy") + 1)
    models = load(RELEASED / "models.pickle", allow_pickle=True)
    for name in ("npy", "lost stream"):
        models[name].save("model")
        model = load("model")
        assert np.array_equal(model.labels_, released[name][1]["labels_"])
        with pytest.raises(ValueError, match="no longer available"):
            model.predict([[0, 0]])
