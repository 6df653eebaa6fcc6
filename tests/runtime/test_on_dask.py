"""Every estimator on a real cluster of two worker processes."""

import math
import os
import pickle
import signal
import time
from contextlib import suppress
from functools import partial

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from cases import case, mutated
from distributed import Client, LocalCluster, WorkerPlugin

from snn_fast import SNN, SampledSNN, StreamingKMeans, StreamingKMedians
from snn_fast.cli import main
from snn_fast.datasets import make_three_discs
from snn_fast.metrics.items import Items
from snn_fast.runtime.dask import pickled
from snn_fast.runtime.store import Store
from snn_fast.streaming import lloyd, passes, resident
from snn_fast.streaming.folding import Rows

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")

X = make_three_discs(6000)[0]
ESTIMATORS = {
    "automatic": lambda **options: SNN(**options),
    "leiden": lambda **options: SNN(resolution=0.5, **options),
    "min_links": lambda **options: SNN(10, 3, min_links=5, **options),
    "duplicates": lambda **options: SNN(max_distance=0.05, **options),
    "dbscan": lambda **options: SNN(max_distance=0.3, min_links=9, **options),
    "maxmin": lambda **options: StreamingKMedians(9, method="maxmin", random_state=0, **options),
    "sampled": lambda **options: SampledSNN(partition_size=700, random_state=0, **options),
    "kmeans": lambda **options: StreamingKMeans(5, max_iter=3, random_state=0, **options),
    "kmedians": lambda **options: StreamingKMedians(5, random_state=0, **options),
}


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        # Otherwise a worker that is down again this long after one death is closed for good.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(passes, "MOST_BLOCK_ROWS", 512)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_single_machines_labels(name, client, tmp_path):
    np.save(tmp_path / "X.npy", X)
    expected = ESTIMATORS[name]().fit(X)
    for source in (tmp_path / "X.npy", da.from_array(X, chunks=(1100, 2)), X, iter(np.split(X, 5))):
        model = ESTIMATORS[name](scratch_dir=tmp_path).fit(source, client=client)
        assert np.array_equal(model.labels_, expected.labels_)
        assert getattr(model, "inertia_", 0) == getattr(expected, "inertia_", 0)
    assert os.listdir(tmp_path) == ["X.npy"]


@pytest.mark.parametrize("memory_limit", [None, 9000])
def test_weighted_passes_are_rounded_alike_and_leave_nothing_behind(memory_limit, client):
    weights = np.random.default_rng(0).random(len(X))
    expected = ESTIMATORS["kmeans"](n_init=2).fit(X, sample_weight=weights)
    model = ESTIMATORS["kmeans"](n_init=2, memory_limit=memory_limit)
    model.fit(da.from_array(X, chunks=(1100, 1)), sample_weight=weights, client=client)
    assert np.array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert np.array_equal(model.labels_, expected.labels_)
    for _ in range(1000):
        if not (held := client.who_has()):
            break
        time.sleep(0.01)
    assert not held


def test_the_hierarchy_in_many_dimensions_and_past_near_copies(client):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 12)) + 1.5 * rng.normal(size=(6, 12))[np.arange(900) % 6]
    copies = rows[:300].repeat(10, axis=0) + 1e-9 * rng.normal(size=(3000, 12))
    for data in (rows, copies):
        expected, model = SNN().fit(data), SNN().fit(iter(np.split(data, 3)), client=client)
        assert np.array_equal(model.labels_, expected.labels_)
        assert np.array_equal(model.hierarchy_, expected.hierarchy_)


def test_shards_stay_where_they_are(client):
    def count_transfers(dask_worker):
        return dask_worker.state.transfer_incoming_count_total

    client.wait_for_workers(2)
    before = client.run(count_transfers)
    assert StreamingKMeans(30, random_state=0).fit(X, client=client).n_passes_ > 20
    assert client.run(count_transfers) == before


def test_a_shard_that_has_moved_or_is_asked_twice_has_the_right_state(tmp_path):
    def count(rows, workers):
        rows.state["seen"] = rows.state.get("seen", 0) + 1
        return rows.state["seen"]

    store, shard = Store(tmp_path), resident.Shard([Rows(0, Items(X), None, {})], len(X))
    for number in range(4):
        for _ in range(2):
            (found,) = resident._pass(shard, None, count, None, (), (store, number))
            assert found.result == number + 1
        store.save(f"pass.{number}", pickled((count, ())))
        shard = pickle.loads(pickle.dumps(shard))


@pytest.mark.parametrize("name", ["words", "table", "objects"])
@pytest.mark.parametrize("estimator", [SNN, partial(StreamingKMedians, random_state=0)])
def test_other_metrics(name, estimator, client):
    items, metric, _ = case(name)
    model = estimator(metric=(lambda a, b: math.dist(a, b)) if callable(metric) else metric)
    assert np.array_equal(model.fit_predict(items, client=client), model.fit_predict(items))


class DieOnce(WorkerPlugin):
    """The first worker to start so many tasks is killed, and the `others` with it."""

    def __init__(self, marker, fatal, others=()):
        self.marker, self.fatal, self.others, self.n_started = marker, fatal, others, 0

    def setup(self, worker):
        def submit(*job):
            self.n_started += 1
            if self.n_started == self.fatal:
                with suppress(FileExistsError):
                    self.marker.touch(exist_ok=False)
                    for pid in [*set(self.others) - {os.getpid()}, os.getpid()]:
                        os.kill(pid, signal.SIGKILL)
            return type(worker.executor).submit(worker.executor, *job)

        worker.executor.submit = submit


