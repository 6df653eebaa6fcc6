"""Threads, forks, Ctrl-C, disks and leaks."""

import gc
import os
import resource
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import psutil
import pytest

from snn_fast import SNN, SampledSNN, StreamingKMeans, StreamingKMedians
from snn_fast.data.files.database import connect
from snn_fast.datasets import make_string_families, make_three_discs
from snn_fast.runtime import cgroups, memory, scratch, threads

X = make_three_discs(40_000)[0]


@pytest.fixture(params=["memory", "disk", "sampled", "kmeans", "kmedians"])
def make(request, tmp_path):
    options = {"scratch_dir": tmp_path, "n_jobs": 2}
    return {
        "memory": lambda: SNN(10, 3, **options),
        "disk": lambda: SNN(10, 3, memory_limit="8MB", **options),
        "sampled": lambda: SampledSNN(random_state=0, **options),
        "kmeans": lambda: StreamingKMeans(max_iter=3, memory_limit=9000, random_state=0, **options),
        "kmedians": lambda: StreamingKMedians(3, memory_limit=9000, random_state=0, **options),
    }[request.param]


def test_two_fits_at_once(make):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: make().fit_predict(X), range(2))
    assert np.array_equal(first, second)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit(make):
    expected = make().fit_predict(X)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(0 if np.array_equal(make().fit_predict(X), expected) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_nothing_leaks(make, tmp_path):
    def usage():
        gc.collect()
        return (
            len(os.listdir("/dev/fd")),
            threading.active_count(),
            psutil.Process().memory_info().rss,
        )

    for _ in range(5):
        make().fit(X[:20_000])
    before = usage()
    for _ in range(50):
        make().fit(X[:20_000])
    after = usage()
    assert after[0] <= before[0]
    assert after[1] <= before[1]
    assert after[2] - before[2] < 20e6 or "ASAN_OPTIONS" in os.environ  # which keeps freed memory
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("n_checkpoints", [1, 3, 6, 10])
def test_ctrl_c_in_any_phase_removes_scratch(make, n_checkpoints, tmp_path, monkeypatch):
    checkpoint, counter = threads.Workers.checkpoint, iter(range(1, 10**9))

    def interrupting(self):
        if next(counter) == n_checkpoints:
            signal.raise_signal(signal.SIGINT)
        checkpoint(self)

    monkeypatch.setattr(threads.Workers, "checkpoint", interrupting)
    with pytest.raises(KeyboardInterrupt):
        make().fit(X)
    assert not list(tmp_path.iterdir())
    for thread in threading.enumerate():
        if thread.name.startswith("snn_fast"):
            thread.join(5)
            assert not thread.is_alive()


def test_ctrl_c_stops_a_kernel_that_would_run_for_hours():
    strings = make_string_families(600, 600, 3000)[0]
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        SNN(metric="levenshtein", n_jobs=2).fit([string * 100 for string in strings[:70]])
    timer.join()


def test_ctrl_c_inside_duckdb():
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    pytest.importorskip("duckdb")
    timer.start()
    with pytest.raises(KeyboardInterrupt), connect() as connection:
        connection.execute("SELECT sum(hash(range)) FROM range(1e13::BIGINT)").fetchall()
    timer.join()


@contextmanager
def files_limited_to(n_bytes):
    """Writes past this size fail, as they do on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("make", ["disk", "sampled", "kmeans", "kmedians"], indirect=True)
def test_a_disk_that_fills_up_or_is_missing(make, tmp_path):
    for source in (X, iter([X] * 3)):
        with files_limited_to(5000), pytest.raises(OSError, match=str(tmp_path)):
            make().fit(source)
    assert not list(tmp_path.iterdir())
    with pytest.raises(OSError, match="missing"):
        make().set_params(scratch_dir=tmp_path / "missing").fit(X)


def test_room_is_checked_first(tmp_path, monkeypatch):
    monkeypatch.setattr(
        scratch.shutil, "disk_usage", lambda _: psutil.disk_usage("/")._replace(free=9000)
    )
    with pytest.raises(OSError, match="9 kB free"):
        SNN(memory_limit="1MB", scratch_dir=tmp_path).fit(X)


def test_a_later_run_clears_what_a_killed_one_left_and_nothing_else(tmp_path):
    code = (
        "import sys, pathlib, snn_fast.runtime.scratch as s\n"
        "with s.private_folder(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        (folder,) = tmp_path.iterdir()
        assert folder.stat().st_mode & 0o777 == 0o700
        SampledSNN(scratch_dir=tmp_path).fit(X[:100])
        assert folder.exists()
        other.kill()
    (tmp_path / "mine").mkdir()
    SampledSNN(scratch_dir=tmp_path).fit(X[:100])
    assert os.listdir(tmp_path) == ["mine"]


def test_a_temporary_folder_in_memory_is_passed_over(monkeypatch):
    monkeypatch.setattr(
        scratch, "is_in_memory", lambda folder: folder == scratch.tempfile.gettempdir()
    )
    assert str(scratch.scratch_root(None)) != scratch.tempfile.gettempdir()


def lay_out_groups(root, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


STATISTICS = "anon 1000\nfile 3500\nshmem 500\nanon_thp 7\n"
V1_STATISTICS = "rss 9\nshmem 9\ntotal_rss 1000\ntotal_shmem 500\n"
V1 = "4:memory:/outer/inner\n3:cpu,cpuacct:/outer/inner\n2:cpuset:/\n"
V2 = "0::/outer/inner\n"


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            V2,
            {
                "outer/inner/memory.max": "max\n",
                "outer/memory.max": "5000\n",
                "outer/memory.stat": STATISTICS,
            },
        ),
        (
            V2,
            {
                "outer/memory.max": "9000\n",
                "outer/memory.high": "5000\n",
                "outer/memory.stat": STATISTICS,
            },
        ),
        (V2, {"memory.max": "5000\n", "memory.current": "1500\n"}),
        (V2, {"outer/inner/memory.high": "3500\n", "outer/inner/memory.stat/unreadable": ""}),
        (V1, {"memory/memory.limit_in_bytes": "5000\n", "memory/memory.stat": V1_STATISTICS}),
        (V1, {"memory/memory.limit_in_bytes": "5000\n", "memory/memory.usage_in_bytes": "1500\n"}),
    ],
)
def test_a_containers_memory_limit_is_heeded(membership, files, tmp_path):
    lay_out_groups(tmp_path, membership, files)
    assert memory.free_memory(tmp_path) == 3500


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (V2, {"outer/inner/cpu.max": "max 100000\n", "outer/cpu.max": "150000 100000\n"}, 2),
        (V2, {"outer/inner/cpu.max": "50000 100000\n", "cpu.max": "800000 100000\n"}, 1),
        (V1, {"cpu/outer/cpu.cfs_quota_us": "300\n", "cpu/outer/cpu.cfs_period_us": "100\n"}, 3),
        (V1, {"cpu/outer/cpu.cfs_quota_us": "-1\n", "cpu/outer/cpu.cfs_period_us": "100\n"}, 64),
    ],
)
def test_a_nested_cpu_quota_is_heeded(membership, files, expected, tmp_path, monkeypatch):
    lay_out_groups(tmp_path, membership, files)
    monkeypatch.setattr(cgroups, "cpu_quotas", partial(cgroups.cpu_quotas, tmp_path))
    monkeypatch.setattr(threads.joblib, "cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "_usable_cores", threads._usable_cores.__wrapped__)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert threads.count_threads(-1) == expected


def test_a_job_goes_to_disk_by_itself(monkeypatch, tmp_path):
    big = make_three_discs(120_000)[0]
    expected = SNN().fit_predict(big)
    monkeypatch.setattr(memory, "free_memory", lambda: 100_000_000)
    with pytest.raises(OSError, match="missing"):
        SNN(scratch_dir=tmp_path / "missing").fit(big)
    assert np.array_equal(SNN().fit_predict(big), expected)


def test_sizes_and_thread_counts(monkeypatch):
    assert list(map(memory.parse_size, ["2GB", "1.5 MiB", "64mb", 1e3])) == [
        2 * 10**9,
        1572864,
        64 * 10**6,
        1000,
    ]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (threads.count_threads(-1), threads.count_threads(3)) == (1, 3)


def test_progress_shows_phases_only_when_asked(capsys, monkeypatch):
    monkeypatch.setattr(threads, "BAR_DELAY", 0)
    monkeypatch.setattr("tqdm.std.tqdm.monitor_interval", 0)
    SNN(memory_limit="8MB").fit(X)
    assert not capsys.readouterr().err
    SNN(memory_limit="8MB", progress=True).fit(X)
    assert {"partitioning", "indexing", "finding", "labelling"} <= set(
        capsys.readouterr().err.replace(":", " ").split()
    )
