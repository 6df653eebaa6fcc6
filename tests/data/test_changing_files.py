"""A file that is cut short during a fit gives an error. A mapped one would kill the process."""

import os
from itertools import count

import numpy as np
import pytest
from cases import blobs

from snn_fast import SNN, MVPTree, SampledSNN, StreamingKMeans, StreamingKMedians, neighbor_table
from snn_fast.data import sources
from snn_fast.streaming import lloyd, passes

X = blobs(np.random.default_rng(0), 1500, 6)
JOBS = {
    "snn": lambda X: SNN(6, 2, n_jobs=1).fit(X).labels_,
    "snn on disk": lambda X: SNN(6, 2, memory_limit="400kB", n_jobs=1).fit(X).labels_,
    "sampled": lambda X: SampledSNN(partition_size=500, random_state=0, n_jobs=1).fit(X).labels_,
    "kmeans": lambda X: StreamingKMeans(3, random_state=0, n_jobs=1).fit(X).labels_,
    "kmeans in passes": lambda X: (
        StreamingKMeans(3, max_iter=2, memory_limit=9000, random_state=0, n_jobs=1).fit(X).labels_
    ),
    "kmedians": lambda X: StreamingKMedians(3, random_state=0, n_jobs=1).fit(X).labels_,
    "tree": lambda X: MVPTree(X).query([[0] * 6], 5)[1],
    "table": lambda X: neighbor_table(X, 3).indices,
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_CELLS", 6000)
    monkeypatch.setattr(passes, "MOST_BLOCK_ROWS", 1024)


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_cut_after_any_read_is_an_error_or_comes_too_late_to_matter(job, tmp_path, monkeypatch):
    path, read, expected = tmp_path / "x.npy", sources.NpyFile.read, job(X)
    n_errors = 0
    for fatal in count():
        np.save(path, X)
        reads = count()

        def read_and_cut(self, start, stop, reads=reads, fatal=fatal):
            rows = read(self, start, stop)
            if next(reads) == fatal:
                os.truncate(path, 200)
            return rows

        monkeypatch.setattr(sources.NpyFile, "read", read_and_cut)
        try:
            assert np.array_equal(job(path), expected)
        except ValueError as error:
            n_errors += 1
            assert "x.npy has changed" in str(error)  # noqa: PT017
        if path.stat().st_size > 200:
            break
    assert n_errors


def test_a_users_memmap_is_checked_before_reads_and_passes(tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", X)
    mapped, run_pass = np.load(tmp_path / "x.npy", "r")[10:], lloyd.run_pass

    def pass_and_cut(*args):
        tallies = run_pass(*args)
        os.truncate(tmp_path / "x.npy", 200)
        return tallies

    monkeypatch.setattr(lloyd, "run_pass", pass_and_cut)
    for job in (StreamingKMeans(3, init=X[:3]).fit, *JOBS.values()):
        with pytest.raises(ValueError, match="cut short"):
            job(mapped)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["f4", ">i2", "U3", "M8[D]", "i1,f8"])
@pytest.mark.parametrize("shape", [(9,), (9, 1), (9, 4), (9, 2, 3)])
def test_rows_are_read_as_they_were_saved(shape, dtype, order, tmp_path):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order)
    np.save(tmp_path / "x.npy", array)
    for start, stop in [(0, 9), (4, 5), (3, 64)]:
        assert np.array_equal(
            sources.NpyFile(tmp_path / "x.npy").read(start, stop), array[start:stop]
        )
