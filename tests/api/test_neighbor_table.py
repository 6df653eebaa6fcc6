"""A table's sweep, graphs and file."""

import json
import zipfile

import numpy as np
import pytest
from cases import case, lists_of

from snn_fast import SNN, NeighborTable, neighbor_table
from snn_fast.runtime import memory


@pytest.mark.parametrize("name", ["plane", "grid", "sparse"])
def test_a_sweep_is_many_fits(name):
    X, metric, _ = case(name)
    table = neighbor_table(X, 8, metric=metric)
    sweeps = {
        "min_shared": table.sweep(),
        "min_overlap": table.sweep(min_overlap=[0.5, 0, 1, 0.25]),
    }
    assert sweeps["min_shared"].min_shared[:8].tolist() == list(range(8))
    for parameter, sweep in sweeps.items():
        for value, n_clusters, noise, largest in sweep.tolist()[:12]:
            labels = SNN(8, **{"min_shared": 0, parameter: value}).fit_predict(table)
            sizes = np.bincount(labels + 1, minlength=2) / len(labels)
            assert (n_clusters, noise, largest) == pytest.approx(
                (labels.max() + 1, sizes[0], sizes[1:].max())
            )


@pytest.mark.parametrize("pairs", ["listed", "all"])
@pytest.mark.parametrize(
    ("name", "ties"), [("plane", "first"), ("grid", "first"), ("sparse", "keep")]
)
def test_graphs(name, ties, pairs):
    X, metric, _ = case(name)
    table = neighbor_table(X, 6, metric=metric, ties=ties)
    members = np.eye(len(table))
    for point, listed in enumerate(lists_of(table)):
        members[point, listed] = 1
    common, sizes = members @ members.T, members.sum(axis=1)
    jaccard = common / (sizes[:, None] + sizes - common)
    joined = ((members + members.T if pairs == "listed" else common) > 0) & ~np.eye(
        len(table), dtype=bool
    )
    assert np.array_equal(table.graph("number", pairs=pairs).toarray(), common * joined)
    pruned = table.graph(prune=0.25, pairs=pairs)
    assert np.array_equal(pruned.toarray(), jaccard * joined * (jaccard >= 0.25))
    assert pruned.data.all()


def test_a_hub_leaves_the_default_graph_bounded_and_all_pairs_refused(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50_000, 3))
    X[:20_000] = 0
    table = neighbor_table(X, 10, ties="first")
    assert table.graph().nnz <= 2 * 10 * len(X)
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match="GB"):
        table.graph(pairs="all")


def test_a_table_serves_nothing_larger():
    table = neighbor_table(case("plane")[0], 5, max_distance=1)
    for options in ({"n_neighbors": 6}, {"max_distance": 2}):
        with pytest.raises(ValueError, match="larger"):
            SNN(**options).fit(table)


@pytest.fixture
def saved(tmp_path):
    X, metric, _ = case("words")
    table = neighbor_table(X, 5, metric=metric, max_distance=2)
    table.save(tmp_path / "table")
    return table, tmp_path / "table"


def test_save_and_load(saved):
    table, path = saved
    loaded = NeighborTable.load(path)
    assert vars(loaded).keys() == vars(table).keys()
    assert all(np.array_equal(value, getattr(loaded, name)) for name, value in vars(table).items())
    assert [entry.name for entry in path.parent.iterdir()] == ["table"]


def test_format_version_1_stays_readable(tmp_path):
    header = {"format": "snn_fast.NeighborTable", "version": 1, "n_neighbors": 1}
    header |= {"max_distance": 5.0, "ties": "keep", "metric": "euclidean", "algorithm": "tree"}
    np.savez(
        tmp_path / "old.npz",
        header=np.frombuffer(json.dumps(header).encode(), np.uint8),
        indptr=np.int64([0, 1, 2, 3]),
        indices=np.int32([1, 0, 1]),
        distances=[1.0, 1, 2],
        point_of_row=np.int32([0, 1, 2, 1]),
        capped=np.zeros(3, bool),
        ranks=np.uint64([5, 9, 2]),
    )
    table = NeighborTable.load(tmp_path / "old.npz")
    assert (table.max_distance, table.kth_distances().tolist()) == (5, [1, 1, 2])
    assert SNN(1, 0).fit_predict(table).tolist() == [0, 0, -1, 0]


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    table, path = saved
    before = path.read_bytes()
    monkeypatch.setattr(
        np.lib.format, "write_array", lambda file, *_, **__: (file.write(b"half"), 1 / 0)
    )
    with pytest.raises(ZeroDivisionError):
        table.save(path)
    assert (path.read_bytes(), len(list(path.parent.iterdir()))) == (before, 1)


@pytest.mark.parametrize(
    ("name", "doctor"),
    [
        ("indices", lambda a: a + np.int32(10**6)),
        ("indices", lambda a: a * np.int32(0)),
        ("indptr", lambda a: a[::-1]),
        ("distances", lambda a: a * np.nan),
        ("distances", lambda a: a[:-1]),
        ("point_of_row", lambda a: a - np.int32(1)),
        ("capped", lambda a: ~a),
        ("ranks", lambda a: a.astype(object)),
        (
            "header",
            lambda a: np.frombuffer(a.tobytes().replace(b'"version": 1', b'"version": 9'), "B"),
        ),
    ],
)
def test_a_doctored_file_is_an_error(saved, name, doctor):
    _, path = saved
    with np.load(path) as archive:
        arrays = dict(archive)
    with open(path, "wb") as file:
        np.savez(file, **arrays | {name: doctor(arrays[name])})
    with pytest.raises(ValueError, match="cannot load"):
        NeighborTable.load(path)


def test_a_damaged_file_is_an_error(saved):
    _, path = saved
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        inside = archive.getinfo("distances.npy").header_offset + 400
    for damaged in (b"", whole[:-50], whole[:inside] + b"\x01" + whole[inside + 1 :]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="cannot load"):
            NeighborTable.load(path)