def check_survival(name, source, plugin, client, **options):
    cloudpickle.register_pickle_by_value(__import__(__name__))
    client.register_plugin(plugin, name="die")
    labels = ESTIMATORS[name](**options).fit_predict(source, client=client)
    assert plugin.marker.exists()
    assert np.array_equal(labels, ESTIMATORS[name]().fit_predict(X))


@pytest.mark.parametrize(
    ("name", "fatal", "options"),
    [
        ("automatic", 3, {}),
        ("sampled", 3, {}),
        ("kmeans", 10, {}),  # among Lloyd's passes, so that labels and bounds are lost
        ("kmeans", 10, {"memory_limit": 9000}),
        ("kmedians", 4, {}),
    ],
)
def test_a_worker_is_killed_midway(name, fatal, options, client, tmp_path):
    client.wait_for_workers(2)
    check_survival(name, X, DieOnce(tmp_path / "died", fatal), client, **options)


@pytest.mark.parametrize(
    ("name", "fatal", "source"),
    [("automatic", 3, X), ("kmeans", 10, X), ("kmedians", 4, da.from_array(X, chunks=(1100, 2)))],
)
def test_every_worker_is_killed_at_once(name, fatal, source, client, tmp_path):
    client.wait_for_workers(2)
    everyone = list(client.run(os.getpid).values())
    check_survival(name, source, DieOnce(tmp_path / "died", fatal, everyone), client)


def test_an_arrays_own_tasks_are_never_tied_to_a_worker(client, monkeypatch):
    """They would be left waiting for it, and this fit or a later one with them, if all died."""
    run_pass, tied = lloyd.run_pass, set()

    def pass_and_look(*args):
        tallies = run_pass(*args)
        tasks = list(client.cluster.scheduler.tasks.values())
        tied.update(task.prefix.name for task in tasks if task.worker_restrictions)
        return tallies

    monkeypatch.setattr(lloyd, "run_pass", pass_and_look)
    ESTIMATORS["kmeans"]().fit(da.from_array(X, chunks=(1100, 2)) + 0, client=client)
    assert tied
    assert all(name.startswith(("make_shard", "pass", "_")) for name in tied), tied


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_array_persisted_on_a_client_that_is_not_the_default(name, client):
    client.wait_for_workers(2)
    persisted = client.persist(da.from_array(X, chunks=(1100, 2)) + 0)
    expected = ESTIMATORS[name]().fit(X)
    with Client(client.scheduler.address, set_as_default=False) as other:
        for runner in (client, other, None):
            model = ESTIMATORS[name]().fit(persisted, client=runner)
            assert np.array_equal(model.labels_, expected.labels_)
    if hasattr(model, "predict"):
        assert np.array_equal(model.predict(persisted), expected.predict(X))


@pytest.mark.parametrize("name", ["automatic", "sampled", "kmeans"])
def test_an_adaptive_cluster_that_starts_empty(name):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    options["memory_limit"] = 0 if name == "kmeans" else "4GB"  # 0 is none
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, protocol="tcp", **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=2, interval="50ms")
        labels = ESTIMATORS[name]().fit_predict(X, client=client)
    assert np.array_equal(labels, ESTIMATORS[name]().fit_predict(X))


def test_scratch_must_be_shared(client):
    client.wait_for_workers(2)
    with pytest.raises(ValueError, match="share"):  # each process has its own /proc/self
        SNN(
            scratch_dir=f"/proc/self/fd/{(handle := os.dup2(os.open('/tmp', os.O_RDONLY), 900))}"
        ).fit(X, client=client)
    os.close(handle)


def test_a_workers_error_is_the_users(client):
    with pytest.raises(ValueError, match="row 6000"):
        SNN().fit(da.from_array(np.vstack([X, [[np.nan, 0]]]), chunks=(999, 2)), client=client)


def test_the_command_line(client, tmp_path):
    np.save(tmp_path / "X.npy", X)
    assert not main(
        [
            "cluster",
            str(tmp_path / "X.npy"),
            "-o",
            str(tmp_path / "o.npy"),
            "--scheduler",
            client.scheduler.address,
        ]
    )
    assert np.array_equal(np.load(tmp_path / "o.npy"), SNN().fit_predict(X))


@pytest.mark.parametrize("name", ["kmeans", "kmedians"])
def test_wide_rows_make_large_tasks(name, client):
    wide = np.random.default_rng(0).normal(size=(600, 1500))
    client.wait_for_workers(2)
    labels = ESTIMATORS[name]().fit_predict(wide, client=client)
    assert np.array_equal(labels, ESTIMATORS[name]().fit_predict(wide))


@pytest.mark.parametrize("rule", [{}, {"n_neighbors": 5, "min_shared": 1}])
def test_a_join_with_counts(client, rule):
    rng = np.random.default_rng(0)
    reads, counts = mutated(rng, 4000, 14, "ACGT", 2), rng.integers(4, size=4000)
    options = {"metric": "levenshtein", "max_distance": 1, **rule}
    remote = SNN(algorithm="join", **options).fit(reads, sample_weight=counts, client=client)
    local = SNN(algorithm="scan", **options).fit(reads, sample_weight=counts)
    assert np.array_equal(remote.labels_, local.labels_)
